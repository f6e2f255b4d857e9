"""Inside one pass: its stages, and the two limits of the device."""

import numpy as np

from inference.analyses import timing
from inference.analyses.stopwatch import REPEATS
from inference.base.arrays import Array
from pages.timing import figures as charts
from ui.components import widgets as w
from ui.components.worked_examples import measured_note
from ui.state.page_visit import Slide, Visit
from viz.charts import ranked_bars
from viz.markup import Node
from viz.numbers import digits, duration


def _printed(value: float, count: int = 3) -> float:
    """The number that `digits` prints, for arithmetic that has to hold on a calculator."""
    return float(digits(value, count).replace(",", "").replace("−", "-"))


def stages(visit: Visit) -> Slide:
    found, taken = visit.measure(timing.any_text(visit.run), timing.by_stage, 128)

    def side(title: str, seconds: Array, colour: str) -> Node:
        medians = np.median(seconds, axis=0)
        texts = [duration(median) for median in medians]
        figure = ranked_bars(found.names, medians, texts, "time in all layers", colour, most=20)
        figure.layout.xaxis.range = [0, float(medians.max()) * 1.5]
        heading = w.heading(title, f"median of {REPEATS}")
        return w.stack(heading, w.chart(figure, f"Time by stage: {title}"))

    picture = w.columns(
        "1fr 1fr",
        side(f"A prefill of {found.length} tokens", found.prefill, "stream"),
        side("One decode pass", found.decode, "generated"),
    )
    medians = np.median(found.decode, axis=0)
    finding = w.say(
        "The slowest stage of a decode pass is “",
        w.strong(found.names[int(medians.argmax())], "generated"),
        f"”. It takes {duration(medians.max())}, or about {medians.max() / medians.sum():.0%} of"
        " the time of all stages.",
    )
    lede = (
        "To make a pass faster, first find its slowest stage. Here the clock is read between the"
        " stages of every layer."
    )
    return Slide(lede, w.stack(picture, measured_note(taken)), finding, [])


def roofline(visit: Visit) -> Slide:
    found, taken = visit.measure(timing.any_text(visit.run), timing.roofline, (16, 128))
    decode, device = found.workloads[0].work, found.device
    bandwidth, peak = _printed(device.bandwidth / 1e9), _printed(device.flops / 1e9)
    rows = [
        (x.name, f"{duration(device.seconds(x.work))} / {duration(np.median(x.seconds))}")
        for x in found.workloads
    ]
    picture = w.columns(
        "1fr 350px",
        w.stack(
            w.wide(w.chart(charts.roofline(found), "The roofline, with prefill and decode on it")),
            measured_note(taken),
        ),
        w.panel(
            f"This {visit.info.device.upper()}, measured",
            w.sums(
                ("Memory bandwidth", f"{digits(bandwidth, 3)} GB/s"),
                ("Arithmetic", f"{digits(peak, 3)} GFLOP/s"),
                ("The limits meet at", f"{digits(peak / bandwidth, 2)} FLOP per byte"),
            ),
            w.heading("Time: calculated / measured"),
            w.sums(*rows),
            w.note(
                "The calculated time is the larger of FLOP ÷ arithmetic and bytes ÷ bandwidth.",
                " These weights are stored and read in 16 bits." if found.narrow else None,
            ),
        ),
    )
    is_reading = device.limit(decode) == "memory"
    finding = w.say(
        f"A decode pass reads {digits(decode.bytes / 1e6, 3)} MB and does"
        f" {digits(decode.flops / decode.bytes, 2)} FLOP per byte. Here that makes ",
        w.strong("memory bandwidth" if is_reading else "arithmetic", "generated"),
        " the tighter of the two limits.",
    )
    lede = (
        "A pass must read the weights and multiply by them. With few tokens, reading takes longer."
        " With many, the arithmetic does. The line is the roofline."
    )
    return Slide(lede, picture, finding, [])
