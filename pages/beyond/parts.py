"""What the three views share."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from inference.base.arrays import Array
from pages.beyond.options import DEPTH, GUEST_HEAD, ROW
from ui.components import controls
from ui.components import widgets as w
from ui.state.page_visit import Facts, Visit
from viz.charts import grid
from viz.markup import Node, go

ROWS = 10  # the most that stay readable
MEAN = "mean"


@dataclass(frozen=True)
class Shown:
    picture: Node
    finding: Node
    facts: Facts
    pickers: Sequence[Node] = ()
    tries: Sequence[Node] = ()


@dataclass(frozen=True)
class Focus:
    """These models have layers and heads of their own, apart from those of the run."""

    weights: Array  # [query, key]
    where: str
    pickers: tuple[Node, Node]


def focus(visit: Visit, by_head: Array | None, clearness: Array) -> Focus:
    """`clearness` is [layer, head]. Each layer opens on its clearest head."""
    assert by_head is not None
    n_layers, n_heads = clearness.shape
    layer = min(visit.read(DEPTH.with_default(n_layers // 2)), n_layers - 1)
    heads = GUEST_HEAD.among([*range(n_heads), MEAN], str(clearness[layer].argmax()))
    head = visit.read(heads)
    pickers = (
        controls.select(DEPTH.as_choice(range(n_layers)), str(layer), go(guest_head=None)),
        controls.select(heads, head),
    )
    if head == MEAN:
        return Focus(by_head[layer].mean(axis=0), f"layer {layer} (all heads averaged)", pickers)
    return Focus(by_head[layer, int(head)], f"head {head} of layer {layer}", pickers)


def paged(visit: Visit, count: int, around: int) -> tuple[range, list[Node]]:
    """The rows on show, and the buttons that reach the others."""
    if count <= ROWS:
        return range(count), []
    last = count - ROWS
    first = min(visit.read(ROW.with_default(max(0, around - ROWS // 2))), last)
    earlier = [w.pill("↑ Earlier", go(row=max(0, first - ROWS)))] * (first > 0)
    later = [w.pill("↓ Later", go(row=min(last, first + ROWS)))] * (first < last)
    shown = w.note(f"Rows {first + 1}–{first + ROWS} of {count}")
    return range(first, first + ROWS), [shown, *earlier, *later]


def heatmap(
    weights: Array, rows: Sequence[str], cols: Sequence[str], alt: str, marked: int | None = None
) -> Node:
    """A wide one has no room for its numbers, which then show on hover or touch."""
    texts = [["" if np.isnan(x) else f"{100 * x:.0f}" for x in line] for line in weights]
    is_wide = len(cols) > 14
    figure = grid(
        weights,
        rows,
        cols,
        ("", ""),
        "attention",
        None if is_wide else texts,
        marked=(marked, None),
        slant=-60 if is_wide else -45,
        size=11,
    )
    figure.layout.margin.r = 30
    figure.layout.yaxis.tickfont.size = 13
    return w.wide(w.chart(figure, alt)) if is_wide else w.chart(figure, alt)


def origin(model: str, is_recorded: bool, invitation: str) -> Node:
    if is_recorded:
        return w.note(w.strong("Recorded"), f" from {model}. {invitation}")
    return w.note(f"Computed now by {model}.")
