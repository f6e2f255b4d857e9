"""A request as a timeline, and a device as a roofline."""

from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go

from inference.analyses.timing import Roofline
from viz.numbers import duration
from viz.theme import COLOUR, axis, figure, label_axis

LANES = {"tokenize": "ink", "prefill": "stream", "decode": "generated", "sample": "neutral"}


def timeline(events: Sequence[tuple[str, float]]) -> go.Figure:
    """`events` are (lane, seconds), one after another."""
    lengths = np.array([seconds for _, seconds in events]) * 1000
    colours = [COLOUR[LANES[lane]] for lane, _ in events]
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": lengths,
        "base": lengths.cumsum() - lengths,
        "y": [list(LANES).index(lane) for lane, _ in events],
        "marker": {"color": colours, "line": {"color": colours, "width": 1}},
        "hovertext": [f"{lane}: {duration(seconds)}" for lane, seconds in events],
        "hoverinfo": "text",
    }
    lanes = label_axis(list(LANES), range=[len(LANES) - 0.5, -0.5], ticklabelstandoff=6)
    time = axis("milliseconds since the request was sent")
    return figure([bars], xaxis=time, yaxis=lanes, barmode="overlay")


def roofline(found: Roofline) -> go.Figure:
    intensity = np.array([x.work.flops / x.work.bytes for x in found.workloads])
    speed = np.array([x.work.flops / np.median(x.seconds) for x in found.workloads])
    ridge = found.device.flops / found.device.bandwidth
    x = np.array([min(intensity.min(), ridge) / 2, ridge, max(intensity.max(), ridge) * 3])
    roof = {
        "type": "scatter",
        "mode": "lines+text",
        "x": x,
        "y": np.minimum(found.device.flops, x * found.device.bandwidth) / 1e9,
        "text": ["", "← limited by memory", "by arithmetic →"],
        "textposition": "top left",
        "textfont": {"color": COLOUR["muted"]},
        "cliponaxis": False,
        "line": {"color": COLOUR["ink"], "width": 2.5},
        "hoverinfo": "skip",
    }
    colours = [COLOUR["generated"]] + [COLOUR["stream"]] * (len(speed) - 1)
    points = {
        "type": "scatter",
        "mode": "markers+text",
        "x": intensity,
        "y": speed / 1e9,
        "text": [work.name for work in found.workloads],
        "textposition": "bottom right",
        "textfont": {"color": colours},
        "cliponaxis": False,
        "marker": {"color": colours, "size": 13},
        "hovertemplate": "%{x:.3~r} FLOP per byte, %{y:.3~r} GFLOP/s<extra></extra>",
    }
    log = {"type": "log", "dtick": "D2", "minorloglabels": "complete"}
    return figure(
        [roof, points],
        xaxis=axis("arithmetic intensity: FLOP per byte read", **log),
        yaxis=axis("GFLOP per second", **log),
        margin={"l": 4, "r": 30, "t": 22, "b": 4},
    )
