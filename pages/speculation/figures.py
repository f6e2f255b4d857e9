"""Charts of speculative decoding."""

import numpy as np
import plotly.graph_objects as go

from inference.analyses.speculation import DRAWS, ManyDraws
from inference.sizing.speculation import speed_up, tokens_per_pass
from viz.theme import COLOUR, Spec, axis, figure, label_axis, literal, tinted

RATES = np.linspace(0, 1, 51)


def _curve(name: str, y: list[float], colour: str, dash: str = "solid") -> Spec:
    line = {"color": COLOUR[colour], "width": 2.5, "dash": dash}
    hover = "%{y:.2f} at %{x:.0%}<extra></extra>"
    shape = {"type": "scatter", "mode": "lines", "x": RATES, "y": np.array(y)}
    return shape | {"name": name, "line": line, "hovertemplate": hover}


def _dot(rate: float, y: float, text: str = "") -> Spec:
    return {
        "type": "scatter",
        "mode": "markers+text",
        "x": [rate],
        "y": [y],
        "text": [text],
        "textposition": "top left" if rate > 0.15 else "top right",
        "textfont": {"color": COLOUR["generated"], "weight": 700},
        "marker": {"color": COLOUR["generated"], "size": 11},
        "cliponaxis": False,
        "showlegend": False,
        "hoverinfo": "skip",
    }


def _rates() -> Spec:
    return axis("acceptance rate", range=[0, 1.02], tickformat=".0%", showgrid=False, dtick=0.5)


def tokens_curve(length: int, measured: tuple[float, float] | None) -> go.Figure:
    """`measured` is an acceptance rate, and the tokens per pass that came with it."""
    data = [_curve("formula", [tokens_per_pass(rate, length) for rate in RATES], "stream")]
    notes: list[Spec] = []
    if measured:  # its words go into the corner that the curve leaves free
        rate, tokens = measured
        data.append(_dot(rate, tokens))
        words = tinted(f"● this run: {tokens:.1f} at {rate:.0%}", "generated")
        corner = {"x": 0.02, "y": length + 1, "xanchor": "left", "yanchor": "top"}
        notes.append({"text": words, "showarrow": False, **corner})
    across = _rates() | {
        "title": {"text": ""},
        "tickangle": 0,
        "tickvals": [0, 0.5, 1],
        "tickmode": "array",
    }
    across["ticktext"] = ["0%", "acceptance rate", "100%"]
    return figure(
        data,
        xaxis=across,
        yaxis=axis(range=[0.8, length + 1.2], tickvals=[1, length + 1], zeroline=False),
        annotations=notes,
        margin={"l": 0, "r": 14, "t": 4, "b": 0},
    )


def speed_curves(rate: float, length: int, cost: float) -> go.Figure:
    gain = speed_up(rate, length, cost)
    data = [
        _curve("speed-up", [speed_up(x, length, cost) for x in RATES], "generated"),
        _curve("tokens per pass", [tokens_per_pass(x, length) for x in RATES], "stream", "dot"),
        _dot(rate, gain, f"{gain:.2f}×"),
    ]
    slower = {"type": "rect", "xref": "paper", "x0": 0, "x1": 1, "y0": 0, "y1": 1, "layer": "below"}
    tint = {"fillcolor": COLOUR["key"], "opacity": 0.13, "line": {"width": 0}}
    words = {"text": "slower than without", "font": {"size": 13, "color": COLOUR["key"]}}
    where = {"x": 1, "y": 0.45, "xanchor": "right", "showarrow": False}
    return figure(
        data,
        xaxis=_rates(),
        yaxis=axis(range=[0, 1.08 * (length + 1)], dtick=1, zeroline=False),
        shapes=[slower | tint],
        annotations=[words | where],
        showlegend=True,
        margin={"l": 4, "r": 16, "t": 4, "b": 4},
    )


def draws_chart(found: ManyDraws) -> go.Figure:
    """The outcomes as stacked bars, with a mark where the target alone is expected to end."""
    labels = [*(literal(token.label) for token in found.tokens), "all others"]
    rows, expected, totals = (
        list(range(len(labels))),
        DRAWS * found.p,
        found.accepted + found.redrawn,
    )
    bar = {"type": "bar", "orientation": "h", "y": rows, "hovertemplate": "%{x}<extra></extra>"}
    mark = {"symbol": "line-ns", "size": 30, "line": {"color": COLOUR["ink"], "width": 3}}
    data = [
        bar | {"name": "accepted guess", "x": found.accepted, "marker": {"color": COLOUR["value"]}},
        bar | {"name": "drawn again", "x": found.redrawn, "marker": {"color": COLOUR["generated"]}},
        {
            "type": "scatter",
            "mode": "markers",
            "name": "expected from the target alone",
            "x": expected,
            "y": rows,
            "marker": mark,
            "hoverinfo": "skip",
        },
        {
            "type": "scatter",
            "mode": "text",
            "x": np.maximum(expected, totals) + 0.015 * totals.max(),
            "y": rows,
            "text": [f"{n:,} (expected {x:,.0f})" for n, x in zip(totals, expected, strict=True)],
            "textposition": "middle right",
            "cliponaxis": False,
            "showlegend": False,
            "hoverinfo": "skip",
        },
    ]
    reach = 1.55 * float(max(expected.max(), totals.max()))
    return figure(
        data,
        xaxis=axis(
            range=[-0.01 * reach, reach], showticklabels=False, showgrid=False, zeroline=False
        ),
        yaxis=label_axis(labels, range=[max(len(rows), 4) - 0.5, -0.5], ticklabelstandoff=6),
        barmode="stack",
        bargap=0.45,
        showlegend=True,
    )
