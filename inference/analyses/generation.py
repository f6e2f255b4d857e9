"""Generating for a page: a few tokens at a time, on top of the stored traces."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from inference.backends.partial_sort import fast_draw
from inference.base import progress
from inference.base.arrays import Array, to_numpy
from inference.base.errors import InputError
from inference.base.scheduling import turn
from inference.decoding import sampler
from inference.decoding.generation import allowed_next, draw, generate, stop_reason
from inference.decoding.sampler import check_token
from inference.run import Draw, Run
from inference.session.workbench import Walk
from inference.text.token import Token

SLICE = 0.2  # seconds of generating between two updates of the page
CROWDED_SLICE = 0.6  # in a crowd a token takes longer, and an update for each would add to that
PER_TEXT = 0.15  # seconds for each text in a batch: all of their pages have to be drawn too
SLACK, SLACK_IN_16_BITS = 0.002, 0.05  # by which rounding may shift a logit or a raffle's line
FEW = 6  # tokens
AHEAD = 3  # tokens that are still drawn before a rule that was set for show ends the run


def next_draws(
    walk: Walk, most: int, is_enough: Callable[[int], bool] = lambda _: False
) -> tuple[Draw, ...]:
    """Up to `most` more tokens. `is_enough` is asked after each, with how many there are."""
    draws = []
    for longer in islice(generate(walk, walk.next_logits, drawer_for(walk)), most):
        draws.append(longer.run.draws[-1])
        if is_enough(len(draws)):
            break
    return tuple(draws)


def drawer_for(walk: Walk) -> Callable[[Walk, Array], Draw]:
    return fast_draw if walk.info.backend == "fast" else draw


def more_draws(walk: Walk, until: int) -> tuple[Draw, ...]:
    """The next draws towards `until` generated tokens. None at all means the run has stopped."""
    start = time.monotonic()

    def is_time(count: int) -> bool:
        least = CROWDED_SLICE if count < FEW else SLICE
        return time.monotonic() - start > max(least, PER_TEXT * turn().batch)

    return next_draws(walk, max(1, until - len(walk.run.draws)), is_time)


def forced_draw(walk: Walk, token: int) -> Draw:
    """A token of the visitor's choosing, if it may come next."""
    check_token(token, walk.info.vocab_size)
    if stop_reason(walk):
        raise InputError("Generation has stopped at this point, so no token can be forced here.")
    allowed = allowed_next(walk)
    if allowed is not None and not allowed[token]:
        raise InputError(f"The schema does not allow {walk.tokenizer.token(token).label} here.")
    return Draw(token, walk.run.sampling)


def sampled_by_other_model(walk: Walk, steps: range) -> list[int]:
    """The generated tokens that this model would not sample with their recorded random numbers.

    They date from before an edit was made or undone. A run does not store that, so it is checked.
    """
    slack = SLACK if walk.info.value_bytes >= 4 else SLACK_IN_16_BITS

    def fits(step: int) -> bool:
        sampled, end = walk.run.draws[step], len(walk.prompt_ids) + step
        if sampled.random is None:
            return True
        before = walk.but(draws=walk.run.draws[:step], sampling=sampled.sampling)
        raw = to_numpy(walk.trace.logits(end - 1))
        logits = sampler.adjust(raw, walk.ids[:end], sampled.sampling, allowed_next(before))
        if sampled.sampling.temperature == 0:
            return bool(logits[sampled.token] >= logits.max() - 10 * slack)
        ranked = -np.sort(-logits)
        chances = sampler.stages(ranked, sampled.sampling)[-1].chances
        first, last = sampler.raffle(chances, sampled.random + np.array([-slack, slack]))
        return bool(ranked[last] - slack <= logits[sampled.token] <= ranked[first] + slack)

    return [step for step in progress.counted(steps, "Checking each token") if not fits(step)]


def stopped_by(walk: Walk, reason: str) -> Run:
    """This run a few tokens on, with the one rule set that ends it there for this reason."""
    walk = _without_stop_token(walk.but(stop_strings=(), max_new_tokens=None, window=None))
    walk = _without_stop_token(walk.but(draws=walk.run.draws + next_draws(walk, AHEAD)))
    if reason == "max_tokens":
        return replace(walk.run, max_new_tokens=len(walk.run.draws))
    if reason == "context_window":
        return replace(walk.run, window=len(walk.ids))
    if reason == "stop_string":
        return replace(walk.run, stop_strings=(_new_ending(walk),))
    if not walk.info.stop_ids:
        raise InputError(f"{walk.info.name} has no stop token.")
    logits = walk.next_logits(walk.ids)
    return walk.run.then(forced_draw(walk, max(walk.info.stop_ids, key=lambda i: logits[i])))


def _without_stop_token(walk: Walk) -> Walk:
    return walk.but(draws=walk.run.draws[:-1]) if stop_reason(walk) == "stop_token" else walk


def _new_ending(walk: Walk) -> str:
    """The text of the last two tokens, or of more if that text has been written before."""
    ids = walk.run.generated_ids
    whole, before = walk.tokenizer.text(ids), walk.tokenizer.text(ids[:-1])
    for count in range(2, len(ids) + 2):
        ending = walk.tokenizer.text(ids[-count:])
        if ending in whole and ending not in before:
            return ending
    raise InputError("The model writes no text here, so a stop string has nothing to match.")


def tokens_of(walk: Walk, ids: tuple[int, ...]) -> tuple[Token, ...]:
    for token in ids:
        check_token(token, walk.info.vocab_size)
    return walk.tokenizer.tokens(ids)


@dataclass(frozen=True)
class Seeds:
    outputs: dict[int, tuple[Token, ...]]  # by seed
    logit_gap: float  # the largest difference between two fresh passes over the prompt


def seeds(walk: Walk, count: int, length: int, first: int | None = None) -> Seeds:
    """The same prompt and settings under several seeds, by default from the run's own on."""
    first, outputs = walk.run.sampling.seed if first is None else first, {}
    for seed in progress.counted(range(first, first + count), "Generating under each seed"):
        sampling = replace(walk.run.sampling, seed=seed)
        start = walk.but(draws=(), sampling=sampling)
        outputs[seed] = walk.tokenizer.tokens(x.token for x in next_draws(start, length))
    passes = progress.counted(range(2), "Running the prompt afresh")
    ends = (walk.model.fresh_pass(walk.prompt_ids, walk.run.edits)[-1:] for _ in passes)
    one, two = map(walk.model.logits, ends)
    return Seeds(outputs, float((one - two).abs().max()))
