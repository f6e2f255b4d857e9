"""How a chat's tokens divide among the template, the messages and the reply."""

from collections.abc import Sequence

import plotly.graph_objects as go

from viz.theme import COLOUR, figure


def token_shares(parts: Sequence[tuple[str, int, str]]) -> go.Figure:
    """One bar, with a stretch for each (name, number of tokens, colour)."""
    stretches = [
        {
            "type": "bar",
            "orientation": "h",
            "name": name,
            "x": [count],
            "y": [0],
            "marker": {"color": COLOUR[colour], "line": {"color": COLOUR["panel"], "width": 2}},
            "hoverinfo": "none",
        }
        for name, count, colour in parts
    ]
    hidden = {"visible": False, "fixedrange": True}
    return figure(
        stretches,
        xaxis=hidden | {"range": [0, sum(count for _, count, _ in parts)]},
        yaxis=hidden,
        barmode="stack",
        bargap=0,
        margin=dict.fromkeys("lrtb", 0),
    )
