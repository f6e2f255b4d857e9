"""Pictures of quantized weights."""

from collections.abc import Mapping, Sequence

import numpy as np
import plotly.graph_objects as go

from inference.analyses.quantization import Stretch
from viz.numbers import digits, fixed, percent
from viz.theme import COLOUR, Spec, axis, figure, label_axis, literal

ROUNDED = "attention"  # the colour of an edited model
MOST_LINES = 32  # more levels than these would be a grey area


def block_chart(found: Stretch, bits: int, size: int, picked: int, outlier: bool) -> go.Figure:
    """A bar is a weight, a line is a value that its block allows, and a dot is the one it got."""
    count = len(found.weights)
    x, clicks = np.arange(count), [[i] for i in range(count)]
    colours = ["key" if outlier and i == found.largest else "neutral" for i in x]
    notes = [
        f"weight {i}: {digits(exact, 4)} becomes {digits(stored, 4)}"
        for i, (exact, stored) in enumerate(zip(found.weights, found.rounded, strict=True))
    ]
    shared = {"x": x, "customdata": clicks, "hovertext": notes, "hoverinfo": "text"}
    bars = {
        "type": "bar",
        "name": "exact weight",
        "y": found.weights,
        "marker": {"color": [COLOUR[name] for name in colours], "opacity": 0.7},
    }
    dots = {
        "type": "scatter",
        "mode": "markers",
        "name": "rounded weight",
        "y": found.rounded,
        "marker": {"color": COLOUR[ROUNDED], "size": 9 if count <= 32 else 6},
    }
    ends = np.where(np.abs(found.rounded) > np.abs(found.weights), found.rounded, found.weights)
    low, high = min(0.0, float(ends.min())), max(0.0, float(ends.max()))
    margin = 0.1 * (high - low) or 1.0
    labels = [fixed(n, 0) for n in found.integers]
    data = [bars | shared, dots | shared, *_levels(found, bits, size)]
    font = {"size": 9 if count > 32 else 12, "color": COLOUR[ROUNDED]}
    across = label_axis(labels, "the numbers are the integers that are stored") | {
        "range": [-0.6, count - 0.4],
        "tickangle": -90,
        "tickfont": font,
    }
    if count <= 32 and bits <= 5:  # short enough to stand at the ends of the bars
        across["showticklabels"] = False
        sides = ["bottom center" if end < 0 else "top center" for end in ends]
        words = {"text": labels, "textposition": sides, "textfont": font | {"weight": 700}}
        unseen = {"marker": {"opacity": 0, "size": 7}, "showlegend": False, "hoverinfo": "skip"}
        data.append({"type": "scatter", "mode": "markers+text", "x": x, "y": ends} | words | unseen)
    return figure(
        data,
        xaxis=across,
        yaxis=axis(range=[low - margin, high + margin], showgrid=False, ticklabelstandoff=4),
        shapes=[_column(picked), *(_divider(at) for at in range(size, count, size))],
        showlegend=True,
        bargap=0.3,
        barcornerradius=1,
    )


def _levels(found: Stretch, bits: int, size: int) -> list[Spec]:
    if 2**bits > MOST_LINES:
        return []
    x: list[float | None] = []
    y: list[float | None] = []
    for start in range(0, len(found.weights), size):
        end = min(start + size, len(found.weights))
        for integer in range(-(2 ** (bits - 1)), 2 ** (bits - 1)):
            x += [start - 0.5, end - 0.5, None]
            y += [integer * float(found.scales[start])] * 2 + [None]
    line = {"color": COLOUR[ROUNDED], "width": 1}
    trace = {"type": "scatter", "mode": "lines", "x": x, "y": y, "line": line, "opacity": 0.22}
    return [trace | {"name": f"the {2**bits} allowed values", "hoverinfo": "skip"}]


def _column(at: int) -> Spec:
    box = {"x0": at - 0.5, "x1": at + 0.5, "y0": 0, "y1": 1, "yref": "paper"}
    return {"type": "rect", **box, "line": {"color": COLOUR["ink"], "width": 1.5}}


def _divider(at: int) -> Spec:
    where = {"x0": at - 0.5, "x1": at - 0.5, "y0": 0, "y1": 1, "yref": "paper"}
    return {"type": "line", **where, "line": {"color": COLOUR["muted"], "width": 1, "dash": "dot"}}


def paired_bars(
    labels: Sequence[str], series: Mapping[str, tuple[Sequence[float], str]], title: str
) -> go.Figure:
    """Probabilities of the same tokens, from the top down. A series is its values and a colour."""
    data = [
        {
            "type": "bar",
            "orientation": "h",
            "name": literal(name, 40),
            "x": np.asarray(values, dtype=float),
            "y": list(range(len(labels))),
            "text": [literal(percent(value)) for value in values],
            "textposition": "outside",
            "textfont": {"size": 13},
            "constraintext": "none",
            "cliponaxis": False,
            "marker": {"color": COLOUR[colour]},
            "hoverinfo": "none",
        }
        for name, (values, colour) in series.items()
    ]
    longest = max(max(values) for values, _ in series.values())
    rows = [max(len(labels), 3) - 0.5, -0.5]
    return figure(
        data,
        xaxis=axis(title, range=[0, 1.22 * longest], showticklabels=False, showgrid=False),
        yaxis=label_axis([literal(x) for x in labels], range=rows, ticklabelstandoff=6),
        showlegend=True,
        bargap=0.22,
    )


def size_against_quality(
    bits: Sequence[int], sizes: Sequence[int], perplexities: Sequence[float]
) -> go.Figure:
    """The first entry is the exact model."""
    mebibytes = np.asarray(sizes) / 2**20
    points = {
        "type": "scatter",
        "mode": "lines+markers+text",
        "x": mebibytes,
        "y": np.asarray(perplexities, dtype=float),
        "text": ["exact", *map(str, bits[1:])],
        "textposition": ["top left"] + ["top right"] * (len(bits) - 1),
        "cliponaxis": False,
        "line": {"color": COLOUR[ROUNDED], "width": 2.5},
        "marker": {"size": 9, "color": [COLOUR["neutral"]] + [COLOUR[ROUNDED]] * (len(bits) - 1)},
        "hovertemplate": "%{x:,.3~r} MiB: %{y:,.3~r}<extra></extra>",
    }
    return figure(
        [points],
        xaxis=axis("size of the matrices, MiB", range=[0, 1.05 * mebibytes[0]], showgrid=False),
        yaxis=axis("perplexity (lower is better)", type="log", dtick=1, exponentformat="power"),
        margin={"l": 4, "r": 8, "t": 14, "b": 4},
    )
