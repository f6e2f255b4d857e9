"""One token through one FFN, and what its neurons respond to."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from inference.analyses.experiments import logits_of_variant
from inference.analyses.indices import checked_index, layer_index, position_index
from inference.analyses.logits import Candidate, best_of, likeliest
from inference.base import progress
from inference.base.arrays import Array, largest, to_host, to_host_by_name, to_numpy
from inference.base.errors import InputError
from inference.session.workbench import Walk
from inference.text.token import Token

if TYPE_CHECKING:
    from torch import Tensor

    from inference.model.experts import Experts
    from inference.model.ffn import FeedForward


def ffn_of(walk: Walk, layer: int, expert: int | Tensor | None) -> FeedForward:
    """The layer's FFN, or one of its experts: by its number, or by a pick that a tap recorded."""
    from torch import Tensor

    from inference.model.experts import Experts

    ffn = walk.model.blocks[layer_index(walk, layer)].ffn
    if not isinstance(ffn, Experts):
        return ffn
    if isinstance(expert, Tensor):
        return ffn.expert(expert)
    return ffn.experts[checked_index(expert or 0, len(ffn.experts), "expert")]


def ffn_taps(
    walk: Walk, layer: int, normed: Tensor, expert: int | Tensor | None
) -> dict[str, Tensor]:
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
    import torch

    layer, position = layer_index(walk, layer), position_index(walk, position)
    pick = checked_index(pick, max(1, walk.info.layers[layer].n_chosen), "pick")
    replayed = walk.trace.replay(layer, [position])
    chosen = replayed["experts"][0] if "experts" in replayed else None
    inside = ffn_taps(walk, layer, replayed["ffn_in"], None if chosen is None else chosen[pick])
    taps = {name: tensor[0] for name, tensor in (replayed | inside).items()}
    activation, before = ffn_of(walk, layer, None).activation, taps["ffn_pre"]
    low, high = before.min().clamp(max=-3), before.max().clamp(min=3)
    x = low + (high - low) * torch.linspace(0, 1, 200, device=before.device)
    arrays = to_host_by_name(
        chosen=chosen,
        normed=taps["ffn_in"],
        before=before,
        bent=taps["ffn_bent"],
        content=taps.get("ffn_content"),
        active=taps["ffn_act"],
        added=taps["result"],
        curve=torch.stack([x, activation.apply(x)]),
    )
    picks = arrays.pop("chosen")
    experts = () if picks is None else tuple(picks.tolist())
    expert = experts[pick] if experts else None
    return Neurons(experts=experts, expert=expert, formula=activation.formula, **arrays)


@dataclass(frozen=True)
class Neuron:
    row: Array  # [d_model]: its row of the expanding matrix
    bias: float
    firing: Array  # [token]: its activity over the whole text
    promoted: tuple[Token, ...]  # by the sign that it has at the focus


def neuron(walk: Walk, layer: int, position: int, expert: int | None, index: int) -> Neuron:
    layer, position = layer_index(walk, layer), position_index(walk, position)
    model, n, ffn = walk.model, len(walk.ids), ffn_of(walk, layer, expert)
    index, n_experts = (
        checked_index(index, ffn.expand.d_out, "neuron"),
        walk.info.layers[layer].n_experts,
    )
    if expert is not None:
        if not n_experts:
            raise InputError(f"Layer {layer} has no experts, so there is no expert {expert}.")
        expert = checked_index(expert, n_experts, "expert")
    firings = walk.trace.stream(0).new_empty(n)
    for start in progress.counted(range(0, n, 256), "Measuring this neuron on every token"):
        taps = walk.trace.replay(layer, range(start, min(start + 256, n)), ["ffn_in", "experts"])
        active = ffn_taps(walk, layer, taps["ffn_in"], expert)["ffn_act"][:, index]
        picked = True if expert is None else (taps["experts"] == expert).any(dim=1)
        firings[start : start + 256] = active * picked
    # What it writes to the stream, read as the end of the model would read it: no later layer acts.
    result = walk.trace.replay(layer, [position], ["ffn_result"])["ffn_result"][0]
    written = ffn.project.weight[:, index] * model.blocks[layer].after_ffn.factor(result)
    normed = (model.final_norm.centre(written) * model.final_norm.gain).type_as(result)
    row, bias, push, firing = to_host(
        ffn.expand.weight[index],
        None if ffn.expand.bias is None else ffn.expand.bias[index],
        model.unembedding.weight @ normed,
        firings,
    )
    promoted = walk.tokenizer.tokens(largest(push * np.sign(firing[position]), 6))
    return Neuron(row, bias or 0.0, firing, promoted)


@dataclass(frozen=True)
class Supporter:
    """The neuron that adds most, directly, to the logit of the likeliest next token."""

    token: Token
    layer: int
    index: int


def supporter(walk: Walk, position: int) -> Supporter | None:
    """Searches the layers without experts. None if there is no such layer."""
    import torch

    position, model = position_index(walk, position), walk.model
    layers = [i for i, layer in enumerate(walk.info.layers) if not layer.n_experts]
    if not layers:
        return None
    token, table = likeliest(walk, position, 1)[0].token, model.unembedding.weight
    direction = model.final_norm.centre(
        (table[token.id] - table.mean(dim=0)) * model.final_norm.gain
    )
    pushes = []
    for layer in progress.counted(layers, "Searching the neurons"):
        taps = walk.trace.replay(layer, [position], ["ffn_act", "ffn_result"])
        factor = model.blocks[layer].after_ffn.factor(taps["ffn_result"][0])
        factor = (
            factor * walk.run.edits.factor(layer, "ffn") * walk.run.edits.factor(layer, "layer")
        )
        columns = ffn_of(walk, layer, None).project.weight  # [d_model, d_ffn]
        pushes.append(taps["ffn_act"][0] * ((direction * factor).type_as(columns) @ columns))
    found = to_numpy(torch.nn.utils.rnn.pad_sequence(pushes, True, -torch.inf))
    at, index = divmod(int(found.argmax()), found.shape[1])
    return Supporter(token, layers[at], index)


@dataclass(frozen=True)
class Without:
    """The likeliest next tokens when a part of every FFN is taken out."""

    whole: tuple[Candidate, ...]
    linear: tuple[Candidate, ...]  # no activation and no gate; includes the favourite of `whole`
    absent: tuple[Candidate, ...]  # no FFN at all; likewise


def without(walk: Walk, position: int) -> Without:
    position, model, edits = position_index(walk, position), walk.model, walk.run.edits
    whole = likeliest(walk, position, 6)
    blocks = tuple(replace(block, ffn=_made_linear(block.ffn)) for block in model.blocks)
    linear = logits_of_variant(walk, replace(model, blocks=blocks), edits, position)
    for layer in range(len(blocks)):
        edits = edits.with_factor(layer, "ffn", 0)
    absent = logits_of_variant(walk, model, edits, position)
    return Without(
        whole, *(best_of(walk, x, 6, whole[0].token.id) for x in to_host(linear, absent))
    )


def _made_linear(ffn: FeedForward | Experts) -> FeedForward | Experts:
    from inference.model.experts import Experts
    from inference.model.ffn import Activation

    def linear(one: FeedForward) -> FeedForward:
        return replace(one, activation=Activation("none", "x", lambda x: x), content=None)

    if not isinstance(ffn, Experts):
        return linear(ffn)
    shared = ffn.shared and linear(ffn.shared)
    return replace(ffn, experts=tuple(map(linear, ffn.experts)), shared=shared)
