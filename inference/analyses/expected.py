"""The answer that someone expected, beside the one that the model gave."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from inference.analyses.indices import position_index
from inference.analyses.logits import Candidate, best_of, candidates, guesses
from inference.base import progress
from inference.base.arrays import Array, largest, shared_prefix, softmax, to_numpy
from inference.base.errors import InputError, quoted
from inference.base.limits import check_text
from inference.session.workbench import Walk
from inference.text.token import Token, joined

SHOWN = 6  # candidates at the fork
REST_OF_WORD = 4  # tokens by which the given answer may be longer, to finish its last word
SEARCHED = 16  # passes that the search for an answer's rank may take
CLEARLY_LIKELIER = math.log(100)


@dataclass(frozen=True)
class Answer:
    """Some tokens, each as the model rates it after the ones before."""

    steps: tuple[Candidate, ...]

    @property
    def ids(self) -> tuple[int, ...]:
        return tuple(step.token.id for step in self.steps)

    @property
    def text(self) -> str:
        return joined([step.token for step in self.steps])

    @property
    def probability(self) -> float:
        return math.prod(step.probability for step in self.steps)

    @property
    def log_probability(self) -> float:
        return sum(math.log(max(step.probability, 1e-300)) for step in self.steps)


def expected_answer(walk: Walk, position: int, text: str) -> Answer:
    """`text` as what follows `position`, before any sampler setting.

    A word's token holds the space before it, which people do not type. So a word gets a space and
    a punctuation mark gets none, unless the model finds the other spelling 100 times likelier, as
    it does in the middle of a word.
    """
    check_text(text, "The expected answer")
    if not text:
        raise InputError("The expected answer is empty.")
    context = walk.ids[: position_index(walk, position) + 1]
    last = walk.tokenizer.token(context[-1])
    if text[0].isspace() or last.special or last.text[-1:].isspace():
        return rated(walk, context, _ids_of(walk, text))
    spellings = [" " + text, text] if _needs_space(last, text) else [text, " " + text]
    usual, other = (_ids_of(walk, spelling) for spelling in spellings)
    answer = rated(walk, context, usual)
    if len(context) + len(other) > walk.with_ids(context).window:
        return answer
    rival = rated(walk, context, other)
    return rival if rival.log_probability > answer.log_probability + CLEARLY_LIKELIER else answer


def _needs_space(last: Token, text: str) -> bool:
    """After `is`, `is:` and `1 + 1 =`, but not after `1+1=`."""
    end = last.text[-1:]
    return text[0].isalnum() and (end.isalnum() or end in ",.;:!?" or last.text.startswith(" "))


def _ids_of(walk: Walk, text: str) -> tuple[int, ...]:
    """Some tokenizers put a space before every text. After a line break they do not."""

    def encode(piece: str) -> list[int]:
        return walk.tokenizer.encode(piece, walk.run.plain_specials, framed=False)

    ids = encode(text)
    if walk.tokenizer.text(ids) != text:
        inside = encode("\n" + text)[len(encode("\n")) :]
        ids = inside if walk.tokenizer.text(inside) == text else ids
    if not ids:
        raise InputError(f"{quoted(text)} gives no token: the tokenizer drops these characters.")
    return tuple(ids)


def rated(walk: Walk, context: tuple[int, ...], ids: tuple[int, ...]) -> Answer:
    whole, start = walk.with_ids(context + ids), len(context)
    if start + len(ids) > whole.window:
        raise InputError(
            f"The text with the answer is {start + len(ids):,} tokens long; a run holds"
            f" {whole.window:,}."
        )
    if not walk.run.edits.no_mask:
        found = guesses(whole, range(start - 1, start + len(ids) - 1))
        return Answer(tuple(guess.actual for guess in found if guess.actual))
    steps = [  # in one pass without the mask, each position would see the token that it predicts
        candidates(walk, walk.next_logits(context + ids[:at]), [ids[at]])[0]
        for at in progress.counted(range(len(ids)), "Rating the answer")
    ]
    return Answer(tuple(steps))


@dataclass(frozen=True)
class Fork:
    """The first place where two answers differ. One row of logits decides between them there."""

    position: int  # the answers follow this token
    shared: tuple[int, ...]  # the tokens that both begin with
    expected: int
    rival: int  # the given token, or the runner-up if the model gave the expected answer

    def text_before(self, walk: Walk) -> Walk:
        return walk.with_ids(walk.ids[: self.position + 1] + self.shared)


@dataclass(frozen=True)
class Answers:
    expected: Answer
    given: Answer
    n_generated: int  # of the given tokens are the run's own; the others are the top tokens
    fork: Fork
    at_fork: tuple[Candidate, Candidate]  # the expected token and its rival
    best: tuple[Candidate, ...]  # the likeliest tokens at the fork
    cause: str  # of the difference: "model", "sampler" or "forced"; empty if there is none


def answers(walk: Walk, position: int, text: str) -> Answers:
    """Without a text, the expected answer is the likeliest token that was not given."""
    position = position_index(walk, position)
    context, step = walk.ids[: position + 1], position + 1 - len(walk.prompt_ids)
    draws = walk.run.draws[step:] if step >= 0 else ()
    generated = tuple(draw.token for draw in draws)
    if text:
        expected = expected_answer(walk, position, text)
    else:
        first, second = largest(walk.next_logits(context), 2)
        expected = rated(walk, context, (first if generated[:1] not in ((), (first,)) else second,))
    given = rated(walk, context, _given_ids(walk, context, generated, len(expected.ids)))
    at = shared_prefix(expected.ids, given.ids)
    agree = at == min(len(expected.ids), len(given.ids))
    at = 0 if agree else at
    logits, own = walk.next_logits(context + expected.ids[:at]), expected.ids[at]
    rival = next(i for i in largest(logits, 2) if i != own) if agree else given.ids[at]
    cause = "" if agree else "model"
    if not agree and at < len(draws) and logits[own] > logits[rival]:
        cause = "forced" if draws[at].random is None else "sampler"
    ours, theirs = candidates(walk, logits, (own, rival))
    return Answers(
        expected,
        given,
        min(len(draws), len(given.ids)),
        Fork(position, expected.ids[:at], own, rival),
        (ours, theirs),
        best_of(walk, logits, SHOWN),
        cause,
    )


def _given_ids(
    walk: Walk, context: tuple[int, ...], generated: tuple[int, ...], length: int
) -> tuple[int, ...]:
    """The run's own tokens and then the top ones: `length` of them, and the rest of that word."""
    ids: list[int] = []
    most = min(length + REST_OF_WORD, walk.with_ids(context).window - len(context))
    for at in progress.counted(range(most), "Continuing the text"):
        is_known = at < len(generated)
        token = generated[at] if is_known else int(walk.next_logits((*context, *ids)).argmax())
        if at >= length and not _is_one_word(*walk.tokenizer.tokens((ids[-1], token))):
            break
        ids.append(token)
        if token in walk.info.stop_ids:
            break
    return tuple(ids)


def _is_one_word(left: Token, right: Token) -> bool:
    return left.text[-1:].isalnum() and right.text[:1].isalnum()


def rank_of_answer(walk: Walk, position: int, ids: tuple[int, ...]) -> tuple[int, bool]:
    """Its rank among all answers of as many tokens, and whether that is exact or a lower bound.

    More tokens only lower a probability, so only likelier beginnings need to be followed.
    """
    start = walk.with_ids(walk.ids[: position_index(walk, position) + 1])
    bar, ahead = rated(walk, start.ids, ids).probability, 0
    beginnings: list[tuple[tuple[int, ...], float]] = [((), 1.0)]
    for _ in progress.counted(range(SEARCHED), "Counting the likelier answers"):
        if not beginnings:
            break
        begun, probability = beginnings.pop()
        chances = probability * softmax(logits_after(start, start.ids + begun))
        if len(begun) == len(ids) - 1:
            if begun == ids[:-1]:
                chances[ids[-1]] = 0  # rounding must not put the answer ahead of itself
            ahead += int(np.count_nonzero(chances > bar))
        else:
            likelier = [i for i in largest(chances, SEARCHED) if chances[i] > bar]
            beginnings += [((*begun, i), float(chances[i])) for i in reversed(likelier)]
    return ahead + 1, not beginnings


def logits_after(walk: Walk, ids: tuple[int, ...]) -> Array:
    """What follows a variant of the walk's text. It reuses the shared start, and stores nothing."""
    if ids == walk.ids:
        return walk.next_logits(ids)
    known = 0 if walk.run.edits.no_mask else min(shared_prefix(walk.ids, ids), len(ids) - 1)
    trace = walk.trace.first(known)
    trace.feed(ids[known:])
    return to_numpy(trace.logits())


def first_mistake(walk: Walk, questions: tuple[tuple[str, str], ...]) -> int:
    """The first (prompt, answer) where the model gives another name or number; else the first."""
    for index, (prompt, right) in enumerate(questions):
        said = answers(walk.with_prompt(prompt), -1, right).given.text.strip()
        if (said[:1].isupper() or said[:1].isdigit()) and said[:4] != right[:4]:
            return index
    return 0
