"""Speculative decoding for a page: pass by pass, against the clock, and over many draws."""

from dataclasses import dataclass
from itertools import islice
from statistics import median_low

import numpy as np

from inference.analyses.generation import drawer_for
from inference.analyses.stopwatch import Stopwatch
from inference.base import progress
from inference.base.arrays import Array, largest, to_numpy
from inference.decoding import sampler
from inference.decoding.generation import OpenRun, generate
from inference.decoding.speculation import (
    Check,
    Guess,
    Random,
    Round,
    certain,
    distribution,
    followed_by,
    leftover,
)
from inference.run.sampling import Sampling
from inference.session.speculating import LOOKUP, drafter_for, reported, tally, target_for
from inference.session.workbench import Walk
from inference.text.token import Token

RACE_TOKENS = 24
DRAWS = 1000
SHOWN = 5  # tokens


@dataclass(frozen=True)
class Guessed:
    token: Token
    source: int | None  # the position that lookup copied it from
    check: Check | None  # None if it was dropped unchecked


@dataclass(frozen=True)
class Pass:
    start: int  # how long the text was before it
    guesses: tuple[Guessed, ...]
    own: Token | None  # what the target drew, unless the run had stopped
    own_probability: float  # in what it was drawn from
    rows_added: int  # to the cache, by the pass
    rows_kept: int  # in the whole cache, after the rollback

    @property
    def n_checked(self) -> int:
        return sum(guess.check is not None for guess in self.guesses)

    @property
    def n_accepted(self) -> int:
        return sum(bool(guess.check and guess.check.accepted) for guess in self.guesses)

    @property
    def n_tokens(self) -> int:
        return self.n_accepted + (self.own is not None)


@dataclass(frozen=True)
class History:
    passes: tuple[Pass, ...]
    tokens: tuple[Token, ...]  # the whole text after them


def history(walk: Walk, drafter: str, length: int, count: int) -> History:
    """The first `count` passes, or fewer if the run stops."""
    guess, target, passes = drafter_for(walk, drafter), target_for(walk), []
    for done in islice(reported(walk, target, guess, length), count):
        start, checks = len(walk.ids), [*done.checks, *[None] * len(done.guesses)]
        guesses = tuple(
            Guessed(walk.tokenizer.token(each.token), each.source, check)
            for each, check in zip(done.guesses, checks, strict=False)
        )
        walk, own, chance = done.walk, None, 0.0
        if len(walk.ids) > start + done.n_accepted:
            own = walk.tokenizer.token(walk.ids[-1])
            chance = float(_drawn_from(done, to_numpy(target.trace.logits()))[own.id])
        passes.append(
            Pass(start, guesses, own, chance, target.positions[-1], len(target.trace.ids))
        )
    return History(tuple(passes), walk.tokens)


def _drawn_from(done: Round[Walk], logits: Array) -> Array:
    p = distribution(done.walk.but(draws=done.walk.run.draws[:-1]), logits)
    rejected = done.guesses[done.n_accepted : len(done.checks)]
    return leftover(p, rejected[0].q) if rejected else p


@dataclass(frozen=True)
class Race:
    """The same greedy generation made twice. The times leave out reading the prompt."""

    plain: tuple[Token, ...]
    speculated: tuple[Token, ...]
    drafted: tuple[int, ...]  # by pass
    n_checked: int
    n_accepted: int
    plain_seconds: float
    seconds: float
    drafter_seconds: float  # a part of `seconds`


def race(walk: Walk, watch: Stopwatch, drafter: str, length: int) -> Race:
    """The two take turns, and each is given its median time."""

    def timed_guess(text: OpenRun, count: int, random: Random) -> list[Guess]:
        before = watch.mark()
        guesses = guess(text, count, random)
        drafting.extend(watch.laps([before, watch.mark()]))
        return guesses

    known, drafting = len(walk.run.draws), list[float]()
    start = walk.but(
        sampling=Sampling(temperature=0), max_new_tokens=known + RACE_TOKENS, stop_strings=()
    )
    guess, alone, target = drafter_for(start, drafter), target_for(start), target_for(start)
    plain, plain_times, times = start, [], []
    for _ in watch.rounds(patience=4):
        guess(start, 1, lambda: 0.0)  # a model drafter reads the prompt now
        for each, count in ((alone, 1), (target, length + 1)):  # the first call at a size is slower
            if len(start.ids) + count <= start.window:
                each.last_logits(start.ids + start.ids[-1:] * (count - 1), count)
        drafting.clear()
        marks = [watch.mark()]
        for plain in generate(start, alone.next_logits, drawer_for(start)):
            progress.report("Generating one by one", (len(plain.run.draws) - known) / RACE_TOKENS)
        marks.append(watch.mark())
        done = tally(start, reported(start, target, timed_guess, length))
        one_by_one, speculating = watch.laps([*marks, watch.mark()])
        plain_times.append(one_by_one)
        times.append((speculating, sum(drafting)))
    return Race(
        plain.tokens[len(start.ids) :],
        start.but(draws=start.run.draws + done.draws).tokens[len(start.ids) :],
        done.guesses,
        done.checked,
        done.accepted,
        median_low(plain_times),
        *median_low(times),
    )


@dataclass(frozen=True)
class ManyDraws:
    """One position, decided many times. Each array has the tokens shown, then all others."""

    tokens: tuple[Token, ...]
    p: Array
    q: Array
    accepted: Array  # how often the token was a guess that was kept
    redrawn: Array  # how often it replaced a rejected guess


def many_draws(walk: Walk, drafter: str, before: tuple[int, ...], looked_up: int) -> ManyDraws:
    """After the run's text and `before`. If the drafter is lookup, it guesses `looked_up`."""
    for token in before:
        walk = followed_by(walk, token)
    p = distribution(walk, walk.next_logits(walk.ids))
    if drafter == LOOKUP:
        q = certain(looked_up, len(p))
    else:
        q = drafter_for(walk, drafter)(walk, 1, lambda: 0.0)[0].q
    for_guess, for_check, for_redraw = sampler.random_numbers(
        walk.run.sampling.seed, 3 * DRAWS
    ).reshape(3, DRAWS)
    guesses = sampler.raffle(q, for_guess)
    kept = np.array(
        [Check(p[x], q[x], r).accepted for x, r in zip(guesses, for_check, strict=True)]
    )
    replacements = sampler.raffle(leftover(p, q), for_redraw)
    counts = [np.bincount(x, minlength=len(p)) for x in (guesses[kept], replacements[~kept])]
    shown = [x for x in largest(np.maximum(p, q), SHOWN) if max(p[x], q[x]) > 0]
    shown.sort(key=lambda token: -p[token])
    p, q, accepted, redrawn = (
        np.append(x[shown], np.delete(x, shown).sum()) for x in (p, q, *counts)
    )
    return ManyDraws(walk.tokenizer.tokens(shown), p, q, accepted, redrawn)
