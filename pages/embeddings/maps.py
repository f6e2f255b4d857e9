"""Vectors flattened onto their principal plane."""

from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go

from inference.analyses.embeddings import Map
from inference.base.arrays import Array
from viz.numbers import percent
from viz.theme import COLOUR, MONO, Spec, axis, figure, literal

MAP_PIXELS = (250, 280)  # that the points span, at the least
LOWEST = (-30, -12)  # that a label may reach: beyond are the titles of the axes
LETTER, LINE = 7.9, 15  # pixels
SIDES = {  # where a label's middle lies, in half its size
    "top center": (0, 1),
    "bottom center": (0, -1),
    "middle right": (1, 0),
    "middle left": (-1, 0),
}


def plane_axes(variance_kept: Array) -> tuple[Spec, Spec]:
    titles = (
        f"direction {i + 1}: {percent(share)} of the variance"
        for i, share in enumerate(variance_kept)
    )
    x, y = (axis(title, showticklabels=False, zeroline=False) for title in titles)
    return x, y


def token_map(found: Map, in_text: Sequence[int], focus: int) -> go.Figure:
    """The text's own tokens are named first; a neighbour is named where there is room."""
    ids = [token.id for token in found.tokens]
    kinds = ["generated" if i == focus else "ink" if i in in_text else "muted" for i in ids]
    low, span = found.points.min(axis=0), np.maximum(np.ptp(found.points, axis=0), 1e-9)
    by_importance = sorted(
        range(len(ids)), key=lambda i: ["generated", "ink", "muted"].index(kinds[i])
    )
    labels = [literal(token.label, 11) for token in found.tokens]
    lengths = [min(11, len(token.label)) for token in found.tokens]
    sides = _sides((found.points - low) / span * MAP_PIXELS, lengths, by_importance)
    points = {
        "type": "scatter",
        "mode": "markers+text",
        "x": found.points[:, 0],
        "y": found.points[:, 1],
        "text": [label if i in sides else "" for i, label in enumerate(labels)],
        "hovertext": labels,
        "hoverinfo": "text",
        "textposition": [sides.get(i, "top center") for i in range(len(ids))],
        "textfont": {"family": MONO, "size": 13, "color": [COLOUR[kind] for kind in kinds]},
        "cliponaxis": False,
        "marker": {
            "color": [COLOUR["neutral" if kind == "muted" else kind] for kind in kinds],
            "size": [6 if kind == "muted" else 10 for kind in kinds],
            "line": {"width": 0},
            "opacity": 1,
        },
    }
    x, y = plane_axes(found.variance_kept)
    x["range"] = [low[0] - 0.14 * span[0], low[0] + 1.14 * span[0]]
    y["range"] = [low[1] - 0.05 * span[1], low[1] + 1.1 * span[1]]
    return figure([points], xaxis=x, yaxis=y)


def _sides(points: Array, lengths: Sequence[int], order: Sequence[int]) -> dict[int, str]:
    """For each point in turn, a side on which its label touches no dot and no other label."""
    middles, halves = list(points), [np.array([4.0, 4.0])] * len(points)
    sides = {}
    for i in order:
        half = np.array([lengths[i] * LETTER, LINE]) / 2
        for side, direction in SIDES.items():
            middle = points[i] + (half + 6) * direction
            is_inside = (middle - half > LOWEST).all() and middle[0] + half[0] < MAP_PIXELS[0] + 36
            if is_inside and not (np.abs(middles - middle) < halves + half).all(axis=1).any():
                middles, halves, sides[i] = [*middles, middle], [*halves, half], side
                break
    return sides
