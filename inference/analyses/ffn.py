"""One token through one FFN, and what its neurons respond to."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from inference import progress
from inference.arrays import Array, largest, to_numpy
from inference.text.token import Token
from inference.workbench import Walk

if TYPE_CHECKING:
    from torch import Tensor

    from inference.model.ffn import FeedForward


def ffn_of(walk: Walk, layer: int, expert: int | None) -> FeedForward:
    """The layer's FFN, or one of its experts."""
    from inference.model.experts import Experts

    ffn = walk.model.blocks[layer].ffn
    return ffn.experts[expert or 0] if isinstance(ffn, Experts) else ffn


def ffn_taps(walk: Walk, layer: int, normed: Tensor, expert: int | None) -> dict[str, Tensor]:
    from inference.model.tap import EVERYTHING, Tap

    tap = Tap([EVERYTHING])
    tap("result", ffn_of(walk, layer, expert)(normed, tap))
    return tap.recorded


@dataclass(frozen=True)
class Neurons:
    experts: tuple[int, ...]  # those that this token goes to, if the layer has any
    expert: int | None  # the one on show
    normed: Array  # [d_model]
    before: Array  # [d_ffn]: going into the activation
    bent: Array  # [d_ffn]: coming out of it
    content: Array | None  # [d_ffn]: what a gated FFN multiplies that by
    active: Array  # [d_ffn]
    added: Array  # [d_model]
    curve: Array  # [2, point]: the activation function over the range of `before`
    formula: str


def neurons(walk: Walk, layer: int, position: int, pick: int) -> Neurons:
    """`pick` says which of the token's experts to open, from 0 for its first."""
    replayed = walk.trace.replay(layer, [position])
    experts = tuple(replayed["experts"][0].tolist()) if "experts" in replayed else ()
    expert = experts[pick] if experts else None
    inside = ffn_taps(walk, layer, replayed["ffn_in"], expert)
    taps = {name: tensor[0] for name, tensor in (replayed | inside).items()}
    activation, before = ffn_of(walk, layer, expert).activation, taps["ffn_pre"]
    x = before.new_tensor(
        np.linspace(min(float(before.min()), -3), max(float(before.max()), 3), 200)
    )
    return Neurons(
        experts=experts,
        expert=expert,
        normed=to_numpy(taps["ffn_in"]),
        before=to_numpy(before),
        bent=to_numpy(taps["ffn_bent"]),
        content=to_numpy(taps["ffn_content"]) if "ffn_content" in taps else None,
        active=to_numpy(taps["ffn_act"]),
        added=to_numpy(taps["result"]),
        curve=np.stack([to_numpy(x), to_numpy(activation.apply(x))]),
        formula=activation.formula,
    )


@dataclass(frozen=True)
class Neuron:
    row: Array  # [d_model]: its row of the expanding matrix
    bias: float
    firing: Array  # [token]: its activity over the whole text
    promoted: tuple[Token, ...]  # by the sign that it has at the focus


def neuron(walk: Walk, layer: int, position: int, expert: int | None, index: int) -> Neuron:
    model, n, ffn = walk.model, len(walk.ids), ffn_of(walk, layer, expert)
    parts = []
    for start in progress.counted(range(0, n, 256), "Replaying"):
        taps = walk.trace.replay(layer, range(start, min(start + 256, n)), ["ffn_in", "experts"])
        active = ffn_taps(walk, layer, taps["ffn_in"], expert)["ffn_act"][:, index]
        parts.append(active if expert is None else active * (taps["experts"] == expert).any(dim=1))
    firing = np.concatenate([to_numpy(part) for part in parts])
    # What it writes to the stream, read as the end of the model would read it: no later layer acts.
    result = walk.trace.replay(layer, [position], ["ffn_result"])["ffn_result"][0]
    written = ffn.project.weight[:, index] * model.blocks[layer].after_ffn.factor(result)
    normed = (model.final_norm.centre(written) * model.final_norm.gain).type_as(result)
    push = to_numpy(model.unembedding.weight @ normed) * np.sign(firing[position])
    return Neuron(
        row=to_numpy(ffn.expand.weight[index]),
        bias=0.0 if ffn.expand.bias is None else float(ffn.expand.bias[index]),
        firing=firing,
        promoted=walk.tokenizer.tokens(largest(push, 6)),
    )
