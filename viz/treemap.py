"""Where a model's parameters are."""

from collections.abc import Sequence

import plotly.graph_objects as go

from viz.numbers import short_count
from viz.theme import COLOUR, figure, literal

PART_COLOURS = {
    "Embedding": "stream",
    "Attention": "attention",
    "FFN": "ffn",
    "Norms": "muted",
    "Head": "generated",
}


def treemap(parts: Sequence[tuple[str, str, int]]) -> go.Figure:
    """`parts` are (part, kind of matrix, parameters over all layers)."""
    totals = {owner: sum(n for each, _, n in parts if each == owner) for owner, _, _ in parts}
    boxes = [(owner, "", owner, n, owner) for owner, n in totals.items()]
    boxes += [(f"{owner}/{name}", owner, literal(name, 30), n, owner) for owner, name, n in parts]
    ids, parents, labels, values, owners = map(list, zip(*boxes, strict=True))
    trace = {
        "type": "treemap",
        "ids": ids,
        "parents": parents,
        "labels": labels,
        "values": values,
        "branchvalues": "total",
        "text": [short_count(n) for n in values],
        "customdata": [[owner] for owner in owners],
        "marker": {
            "colors": [COLOUR[PART_COLOURS[owner]] for owner in owners],
            "line": {"color": COLOUR["paper"], "width": 1},
            "pad": {"t": 24, "l": 3, "r": 3, "b": 3},
        },
        "textfont": {"color": COLOUR["paper"], "size": 14},
        "pathbar": {"visible": False},
        "hovertemplate": "%{label}: %{value:,}<extra></extra>",
    }
    return figure(
        [trace],
        margin={"l": 0, "r": 0, "t": 0, "b": 0},
        uniformtext={"minsize": 11, "mode": "hide"},
    )
