"""One colour a concept. Figures are built in the light colours; the browser swaps in the dark."""

import html
from typing import Any

import plotly.graph_objects as go

PALETTE = {  # name: (light, dark). No light colour may stand twice.
    "paper": ("#FFFFFF", "#10151E"),
    "panel": ("#F5F6F8", "#1A212D"),
    "line": ("#DDE1E8", "#343E50"),
    "neutral": ("#848D9C", "#69768D"),
    "muted": ("#566176", "#A6B1C4"),
    "ink": ("#1B2230", "#E9EDF4"),
    "query": ("#0072B2", "#56B4E9"),
    "key": ("#B84708", "#FF9A5C"),
    "value": ("#007A5A", "#3CCB9C"),
    "attention": ("#6A3FC0", "#B197FC"),
    "ffn": ("#8C6100", "#E5B53F"),
    "stream": ("#46546B", "#A9B8D0"),
    "generated": ("#B5317F", "#F27DBE"),
    "expected": ("#00707C", "#4FD1DB"),
    "negative": ("#2F6690", "#6FA8D6"),
    "positive": ("#B03A2E", "#F08A7E"),
    # For words on a shaded cell, where neither ink nor paper may stand out (viz/contrast.py).
    "black-white": ("#000000", "#FFFFFF"),
    "white-black": ("#FFFFFE", "#000000"),
    "black": ("#000001", "#000000"),
    "white": ("#FFFFFD", "#FFFFFF"),
}
COLOUR = {name: light for name, (light, _) in PALETTE.items()}
CLEAR = "rgba(0,0,0,0)"
SANS = '"Source Sans", "Source Sans Pro", sans-serif'
MONO = '"Source Code Pro", monospace'
SIGNED = [[0, COLOUR["negative"]], [0.5, COLOUR["panel"]], [1, COLOUR["positive"]]]

Spec = dict[str, Any]


def css_variables(dark: bool = False) -> str:
    return "".join(f"--{name}:{colours[dark]};" for name, colours in PALETTE.items())


def from_zero(colour: str) -> list[list[Any]]:
    return [[0, COLOUR["paper"]], [1, COLOUR[colour]]]


def literal(text: str, most: int = 14) -> str:
    """Text that Plotly shows as typed. A `#` is spelled out, lest it be taken for a colour."""
    shown = text if len(text) <= most else text[: most - 1] + "…"
    return html.escape(shown, quote=False).replace("#", "&#35;")


def tinted(text: str, colour: str) -> str:
    return f'<b><span style="color:{COLOUR[colour]}">{text}</span></b>'


def axis(title: str = "", **more: Any) -> Spec:
    return {
        "title": {"text": title, "font": {"size": 13, "color": COLOUR["muted"]}, "standoff": 9},
        "tickfont": {"size": 13, "color": COLOUR["muted"]},
        "gridcolor": COLOUR["line"],
        "zerolinecolor": COLOUR["neutral"],
        "automargin": True,
        "ticks": "",
        "ticklabeloverflow": "allow",
        "fixedrange": True,
        **more,
    }


def label_axis(labels: list[str], title: str = "", size: int = 14, **more: Any) -> Spec:
    """Labels at 0, 1, 2…: on a category axis, repeated tokens would merge."""
    ticks = {"tickmode": "array", "tickvals": list(range(len(labels))), "ticktext": labels}
    font = {"family": MONO, "size": size, "color": COLOUR["ink"]}
    return axis(title, **ticks, tickfont=font, showgrid=False, zeroline=False, **more)


def figure(data: list[Spec], **layout: Any) -> go.Figure:
    """Plotly's validation takes longer than the model does, so the tests run it instead."""
    base = {
        "template": {},
        "font": {"family": SANS, "size": 14, "color": COLOUR["ink"]},
        "paper_bgcolor": CLEAR,
        "plot_bgcolor": CLEAR,
        "margin": {"l": 4, "r": 4, "t": 4, "b": 4},
        "showlegend": False,
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "font": {"size": 13}},
        "barcornerradius": 3,
        "hovermode": "closest",
        "hoverlabel": {
            "bgcolor": COLOUR["ink"],
            "bordercolor": COLOUR["ink"],
            "font": {"family": SANS, "size": 14, "color": COLOUR["paper"]},
        },
    }
    return go.Figure(data, base | layout, _validate=False)
