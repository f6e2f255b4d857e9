"""A text that repeats itself: how the repeat grows likelier, what copies it, and what ends it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from inference.analyses.generation import next_draws
from inference.analyses.logits import guesses
from inference.base import progress
from inference.base.arrays import Array, softmax, to_numpy
from inference.decoding.sampler import adjust
from inference.run import Draw
from inference.run.sampling import Sampling
from inference.session.workbench import Walk
from inference.text.token import Token

LEAST_COPIED = 6  # tokens: fewer are no loop, but a number or a turn of phrase
LOOK_AHEAD = 40  # tokens that a run without a loop is continued by
ROUNDS = 4  # are enough to see the rise
MOST_ROUNDS, MOST_QUERIES, REMEDY_LENGTH = 8, 16, 12
PENALTY = 1.3


@dataclass(frozen=True)
class Repeat:
    """From `start` to its end, the text is the same `period` tokens, round after round."""

    start: int
    period: int
    end: int

    @property
    def n_rounds(self) -> int:
        return (self.end - self.start) // self.period

    def round(self, number: int) -> range:
        return range(self.start + number * self.period, self.start + (number + 1) * self.period)


def find_repeat(ids: Sequence[int], n_prompt: int) -> Repeat | None:
    """A text loops if it ends in generated tokens that copy a whole round, and at least six."""
    end, found = len(ids), None
    for period in range(1, (end - 1) // 2 + 1):
        copy = end  # the first token that equals the one a period before it
        while copy - 1 > period and ids[copy - 1] == ids[copy - 1 - period]:
            copy -= 1
        is_loop = end - max(copy, n_prompt) >= max(period, LEAST_COPIED)
        if is_loop and (found is None or copy - period < found.start):
            found = Repeat(copy - period, period, end)
            if found.start <= n_prompt:
                break
    return found


@dataclass(frozen=True)
class Remedy:
    sampling: Sampling
    tokens: tuple[Token, ...]  # what it generates in place of the first generated repeat
    leaves_at: int | None  # the first of them that is not the loop's


@dataclass(frozen=True)
class Causes:
    repeat: Repeat
    chances: Array  # [round, token of the round]
    followed: int  # the token of the round whose probability rises most
    penalized: Array  # [round]: its probability under the penalty
    copying: Array  # [layer, head]: attention to the earlier copies of the token that comes next
    remedies_from: int  # position
    remedies: tuple[Remedy, ...]  # a penalty, and sampling


@dataclass(frozen=True)
class Repetition:
    draws: tuple[Draw, ...]  # the run's own, and any that were added in search of a loop
    tokens: tuple[Token, ...]
    chances: Array  # of the last generated tokens, if there is no loop
    causes: Causes | None


def repetition(walk: Walk) -> Repetition:
    """A run that does not loop yet is continued with the top token, which loops most readily."""
    walk, n_prompt = walk.but(max_new_tokens=None, stop_strings=()), len(walk.prompt_ids)
    if not find_repeat(walk.ids, n_prompt):
        walk = _continued(walk)
    repeat = find_repeat(walk.ids, n_prompt)
    last = range(max(n_prompt, len(walk.ids) - LOOK_AHEAD), len(walk.ids))
    chances = np.empty(0) if repeat else _chances(walk, last)
    causes = _causes(walk, repeat) if repeat else None
    return Repetition(walk.run.draws, walk.tokens, chances, causes)


def _continued(walk: Walk) -> Walk:
    greedy = walk.but(sampling=Sampling(temperature=0))
    for _ in progress.counted(range(LOOK_AHEAD), "Continuing the text"):
        repeat = find_repeat(greedy.ids, len(walk.prompt_ids))
        if (repeat and repeat.n_rounds >= ROUNDS) or not (draws := next_draws(greedy, 1)):
            break
        greedy = greedy.then(draws[0])
    return walk.but(draws=greedy.run.draws)


def _chances(walk: Walk, positions: range) -> Array:
    found = guesses(walk, range(positions.start - 1, positions.stop - 1))
    return np.array([guess.actual.probability for guess in found if guess.actual])


def _causes(walk: Walk, repeat: Repeat) -> Causes:
    rounds = [repeat.round(number) for number in range(min(repeat.n_rounds, MOST_ROUNDS))]
    chances = _chances(walk, range(repeat.start, rounds[-1].stop)).reshape(len(rounds), -1)
    followed = int((chances[-1] - chances[0]).argmax())
    penalty = Sampling(temperature=0, repetition_penalty=PENALTY)
    penalized = [
        softmax(adjust(to_numpy(walk.trace.logits(at - 1)), walk.ids[:at], penalty, None))[
            walk.ids[at]
        ]
        for at in (each[followed] for each in rounds)
    ]
    start = max(rounds[1].start, len(walk.prompt_ids))
    sampling = Sampling(seed=walk.run.sampling.seed)
    remedies = tuple(_remedy(walk, repeat, start, each) for each in (penalty, sampling))
    copying = _copying(walk, repeat, rounds[-1][-MOST_QUERIES:])
    return Causes(repeat, chances, followed, np.array(penalized), copying, start, remedies)


def _copying(walk: Walk, repeat: Repeat, predicted: range) -> Array:
    """The mean, over the positions that predict these tokens, of the weight on their copies."""
    found = np.zeros((walk.info.n_layers, walk.info.n_heads))
    keys, ahead = np.arange(len(walk.ids)), np.array(predicted)[:, None]
    is_copy = (keys >= repeat.start) & (keys < ahead) & ((ahead - keys) % repeat.period == 0)
    for layer in progress.counted(walk.info.cached_layers, "Measuring every head"):
        taps = walk.trace.replay(layer, [at - 1 for at in predicted], ["attn_weights"])
        found[layer] = (to_numpy(taps["attn_weights"]) * is_copy).sum(axis=2).mean(axis=1)
    return found


def _remedy(walk: Walk, repeat: Repeat, start: int, sampling: Sampling) -> Remedy:
    progress.report("Generating with other settings")
    before = replace(walk.run.rewound(start - len(walk.prompt_ids)), sampling=sampling)
    ids = [draw.token for draw in next_draws(walk.bench.open(before), REMEDY_LENGTH)]
    looped = (
        walk.ids[repeat.start + (start + i - repeat.start) % repeat.period] for i in range(len(ids))
    )
    leaves_at = next((i for i, (a, b) in enumerate(zip(ids, looped, strict=True)) if a != b), None)
    return Remedy(sampling, walk.tokenizer.tokens(ids), leaves_at)
