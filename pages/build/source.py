"""Whose results the page shows: a saved file's, the followed file's, or the example's."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from hashlib import sha256

from inference import InputError
from inference.exercises.catalogue import NAMES, STARTER
from inference.exercises.results import FAILED, NOT_STARTED, PASSED, Result
from pages.build.options import EXERCISE, RESULTS, RESULTS_FILE
from ui.state.exercise_results import FollowedFile, Report, read_report
from ui.state.page_visit import Visit

EXAMPLE = STARTER.with_name("example.json")


@dataclass(frozen=True)
class Source:
    kind: str  # "example", "saved" or "followed"
    label: str
    results: Sequence[Result]
    is_checking: bool = False

    def opened(self, visit: Visit) -> Result:
        """By default, the exercise that needs work next."""
        by_name = {result.name: result for result in self.results}
        first = min(self.results, key=lambda x: (FAILED, NOT_STARTED, PASSED).index(x.status))
        name = visit.read(EXERCISE) or first.name
        return by_name.get(name) or Result(name, NOT_STARTED, "It was not part of this check.")


def source_of(visit: Visit) -> Source:
    _take_file(visit)
    if name := visit.read(RESULTS):
        if data := visit.uploads.get(f"results-{name}"):
            report = read_report(data.decode())
            label = f"Saved results, as {report.student[:40] or 'the student'} reported them"
            return Source("saved", label, report.results)
        visit.refuse(RESULTS.name, "This link's results are not here. Open their file again.")
    if followed := FollowedFile.current:
        waiting = [Result(name, NOT_STARTED, "It has not been checked yet.") for name in NAMES]
        label = f"{'Checking' if followed.is_checking else 'Following'} {followed.path.name}"
        results = followed.results or waiting
        return Source("followed", followed.problem or label, results, followed.is_checking)
    return Source("example", "Recorded example, with mistakes on purpose", _example().results)


def _take_file(visit: Visit) -> None:
    if (text := visit.read_file(RESULTS_FILE)) is None:
        return
    try:
        read_report(text)
    except InputError as error:
        visit.notices.append(
            f"{error} This page runs no code. It opens the file that this command writes:"
            " tokenwalk check engine.py --results results.json"
        )
        return
    visit.drop(EXERCISE)
    visit.options[RESULTS.name] = name = sha256(text.encode()).hexdigest()[:12]
    visit.uploads.put(f"results-{name}", text.encode())


@cache
def _example() -> Report:
    return read_report(EXAMPLE.read_text("utf-8"))
