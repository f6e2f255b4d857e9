"""Speculative decoding: a drafter guesses tokens, and one pass of the target checks them all.

The output has exactly the target's distribution, however good or bad the guesses are.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Generic

import numpy as np

from inference.base.arrays import Array
from inference.decoding import sampler
from inference.decoding.decoder import Decoder
from inference.decoding.generation import AnyRun, OpenRun, allowed_next, stop_reason
from inference.run import Draw

Random = Callable[[], float]  # gives the next random number in [0, 1)


@dataclass(frozen=True)
class Guess:
    token: int
    q: Array  # [vocab]: the probabilities that the drafter drew it from
    source: int | None = None  # the position that it was copied from, if it was


Drafter = Callable[[OpenRun, int, Random], list[Guess]]  # gives at most so many guesses


@dataclass(frozen=True)
class Check:
    p: float  # the target's probability of the guess
    q: float  # the drafter's
    random: float

    @property
    def accepted(self) -> bool:
        """With probability p ÷ q, and so always if the target likes the guess at least as much."""
        return self.random < self.p / self.q


@dataclass(frozen=True)
class Round(Generic[AnyRun]):
    guesses: list[Guess]
    checks: list[Check]  # up to the first rejection
    walk: AnyRun  # with the accepted guesses and, unless the run has stopped, one more token

    @property
    def n_accepted(self) -> int:
        return sum(bool(check.accepted) for check in self.checks)


def speculate(walk: AnyRun, target: Decoder, guesses: list[Guess], random: Random) -> Round[AnyRun]:
    """One pass of the target model. It yields from 1 to len(guesses) + 1 tokens."""
    text = walk.ids + tuple(guess.token for guess in guesses)
    logits = target.last_logits(text, len(guesses) + 1)  # [guess + 1, vocab]
    checks = []
    for guess, row in zip([*guesses, None], logits, strict=True):
        p = distribution(walk, row)  # [vocab]
        if guess:
            checks.append(Check(p[guess.token], guess.q[guess.token], random()))
        if guess and checks[-1].accepted:
            walk = followed_by(walk, guess.token)
        else:  # the target draws: in place of a rejected guess, or after the last guess
            walk = followed_by(walk, pick(leftover(p, guess.q) if guess else p, random()))
            break
        if stop_reason(walk):
            break
    target.roll_back(len(walk.ids) - 1)  # the cache forgets the guesses that were not kept
    return Round(guesses, checks, walk)


def leftover(p: Array, q: Array) -> Array:
    """After a rejection, draw among the tokens that the drafter offers too seldom."""
    missing = np.maximum(p - q, 0)  # [vocab]
    return missing / missing.sum() if missing.any() else p


def rounds(walk: AnyRun, target: Decoder, drafter: Drafter, length: int) -> Iterator[Round[AnyRun]]:
    """Guess and check, until something says stop. The same seed gives the same rounds."""
    while stop_reason(walk) is None:
        random = np.random.default_rng([walk.run.sampling.seed, len(walk.run.draws)]).random
        guesses = drafter(walk, min(length, _tokens_left(walk) - 1), random)
        done = speculate(walk, target, guesses, random)
        walk = done.walk
        yield done


def distribution(walk: OpenRun, logits: Array) -> Array:
    """By token id, the probabilities that the sampler draws from, after all of its settings."""
    settings = walk.run.sampling
    logits = sampler.adjust(logits, walk.ids, settings, allowed_next(walk))
    if settings.temperature == 0:
        return certain(int(logits.argmax()), len(logits))
    ranked = -np.sort(-logits)
    chances = sampler.stages(ranked, settings)[-1].chances
    survivors = np.flatnonzero(logits >= ranked[np.count_nonzero(chances) - 1])
    by_id = np.zeros(len(logits))
    by_id[survivors[sampler.rank(logits[survivors])]] = chances[: len(survivors)]
    return by_id


def certain(token: int, vocab_size: int) -> Array:
    chances = np.zeros(vocab_size)
    chances[token] = 1
    return chances


def pick(chances: Array, random: float) -> int:
    return int(sampler.raffle(chances, np.asarray(random)))


def followed_by(walk: AnyRun, token: int) -> AnyRun:
    """The draw has no random number of its own: the seed's plain raffle did not make it."""
    return walk.then(Draw(token, walk.run.sampling))


def _tokens_left(walk: OpenRun) -> int:
    left, most = walk.window - len(walk.ids), walk.run.max_new_tokens
    return left if most is None else min(left, most - len(walk.run.draws))
