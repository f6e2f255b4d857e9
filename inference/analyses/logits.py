"""From the last layer's stream to a probability for every token."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from inference.analyses.indices import check_positions, position_index
from inference.base import progress
from inference.base.arrays import Array, largest, softmax, to_host_by_name, to_numpy
from inference.base.errors import InputError, quoted
from inference.decoding.sampler import check_token
from inference.session.workbench import Walk
from inference.text.token import Token

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class Candidate:
    token: Token
    logit: float
    probability: float
    rank: int  # 1 is the likeliest


def candidates(walk: Walk, logits: Array, ids: Iterable[int]) -> tuple[Candidate, ...]:
    chances = softmax(logits)
    return tuple(
        Candidate(
            walk.tokenizer.token(i),
            float(logits[i]),
            float(chances[i]),
            1 + int((logits > logits[i]).sum()),
        )
        for i in ids
    )


def likeliest(
    walk: Walk, position: int, count: int, also: int | None = None
) -> tuple[Candidate, ...]:
    """The best tokens to follow `position`. The token `also` takes the last place if need be."""
    logits = walk.trace.logits(position_index(walk, position))
    return best_of(walk, to_numpy(logits), count, also)


def best_of(
    walk: Walk, logits: Array, count: int, also: int | None = None
) -> tuple[Candidate, ...]:
    ids = largest(logits, count)
    if also is not None and also not in ids:
        check_token(also, len(logits))
        ids[-1] = also
    return candidates(walk, logits, ids)


def standings(logits: Tensor, ids: Tensor) -> Tensor:
    """How one token fares in each row of logits: five numbers, so that the rows need not travel."""
    import torch

    own, best = logits.gather(1, ids[:, None]), logits.amax(dim=1, keepdim=True)
    total, ahead = (logits - best).exp_().sum(dim=1), (logits > own).count_nonzero(dim=1)
    return torch.stack([ids.float(), own[:, 0], best[:, 0], total, ahead.float()], dim=1)


def as_candidates(walk: Walk, rows: Array) -> tuple[Candidate, ...]:
    """From `standings`."""
    return tuple(
        Candidate(walk.tokenizer.token(int(i)), own, math.exp(own - best) / total, 1 + int(ahead))
        for i, own, best, total, ahead in rows.tolist()
    )


@dataclass(frozen=True)
class WorkedLogit:
    """logit = (normed · row + bias) × scale, then any cap; p = e^(logit − best) ÷ total."""

    chosen: Candidate
    stream: Array  # [d_model], before the final norm
    normed: Array  # [d_model]
    row: Array  # [d_model]: the token's row of the unembedding
    bias: float
    scale: float
    cap: float | None
    best: float
    total: float


def worked_logit(walk: Walk, position: int, token: int) -> WorkedLogit:
    check_token(token, walk.info.vocab_size)
    position = position_index(walk, position)
    model, stream = walk.model, walk.trace.stream(-1)[position]
    arrays = to_host_by_name(
        logits=walk.trace.logits(position),
        stream=stream,
        normed=model.final_norm(stream),
        row=model.unembedding.weight[token],
        bias=None if model.unembedding.bias is None else model.unembedding.bias[token],
    )
    logits = arrays.pop("logits")
    return WorkedLogit(
        chosen=candidates(walk, logits, [token])[0],
        bias=arrays.pop("bias") or 0.0,
        scale=model.logit_scale,
        cap=model.logit_cap,
        best=float(logits.max()),
        total=float(np.exp(logits.astype(np.float64) - logits.max()).sum()),
        **arrays,
    )


def spelled(walk: Walk, typed: str) -> tuple[Token, ...]:
    """The tokens of something typed in. `#260` is an id, and a leading `·` is a space."""
    if typed.startswith("#") and typed[1:].isdecimal() and len(typed) < 20:
        check_token(int(typed[1:]), walk.info.vocab_size)
        return (walk.tokenizer.token(int(typed[1:])),)
    text = " " + typed[1:] if typed.startswith("·") else typed
    ids = walk.tokenizer.encode(text, framed=False)
    if not ids:
        raise InputError(f"{quoted(typed)} gives no token: the tokenizer drops these characters.")
    return walk.tokenizer.tokens(ids)


@dataclass(frozen=True)
class Guess:
    """What one position predicts, and what it gave the token that really follows."""

    best: Candidate
    actual: Candidate | None


def guesses(walk: Walk, positions: range) -> tuple[Guess, ...]:
    best, actual = (as_candidates(walk, x) for x in to_numpy(guess_standings(walk, positions)))
    return tuple(
        Guess(one, other if position + 1 < len(walk.ids) else None)
        for position, one, other in zip(positions, best, actual, strict=True)
    )


def guess_standings(walk: Walk, positions: range) -> Tensor:
    """[2, position, 5]: the favourite, and the token that follows (after the last, token 0)."""
    import torch

    check_positions(walk, positions)
    following = torch.tensor([*walk.ids[1:], 0], device=walk.model.device)
    found = torch.empty(2, len(walk.ids), 5, device=walk.model.device)
    for start, logits in logits_in_chunks(walk, positions, 16):  # larger chunks fragment the heap
        rows = slice(start, start + len(logits))
        found[0, rows] = standings(logits, logits.argmax(dim=1))
        found[1, rows] = standings(logits, following[rows])
    return found[:, positions.start : positions.stop]


def logits_in_chunks(walk: Walk, positions: range, size: int) -> Iterator[tuple[int, Tensor]]:
    """The positions' logits, computed a few at a time: all at once may take gigabytes."""
    check_positions(walk, positions)
    stream = walk.trace.stream(-1)
    for start in progress.counted(positions[::size], "Computing logits"):
        yield start, walk.model.logits(stream[start : min(start + size, positions.stop)])
