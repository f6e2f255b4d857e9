"""The one way pages reach the model: a run and a question in, a plain result out."""

import pickle
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TypeVar, TypeVarTuple, cast

from inference.bounded import BoundedCache
from inference.engine.process import EngineProcess
from inference.engine.worker import Request
from inference.limits import MAX_TOKENS
from inference.run import Run
from inference.workbench import MB, Walk

R = TypeVar("R")
Arguments = TypeVarTuple("Arguments")

PATIENCE = 3.0  # seconds after which work that nobody has asked for again is given up


class NotReadyError(Exception):
    """The engine is still at it. Asking again keeps the work alive."""

    def __init__(self, doing: str, fraction: float) -> None:
        super().__init__(doing)
        self.doing = doing
        self.fraction = fraction


@dataclass
class _Job:
    wanted_until: dict[str, float] = field(default_factory=dict)  # by visitor
    doing: str = "Waiting for the engine"
    fraction: float = 0.0
    finished: threading.Event = field(default_factory=threading.Event)
    answer: bytes | None = None
    error: Exception | None = None

    def is_wanted(self) -> bool:
        return max(list(self.wanted_until.values()), default=0.0) > time.monotonic()

    def hear(self, doing: str, fraction: float) -> None:
        self.doing, self.fraction = doing, fraction


class Engine:
    """Answers one question at a time, in order of arrival. Equal questions share one answer."""

    def __init__(
        self,
        device: str = "auto",
        token_limit: int = MAX_TOKENS,
        dtype: str = "float32",
        allowed: Iterable[str] = (),
    ) -> None:
        self.allowed = frozenset(allowed)  # see ModelFiles
        self._process = EngineProcess(device, token_limit, dtype)
        self._answers: BoundedCache[Request, bytes] = BoundedCache(96 * MB, len)
        self._jobs: dict[Request, _Job] = {}
        self._changed = threading.Condition()
        self._closed = False
        threading.Thread(target=self._work, name="engine", daemon=True).start()

    @property
    def pid(self) -> int | None:
        return self._process.pid

    def allow(self, name: str) -> None:
        self.allowed |= {name}

    def ask(
        self,
        question: Callable[[Walk, *Arguments], R],
        run: Run,
        *arguments: *Arguments,
        visitor: str = "",
        wait: float = 600.0,
    ) -> R:
        """`question(walk, *arguments)`, computed in the engine. Arguments must be hashable."""
        request: Request = (question, run, arguments)
        with self._changed:
            answer = self._answers.get(request)
            if answer is None:
                job = self._jobs.setdefault(request, _Job())
                job.wanted_until[visitor] = time.monotonic() + wait + PATIENCE
                self._changed.notify()
        if answer is None:
            job.finished.wait(wait)
            if job.error:
                with self._changed:
                    self._jobs.pop(request, None)  # told once; asking again tries again
                raise job.error
            if job.answer is None:
                raise NotReadyError(job.doing, job.fraction)
            answer = job.answer
        return cast(R, pickle.loads(answer))

    def withdraw(self, visitor: str) -> None:
        """The visitor has moved on. Work that nobody else waits for stops."""
        soon = time.monotonic() + 0.2
        with self._changed:
            for job in self._jobs.values():
                if visitor in job.wanted_until:  # the new view has a moment to ask for it too
                    job.wanted_until[visitor] = min(job.wanted_until[visitor], soon)

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._process.close()

    def _work(self) -> None:
        while waiting := self._next_job():
            request, job = waiting
            kind, payload = self._process.run(request, self.allowed, job.hear, job.is_wanted)
            with self._changed:
                if kind == "answer":
                    job.answer = self._answers.put(request, payload)
                    del self._jobs[request]
                    job.finished.set()
                elif kind == "error":
                    job.error = payload
                    job.finished.set()

    def _next_job(self) -> tuple[Request, _Job] | None:
        with self._changed:
            while not self._closed:
                self._jobs = {
                    request: job for request, job in self._jobs.items() if job.is_wanted()
                }
                for request, job in self._jobs.items():
                    if not job.finished.is_set():
                        return request, job
                self._changed.wait()
        return None
