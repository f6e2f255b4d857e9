"""One pass at a glance: a few tokens' rows through one layer, and the prediction."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from inference.analyses.ffn import ffn_taps
from inference.analyses.logits import Candidate, likeliest
from inference.arrays import Array, to_numpy, window
from inference.decoding.generation import draw, stop_reason
from inference.workbench import Walk

ROWS = 8


@dataclass(frozen=True)
class Snapshot:
    rows: range
    embedding: Array  # [row, d_model], as it enters the first layer
    query: Array  # [row, d_head], before RoPE
    key: Array  # [row, d_head], before RoPE
    value: Array  # [row, d_head]
    attention: Array | None  # [row, row]; keys before the first row are left out
    gates: Array | None  # [row, 2]: keep and write, which a linear layer has in place of that
    neurons: Array  # [row, d_ffn]; of each token's first expert, if the layer has experts
    stream: Array  # [row, d_model], as it leaves this layer
    prediction: tuple[Candidate, ...]
    drawn: int | None  # the token that was, or is about to be, drawn from the prediction


def snapshot(walk: Walk, layer: int, head: int, position: int) -> Snapshot:
    rows = window(position, len(walk.ids), ROWS)
    taps = walk.trace.replay(layer, rows)
    linear = walk.info.layers[layer].linear
    kv_head = head if linear else walk.info.kv_head(head)
    drawn = _drawn_after(walk, position)
    return Snapshot(
        rows=rows,
        embedding=to_numpy(walk.trace.stream(0)[rows.start : rows.stop]),
        query=to_numpy(taps["q"][head]),
        key=to_numpy(taps["k"][kv_head]),
        value=to_numpy(taps["v"][kv_head]),
        attention=None
        if linear
        else to_numpy(taps["attn_weights"][head, :, rows.start : rows.stop]),
        gates=np.stack([to_numpy(taps[x][head]) for x in ("keep", "write")], 1) if linear else None,
        neurons=_neurons(walk, layer, rows, taps),
        stream=to_numpy(taps["resid_post"]),
        prediction=likeliest(walk, position, 6, drawn),
        drawn=drawn,
    )


def _neurons(walk: Walk, layer: int, rows: range, taps: dict[str, Any]) -> Array:
    if "ffn_act" in taps:
        return to_numpy(taps["ffn_act"])
    firsts = taps["experts"][:, 0].tolist()
    inside = (ffn_taps(walk, layer, taps["ffn_in"][i : i + 1], firsts[i]) for i in range(len(rows)))
    return np.concatenate([to_numpy(each["ffn_act"]) for each in inside])


def _drawn_after(walk: Walk, position: int) -> int | None:
    if position + 1 < len(walk.ids):
        return walk.ids[position + 1] if position + 1 >= len(walk.prompt_ids) else None
    return None if stop_reason(walk) else draw(walk, walk.next_logits(walk.ids)).token
