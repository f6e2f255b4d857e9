"""Two runs side by side. Their models may differ, so tokens are matched by their text."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from inference.analyses.expected import Answer, expected_answer
from inference.analyses.residual import through_the_layers
from inference.base import progress
from inference.base.arrays import Array, largest, softmax, to_numpy
from inference.run import Run
from inference.session.workbench import Walk
from inference.text.token import Token

CANDIDATES = 40  # of each run's likeliest tokens are looked up in the other
LENGTH = 12  # tokens of a continuation
SAME_VECTOR = 1e-3  # of its length: a shared pass rounds differently from a pass alone
SAME_PROBABILITY = 1e-4


@dataclass(frozen=True)
class Side:
    lens: Array  # [layer, token]: probabilities; NaN where this vocabulary has no such token
    continuation: tuple[Token, ...]
    n_generated: int  # of the continuation are the run's own; the others are the top tokens
    expected: Answer | None

    @property
    def probabilities(self) -> Array:
        last: Array = self.lens[-1]
        return last


@dataclass(frozen=True)
class Comparison:
    tokens: tuple[Token, ...]  # the likeliest of either run, after its prompt
    sides: tuple[Side, Side]  # the pinned run, and this one
    first_unequal_layer: int | None  # where the vectors first differ, if it is one model

    @property
    def moves(self) -> Array:
        """[token]: this run's probability less the pinned run's; 0 if one lacks the token."""
        moves: Array = np.nan_to_num(self.sides[1].probabilities - self.sides[0].probabilities)
        return moves

    @property
    def mover(self) -> int | None:
        """The token that moved most."""
        index = int(np.abs(self.moves).argmax())
        return index if abs(self.moves[index]) > SAME_PROBABILITY else None

    @property
    def parting_layer(self) -> int | None:
        """This run's first layer where the mover's gap is at least half of its final size.

        Models of different depths are compared at the same share of their depth.
        """
        if self.mover is None:
            return None
        pinned, own = (side.lens[:, self.mover] for side in self.sides)
        gaps = own - np.interp(depths(len(own)), depths(len(pinned)), pinned)
        return int((np.abs(gaps / gaps[-1]) >= 0.5).argmax())

    @property
    def first_differences(self) -> tuple[int, int] | None:
        """In each continuation, the token that holds the first byte on which the texts differ."""
        texts = [b"".join(token.bytes for token in side.continuation) for side in self.sides]
        byte = next((i for i, (a, b) in enumerate(zip(*texts, strict=False)) if a != b), None)
        if byte is None:
            return None
        one, other = (
            int((np.cumsum([len(token.bytes) for token in side.continuation]) <= byte).sum())
            for side in self.sides
        )
        return one, other


def depths(n_layers: int) -> Array:
    """The share of the model that is done after each layer."""
    return np.arange(1, n_layers + 1) / n_layers


def compare(walk: Walk, pinned: Run, expected: str) -> Comparison:
    if pinned.model != walk.run.model:
        walk.bench.drafter(pinned.model)  # held apart, so that neither evicts the other
    walks = (walk.bench.open(pinned), walk)
    lenses = [softmax(through_the_layers(each.with_ids(each.prompt_ids), -1)) for each in walks]
    by_text = {
        token.bytes: token
        for each, lens in zip(walks, lenses, strict=True)
        for token in each.tokenizer.tokens(largest(lens[-1], CANDIDATES))
    }
    tokens = tuple(by_text.values())
    before, after = (_side(*pair, tokens, expected) for pair in zip(walks, lenses, strict=True))
    return Comparison(tokens, (before, after), _first_unequal_layer(*walks))


def _side(walk: Walk, lens: Array, tokens: Sequence[Token], expected: str) -> Side:
    ids: dict[bytes, list[int]] = {token.bytes: [] for token in tokens}
    known = [token for token in walk.tokenizer.vocabulary if token.id < lens.shape[1]]
    for token in known:
        if token.bytes in ids:  # some vocabularies have two tokens for one text
            ids[token.bytes].append(token.id)
    columns = [lens[:, x].sum(axis=1) if x else np.full(len(lens), np.nan) for x in ids.values()]
    return Side(
        np.stack(columns, axis=1),
        _continuation(walk),
        min(len(walk.run.draws), LENGTH),
        expected_answer(walk, len(walk.prompt_ids) - 1, expected) if expected else None,
    )


def _continuation(walk: Walk) -> tuple[Token, ...]:
    start = len(walk.prompt_ids)
    ids, end = list(walk.ids[: start + LENGTH]), min(start + LENGTH, walk.window)
    for _ in progress.counted(range(len(ids), end), "Continuing both texts"):
        if len(ids) > start and ids[-1] in walk.info.stop_ids:
            break
        ids.append(int(walk.next_logits(ids).argmax()))
    return walk.tokenizer.tokens(ids[start:])


def _first_unequal_layer(one: Walk, other: Walk) -> int | None:
    if one.run.model != other.run.model:
        return None
    a, b = (to_numpy(x.trace_of(x.prompt_ids).streams.filled[1:, -1]) for x in (one, other))
    is_unequal = np.linalg.norm(a - b, axis=1) > SAME_VECTOR * np.linalg.norm(a, axis=1)
    return int(is_unequal.argmax()) if is_unequal.any() else None
