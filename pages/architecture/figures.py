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
TITLES = {"Head": "Unembedding"}
ROLES = {  # what each matrix does, by its name in a checkpoint
    name: role
    for role, names in {
        "query": "q_proj",
        "key": "k_proj",
        "value": "v_proj",
        "Q, K and V": "c_attn qkv_proj query_key_value in_proj_qkv",
        "output": "o_proj dense out_proj c_proj",
        "gate": "gate_proj",
        "up": "up_proj c_fc dense_h_to_4h",
        "gate and up": "gate_up_proj",
        "down": "down_proj dense_4h_to_h",
        "tokens": "embed_tokens wte embed_in lm_head embed_out",
        "positions": "wpe",
    }.items()
    for name in names.split()
}


def treemap(parts: Sequence[tuple[str, str, int]], chosen: str = "") -> go.Figure:
    """`parts` are (part, kind of matrix, parameters over all layers). `chosen` stands out."""
    totals = {owner: sum(n for each, _, n in parts if each == owner) for owner, _, _ in parts}
    boxes = [(owner, "", TITLES.get(owner, owner), n, owner) for owner, n in totals.items()]
    boxes += [
        (f"{owner}/{name}", owner, literal(ROLES.get(name, name), 30), n, owner)
        for owner, name, n in parts
    ]
    ids, parents, labels, values, owners = map(list, zip(*boxes, strict=True))
    lit = [chosen] if chosen in totals else totals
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
            "colors": [COLOUR[PART_COLOURS[owner] if owner in lit else "line"] for owner in owners],
            "line": {"color": COLOUR["paper"], "width": 1},
            "pad": {"t": 24, "l": 3, "r": 3, "b": 3},
        },
        "textfont": {
            "color": [COLOUR["paper" if owner in lit else "ink"] for owner in owners],
            "size": 13,
        },
        "pathbar": {"visible": False},
        "hovertemplate": "%{label}: %{value:,}<extra></extra>",
    }
    return figure(
        [trace],
        margin={"l": 0, "r": 0, "t": 0, "b": 0},
        uniformtext={"minsize": 11, "mode": "hide"},
    )
