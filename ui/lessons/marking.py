"""Marking answers against the model."""

import math
import unicodedata
from dataclasses import dataclass, replace

from inference import InputError
from inference.analyses.probes import Focus, Value, probe
from inference.base.errors import quoted
from inference.base.reading import parse_answer, parse_integer
from ui.lessons.answers import SKIPPED, Answer, Answers
from ui.state.link import Params, read_link
from ui.state.page_visit import Visit
from ui.state.texts.formula import evaluate
from ui.state.texts.lesson import NUMBERS, SIZES, Lesson, Step
from viz.numbers import digits

LONGEST = 100  # characters of a number or a token
LONGEST_WRITTEN = 2000


@dataclass(frozen=True)
class Mark:
    right: bool
    truth: str
    is_exact: bool = False  # the answer is the truth as it is printed, not only near it


def mark(visit: Visit, step: Step, answer: Answer) -> Mark:
    """The truth is computed now, from the run that the answer was given on."""
    return compare(step, answer.given, truth_of(visit, step, answer.link))


def truth_of(visit: Visit, step: Step, link: Params) -> Value:
    if step.formula:
        formula = step.formula.removesuffix("%").strip()
        return evaluate(formula, lambda name: _number(visit, name, link))
    return step.correct or compute(visit, step.probe, link)


def _number(visit: Visit, name: str, params: Params) -> float:
    if name not in NUMBERS:
        return float(compute(visit, name, params))
    link = read_link(params, visit.run.model)
    there = replace(visit, run=link.run, options=link.rest)
    if name == "n_tokens":
        return len(there.tokens)
    return float(getattr(there.info if name in SIZES else there, name))


def compare(step: Step, given: str, truth: Value) -> Mark:
    if isinstance(truth, str):
        right = given == truth if step.correct else bare(given) == bare(truth)
        return Mark(right, step.options.get(truth, truth), right)
    unit, shown = step.unit, printed(truth)
    try:
        number = parse_answer(given, unit, step.question)
    except InputError:
        number = math.nan
    is_exact = math.isclose(number, truth) or number == parse_answer(shown)
    is_near = abs(number - truth) <= abs(truth) * step.within / 100
    written = {"": "{}", "%": "{}%", "×": "{}×", "$": "${}", "B": "{} bytes"}
    return Mark(is_exact or is_near, written.get(unit, "{} " + unit).format(shown), is_exact)


def outcomes(visit: Visit, lesson: Lesson, answers: Answers) -> dict[int, str]:
    """For each question: right, wrong, skipped, written (for the teacher to read) or open."""

    def outcome(step: Step, answer: Answer | None) -> str:
        if answer is None or answer.given == SKIPPED:
            return "skipped" if answer else "open"
        if step.is_written:
            return "written"
        return "right" if mark(visit, step, answer).right else "wrong"

    return {index: outcome(step, answers.get(index)) for index, step in lesson.questions.items()}


def score(visit: Visit, lesson: Lesson, answers: Answers) -> tuple[int, int]:
    """How many answers are right, and how many questions are marked."""
    right = list(outcomes(visit, lesson, answers).values()).count("right")
    return right, sum(step.is_marked for step in lesson.steps)


def compute(visit: Visit, name: str, params: Params) -> Value:
    link = read_link(params, visit.run.model)
    token, layer, head = (link.rest.get(name) for name in ("token", "layer", "head"))
    numbers = [max(0, parse_integer(x, "The focus")) if x else None for x in (token, layer, head)]
    focus = Focus(numbers[0], numbers[1] or 0, numbers[2] or 0, link.rest.get("example", ""))
    return visit.ask_about(link.run, probe, name, focus)


def printed(number: float) -> str:
    """A whole number has no decimals, even if float32 has left it a little off."""
    is_whole = math.isclose(number, round(number), rel_tol=1e-6)
    return f"{number:,.0f}" if is_whole else digits(number, 3)


def has_changed_run(step: Step, answer: Answer) -> bool:
    """Whether the answer was given on another run than the one that the step opens."""
    if not step.is_computed:
        return False
    left_open = {k: v for k, v in answer.link.items() if k in ("model", "prompt", "date")}
    wanted, given = (read_link(link, "").run for link in (left_open | step.params, answer.link))
    if "until" in step.params or "force" in step.params:  # the step itself adds tokens
        wanted = replace(wanted, draws=given.draws)
    if wanted.messages:  # a chat's link leaves the prompt out
        wanted = replace(wanted, prompt=given.prompt)
    return wanted != given


def check_form(step: Step, given: str) -> None:
    """Refuse what cannot be an answer to this question, before it counts as a wrong one."""
    if len(given) > (limit := LONGEST_WRITTEN if step.is_written else LONGEST):
        raise InputError(f"This answer has {len(given):,} characters; the limit is {limit:,}.")
    if step.has_several_right:
        if given != "".join(key for key in step.options if key in given):
            raise InputError(f"{quoted(given)} is no set of this question's choices.")
    elif step.options and given not in step.options:
        raise InputError(f"{quoted(given)} is not one of this question's choices.")
    if step.kind == "number":
        unit = step.unit
        if given.endswith("%") and unit != "%":
            raise InputError(f"This question does not ask for a percentage, as {quoted(given)} is.")
        parse_answer(given, unit, step.question)


def bare(text: str) -> str:
    """Nobody should lose a mark over a leading space, a capital or how an accent is stored."""
    return unicodedata.normalize("NFKC", text).strip(" ·").casefold()
