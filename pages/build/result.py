"""The learner's tensor beside the right one, and the text that the model writes with each."""

from collections.abc import Sequence

import numpy as np

from inference.base.arrays import Array
from inference.exercises.results import PASSED, Picture, Result, Texts
from inference.exercises.texts import SAMPLED
from ui.components import widgets as w
from viz.charts import Series, columns, dense_grid
from viz.markup import Node, el
from viz.numbers import digits
from viz.theme import axis, literal


def picture(result: Result, whose: str, is_checking: bool) -> Node:
    details = result.message.partition("\n")[2]
    if not result.picture:
        return w.stack(w.formula(details or result.message))
    return w.stack(
        w.target("tensors", _tensors(result.picture, whose)),
        w.target("texts", _texts(result.name, result.texts, whose))
        if result.texts
        else w.note("The model is writing a text with this function…" if is_checking else ""),
        w.note(details) if result.status == PASSED and details else None,
    )


def _tensors(shown: Picture, whose: str) -> Node:
    got, right = (np.array(grid, dtype=float) for grid in (shown.got, shown.expected))
    sizes = np.nan_to_num(np.abs([got, right]))
    usual = np.quantile(sizes, 0.98) if len(got) > 1 else 0  # one outlier would make all else pale
    reach = float(usual or sizes.max() or 1.0)
    difference = got - right
    largest = digits(float(np.nan_to_num(np.abs(difference)).max()), 2)
    gap = "a gap is NaN or infinite" if np.isnan(difference).any() else f"up to {largest}"
    cells = [
        w.stack(w.heading(title, aside), _chart(values, shown, reach, title))
        for title, aside, values in (
            (f"{whose.capitalize()} result", None, got),
            ("Expected", None, right),
            ("Difference", gap, difference),
        )
    ]
    scale = f" Red is positive, and full colour is ±{digits(reach, 2)} or more." * (len(got) > 1)
    return el(
        "div.stack.tensors", w.columns("1fr 1fr 1fr", *cells), w.note(f"{shown.about}.{scale}")
    )


def _chart(values: Array, shown: Picture, reach: float, title: str) -> Node:
    """All three share one scale, so that a difference looks as large as it is."""
    (row, column), (rows, width) = shown.start, values.shape
    ticks = {"tickformat": "d", "tickangle": 0}
    x = axis(literal(shown.axes[1], 20), tick0=column, dtick=max(1, width // 4), **ticks)
    if rows == 1:
        series = Series(title, range(column, column + width), values[0], "stream")
        return w.chart(columns([series], x, axis(range=[-reach, reach])), title)
    y = axis(literal(shown.axes[0], 20), dtick=1, **ticks)
    scale = {"zmin": -reach, "zmax": reach, "showscale": False}
    return w.chart(dense_grid(values, x, y, None, x0=column, y0=row, **scale), title)


def _texts(name: str, texts: Texts, whose: str) -> Node:
    pairs = zip(texts.got, texts.expected, strict=False)
    same = next((i for i, (a, b) in enumerate(pairs) if a != b), len(texts.expected))

    def line(label: str, tokens: Sequence[str], problem: str = "", marked: str = "") -> Node:
        text = el(
            "dd",
            el("span", _one_line(tokens[:same])),
            el(f"span.{marked}", _one_line(tokens[same:])),
            el("span.note", f" {problem}") if problem else None,
        )
        return el("div", el("dt", label), text)

    how = "sampled, with one seed" if name in SAMPLED else "always the top token"
    return w.stack(
        w.heading(f"SmolLM2 continues “{texts.prompt}”" if texts.prompt else "The text", how),
        el(
            "dl.engine-texts",
            line(f"With {whose} code", texts.got, texts.problem, "astray"),
            line("With right code", texts.expected),
        ),
    )


def _one_line(tokens: Sequence[str]) -> str:
    return "".join(tokens).replace("\n", "↵")
