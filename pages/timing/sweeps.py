"""Time against the length of the prompt, and against the size of the batch."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from inference.analyses import timing
from inference.analyses.stopwatch import REPEATS, Conditions
from inference.base.arrays import Array
from ui.components import widgets as w
from ui.components.tables import table
from ui.components.worked_examples import measured_note
from ui.state.page_visit import Slide, Visit
from viz.charts import Series, lines
from viz.markup import Node
from viz.numbers import digits
from viz.theme import axis

LENGTHS = (8, 32, 128, 256)
BATCHES = (1, 2, 4, 8, 16, 32)
SPREAD = f"Each point is the median of {REPEATS}; its bar runs from the lowest to the highest."


def _series(
    name: str, x: Sequence[int], seconds: Array, colour: str, dash: str = "solid"
) -> Series:
    ms = seconds * 1000  # [point, repeat]
    return Series(name, x, np.median(ms, axis=1), colour, (ms.min(axis=1), ms.max(axis=1)), dash)


def _median_ms(seconds: Array) -> float:
    """As it is printed, so that what is calculated from it holds on a calculator."""
    return max(0.1, round(1000 * float(np.median(seconds)), 1))


def _pair(left: Node, right: Node, taken: Conditions) -> Node:
    both = w.target("passes", w.columns("1fr 1fr", left, right))
    return w.stack(both, w.row(w.note(SPREAD), measured_note(taken)))


def _scaling(visit: Visit) -> tuple[timing.Scaling, Conditions]:
    return visit.measure(timing.any_text(visit.run), timing.scaling, LENGTHS)


def lengths(visit: Visit) -> Slide:
    found, taken = _scaling(visit)
    x, ms = found.lengths, axis("milliseconds", rangemode="tozero")
    first = [_series("prefill", x, found.prefill, "stream")]
    both = [
        _series("with the cache", x, found.cached, "generated"),
        _series("without", x, found.uncached, "stream", "dot"),
    ]
    picture = _pair(
        w.stack(
            w.heading("The prefill", "it gives the first token"),
            w.chart(
                lines(first, axis("tokens in the prompt"), ms),
                "Time to first token against prompt length",
            ),
        ),
        w.stack(
            w.heading("One more token"),
            w.chart(
                lines(both, axis("tokens so far"), ms), "Time per token against context length"
            ),
        ),
        taken,
    )
    at = min(2, len(x) - 1)
    reading, step = _median_ms(found.prefill[at]), _median_ms(found.cached[at])
    read, written = f"{reading:,.1f} ms", f"{step * x[at]:,.1f} ms"
    finding = w.say(
        f"Reading {x[at]} tokens takes ",
        w.strong(read, "stream"),
        f". Writing {x[at]} at {step:,.1f} ms each would take ",
        w.strong(written, "generated"),
        f", which is {digits(step * x[at] / reading, 2)} times as long.",
    )
    lede = (
        "Input tokens share one pass, but each output token needs its own. Even with the cache, a"
        " pass has more rows to read as the text grows."
    )
    return Slide(lede, picture, finding, [], {"length": x[at], "read": read, "written": written})


def batches(visit: Visit) -> Slide:
    found, taken = visit.measure(timing.any_text(visit.run), timing.batches, BATCHES)
    x = found.sizes
    texts = axis("texts in the batch", tickvals=list(x[:1] + x[2:]))
    rates = np.array(x)[:, None] / found.seconds  # [size, repeat] tokens per second
    spread = (rates.min(axis=1), rates.max(axis=1))
    throughput = lines(
        [Series("all texts", x, np.median(rates, axis=1), "generated", spread)],
        texts,
        axis("tokens per second", rangemode="tozero"),
    )
    latency = lines(
        [_series("one pass", x, found.seconds, "stream")],
        texts,
        axis("milliseconds", rangemode="tozero"),
    )
    picture = _pair(
        w.stack(
            w.heading("Throughput", "for all texts together"),
            w.chart(throughput, "Throughput against batch size"),
        ),
        w.stack(
            w.heading("Time between tokens", f"for each text, after {found.context} tokens"),
            w.chart(latency, "Latency against batch size"),
        ),
        taken,
    )
    one, many = _median_ms(found.seconds[0]), _median_ms(found.seconds[-1])
    finding = w.say(
        f"A pass takes {one:,.1f} ms for one text and ",
        w.strong(f"{many:,.1f} ms", "stream"),
        f" for {x[-1]} texts. So the batch gives ",
        w.strong(f"{digits(x[-1] * one / many, 2)} times the throughput", "generated"),
        ".",
    )
    lede = (
        "A decode pass reads each weight once, for one text or for many. So a server puts several"
        " users' texts into one pass, which is called a batch."
    )
    return Slide(lede, picture, finding, [])


def numbers(visit: Visit) -> Node:
    found, taken = _scaling(visit)
    measures = {
        "prefill (first token)": found.prefill,
        "one more token, with the cache": found.cached,
        "one more token, without": found.uncached,
    }
    rows = [
        (name, length, *(np.quantile(repeats, [0.5, 0, 1]) * 1000))
        for name, seconds in measures.items()
        for length, repeats in zip(found.lengths, seconds, strict=True)
    ]
    formats = dict.fromkeys(["median, ms", "lowest", "highest"], ".1f")
    return w.stack(
        w.say(
            "The time depends on how many tokens there are, not on which they are. So one sentence"
            " is repeated until the text has each length. Each pass runs once to warm up, and is"
            f" then timed {REPEATS} times. These are the same measurements as in “Longer prompts”."
        ),
        table(pd.DataFrame(rows, columns=["what", "tokens", *formats]), "timing", formats),
        measured_note(taken),
    )
