"""One vector, three matrices, and the query, key and value that they give, cut into heads."""

from collections.abc import Callable
from itertools import groupby

import numpy as np

from inference.analyses.qkv import NAMES, Projected, Projections
from inference.base.arrays import Array
from viz.markup import Child, Go, Node, el, go
from viz.numbers import fixed
from viz.vectors import bars

PURPOSES = {"q": "What am I looking for?", "k": "What do I offer?", "v": "What do I hand over?"}
CORNER = (6, 11)  # the rows and columns of a matrix that are drawn
INPUT_BARS = 32
BARS_PER_ROW = 72
MOST_HEADS = 16  # in a row


def diagram(found: Projections, head: int, caption: Child) -> Node:
    """`caption` says whose vector it is."""
    query = found.parts["q"]
    heads = shown_heads(len(query.numbers) * query.heads_per_piece, head)
    count = min(INPUT_BARS, len(found.normed))
    source = el(
        "div.qkv-source",
        el("div", caption),
        bars(found.normed[:count], "stream"),
        el("div.note", f"{len(found.normed):,} numbers, first {count} drawn"),
        data_part="input",
    )
    curves = [
        el(f"path.{name}", d=f"M0 50C60 50 30 {y} 100 {y}")
        for name, y in zip(NAMES.values(), (16, 50, 84), strict=True)
    ]
    query_row, *stored = (_projection(which, found, heads, head) for which in NAMES)
    return el(
        "div.flow.qkv",
        source,
        el("svg.qkv-fan", curves, viewBox="0 0 100 100", preserveAspectRatio="none"),
        el("div.qkv-rows", query_row, el("div.qkv-rows", stored, data_part="keys-and-values")),
        role="group",
        aria_label="A token's vector times three matrices gives its query, key and value",
    )


def shown_heads(n_heads: int, head: int) -> range:
    start = head // MOST_HEADS * MOST_HEADS
    return range(start, min(n_heads, start + MOST_HEADS))


def clickable_bars(
    values: Array, colour: str, reach: float, opens: Callable[[int], Go], chosen: int | None = None
) -> Node:
    """Like `bars`, but a click on a number opens it."""
    marks = [
        el(
            f"g.{'chosen' * (i == chosen)}",
            el("title", f"Number {i} is {fixed(value)}. Click to work it out."),
            el("rect", x=i, y=-100, width=1, height=200),
            el("path", d=f"M{i}.5 0V{-100 * value / reach:.0f}", stroke_width=0.75),
            go=opens(i),
        )
        for i, value in enumerate(values.tolist())
    ]
    zero = el("path.zero", d=f"M0 0H{len(values)}")
    box = {"viewBox": f"0 -100 {len(values)} 200", "preserveAspectRatio": "none"}
    return el(f"svg.vector.clickable.{colour}", zero, marks, aria_hidden="true", **box)


def _projection(which: str, found: Projections, heads: range, head: int) -> Node:
    part, name = found.parts[which], NAMES[which]
    size, total = part.numbers.shape[1], len(part.numbers) * part.heads_per_piece
    count = min(size, BARS_PER_ROW // len(heads) * min(part.heads_per_piece, len(heads)))
    reach = float(np.abs(part.numbers[:, :count]).max()) or 1.0
    pieces = []
    for piece, members in groupby(heads, lambda each: each // part.heads_per_piece):
        users, values = list(members), part.numbers[piece, :count]
        columns = min(len(heads), 9) if head in users and len(heads) <= 12 else len(heads)
        label = el("span", _users(piece, part.heads_per_piece, columns))
        drawn = bars(values, name, reach)
        if head in users:
            drawn = clickable_bars(
                values, name, reach, lambda i: go(view="number", vector=which, element=i)
            )
        pieces.append(
            el(
                "button.qkv-piece",
                drawn,
                label,
                go=go(view="number", vector=which) if head in users else go(head=users[0]),
                aria_pressed=str(head in users).lower(),
                aria_label=f"The {name} of {_users(piece, part.heads_per_piece, 1)}",
                style=f"grid-column:span {len(users)}",
            )
        )
    drawn_part = f", first {count} drawn" * (count < size)
    aside = f"{len(part.numbers)} × {size} numbers{drawn_part}"
    if len(heads) < total:
        aside = f"heads {heads[0]}–{heads[-1]} of {total}{drawn_part}"
    return el(
        f"section.qkv-row.{name}",
        el("span.note.qkv-times", "× a learned matrix"),
        _corner(part, name),
        el("span.shape.qkv-size", f"{part.numbers.size:,} × {len(found.normed):,}"),
        el("span.qkv-equals", "="),
        el(
            "div.qkv-title",
            el("strong", name.capitalize()),
            el("span", PURPOSES[which]),
            el("span.note", aside),
        ),
        el("div.qkv-pieces", pieces, style=f"--heads:{len(heads)}"),
        data_part=name,
    )


def _users(piece: int, group: int, columns: int) -> str:
    """The heads that use a piece, in as many words as its box has room for."""
    first, room = piece * group, group / columns
    if group == 1:
        return f"head {first}" if room >= 1 / 9 else str(first)
    span = f"{first}–{first + group - 1}"
    return f"shared by heads {span}" if room >= 1 / 3 else f"heads {span}" if room >= 0.2 else span


def _corner(part: Projected, name: str) -> Node:
    weights = part.rows[: CORNER[0], : CORNER[1]]
    reach, first = float(np.abs(weights).max()) or 1.0, part.piece * len(part.rows)
    cells = [
        el(
            f"rect.{'below' * (weight < 0)}",
            el("title", f"Row {first + row}, column {column}: {fixed(weight, 4)}"),
            x=column,
            y=row,
            width=0.9,
            height=0.88,
            rx=0.15,
            fill_opacity=f"{0.12 + 0.88 * abs(weight) / reach:.2f}",
        )
        for row, numbers in enumerate(weights.tolist())
        for column, weight in enumerate(numbers)
    ]
    return el(
        "svg.qkv-matrix",
        cells,
        viewBox=f"0 0 {weights.shape[1]} {weights.shape[0]}",
        preserveAspectRatio="none",
        role="img",
        aria_label=f"Some weights of the {name} matrix. Grey cells are below zero.",
    )
