"""The residual stream: what is added to it, what it would predict, and who gets the credit."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from inference.analyses.attention import joined_tensors
from inference.analyses.indices import layer_index, position_index
from inference.analyses.logits import Candidate, as_candidates, candidates, standings
from inference.base.arrays import Array, precise, to_host_by_name, to_numpy, window
from inference.decoding.sampler import check_token
from inference.session.workbench import Walk

if TYPE_CHECKING:
    from torch import Tensor

    from inference.model.norm import Norm


@dataclass(frozen=True)
class Additions:
    """after = before + attention + ffn, for one token. Each is [layer, d_model]."""

    before: Array  # the layer below's `after`, unless it was patched
    attention: Array
    ffn: Array
    after: Array


def additions(walk: Walk, position: int) -> Additions:
    import torch

    position = position_index(walk, position)
    names = ("resid_pre", "attn_out", "ffn_out", "resid_post")
    taps = [walk.trace.replay(layer, [position], names) for layer in range(walk.info.n_layers)]
    found = to_numpy(torch.cat([layer[name] for name in names for layer in taps]))
    return Additions(*np.split(found, len(names)))


@dataclass(frozen=True)
class WorkedNorm:
    """normed = (stream − mean) ÷ size × gain + bias, where size = √(mean square + epsilon)."""

    stream: Array  # [d_model]; attention's result, in a model that norms only that
    mean: float  # 0 for a norm that subtracts none
    epsilon: float
    size: float
    gain: Array  # [d_model]
    bias: Array | None
    normed: Array  # [d_model], as recorded


def worked_norm(walk: Walk, layer: int, position: int) -> WorkedNorm:
    layer, position = layer_index(walk, layer), position_index(walk, position)
    norm, stream = _norm_and_its_input(walk, layer, position)
    recorded = walk.trace.replay(layer, [position], ["attn_in"])["attn_in"][0]
    arrays = to_host_by_name(
        stream=stream,
        mean=stream.mean() if norm.subtracts_mean else stream.new_zeros(()),
        size=norm.size(norm.centre(stream))[0],
        gain=norm.gain,
        bias=norm.bias,
        normed=recorded if walk.info.norm_before else norm(stream),
    )
    return WorkedNorm(epsilon=norm.epsilon, **arrays)


def norm_sizes(walk: Walk, position: int) -> Array:
    """[3, layer]: the root mean square before each layer's first norm, after its division, and
    after its gain."""
    import torch

    position = position_index(walk, position)
    pairs = [_norm_and_its_input(walk, layer, position) for layer in range(walk.info.n_layers)]
    stages = [[x, norm.centre(x) / norm.size(norm.centre(x)), norm(x)] for norm, x in pairs]
    vectors = torch.stack([torch.stack([x.float() for x in each]) for each in stages], dim=1)
    return to_numpy(vectors.square().mean(dim=-1).sqrt())


def _norm_and_its_input(walk: Walk, layer: int, position: int) -> tuple[Norm, Tensor]:
    from inference.model.norm import Norm

    block = walk.model.blocks[layer]
    if not walk.info.norm_before and isinstance(block.after_attention, Norm):
        taps = walk.trace.replay(layer, [position], ["attn_result"])
        return block.after_attention, taps["attn_result"][0]
    return block.attention_norm, walk.trace.stream(layer)[position]


@dataclass(frozen=True)
class BuildUp:
    """The logit lens at one position, after each layer."""

    best: tuple[Candidate, ...]  # the likeliest token at that depth
    answer: tuple[Candidate, ...]  # how the model's final favourite stands there

    @property
    def leads_from(self) -> int:
        """The layer after which the final favourite stays in first place."""
        return max((i + 1 for i, each in enumerate(self.answer) if each.rank > 1), default=0)


def through_the_layers(walk: Walk, position: int) -> Array:
    """[layer, vocab]: the logit lens at one position, after each layer."""
    return to_numpy(_lens_logits(walk, position))


def _lens_logits(walk: Walk, position: int) -> Tensor:
    return walk.model.logits(walk.trace.streams.filled[1:, position_index(walk, position)])


def build_up(walk: Walk, position: int) -> BuildUp:
    import torch

    logits = _lens_logits(walk, position)
    best = logits.argmax(dim=1)  # [layer]
    both = torch.stack([standings(logits, ids) for ids in (best, best[-1].expand_as(best))])
    return BuildUp(*(as_candidates(walk, rows) for rows in to_numpy(both)))


@dataclass(frozen=True)
class Lens:
    rows: range
    best: tuple[tuple[Candidate, ...], ...]  # [layer][row]: the likeliest token after that layer


def lens(walk: Walk, position: int) -> Lens:
    """The logit lens: send each layer's output straight to the final norm and the unembedding."""
    import torch

    rows, n_layers = window(position_index(walk, position), len(walk.ids), 8), walk.info.n_layers
    streams = [walk.trace.stream(i + 1)[rows.start : rows.stop] for i in range(n_layers)]
    logits = walk.model.logits(torch.cat(streams))  # [layer × row, vocab]
    best = to_numpy(standings(logits, logits.argmax(dim=1))).reshape(n_layers, len(rows), -1)
    return Lens(rows, tuple(as_candidates(walk, layer) for layer in best))


@dataclass(frozen=True)
class Credit:
    """Parts of one logit. With the final norm's size held fixed, they add up to it."""

    chosen: Candidate
    total: float  # its logit before any softcap, less what `centred` or `against` subtracts
    embedding: float  # a learned position included
    heads: Array  # [layer, head]; 0 where a layer has fewer heads than another
    ffns: Array  # [layer]
    patched: float  # what a patch of the stream put in, less what it took out
    biases: float  # of attention's output matrices, the final norm and the unembedding


def credit(
    walk: Walk, position: int, token: int, centred: bool = False, against: int | None = None
) -> Credit:
    """`centred` leaves out what raises or lowers all logits alike, which softmax ignores.

    With `against`, these are the parts of the difference between the two tokens' logits.
    """
    import torch

    def own(by_token: Tensor) -> Tensor:
        if against is not None:
            return by_token[token].float() - by_token[against].float()
        return (by_token[token] - (by_token.mean(dim=0) if centred else 0)).float()

    check_token(token, walk.info.vocab_size)
    model, trace, position = walk.model, walk.trace, position_index(walk, position)
    norm, table, scale = model.final_norm, model.unembedding, model.logit_scale
    uncapped = table(norm(trace.stream(-1)[position][None]))[0].float() * scale
    row = own(table.weight) * scale
    size = norm.size(norm.centre(trace.stream(-1)[position]))
    direction = precise(norm.centre(row * norm.gain) / size)  # [d_model]
    layers = [joined_tensors(walk, layer, position) for layer in range(walk.info.n_layers)]
    patch, patched = walk.run.edits.patch, torch.zeros_like(direction)
    if patch and patch.tap == "resid_pre" and patch.layer and patch.token == position:
        replaced = trace.replay(patch.layer - 1, [position], ["resid_post"])["resid_post"][0]
        patched = precise(trace.stream(patch.layer)[position] - replaced)
    biases = precise(torch.stack([layer["bias"] for layer in layers])).sum(dim=0) @ direction
    if norm.bias is not None:
        biases += row @ norm.bias.float()
    if table.bias is not None:
        biases += scale * own(table.bias)
    heads = [precise(layer["shares"]) @ direction for layer in layers]
    arrays = to_host_by_name(
        logits=trace.logits(position),
        total=own(uncapped),
        embedding=precise(trace.stream(0)[position]) @ direction,
        heads=torch.nn.utils.rnn.pad_sequence(heads, batch_first=True),
        ffns=precise(torch.stack([layer["ffn_added"] for layer in layers])) @ direction,
        patched=patched @ direction,
        biases=biases,
    )
    arrays |= {name: arrays[name].astype(np.float64) for name in ("heads", "ffns")}
    return Credit(chosen=candidates(walk, arrays.pop("logits"), [token])[0], **arrays)
