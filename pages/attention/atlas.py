"""Every head of every layer as a small tile, in one heatmap."""

import math

import numpy as np
import plotly.graph_objects as go

from inference.base.arrays import Array
from viz.theme import CLEAR, COLOUR, Spec, axis, figure

GAP = 0.15  # the most, as a share of the distance between two tiles


def atlas(weights: Array) -> go.Figure:
    """`weights` is [layer, head, query, key]. Tile (layer, head) is centred on (y, x)."""
    n_layers, n_heads = weights.shape[:2]
    heatmap, targets = _traces(weights)
    hidden = {"visible": False, "fixedrange": True}
    return figure(
        [heatmap, targets],
        xaxis=hidden | {"range": [-0.5, n_heads - 0.5], "title": {"text": "head"}},
        yaxis=hidden | {"range": [n_layers - 0.5, -0.5], "title": {"text": "layer"}},
        margin={"l": 0, "r": 0, "t": 0, "b": 0},
        hoverdistance=40,
    )


def wide_atlas(weights: Array, layer: int, head: int) -> go.Figure:
    """The same tiles with the layers from left to right, numbered axes and one head framed."""
    heatmap, targets = _traces(weights.swapaxes(0, 1))
    n_layers, n_heads = weights.shape[:2]
    targets["customdata"] = [[i, j] for j in range(n_heads) for i in range(n_layers)]
    plain = {"showgrid": False, "zeroline": False, "constrain": "domain"}
    box = {"x0": layer - 0.5, "x1": layer + 0.5, "y0": head - 0.5, "y1": head + 0.5}
    return figure(
        [heatmap, targets],
        xaxis=axis("layer", range=[-0.5, n_layers - 0.5], **_numbered(n_layers, 32), **plain),
        yaxis=axis(
            "head", range=[n_heads - 0.5, -0.5], scaleanchor="x", **_numbered(n_heads, 16), **plain
        ),
        shapes=[{"type": "rect", **box, "line": {"color": COLOUR["ink"], "width": 2.5}}],
        hoverdistance=40,
    )


def _traces(weights: Array) -> tuple[Spec, Spec]:
    """The tiles as one heatmap, and an invisible point to click on each."""
    n_layers, n_heads, side, _ = weights.shape
    # One cell of padding after each tile. 0 is padding.
    shades = np.pad(1 + np.rint(weights.clip(0, 1) * 254), [(0, 0), (0, 0), (0, 1), (0, 1)])
    tiled = shades.transpose(0, 2, 1, 3).reshape(n_layers * (side + 1), -1).astype(np.uint8)
    heatmap = {
        "type": "heatmap",
        "z": tiled,
        "x": _edges(n_heads, side),
        "y": _edges(n_layers, side),
        "zmin": 0,
        "zmax": 255,
        "colorscale": [[0, COLOUR["paper"]], [1 / 255, COLOUR["panel"]], [1, COLOUR["attention"]]],
        "showscale": False,
        "hoverinfo": "skip",
    }
    heads = [[layer, head] for layer in range(n_layers) for head in range(n_heads)]
    targets = {
        "type": "scatter",
        "mode": "markers",
        "x": [head for _, head in heads],
        "y": [layer for layer, _ in heads],
        "customdata": heads,
        "marker": {"color": CLEAR},
        "hovertemplate": "layer %{customdata[0]}, head %{customdata[1]}<extra></extra>",
    }
    return heatmap, targets


def _numbered(count: int, most: int) -> Spec:
    return {"tickvals": list(range(0, count, math.ceil(count / most))), "tickangle": 0}


def _edges(tiles: int, side: int) -> Array:
    """Where cells are many the padding is one like the rest: Plotly draws even cells as pixels."""
    gap = min(GAP, 1 / (side + 1))
    within = np.linspace(gap / 2, 1 - gap / 2, side + 1) - 0.5
    return np.append((np.arange(tiles)[:, None] + within).ravel(), tiles - 0.5 + gap / 2)
