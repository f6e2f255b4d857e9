"""The formulas against a stopwatch: the chosen model's parts, timed on this machine."""

import zlib

import numpy as np

from inference import Run
from inference.analyses.parts import REPEATS, MeasuredParts, measurable, measure_parts
from inference.analyses.stopwatch import Conditions
from inference.sizing.work import Pass
from pages.cost.case import Chosen
from pages.cost.case_controls import framed
from pages.cost.options import GPU, WEIGHTS
from pages.optimize.options import AGREED, PHASE
from pages.optimize.reading import IN_A_SENTENCE
from ui.components import controls
from ui.components import widgets as w
from ui.components.placeholders import part
from ui.state.page_visit import Slide, Visit
from viz.charts import Series, columns
from viz.hardware import PART_COLOURS, operations, times
from viz.markup import Node, el, go
from viz.numbers import decimal_bytes, duration, plural
from viz.theme import axis

LEDE = "The bound is only a formula. A stopwatch shows how near this machine comes to it."
METHOD = (
    "Small layers are copied and used in turn, so that their weights come from memory and not from"
    " the processor's own cache, as in a real step.",
    "The prediction uses the same formulas, with the memory bandwidth and the arithmetic speed"
    " measured here.",
)


def show(visit: Visit, chosen: Chosen) -> Slide:
    picture, panel, finding = _parts(visit, chosen)
    body = w.columns("1fr 310px", w.target("measured", picture), panel)
    return Slide(LEDE, framed(visit, chosen, body, [], (WEIGHTS, GPU)), finding, [])


def _parts(visit: Visit, chosen: Chosen) -> tuple[Node, Node, Node]:
    plan, phase = chosen.service.replica, visit.read(PHASE)
    one = measurable(plan.batch, plan.context, phase == "prefill")
    # A click agrees to one measurement. Any other model or pass needs a click of its own.
    agreed = f"{zlib.crc32(repr((plan.size.shape, one)).encode()):x}"
    start = go(measure=agreed) | visit.measure_again()
    what = (controls.pills(PHASE, phase), w.note(_described(one)))
    results: list[MeasuredParts] = []

    def measured(_: Visit) -> Node:
        found, taken = visit.measure(Run(visit.run.model), measure_parts, plan.size, one)
        results.append(found)
        return _chart(found, taken)

    if visit.read(AGREED) == agreed:
        picture = part(visit, measured)
    else:
        picture = el(
            "div.chart.before-measuring",
            w.say(
                f"This builds one layer of each kind and the output head of {chosen.name}, at their"
                " real sizes, and times them. The weights are random, because the time does not"
                " depend on their values. Nothing is downloaded."
            ),
            el("button.pill.onward", "Measure on this machine", go=start),
            w.note("It can take a minute, and up to 5 GB of memory for the largest models."),
        )
    if not results:
        idle = w.say("Nothing has been measured yet.")
        return picture, w.panel("What is timed", what, map(w.say, METHOD)), idle
    found = results[0]
    each = np.median(found.seconds, axis=1)
    predicted, slowest = sum(x.seconds for x in found.predicted), found.predicted[each.argmax()]
    figures = w.sums(
        ("Memory bandwidth here", f"{decimal_bytes(found.device.bandwidth)}/s"),
        ("Arithmetic here", f"{operations(found.device.flops)}FLOP/s"),
        ("The formulas predict", duration(predicted)),
        ("The measured parts add up to", duration(each.sum())),
        colour="generated",
    )
    panel = w.panel("What is timed", what, figures, w.row(w.pill("Measure again", start)))
    finding = w.say(
        f"Here the parts take {duration(each.sum())}, which is"
        f" {times(each.sum() / predicted)} the prediction. The largest cost is ",
        w.strong(IN_A_SENTENCE[slowest.name], PART_COLOURS[slowest.name]),
        ".",
    )
    return picture, panel, finding


def _described(one: Pass) -> str:
    what = f"{plural(one.batch, 'user')} at {one.context:,} tokens"
    what = f"One prompt of {plural(one.new, 'token')}" if one.is_prefill else what
    return f"{what}, on this machine."


def _chart(found: MeasuredParts, taken: Conditions) -> Node:
    at, ms = range(len(found.predicted)), found.seconds * 1000
    names, each = [x.name for x in found.predicted], np.median(ms, axis=1)
    bounds = [x.seconds * 1000 for x in found.predicted]
    ticks = {"tickvals": list(at), "ticktext": [name.replace(" ", "<br>") for name in names]}
    figure = columns(
        [
            Series("predicted", at, bounds, "neutral"),
            Series("measured", at, each, "generated", (ms.min(axis=1), ms.max(axis=1))),
        ],
        axis("", **ticks),
        axis("ms, over all layers"),
    )
    sliced = ", ".join(IN_A_SENTENCE[name] for name in found.sliced)
    notes = (
        f"The median of {REPEATS} runs at {taken.when}, with the fastest and the slowest.",
        f" Scaled up from a slice: {sliced}." * bool(sliced),
        " Other programs were busy meanwhile." * taken.is_disturbed,
    )
    return w.stack(w.chart(figure, "Each part's predicted and measured time"), w.note(notes))
