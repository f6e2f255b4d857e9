"""Vectors flattened onto their principal plane."""

from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go

from inference.analyses.embeddings import Map
from inference.arrays import Array
from viz.numbers import percent
from viz.theme import COLOUR, MONO, Spec, axis, figure, literal


def plane_axes(variance_kept: Array) -> tuple[Spec, Spec]:
    titles = (
        f"direction {i + 1}: {percent(share)} of variance" for i, share in enumerate(variance_kept)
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
    named: list[int] = []
    for i in by_importance:
        apart = np.abs(found.points[named] - found.points[i]) / span
        if not (apart < [0.19, 0.075]).all(axis=1).any():
            named.append(i)
    labels = [literal(token.label, 11) for token in found.tokens]
    points = {
        "type": "scatter",
        "mode": "markers+text",
        "x": found.points[:, 0],
        "y": found.points[:, 1],
        "text": [label if i in named else "" for i, label in enumerate(labels)],
        "hovertext": labels,
        "hoverinfo": "text",
        "textposition": "top center",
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
