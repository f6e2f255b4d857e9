"""Check a file, once or whenever it is saved. Each check gets a new child process."""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from inference.base.errors import InputError
from inference.base.reading import read_file
from inference.exercises.arrays import model_folder
from inference.exercises.catalogue import ONE_POINT_EACH, Points
from inference.exercises.process import Process, StoppedError
from inference.exercises.results import FAILED, NOT_STARTED, PASSED, Result, Texts, read_result

POLL_SECONDS = 0.05


class Checker:
    def __init__(self, points: Points = ONE_POINT_EACH) -> None:
        self.points, self._folder = points, model_folder()
        self._spare: Process | None = None
        self._process: Process | None = None  # the one that holds the file
        self._file = ("", "")  # its path and its text

    def prepare(self) -> Process:
        """Start the next check's process now, so that it has read the weights by then."""
        if self._spare is None:
            self._spare = Process()
            self._spare.tell("prepare", str(self._folder))
        return self._spare

    def check(self, path: Path) -> list[Result]:
        self._drop()
        self._file = (str(path.expanduser().absolute()), read_file(path))
        try:
            self._loaded()
        except StoppedError as error:
            return self._all_failed(str(error))
        results: list[Result] = []
        for name, worth in self.points.items():
            passed = [result.name for result in results if result.status == PASSED]
            try:
                result = read_result(self._loaded().ask("check", name, passed))
            except StoppedError as error:
                self._process, result = None, Result(name, FAILED, str(error))
            results.append(replace(result, worth=worth))
        return results

    def with_texts(self, result: Result) -> Result:
        """Add what the model writes with this function of the file that was checked last."""
        if result.status == NOT_STARTED or not (result.picture or result.status == PASSED):
            return result
        try:
            texts = self._loaded().ask("write", result.name)
        except StoppedError as error:
            self._process = None
            return replace(result, texts=Texts("", [], [], str(error)))
        return read_result(result.as_dict() | {"texts": texts})

    def close(self) -> None:
        self._drop()
        if self._spare:
            self._spare.close()
        self._spare = None

    def _drop(self) -> None:
        if self._process:
            self._process.close()
        self._process = None

    def _loaded(self) -> Process:
        if self._process is None:
            self._process, self._spare = self.prepare(), None
            try:
                if problem := self._process.answer():
                    raise InputError(problem)
            except StoppedError as error:
                raise InputError(f"The check could not start. {error}") from None
            try:
                if problem := self._process.ask("load", *self._file):
                    raise StoppedError(problem)
            except StoppedError:
                self._drop()
                raise
        return self._process

    def _all_failed(self, why: str) -> list[Result]:
        """The file cannot be imported, so none of its functions can run."""
        written = [x for x in self.points if re.search(rf"\b{x}\b", self._file[1])] or self.points
        return [
            Result(name, FAILED, why, worth)
            if name in written
            else Result(name, NOT_STARTED, f"The file has no function {name}.", worth)
            for name, worth in self.points.items()
        ]


def saves(path: Path) -> Iterator[Callable[[], bool]]:
    """Yield now, and after each save of the file or of a Python file beside it.

    What it yields tells whether there has been another save since.
    """
    seen = None
    while True:
        stamps = _stamps(path)
        time.sleep(POLL_SECONDS)  # an editor may empty or remove a file before it writes it
        if stamps != seen and stamps == _stamps(path):
            seen = stamps
            yield lambda known=stamps: known != _stamps(path)  # type: ignore[misc]


def _stamps(path: Path) -> Sequence[tuple[str, int, int]]:
    stamps = []
    for file in sorted({path, *path.parent.glob("*.py")}):
        with suppress(OSError):
            status = file.stat()
            stamps.append((file.name, status.st_mtime_ns, status.st_size))
    return stamps
