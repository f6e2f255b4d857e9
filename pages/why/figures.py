"""Figures in which the expected token and its rival pull in opposite directions."""

from collections.abc import Sequence

import plotly.graph_objects as plotly

from viz.charts import ranked_bars
from viz.numbers import fixed


def side_of(push: float) -> str:
    return "expected" if push > 0 else "generated"


def tug_of_war(
    labels: Sequence[str], pushes: Sequence[float], title: str, clicks: Sequence[object]
) -> plotly.Figure:
    """Bars to the right are for the expected token, and those to the left for its rival."""
    texts, colours = [fixed(x, 2) for x in pushes], [side_of(x) for x in pushes]
    figure = ranked_bars(labels, pushes, texts, title, colours)
    reach = 1.5 * max(map(abs, pushes)) or 1.0
    figure.layout.xaxis.range, figure.layout.xaxis.zeroline = [-reach, reach], True
    figure.data[0].customdata = [[click] for click in clicks]
    return figure
