"""The process that runs a learner's code. It takes one request a line, and answers in JSON lines.

It keeps their mistakes away from us, but it is no sandbox: the code has the user's rights.
"""

import json
import os
import sys
import threading
import time
import warnings
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from inference.base.errors import InputError
from inference.exercises import texts
from inference.exercises.arrays import read_arrays
from inference.exercises.cases import PROMPT, real_cases
from inference.exercises.catalogue import NAMES
from inference.exercises.judge import LARGE_SECONDS, Judge
from inference.exercises.results import Texts
from inference.exercises.submission import OURS, Submission

LOAD_SECONDS = 10.0


class Child:
    def __init__(self) -> None:
        """Our two pipes move aside, so that nothing the learner prints or reads can touch them."""
        self.requests = os.fdopen(os.dup(0), encoding="utf-8")
        self._replies, self._lock = os.fdopen(os.dup(1), "w", encoding="utf-8"), threading.Lock()
        for stream in (0, 1):
            os.dup2(os.open(os.devnull, os.O_RDWR), stream)
        self._right_texts: dict[str, list[int]] = {}

    def send(self, **event: Any) -> None:
        with self._lock:
            print(json.dumps(event), file=self._replies, flush=True)

    def allow(self, seconds: float, given: str) -> None:
        self.send(seconds=seconds, given=given)

    def prepare(self, folder: str) -> str:
        """All that is slow and the same for every file. Gives why it failed, if it did."""
        try:
            self.model = read_arrays(Path(folder))
        except InputError as error:
            return str(error)
        self._real_cases = real_cases(self.model)
        return ""

    def load(self, path: str, source: str) -> str:
        """Gives why the file cannot be run, if it cannot."""
        os.dup2(os.open(os.devnull, os.O_RDWR), 2)
        os.chdir(Path(path).parent)
        # Their helpers come after the libraries: a neighbour may be called random.py.
        sys.path[:] = [*sys.path[1:], str(Path(path).parent), sys.path[0]]
        sys.argv[:], sys.dont_write_bytecode = [path], True
        self.submission = Submission(path, source)
        threading.Thread(target=self._report_lines, daemon=True).start()
        self.allow(LOAD_SECONDS, "This was outside the exercises, while the file was imported.")
        try:
            self.submission.load()
        except BaseException as error:
            return self.submission.explain(error)
        return ""

    def check(self, name: str, passed: list[str]) -> dict[str, Any]:
        judge = Judge(self.submission, self._real_cases, self.allow)
        return judge.check(name, passed).as_dict()

    def write(self, name: str) -> dict[str, Any]:
        self.allow(2 * LARGE_SECONDS, "")
        kind, problem = texts.kind_of_text(name), ""
        if kind not in self._right_texts:
            texts.write(kind, OURS[kind], self.model, self._right_texts.setdefault(kind, []))
        new: list[int] = []
        try:
            with self.submission.replaced([other for other in NAMES if other != name]):
                texts.write(name, self.submission.functions[name], self.model, new)
        except BaseException as error:
            problem = self.submission.explain(error).partition("\n")[0]
        got, right = (
            [self.model.decode([x]) for x in ids] for ids in (new, self._right_texts[kind])
        )
        return asdict(Texts(PROMPT, got, right, problem))

    def _report_lines(self) -> None:
        """So that the parent can say where the code was, if it has to stop it."""
        main, line = threading.main_thread().ident or 0, ""
        try:
            while True:
                before, line = line, self.submission.where(sys._current_frames().get(main))
                if line or before:
                    self.send(line=line)
                time.sleep(0.05)
        except OSError:  # the parent is gone
            os._exit(1)


def main() -> None:
    child = Child()
    warnings.simplefilter("ignore")
    child.send(pid=os.getpid())
    for request in child.requests:
        method, *arguments = json.loads(request)
        with np.errstate(all="ignore"):
            child.send(answer=getattr(child, method)(*arguments))
    os._exit(0)  # without waiting for any thread of the learner's
