"""A sound and its ids, on one axis of time."""

import numpy as np
import plotly.graph_objects as go

from inference.analyses.sound_tokens import Coded
from viz.charts import Series, dense_grid, lines
from viz.theme import COLOUR, Spec, axis, figure

_MARGIN = {"l": 58, "r": 8, "t": 0, "b": 0}


def waveform(found: Coded) -> go.Figure:
    low, high = found.envelope
    moments = (np.arange(len(low)) + 0.5) * found.seconds / len(low)
    outline = {
        "type": "scatter",
        "x": np.concatenate([moments, moments[::-1]]).astype(np.float32),
        "y": np.concatenate([high, low[::-1]]),
        "fill": "toself",
        "fillcolor": COLOUR["stream"],
        "line": {"color": COLOUR["stream"], "width": 0.5},
        "hoverinfo": "skip",
    }
    return figure([outline], xaxis=_time(found, False), yaxis=_named("wave"), margin=_MARGIN)


def spectrogram(found: Coded) -> go.Figure:
    step = found.seconds / (found.spectrum.shape[1] - 1)
    loudness, pitch = found.spectrum / 255, _named("pitch")
    chart = dense_grid(loudness, _time(found, False), pitch, "key", dx=step, showscale=False)
    chart.layout.yaxis.autorange = True
    chart.layout.margin = _MARGIN
    return chart


def id_grid(found: Coded, frame: int) -> go.Figure:
    step, (n_codebooks, n_frames) = 1 / found.frame_rate, found.ids.shape
    chart = dense_grid(
        found.ids,
        _time(found, True),
        axis("codebook", automargin=False, tickvals=[1, *range(8, n_codebooks + 1, 8)]),
        "value",
        x0=step / 2,
        dx=step,
        y0=1,
        xgap=1,
        ygap=1,
        zmax=found.codebook_size,
        showscale=False,
        customdata=[[[at] for at in range(n_frames)]] * n_codebooks,
        hovertemplate="frame %{customdata[0]}, codebook %{y}: id %{z}<extra></extra>",
    )
    box = {"x0": frame * step, "x1": (frame + 1) * step, "y0": 0.5, "y1": n_codebooks + 0.5}
    chart.layout.shapes = [{"type": "rect", **box, "line": {"color": COLOUR["ink"], "width": 2}}]
    chart.layout.margin = _MARGIN | {"t": 4, "b": 44}
    return chart


def shrinking(found: Coded, frame: int) -> go.Figure:
    used = range(found.n_semantic, len(found.ids) + 1)
    series = Series("length", used, found.lengths[:, frame], "value")
    return lines(
        [series], axis("codebooks used"), axis("length of the residual", rangemode="tozero")
    )


def _time(found: Coded, is_shown: bool) -> Spec:
    end = found.ids.shape[1] / found.frame_rate
    return axis("seconds", range=[0, end], automargin=False, visible=is_shown)


def _named(title: str) -> Spec:
    return axis(title, showticklabels=False, showgrid=False, zeroline=False, automargin=False)
