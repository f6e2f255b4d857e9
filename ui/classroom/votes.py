"""Making a vote from a lesson's question or a typed one, and counting it."""

import math
import secrets
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from inference import InputError
from inference.base.reading import parse_answer
from ui.classroom.records import Ballot, Vote
from ui.lessons import sheets
from ui.lessons.marking import bare, compare, compute, printed, truth_of
from ui.lessons.player import view_of
from ui.lessons.writing import Writer
from ui.state.common_options import LESSON_STEP
from ui.state.page_visit import Visit
from ui.state.texts.lesson import Step
from viz.markup import el

MOST_CHOICES = 6
MOST_ROWS = 6  # of typed answers. One more row holds the rest
SHOWN_TOKENS = 40


def from_lesson(visit: Visit) -> Vote:
    """The question of the step on the teacher's screen, with its answer on the teacher's run."""
    sheet = sheets.current(visit)
    index = visit.read(LESSON_STEP.below(len(sheet.lesson.steps), -1)) if sheet else -1
    if not sheet or index < 0 or not (step := sheet.lesson.steps[index]).is_marked:
        raise InputError("This view has no lesson's question that a class can vote on.")
    if step.has_several_right:
        raise InputError("A vote is for one choice, and this question has several right ones.")
    view = view_of(visit)
    truth, write = truth_of(visit, step, view), Writer(visit, sheet, view)

    def plain(text: str) -> str:
        return el("p", write.line(text)).text

    return Vote(
        secrets.token_hex(4),
        plain(step.question),
        plain(" ".join(step.text.splitlines())),
        {key: el("p", write.choice(text)).text for key, text in step.options.items()},
        probe=step.probe,
        formula=step.formula,
        truth=truth,
        within=step.within,
        reason=plain(step.reasons.get(str(truth)) or step.reveal.partition("\n")[0]),
        lesson=sheet.name,
        step=index,
        fingerprint=sheet.lesson.fingerprint,
        link=view if step.is_computed else {},
    )


def typed(visit: Visit, question: str, choices: Sequence[str], right: str) -> Vote:
    """`right` is "choice 1" and so on, "model" for the model's next token, or empty."""
    options = {f"choice {i + 1}": text for i, text in enumerate(choices) if text}  # never a token
    if not question:
        raise InputError("Type a question first.")
    if len(options) == 1 or len(choices) > MOST_CHOICES:
        raise InputError(f"Give 2 to {MOST_CHOICES} choices, or none for a typed answer.")
    if right not in ("", "model", *options):
        raise InputError("The choice that is marked as right is empty.")
    vote = Vote(secrets.token_hex(4), question, options=options)
    if right != "model":
        return replace(vote, truth=right or None)
    token = str(compute(visit, "next_token", view_of(visit)))
    matching = (key for key, text in options.items() if bare(text) == bare(token))
    tokens = visit.tokens[: visit.position + 1]
    text = "…" * (len(tokens) > SHOWN_TOKENS) + "".join(x.text for x in tokens[-SHOWN_TOKENS:])
    return replace(
        vote,
        context=f"The model has read: “{text}”",
        probe="next_token",
        truth=next(matching, token),
        reason="This is the token that the model finds most likely after that text.",
    )


def as_step(vote: Vote) -> Step:
    """So that a vote's answers are checked and marked exactly as a lesson's are."""
    correct = str(vote.truth) if vote.truth in vote.options else ""
    return Step(
        title="",
        line=0,
        question=vote.question,
        probe=vote.probe,
        formula=vote.formula,
        within=vote.within,
        options=vote.options,
        correct=correct,
    )


def is_right(vote: Vote, given: str) -> bool:
    if vote.truth is None:
        return False
    return given == vote.truth if vote.options else compare(as_step(vote), given, vote.truth).right


def answer(vote: Vote) -> str:
    """The right answer, as it is printed."""
    return "" if vote.truth is None else compare(as_step(vote), "", vote.truth).truth


def rounds(vote: Vote, ballots: Mapping[str, Ballot]) -> list[list[str]]:
    """For each round so far, what was given. Who gave it is left behind here."""
    starts = [vote.ballot_key(round) for round in range(1, vote.round + 1)]
    return [[x.given for key, x in ballots.items() if key.startswith(start)] for start in starts]


@dataclass(frozen=True)
class Row:
    label: str
    counts: tuple[int, ...]  # by round
    is_right: bool
    letter: str = ""  # of a choice


def letters(vote: Vote) -> dict[str, str]:
    return {key: chr(ord("A") + i) for i, key in enumerate(vote.options)}


def tally(vote: Vote, given: Sequence[Sequence[str]]) -> list[Row]:
    """A row for each choice. Typed answers that mean the same share a row."""
    if vote.options:
        return [
            Row(vote.options[key], tuple(x.count(key) for x in given), key == vote.truth, letter)
            for key, letter in letters(vote).items()
        ]
    everything = sorted(x for each in given for x in each)
    group = _number_groups(vote, everything) if _is_number(vote) else _word_groups(everything)
    counts = [Counter(map(group, each)) for each in given]
    wrong = {group(x) for x in everything if not is_right(vote, x)}
    return [
        Row(found[1], tuple(each[found] for each in counts), found not in wrong)
        for found in sorted({*map(group, everything)})
    ]


Grouping = Callable[[str], tuple[float, str]]  # from an answer to its row's place and label


def _is_number(vote: Vote) -> bool:
    return as_step(vote).kind == "number"


def _word_groups(everything: Sequence[str]) -> Grouping:
    """The commonest answers, each in its commonest spelling."""
    spelling = {bare(text): text for text, _ in reversed(Counter(everything).most_common())}
    common = Counter(map(bare, everything)).most_common()
    kept = common if len(common) <= MOST_ROWS + 1 else common[:MOST_ROWS]
    rows = {word: (place, spelling[word]) for place, (word, _) in enumerate(kept)}
    return lambda given: rows.get(bare(given), (math.inf, "Other answers"))


def _number_groups(vote: Vote, everything: Sequence[str]) -> Grouping:
    """Each number has a row, or, if there are many, each range between two round numbers."""

    def number(given: str) -> float:
        return parse_answer(given, as_step(vote).unit, vote.question)

    numbers = sorted(map(number, everything))
    if len(set(numbers)) <= MOST_ROWS + 1:
        return lambda given: (number(given), _short(number(given)))
    edges = _edges(numbers)
    labels = [f"{_short(a)} to below {_short(b)}" for a, b in pairwise(edges)]
    labels = [f"below {_short(edges[0])}", *labels, f"{_short(edges[-1])} or more"]

    def row(given: str) -> tuple[float, str]:
        place = sum(number(given) >= edge for edge in edges)
        return place, labels[place]

    return row


def _edges(numbers: Sequence[float]) -> list[float]:
    """They span all but the outermost tenths, so that one wild guess does not set the scale."""
    distinct = sorted({min(max(x, -1e18), 1e18) for x in numbers})
    skipped = max(1, len(distinct) // 10) if len(distinct) > 3 else 0
    low, high = distinct[skipped], distinct[-1 - skipped]
    if high - low < 1e-18:
        return [low]
    if low > 0 and high / low > 100:
        powers = range(math.ceil(math.log10(low)), math.floor(math.log10(high)) + 1)
        return [10.0**power for power in powers[:: math.ceil(len(powers) / MOST_ROWS)]]
    least = (high - low) / (MOST_ROWS - 1)
    power = 10.0 ** math.floor(math.log10(least))
    step = next(power * factor for factor in (1, 2, 5, 10, 20) if power * factor >= least)
    multiples = range(math.ceil(low / step), math.floor(high / step) + 1)
    return [round(step * each, 18) for each in multiples] or [low]


def _short(number: float) -> str:
    return printed(number) if abs(number) < 1e15 else f"{number:.3g}"
