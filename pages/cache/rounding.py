"""Rounding the cache to fewer bits."""

import pandas as pd

from inference import InputError
from inference.analyses.rounding import (
    LENGTH,
    MEASURED,
    SCALE_BYTES,
    Damage,
    bytes_per_token,
    continuation,
    damage,
)
from inference.base.arrays import shared_prefix
from inference.run.edits import CACHE_BITS
from pages.cache.options import BITS, ROTATE
from ui.components import controls
from ui.components import widgets as w
from ui.components.placeholders import part
from ui.components.tables import table
from ui.state.page_visit import Slide, Visit
from viz.charts import Series, columns, ranked_bars
from viz.markup import Node, go
from viz.numbers import plural
from viz.theme import axis, label_axis


def _damage(visit: Visit) -> tuple[Damage, ...]:
    run = visit.run.rewound(0)
    exact = visit.ask_about(run, continuation, 0, False)
    return visit.ask_about(run, damage, tuple(token.id for token in exact))


def rounded(visit: Visit) -> Slide:
    info, run, edits = visit.info, visit.run.rewound(0), visit.run.edits
    bits = int(visit.read(BITS.with_default(str(edits.cache_bits or BITS.default))))
    rotate = ROTATE.with_default(edits.cache_rotation)
    rotation = visit.read(rotate)
    exact, text = (
        visit.ask_about(run, continuation, *way) for way in ((0, False), (bits, rotation))
    )
    if not exact:
        raise InputError("The prompt fills the context window, so no text can follow it.")
    shared = shared_prefix(exact, text)
    both = [info.kv_bytes_per_token, bytes_per_token(info, bits)]
    title = "bytes per token, with the scales (calculated)"
    sizes = ranked_bars(
        ["exact", f"{bits} bits"], both, [f"{n:,}" for n in both], title, ["neutral", "key"]
    )
    generation = w.panel(
        None,
        w.row(
            controls.pills(BITS, str(bits), "key"),
            controls.toggle(rotate, rotation, "key"),
        ),
        w.heading("With the exact cache", "always taking the top token"),
        w.forked_chips(exact, shared),
        w.heading(f"With {bits} bits per number"),
        w.forked_chips(text, shared),
        w.chart(sizes, "Bytes per token, exact and rounded"),
    )
    difference = (
        ", and the text first changes at ",
        w.strong(f"token {shared + 1}", "generated"),
        f" of {max(len(exact), len(text))}.",
    )
    return Slide(
        "Fewer bits per number make the cache smaller but less exact. A random rotation first evens"
        " out a vector's numbers, so they round better.",
        w.columns("3fr 2fr", generation, part(visit, _divergence)),
        w.say(
            f"With {bits} bits per number the cache is ",
            w.strong(f"{both[0] / both[1]:.1f} times smaller", "key"),
            f", and the text of {plural(len(text), 'token')} stays the same."
            if exact == text
            else difference,
        ),
        [
            w.pill(
                "Use this cache on every page",
                go(cache_bits=bits, cache_rotation=1 if rotation else None),
            )
        ],
    )


def _by_bits(visit: Visit, measure: str, y: dict[str, object], alt: str, height: int = 0) -> Node:
    found = _damage(visit)
    series = [
        Series(
            name,
            range(len(CACHE_BITS)),
            [getattr(each, measure) for each in found if each.rotation == rotation],
            colour,
        )
        for name, rotation, colour in (
            ("not rotated", False, "neutral"),
            ("rotated first", True, "key"),
        )
    ]
    x = label_axis([str(bits) for bits in CACHE_BITS], "bits per number")
    return w.chart(columns(series, x, y), alt, height=height)


def _divergence(visit: Visit) -> Node:
    title, y = "How much the prediction changes", axis("KL divergence in nats (0: no change)")
    return w.stack(w.heading(title), _by_bits(visit, "divergence", y, title))


def rounding_numbers(visit: Visit) -> Node:
    rows = [
        (d.bits, d.rotation, bytes_per_token(visit.info, d.bits), d.attention_moved, d.divergence)
        for d in _damage(visit)
    ]
    formats = {"bytes per token": ",", "attention moved": ".1%", "KL, nats": ".4f"}
    frame = pd.DataFrame(rows, columns=["bits", "rotated", *formats])
    moved = axis("attention weight that moves to other keys", tickformat=".0%")
    return w.stack(
        w.say(
            "Each number of a key or value vector is rounded to one of a few evenly spaced levels"
            " between the vector's lowest and highest number. The lowest number and the distance"
            f" between levels are the vector's scale, which takes {SCALE_BYTES} more bytes. The"
            " model really runs on the rounded numbers. We keep them as floats, so the sizes are"
            " calculated."
        ),
        w.say(
            "One very large number forces the levels far apart, and the small numbers are then"
            " lost. A random rotation spreads the large number over all dimensions. This is the"
            " idea behind TurboQuant. That method also fits its levels to the rotated numbers and"
            " corrects the remaining error, which we do not."
        ),
        w.columns(
            "1fr 1fr",
            table(frame, "rounding", formats),
            _by_bits(visit, "attention_moved", moved, "How much attention changes", 320),
        ),
        w.note(
            f"The text is the prompt and up to {LENGTH} tokens from the exact cache. The errors are"
            f" means over all heads and over its last {MEASURED} positions at most."
        ),
    )
