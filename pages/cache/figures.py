"""Which positions each pass computes, with the cache and without."""

from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go

from viz.theme import COLOUR, axis, figure

KINDS = ("paper", "neutral", "stream", "generated")
NAMES = (
    "read from the cache",
    "computed again, without a cache",
    "computed by the prefill",
    "the new token",
)
MOST_COLUMNS = 48


def work_grid(n_prompt: int, computed: Sequence[int], first_pass: int = 0) -> go.Figure:
    """One row per pass, one column per position. `computed` counts each pass's positions."""
    passes = np.arange(first_pass, first_pass + len(computed))[:, None]
    total = n_prompt + passes  # positions that exist in each pass
    at = np.arange(max(0, total.max() - MOST_COLUMNS), total.max())
    kinds = np.where(at >= total - np.array(computed)[:, None], 1.0, 0.0)
    kinds[at == total - 1] = 3
    kinds[(passes == 0) & (at < total)] = 2
    kinds[at >= total] = np.nan
    gap = 3 if len(at) <= 16 else 1
    heatmap = {
        "type": "heatmap",
        "z": kinds,
        "x0": at[0],
        "y0": first_pass,
        "zmin": 0,
        "zmax": 3,
        "colorscale": [[i / 3, COLOUR[kind]] for i, kind in enumerate(KINDS)],
        "xgap": gap,
        "ygap": gap,
        "showscale": False,
        "hoverongaps": False,
        "text": [["" if np.isnan(kind) else NAMES[int(kind)] for kind in row] for row in kinds],
        "hovertemplate": "position %{x}: %{text}<extra></extra>",
    }
    ticks = passes.ravel().tolist()[:: 1 + len(computed) // 7]
    names = [f"decode {n}" if n else "prefill" for n in ticks]
    plain = {"showgrid": False, "zeroline": False}
    rows = max(len(computed), 4)
    return figure(
        [heatmap],
        xaxis=axis("position", tickformat="d", dtick=max(1, len(at) // 4), **plain),
        yaxis=axis(
            "",
            tickvals=ticks,
            ticktext=names,
            ticklabelstandoff=4,
            range=[first_pass + rows - 0.5, first_pass - 0.5],
            **plain,
        ),
    )
