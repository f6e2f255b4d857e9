"""From the last layer's stream to a chance for every token."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from inference import progress
from inference.arrays import Array, largest, softmax, to_numpy
from inference.decoding.sampler import check_token
from inference.errors import InputError, quoted
from inference.text.token import Token
from inference.workbench import Walk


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
    logits = to_numpy(walk.trace.logits(position))
    ids = largest(logits, count)
    if also is not None and also not in ids:
        check_token(also, len(logits))
        ids[-1] = also
    return candidates(walk, logits, ids)


@dataclass(frozen=True)
class WorkedLogit:
    """logit = (normed · row + bias) × scale, then any cap; chance = e^(logit − best) ÷ total."""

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
    model, stream = walk.model, walk.trace.stream(-1)[position]
    logits = to_numpy(walk.trace.logits(position))
    bias = model.unembedding.bias
    return WorkedLogit(
        chosen=candidates(walk, logits, [token])[0],
        stream=to_numpy(stream),
        normed=to_numpy(model.final_norm(stream)),
        row=to_numpy(model.unembedding.weight[token]),
        bias=0.0 if bias is None else float(bias[token]),
        scale=model.logit_scale,
        cap=model.logit_cap,
        best=float(logits.max()),
        total=float(np.exp(logits.astype(np.float64) - logits.max()).sum()),
    )


def spelled(walk: Walk, typed: str) -> tuple[Token, ...]:
    """The tokens of something typed in. `#260` is an id, and a leading `·` is a space."""
    if typed.startswith("#") and typed[1:].isdecimal() and len(typed) < 20:
        check_token(int(typed[1:]), walk.info.vocab_size)
        return (walk.tokenizer.token(int(typed[1:])),)
    text = " " + typed[1:] if typed.startswith("·") else typed
    ids = walk.tokenizer.encode(text, framed=False)
    if not ids:
        raise InputError(f"{quoted(typed)} makes no token.")
    return walk.tokenizer.tokens(ids)


@dataclass(frozen=True)
class Guess:
    """What one position predicts, and what it gave the token that really follows."""

    best: Candidate
    actual: Candidate | None


def guesses(walk: Walk, positions: range) -> tuple[Guess, ...]:
    found = []
    for position, logits in logits_at(walk, positions):
        ids = [int(logits.argmax()), *walk.ids[position + 1 : position + 2]]
        best, *actual = candidates(walk, logits, ids)
        found.append(Guess(best, actual[0] if actual else None))
    return tuple(found)


def logits_at(walk: Walk, positions: range) -> Iterator[tuple[int, Array]]:
    """Each position's logits, computed a few at a time: all at once may take gigabytes."""
    stream = walk.trace.stream(-1)
    for start in progress.counted(positions[::64], "Computing logits"):
        rows = stream[start : min(start + 64, positions.stop)]
        yield from enumerate(to_numpy(walk.model.logits(rows)), start)
