"""The activation function, with one token's neurons sitting on it."""

import plotly.graph_objects as go

from inference.analyses.ffn import Neurons
from viz.theme import COLOUR, axis, figure

LEFTMOST = -6.0


def activation_curve(found: Neurons, chosen: int) -> go.Figure:
    curve = {
        "type": "scatter",
        "mode": "lines",
        "x": found.curve[0],
        "y": found.curve[1],
        "line": {"color": COLOUR["neutral"], "width": 1.5},
        "hoverinfo": "skip",
    }
    # Thousands of markers would slow the page, and most lie on top of each other.
    cells = ((found.before - found.curve[0, 0]) / (found.curve[0, 1] - found.curve[0, 0])).astype(
        int
    )
    shown = list({cell: neuron for neuron, cell in enumerate(cells.tolist())}.values())
    neurons = {
        "type": "scatter",
        "mode": "markers",
        "x": found.before[shown],
        "y": found.bent[shown],
        "customdata": [[neuron] for neuron in shown],
        "marker": {"color": COLOUR["ffn"], "size": 7, "opacity": 0.6},
        "hovertemplate": "neuron %{customdata[0]}: %{x:.3f} → %{y:.3f}<extra></extra>",
    }
    ring = {
        "type": "scatter",
        "mode": "markers",
        "x": found.before[[chosen]],
        "y": found.bent[[chosen]],
        "marker": {
            "color": COLOUR["ffn"],
            "size": 14,
            "line": {"color": COLOUR["ink"], "width": 2.5},
        },
        "hoverinfo": "skip",
    }
    return figure(
        [curve, neurons, ring],
        xaxis=axis("input", range=_span(found, chosen)),
        yaxis=axis("output"),
    )


def out_of_view(found: Neurons, chosen: int) -> int:
    """How many neurons lie to the left of the chart."""
    return int((found.before < _span(found, chosen)[0]).sum())


def _span(found: Neurons, chosen: int) -> list[float]:
    """A few very negative inputs would squeeze the bend, which is the point, into a corner."""
    low = min(max(float(found.curve[0, 0]), LEFTMOST), float(found.before[chosen]))
    return [low - 0.3, float(found.curve[0, -1]) + 0.3]
