"""Check one function of a learner's file, and say what is wrong with it."""

import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from types import FrameType
from typing import Any

from inference.exercises import compare
from inference.exercises.cases import Case, small_cases
from inference.exercises.catalogue import NAMES, task
from inference.exercises.compare import Output, WrongFormError, first_difference, fresh, output_of
from inference.exercises.mistakes import MISTAKES
from inference.exercises.results import FAILED, NOT_STARTED, PASSED, Result
from inference.exercises.submission import OURS, Function, Submission
from inference.exercises.work import too_much_work

SMALL_SECONDS, LARGE_SECONDS = 4.0, 30.0  # of the processor's time, for one call
WHOLE_MODEL = ("forward", "generate", "cached_generate")  # too slow with parts written as loops
Allow = Callable[[float, str], None]  # tells the parent how long a call may take, and its input


@dataclass(frozen=True)
class Trial:
    case: Case
    expected: Output
    got: Output | None
    problem: str = ""  # why the call fails, whatever its numbers are

    @property
    def is_right(self) -> bool:
        return not self.problem and not first_difference(self.got or {}, self.expected)


@dataclass(frozen=True)
class Judge:
    submission: Submission
    real_cases: Mapping[str, Case]
    allow: Allow

    def check(self, name: str, passed: Collection[str]) -> Result:
        """Only functions that have passed take part, so that one mistake fails one exercise."""
        if name not in self.submission.functions:
            return Result(name, NOT_STARTED, f"The file has no function {task(name).signature}.")
        try:
            with self.submission.replaced([x for x in NAMES if x != name and x not in passed]):
                result = self._verdict(name)
        except NotImplementedError:
            result = Result(name, NOT_STARTED, f"{name} still raises NotImplementedError.")
        printed, self.submission.printed = self.submission.printed, ""
        return replace(result, message=f"{result.message}\n{printed}".strip())

    def _verdict(self, name: str) -> Result:
        trials: list[Trial] = []
        for case in small_cases(name):
            trials.append(self._trial(name, case))
            if trials[-1].problem:
                break
        real = None
        if not trials[-1].problem:
            others = [x for x in NAMES if x != name and name in WHOLE_MODEL]
            with self.submission.replaced(others):
                real = self._trial(name, self.real_cases[name])
        wrong = [trial for trial in (*trials, real) if trial and not trial.is_right]
        shown = (
            real if real and real.got and not (wrong and real.is_right) else [*wrong, *trials][0]
        )
        picture = shown.got and compare.picture(name, shown.case, shown.got, shown.expected)
        if wrong:
            status, message = FAILED, _failure(name, wrong[0], trials)
        elif waste := self._waste(name):
            status, message = FAILED, waste
        else:
            about = f"{len(trials)} small cases, and for {self.real_cases[name].about}"
            status, message = PASSED, f"The result is right for {about}."
        return Result(name, status, message, picture=picture or None)

    def _trial(self, name: str, case: Case) -> Trial:
        self.allow(LARGE_SECONDS, "")
        expected, arguments = _output(name, OURS[name], case), fresh(case.arguments)
        assert expected is not None
        seconds = LARGE_SECONDS if case.is_real else SMALL_SECONDS
        self.allow(seconds, compare.describe_input(name, case))
        try:
            got = output_of(name, self.submission.functions[name], arguments)
        except NotImplementedError:
            raise
        except WrongFormError as error:
            return Trial(case, expected, None, str(error))
        except BaseException as error:  # sys.exit() too
            return Trial(case, expected, None, self.submission.explain(error))
        if changed := compare.changed_input(name, case, arguments):
            problem = (
                f"The code{self._changing_line(name, case)} changes the input {changed}, which the"
                " caller still needs. Make a new one, or work on a copy."
            )
            return Trial(case, expected, None, problem)
        return Trial(case, expected, got)

    def _changing_line(self, name: str, case: Case) -> str:
        """Call it again, and look at the inputs after each line."""
        arguments, running = fresh(case.arguments), [""]
        found: list[str] = []

        def step(frame: FrameType, event: str, _: Any) -> Any:
            if found or not self.submission.wrote(frame):
                return None
            if compare.changed_input(name, case, arguments):
                found.append(f" in {running[0]}")
            running[0] = self.submission.where(frame.f_back if event == "return" else frame)
            return step

        self.allow(LARGE_SECONDS, compare.describe_input(name, case))
        earlier = sys.gettrace()
        sys.settrace(step)
        try:
            _output(name, lambda *_: self.submission.functions[name](*arguments), case)
        finally:
            sys.settrace(earlier)
        return "".join(found)

    def _waste(self, name: str) -> str | None:
        self.allow(LARGE_SECONDS, "")
        try:
            return too_much_work(name, self.submission.functions[name])
        except BaseException as error:
            return (
                f"{self.submission.explain(error)}\nThis was on a longer text, to count its work."
            )


def _failure(name: str, trial: Trial, trials: Sequence[Trial]) -> str:
    given = compare.describe_input(name, trial.case)
    if trial.got is None or not (difference := first_difference(trial.got, trial.expected)):
        return f"{trial.problem}\n{given}"
    headline = _diagnosis(name, trial, trials) or f"The result is wrong for {trial.case.about}."
    return f"{headline}\n{given}\n{compare.describe(difference, trial.got, trial.expected)}"


def _diagnosis(name: str, first_wrong: Trial, trials: Sequence[Trial]) -> str | None:
    """A known mistake with the same wrong output, which is right wherever the learner is right."""

    def agrees(function: Function, trial: Trial) -> bool:
        output = _output(name, function, trial.case)
        if output is None or trial.got is None:
            return output is None and trial.got is None
        return first_difference(trial.got, output) is None

    if first_wrong.case.is_real:
        return None
    candidates = {}
    for mistake in (mistake for mistake in MISTAKES if mistake.exercise == name):
        function = mistake.function()
        if all(agrees(function, x) for x in trials if x is first_wrong or x.is_right):
            candidates[mistake.diagnosis] = sum(agrees(function, trial) for trial in trials)
    return max(candidates, key=candidates.__getitem__, default=None)


def _output(name: str, function: Function, case: Case) -> Output | None:
    try:
        return output_of(name, function, fresh(case.arguments))
    except Exception:
        return None
