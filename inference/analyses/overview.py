"""One pass at a glance: a few tokens' rows through one layer, and the prediction."""

from dataclasses import dataclass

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
    attention: Array  # [row, row]; keys before the first row are left out
    neurons: Array  # [row, d_ffn]
    stream: Array  # [row, d_model], as it leaves this layer
    prediction: tuple[Candidate, ...]
    drawn: int | None  # the token that was, or is about to be, drawn from the prediction


def snapshot(walk: Walk, layer: int, head: int, position: int) -> Snapshot:
    rows = window(position, len(walk.ids), ROWS)
    taps = walk.trace.replay(layer, rows)
    kv_head = walk.info.kv_head(head)
    drawn = _drawn_after(walk, position)
    return Snapshot(
        rows=rows,
        embedding=to_numpy(walk.trace.stream(0)[rows.start : rows.stop]),
        query=to_numpy(taps["q"][head]),
        key=to_numpy(taps["k"][kv_head]),
        value=to_numpy(taps["v"][kv_head]),
        attention=to_numpy(taps["attn_weights"][head, :, rows.start : rows.stop]),
        neurons=to_numpy(taps["ffn_act"]),
        stream=to_numpy(taps["resid_post"]),
        prediction=likeliest(walk, position, 6, drawn),
        drawn=drawn,
    )


def _drawn_after(walk: Walk, position: int) -> int | None:
    if position + 1 < len(walk.ids):
        return walk.ids[position + 1] if position + 1 >= len(walk.prompt_ids) else None
    return None if stop_reason(walk) else draw(walk, walk.next_logits(walk.ids)).token
