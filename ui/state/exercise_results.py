"""The results of the programming exercises: as a file, and live from a file that is followed."""

import logging
import threading
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

from inference import InputError
from inference.base.reading import parse_json
from inference.exercises.checker import Checker, saves
from inference.exercises.results import NOT_STARTED, PASSED, Result, read_result
from ui.state.saved_files import read_document, write_document

KIND = "results"


@dataclass(frozen=True)
class Report:
    student: str
    results: tuple[Result, ...]

    def as_text(self) -> str:
        exercises = [result.as_dict() for result in self.results]
        return write_document(KIND, {"student": self.student, "exercises": exercises}, indent=None)


def read_report(text: str) -> Report:
    content = read_document(KIND, text)
    student, exercises = content.get("student"), content.get("exercises")
    if not (isinstance(student, str) and isinstance(exercises, list) and exercises):
        raise InputError("The results file has no student or no exercises.")
    results = tuple(map(read_result, exercises))
    if len({result.name for result in results}) < len(results):
        raise InputError("The results file names an exercise twice.")
    return Report(student, results)


def reported_marks(text: str) -> dict[str, object] | None:
    """A row for the marking table; None if this is another kind of file."""
    content = parse_json(text, "The file")
    if not isinstance(content, dict) or content.get("format") != f"tokenwalk-{KIND}":
        return None
    report = read_report(text)
    row: dict[str, object] = {
        "lesson": "Write the engine yourself",
        "right": sum(result.points for result in report.results),
        "skipped": sum(result.status == NOT_STARTED for result in report.results),
        "of": sum(result.worth for result in report.results),
        "note": "reported by the student, and not checked again",
    }
    return {"student": report.student, "reported": row | {x.name: x.status for x in report.results}}


class FollowedFile:
    """The file named on the command line. Only saving it starts a check, and no request does."""

    current: ClassVar["FollowedFile | None"] = None

    def __init__(self, path: Path) -> None:
        self.path = path
        self.results: tuple[Result, ...] = ()
        self.problem = ""
        self.is_checking = True

    def start(self) -> None:
        FollowedFile.current = self
        threading.Thread(target=self._follow, name="following a file", daemon=True).start()

    def _follow(self) -> None:
        checker = None
        for is_outdated in saves(self.path):
            self.is_checking = True
            try:
                checker = checker or Checker()
                self._check(checker)
                failed = [result for result in self.results if result.status != PASSED]
                passed = [result for result in self.results if result.status == PASSED]
                for result in (*failed, *reversed(passed)):  # what is being worked on comes first
                    if not result.texts and not is_outdated():
                        written = checker.with_texts(result)
                        self.results = tuple(written if x is result else x for x in self.results)
            except InputError as error:
                self.problem = str(error)
            except Exception:  # a fault of ours: the next save is still checked
                logging.getLogger(__name__).exception("The check of %s failed", self.path)
                self.problem = "The check failed. The server's log says why."
            self.is_checking = False

    def _check(self, checker: Checker) -> None:
        """A function that was right and still is writes the same text."""
        texts = {result.name: result.texts for result in self.results if result.status == PASSED}
        self.results = tuple(
            replace(result, texts=texts.get(result.name)) if result.status == PASSED else result
            for result in checker.check(self.path)
        )
        self.problem = ""
        checker.prepare()
