"""The one way pages reach the model: a run and a question in, a plain result out."""

import itertools
import pickle
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar, TypeVarTuple, cast

from inference.backends import pick_backend
from inference.base.bounded_cache import BoundedCache
from inference.base.errors import InputError
from inference.base.limits import MAX_TOKENS
from inference.engine.messages import Ask, Cancel, Options, Reply, Request
from inference.engine.process import EngineProcess
from inference.engine.stored_answers import StoredAnswers
from inference.loading.hub import ModelFiles
from inference.loading.shelf import Shelf
from inference.run import Run
from inference.session.workbench import MB, Walk

R = TypeVar("R")
Arguments = TypeVarTuple("Arguments")

PATIENCE = 3.0  # seconds after which work that nobody has asked for again is given up
MAX_QUESTIONS = 128  # in work at once
MAX_PER_VISITOR = 4


class NotReadyError(Exception):
    """The engine is still at it. Asking again keeps the work alive."""

    def __init__(self, doing: str, fraction: float) -> None:
        super().__init__(doing)
        self.doing = doing
        self.fraction = fraction


class QueueFullError(NotReadyError):
    """The question was not taken. Asking again tries again."""


@dataclass(frozen=True)
class _Answer:
    pickled: bytes
    given: float  # a `time.time()`


@dataclass(eq=False)
class _Job:
    request: Request
    owner: str  # the visitor whose share it counts against
    wanted_until: dict[str, float] = field(default_factory=dict)  # by visitor
    doing: str = "Waiting for the engine"
    fraction: float = 0.0
    deaths: int = 0  # of the process, while it worked on this
    finished: threading.Event = field(default_factory=threading.Event)
    answer: bytes | None = None
    error: Exception | None = None
    is_lasting: bool = True  # its answer holds after a restart too

    def is_wanted(self) -> bool:
        return max(self.wanted_until.values(), default=0.0) > time.monotonic()


class Engine:
    """Works on all visitors' questions at once. Equal questions share one answer."""

    def __init__(
        self,
        device: str = "auto",
        token_limit: int = MAX_TOKENS,
        dtype: str = "float32",
        allowed: Iterable[str] = (),
        shelf: Shelf | None = None,
        time_limit: float | None = None,
        backend: str = "auto",
    ) -> None:
        self.allowed = frozenset(allowed)  # see ModelFiles
        self.shelf = shelf
        self.backend = pick_backend(backend)
        self._answers: BoundedCache[Request, _Answer] = BoundedCache(48 * MB, _weight)
        self._jobs: dict[Request, _Job] = {}
        self._sent: dict[int, _Job] = {}
        self._numbers = itertools.count()
        self._changed = threading.Condition()
        self._closed = threading.Event()
        self._stored: StoredAnswers | None = None
        self._options = Options(device, token_limit, dtype, shelf, time_limit, backend)
        self._process = EngineProcess(self._options, self._hear, self._recover)
        threading.Thread(target=self._watch, name="engine watch", daemon=True).start()

    @property
    def pid(self) -> int | None:
        return self._process.pid

    @property
    def in_work(self) -> int:
        return len(self._sent)

    @property
    def n_waiting(self) -> int:
        """Visitors who wait for an answer."""
        with self._changed:
            return len({who for job in self._sent.values() for who in job.wanted_until})

    @property
    def is_cold(self) -> bool:
        """It has answered nothing yet: it is still loading, which is not worth waiting for."""
        return self._answers.nbytes == 0

    def allow(self, name: str) -> None:
        self.allowed |= {name}

    def store_answers(self, folder: Path, run: Run, files: ModelFiles) -> None:
        """Keep answers about this run on disk. They stand in only while the engine is cold."""
        self._stored = StoredAnswers(folder, run, files, self._options)

    def ask(
        self,
        question: Callable[[Walk, *Arguments], R],
        run: Run,
        *arguments: *Arguments,
        visitor: str = "",
        wait: float = 600.0,
        newer_than: float = 0.0,
    ) -> R:
        """`question(walk, *arguments)`, computed in the engine. Arguments must be hashable.

        Visitors named `person/tab` have one share of the engine for all of that person's tabs.
        With `newer_than`, a `time.time()`, an answer that was given before then is not reused.
        """
        request, deadline = (question, run, arguments), time.monotonic() + wait
        may_be_stored = self.is_cold and not newer_than
        if may_be_stored and self._stored and (stored := self._stored.get(request)):
            return cast(R, pickle.loads(stored))
        with self._changed:
            while (answer := self._known(request, newer_than)) is None:
                if job := self._jobs.get(request) or self._admit(request, visitor, deadline):
                    job.wanted_until[visitor] = deadline + PATIENCE
                    job.is_lasting &= not newer_than
                    break
        if answer is None:
            assert job is not None
            answer = self._await(job, deadline)
        return cast(R, pickle.loads(answer))

    def begin(self, question: Callable[[Walk], object], run: Run, visitor: str = "") -> None:
        """Start on what will be asked in a moment. Questions begun together share their passes."""
        with suppress(NotReadyError):
            self.ask(question, run, visitor=visitor, wait=0)

    def withdraw(self, visitor: str) -> None:
        """The visitor has moved on. Work that nobody else waits for stops."""
        soon = time.monotonic() + 0.2
        with self._changed:
            for job in self._jobs.values():
                if visitor in job.wanted_until:  # the new view has a moment to ask for it too
                    job.wanted_until[visitor] = min(job.wanted_until[visitor], soon)

    def close(self) -> None:
        self._closed.set()
        self._process.close()
        with self._changed:
            for job in self._jobs.values():
                self._fail(job, InputError("Tokenwalk is shutting down."))

    def _known(self, request: Request, newer_than: float) -> bytes | None:
        known = self._answers.get(request)
        return known.pickled if known and known.given > newer_than else None

    def _admit(self, request: Request, visitor: str, deadline: float) -> _Job | None:
        """A new job, or None after waiting for a place in the queue."""
        owner, owners = visitor.partition("/")[0], [job.owner for job in self._sent.values()]
        if self._closed.is_set():
            raise InputError("Tokenwalk is shutting down.")
        if len(owners) >= MAX_QUESTIONS:
            why = f"The engine's queue is full ({MAX_QUESTIONS} requests). Waiting for a place"
        elif owners.count(owner) >= MAX_PER_VISITOR:
            why = f"Waiting for your other requests (at most {MAX_PER_VISITOR} run at once)"
        else:
            job = _Job(request, owner)
            if self.is_cold:
                job.doing = "Starting the engine"
            self._send(job)
            return self._jobs.setdefault(request, job)
        if not self._changed.wait(max(0, deadline - time.monotonic())):
            raise QueueFullError(why, 0.0)
        return None

    def _await(self, job: _Job, deadline: float) -> bytes:
        job.finished.wait(max(0, deadline - time.monotonic()))
        if job.error:
            with self._changed:  # told once; asking again tries again
                if self._jobs.get(job.request) is job:
                    del self._jobs[job.request]
            raise job.error
        if job.answer is None:
            raise NotReadyError(job.doing, job.fraction)
        return job.answer

    def _send(self, job: _Job) -> None:
        number = next(self._numbers)
        self._process.send(Ask(number, job.request, job.owner, self.allowed))
        self._sent[number] = job

    def _hear(self, reply: Reply) -> None:
        number, kind, payload = reply
        with self._changed:
            if (job := self._sent.get(number)) is None:
                return
            if kind == "progress":
                job.doing, job.fraction = payload
                return
            del self._sent[number]
            if kind == "answer":
                job.answer = self._answers.put(job.request, _Answer(payload, time.time())).pickled
                if self._jobs.get(job.request) is job:
                    del self._jobs[job.request]
                job.finished.set()
            elif kind == "error":
                self._fail(job, payload)
            self._retry_one()
            self._changed.notify_all()
        if kind == "answer" and self._stored and job.is_lasting:
            self._stored.put(job.request, payload)

    def _watch(self) -> None:
        while not self._closed.wait(0.1):
            with self._changed:
                unwanted = [job for job in self._jobs.values() if not job.is_wanted()]
                for job in unwanted:
                    del self._jobs[job.request]
                for number, job in self._sent.items():
                    if job in unwanted:
                        self._process.send(Cancel(number))

    def _recover(self) -> None:
        """A question may be what killed the process, so those it held go back one at a time."""
        with self._changed:
            lost, self._sent = list(self._sent.values()), {}
            for job in lost:
                job.deaths += 1
                job.doing, job.fraction = "The engine stopped, and is starting again", 0.0
                if job.deaths >= (2 if len(lost) == 1 else 3):
                    why = "The engine stopped while working on this. Is memory short?"
                    self._fail(job, InputError(why))
            self._retry_one()
            self._changed.notify_all()

    def _retry_one(self) -> None:
        if not any(job.deaths for job in self._sent.values()):
            lost = (job for job in self._jobs.values() if job.deaths and not job.error)
            if job := next(lost, None):
                self._send(job)

    @staticmethod
    def _fail(job: _Job, error: Exception) -> None:
        job.error = error
        job.finished.set()


def _weight(answer: _Answer) -> int:
    return len(answer.pickled) + 16_000  # an allowance for its key, which holds the whole run
