"""Charts that several pages use: ranked bars, columns, lines and grids."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import plotly.graph_objects as go

from inference.analyses.logits import Candidate
from inference.base.arrays import Array
from viz.contrast import legible_on
from viz.numbers import percent
from viz.theme import (
    COLOUR,
    SIGNED,
    Spec,
    axis,
    figure,
    from_zero,
    label_axis,
    literal,
    tinted,
)

Numbers = Sequence[float] | Array


def ranked_bars(
    labels: Sequence[str],
    values: Numbers,
    texts: Sequence[str],
    title: str,
    colours: Sequence[str] | str = "neutral",
    clicks: Sequence[int | tuple[int, ...]] | None = None,
    most: int = 14,
) -> go.Figure:
    """Horizontal bars from the top down, each with its figure at the end."""
    lengths = np.asarray(values, dtype=float)
    low, high = min(0.0, lengths.min()), max(0.0, lengths.max())
    room = (0.45 if low < 0 else 0.3) * (high - low or 1.0)
    bar = {
        "type": "bar",
        "orientation": "h",
        "x": lengths,
        "y": list(range(len(labels))),
        "text": [literal(text, 60) for text in texts],
        "textposition": "outside",
        "textfont": {"weight": _weights(colours)},
        "constraintext": "none",
        "cliponaxis": False,
        "marker": {"color": _colours(colours)},
        "customdata": None if clicks is None else [np.ravel(click).tolist() for click in clicks],
        "hoverinfo": "none",
    }
    span = [low - room * (low < 0), high + room * (high > 0 or low == 0)]
    rows = max(len(labels), 2)
    return figure(
        [bar],
        xaxis=axis(title, range=span, showticklabels=False, showgrid=False, zeroline=bool(low < 0)),
        yaxis=label_axis(
            [literal(text, most) for text in labels], range=[rows - 0.5, -0.5], ticklabelstandoff=6
        ),
        bargap=0.32,
    )


def candidate_bars(candidates: Sequence[Candidate], chosen: int | None) -> go.Figure:
    return ranked_bars(
        [c.token.label for c in candidates],
        [c.probability for c in candidates],
        [percent(c.probability) for c in candidates],
        "probability of coming next",
        ["generated" if c.token.id == chosen else "neutral" for c in candidates],
        [c.token.id for c in candidates],
    )


@dataclass(frozen=True)
class Series:
    name: str
    x: Numbers
    y: Numbers
    colour: Sequence[str] | str
    spread: tuple[Numbers, Numbers] | None = None  # lowest and highest
    dash: str = "solid"
    notes: Sequence[str] | None = None  # shown on hover
    clicks: Sequence[object] | None = None
    marks: Sequence[str] | None = None  # written above the bars


def columns(series: Sequence[Series], x: Spec, y: Spec, mode: str = "group") -> go.Figure:
    """The last series but one is hatched, so that colour alone need not tell them apart."""
    data: list[Spec] = [_trace(one) | {"type": "bar"} for one in series]
    if len(data) > 1:
        hatching = {"fgcolor": COLOUR["paper"], "fgopacity": 1, "size": 6, "solidity": 0.2}
        data[-2]["marker"]["pattern"] = {"shape": "/", "fillmode": "overlay", **hatching}
    layout = {"barmode": mode, "bargap": 0.2, "showlegend": len(series) > 1}
    return figure(data, xaxis={"showgrid": False, "zeroline": False, **x}, yaxis=y, **layout)


def paired_bars(labels: Sequence[str], series: Sequence[Series]) -> go.Figure:
    """A row for each label, with a horizontal bar of each series in it. `x` counts the rows."""
    data = [_trace(one) | {"type": "bar", "orientation": "h"} for one in series]
    for trace in data:
        trace |= {"x": trace["y"], "y": trace["x"], "hoverinfo": "none", "hovertemplate": None}
        trace["textfont"] = {"size": 13}
    reach = 1.3 * max(max(one.y) for one in series)
    return figure(
        data,
        xaxis=axis(range=[0, reach], showticklabels=False, showgrid=False, zeroline=False),
        yaxis=label_axis(
            [literal(text) for text in labels], range=[len(labels) - 0.5, -0.5], ticklabelstandoff=6
        ),
        bargap=0.2,
    )


def lines(series: Sequence[Series], x: Spec, y: Spec, markers: bool = True) -> go.Figure:
    data = [
        _trace(one)
        | {
            "type": "scatter",
            "mode": "lines+markers" if markers else "lines",
            "line": {"color": _colours(one.colour), "width": 2.5, "dash": one.dash},
        }
        for one in series
    ]
    return figure(data, xaxis={"zeroline": False, **x}, yaxis=y, showlegend=len(series) > 1)


def _trace(series: Series) -> Spec:
    y = np.asarray(series.y, dtype=float)
    trace: Spec = {
        "name": literal(series.name, 40),
        "x": np.asarray(series.x, dtype=float),
        "y": y,
        "marker": {"color": _colours(series.colour)},
        "hovertemplate": "%{x}: %{y:,.4~r}<extra>%{fullData.name}</extra>",
    }
    if series.notes is not None:
        trace["hovertext"] = [literal(note, 90) for note in series.notes]
        trace["hovertemplate"] = "%{hovertext}<extra></extra>"
    if series.clicks is not None:
        trace["customdata"] = [[click] for click in series.clicks]
    if series.marks is not None:
        trace |= {"text": series.marks, "textposition": "outside", "constraintext": "none"}
    if series.spread is not None:
        low, high = map(np.asarray, series.spread)
        whisker = {"color": COLOUR["muted"], "thickness": 1.2, "width": 3}
        trace["error_y"] = {"symmetric": False, "array": high - y, "arrayminus": y - low, **whisker}
    return trace


def mark_x(chart: go.Figure, x: float) -> None:
    """A vertical line through the whole chart."""
    line = {"color": COLOUR["ink"], "width": 1.5}
    where = {"x0": x, "x1": x, "y0": 0, "y1": 1, "yref": "paper"}
    chart.layout.shapes = [{"type": "line", "line": line, **where}]


def token_axis(labels: Sequence[str], positions: range) -> Spec:
    """Tokens along x: by name while they fit, by position (and zoomable) when they do not."""
    if len(labels) > 32:
        return axis("position (drag to zoom)", fixedrange=False)
    return label_axis([literal(label, 10) for label in labels], "token", 13) | {
        "tickvals": list(positions)
    }


def grid(
    values: Array,
    rows: Sequence[str],
    cols: Sequence[str],
    titles: tuple[str, str],
    colour: str | None,
    texts: Sequence[Sequence[str]] | None = None,
    clicks: Sequence[Sequence[Sequence[object]]] | None = None,
    marked: tuple[int | None, int | None] = (None, None),
    tints: tuple[str, str] = ("query", "key"),
    slant: int = -35,
    size: int = 13,
) -> go.Figure:
    """A labelled heatmap. With a colour it runs from 0 to 1; without, it diverges from zero.

    NaN is an empty cell. `titles` and `marked` are for the rows, then the columns.
    """
    reach = float(np.nan_to_num(np.abs(values)).max()) or 1.0
    gap = 3 if len(cols) <= 16 else 1
    cells = {
        "type": "heatmap",
        "xgap": gap,
        "ygap": gap,
        "showscale": False,
        "z": values,
        "colorscale": [[0, COLOUR["panel"]], [1, COLOUR[colour]]] if colour else SIGNED,
        "zmin": 0 if colour else -reach,
        "zmax": 1 if colour else reach,
        "hoverongaps": False,
        "hovertemplate": "%{y} · %{x}<br>%{z:.4f}<extra></extra>",
        "customdata": clicks,
    }
    shares = np.nan_to_num(values) / (1 if colour else reach)
    return figure(
        [cells] if texts is None else [cells, _cell_texts(texts, shares, colour, size)],
        xaxis=label_axis(
            _marked(cols, marked[1], tints[1], 11),
            titles[1],
            13,
            side="top",
            tickangle=slant,
            range=[-0.5, len(cols) - 0.5],
        ),
        yaxis=label_axis(
            _marked(rows, marked[0], tints[0], 16),
            titles[0],
            range=[len(rows) - 0.5, -0.5],
            ticklabelstandoff=4,
        ),
        shapes=_frame(marked, len(cols)),
        margin={"l": 4, "r": 44 if slant else 4, "t": 4, "b": 4},
    )


def dense_grid(values: Array, x: Spec, y: Spec, colour: str | None, **cells: Any) -> go.Figure:
    """A heatmap with numbered axes and a colour bar."""
    reach = float(np.abs(values).max()) or 1.0
    heatmap = {
        "type": "heatmap",
        "z": values.astype(np.float32),
        "colorscale": from_zero(colour) if colour else SIGNED,
        "zmin": 0 if colour else -reach,
        "zmax": 1 if colour else reach,
        "colorbar": {"thickness": 10, "outlinewidth": 0, "tickfont": {"size": 12}},
        "hovertemplate": "row %{y}, column %{x}: %{z:.4f}<extra></extra>",
        **cells,
    }
    plain = {"showgrid": False, "zeroline": False}
    return figure([heatmap], xaxis=x | plain, yaxis=y | plain | {"autorange": "reversed"})


def _cell_texts(
    texts: Sequence[Sequence[str]], shares: Array, colour: str | None, size: int
) -> Spec:
    """Plotly's own choice of a contrasting colour fails in the dark theme."""
    y, x = np.indices(shares.shape).reshape(2, -1)
    inks = [
        legible_on("panel", colour or ("positive" if share > 0 else "negative"), abs(share))
        for share in shares.ravel().tolist()
    ]
    return {
        "type": "scatter",
        "mode": "text",
        "x": x,
        "y": y,
        "text": [text for row in texts for text in row],
        "textfont": {"size": size, "color": _colours(inks)},
        "hoverinfo": "skip",
    }


def _marked(labels: Sequence[str], index: int | None, colour: str, most: int) -> list[str]:
    shown = [literal(label, most) for label in labels]
    return [tinted(label, colour) if i == index else label for i, label in enumerate(shown)]


def _frame(marked: tuple[int | None, int | None], n_cols: int) -> list[Mapping[str, Any]]:
    row, col = marked
    if row is None:
        return []
    left, right = (0, n_cols - 1) if col is None else (col, col)
    box = {"x0": left - 0.48, "x1": right + 0.48, "y0": row - 0.48, "y1": row + 0.48}
    return [{"type": "rect", **box, "line": {"color": COLOUR["ink"], "width": 2.5}}]


def _weights(colours: Sequence[str] | str) -> int | list[int]:
    """A bar that stands out by its colour has its figure in bold too."""
    if isinstance(colours, str) or "neutral" not in colours:
        return 400
    return [400 if colour == "neutral" else 700 for colour in colours]


def _colours(names: Sequence[str] | str) -> str | list[str]:
    return COLOUR[names] if isinstance(names, str) else [COLOUR[name] for name in names]
