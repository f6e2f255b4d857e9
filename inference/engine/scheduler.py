"""Who runs next. Each question is a task that can be set aside and taken up again.

Tasks are greenlets on one thread, so torch keeps one pool of workers and no cache needs a lock.
The visitor who has had the least time goes first. Tasks that want only a few more tokens wait for
one another, and get them from one pass.
"""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any, TypeVar

import torch
from greenlet import greenlet

from inference.base import progress, scheduling
from inference.model.batch import Ids
from inference.model.trace import Trace, feed_together

T = TypeVar("T")
Feed = tuple[Trace, Ids]  # a trace, and its next ids

QUANTUM = 0.03  # seconds that a task may run before it gives way
HEAD_START = 0.5  # seconds that a newcomer may run before those already at work go on
SHORT = 64  # tokens: a feed up to this length shares its pass
PASS = 256  # tokens in a shared pass
SMALL_TEXT = 256  # tokens: a text up to this length never waits for memory
LONG_TEXTS = 4096  # tokens of longer texts that may be in work at once


class Cancelled(BaseException):
    """Not an Exception, so that no library on the way mistakes it for a failure of its own."""


class Task(scheduling.Turn):
    def __init__(self, scheduler: "Scheduler", visitor: str, work: Callable[["Task"], None]):
        self.visitor = visitor
        self.shares_passes = scheduler.shares_passes
        self.spent = 0.0  # seconds
        self.cancelled = False
        self.feeding: Feed | None = None
        self.claimed = 0
        self.on_the_side: Future[Any] | None = None
        self._scheduler, self._work = scheduler, work
        self._until: Callable[[], bool] | None = None
        self._greenlet = greenlet(self._main)
        self._since = time.perf_counter()

    @property
    def is_ready(self) -> bool:
        if self.on_the_side:  # a thread cannot be stopped, so it counts as work until it ends
            return self.on_the_side.done()
        return self.cancelled or self._until is None or self._until()

    @property
    def is_done(self) -> bool:
        return bool(self._greenlet.dead)

    @property
    def other_visitors_active(self) -> bool:
        recent = {who for who, when in self._scheduler.arrivals if when > self._since - 3}
        return len(recent | {task.visitor for task in self._scheduler.tasks}) > 2

    def resume(self) -> None:
        self._greenlet.switch()

    def check(self) -> None:
        if self.cancelled:
            raise Cancelled

    def give_way(self) -> None:
        if time.perf_counter() - self._since > QUANTUM:
            self._leave()

    def wait(self, until: Callable[[], bool]) -> None:
        if not until():
            self._until = until
            try:
                self._leave()
            finally:
                self._until = None

    def aside(self, work: Callable[[], T]) -> T:
        result: Future[T] = Future()
        thread = threading.Thread(target=_fulfil, args=(result, work), name="aside", daemon=True)
        thread.start()
        thread.join(QUANTUM)
        if not result.done():
            self.on_the_side = result
            self._switch()  # if it is cancelled meanwhile, a cache may still want the result
            self.on_the_side = None
        return result.result()

    def feed(self, trace: Trace, ids: Ids) -> None:
        known, patch = len(trace.ids), trace.edits.patch
        needs_second_text = patch is not None and patch.token >= known
        is_short = self.shares_passes and len(ids) <= SHORT
        if is_short and not trace.edits.no_mask and not needs_second_text:
            self.feeding = (trace, ids)
            self._leave()
            if len(trace.ids) > known:
                return
            trace.truncate(known)  # the shared pass failed: alone, it shows whose fault that was
        trace.feed(ids)

    def claim(self, tokens: int) -> None:
        if tokens > SMALL_TEXT:
            if not self.claimed:  # two that both hold memory must not wait for each other
                self.wait(lambda: self._scheduler.has_memory_for(tokens))
            self.claimed = max(self.claimed, tokens)

    @contextmanager
    def exclusively(self, what: str) -> Iterator[None]:
        queue = self._scheduler.queues.setdefault(what, [])
        queue.append(self)
        try:
            while place := queue.index(self):
                progress.report(f"Others asked first. You are number {place} in the queue")
                self.wait(lambda: queue.index(self) != place)
            yield
        finally:
            queue.remove(self)
            if not queue:
                del self._scheduler.queues[what]

    def _main(self) -> None:
        scheduling.CURRENT.set(self)  # a greenlet has a context of its own
        self._since = time.perf_counter()
        self._work(self)

    def _leave(self) -> None:
        self._switch()
        self.check()

    def _switch(self) -> None:
        left = time.perf_counter()
        assert self._greenlet.parent is not None
        with torch.inference_mode(False):  # the mode belongs to the thread, which all tasks share
            self._greenlet.parent.switch()
        self._since = time.perf_counter()
        self.suspended_seconds += self._since - left


def _fulfil(result: Future[T], work: Callable[[], T]) -> None:
    try:
        result.set_result(work())
    except BaseException as error:  # a panic in Rust is no Exception
        result.set_exception(error)


class Scheduler:
    def __init__(self, shares_passes: bool = True) -> None:
        self.shares_passes = shares_passes
        self.tasks: list[Task] = []
        self.queues: dict[str, list[Task]] = {}  # see `Turn.exclusively`
        self._used: dict[str, float] = {}  # seconds, by visitor
        self.arrivals: deque[tuple[str, float]] = deque(maxlen=32)  # who asked, and when
        self._level = 0.0  # where those who are at work stand

    def add(self, visitor: str, work: Callable[[Task], None]) -> Task:
        self.arrivals.append((visitor, time.perf_counter()))
        self.tasks.append(Task(self, visitor, work))
        return self.tasks[-1]

    def step(self) -> bool:
        """Run one task for a while, or one shared pass. False if there was nothing to do."""
        ready = sorted((task for task in self.tasks if task.is_ready), key=self._rank)
        if not ready:
            return False
        if ready[0].spent:
            self._level = max(self._level, self._usage(ready[0].visitor))
        if ready[0].feeding and not ready[0].cancelled:
            self._share_a_pass([task for task in ready if task.feeding and not task.cancelled])
        else:
            self._resume(ready[0])
        floor = self._level - HEAD_START
        self._used = {who: used for who, used in self._used.items() if used > floor}
        return True

    @property
    def side_threads(self) -> int:
        return sum(task.on_the_side is not None for task in self.tasks)

    def has_memory_for(self, tokens: int) -> bool:
        held = sum(task.claimed for task in self.tasks)
        return held == 0 or held + tokens <= LONG_TEXTS

    def _rank(self, task: Task) -> tuple[bool, float, float]:
        """A new task gets a first turn at once: most end there, or join the next pass."""
        return task.spent > 0 and not task.cancelled, self._usage(task.visitor), task.spent

    def _usage(self, visitor: str) -> float:
        return self._used.get(visitor, self._level - HEAD_START)

    def _share_a_pass(self, waiting: list[Task]) -> None:
        feeds: dict[Task, Feed] = {}
        tokens = 0
        for task in waiting:
            assert task.feeding
            trace, ids = task.feeding
            same_model = not feeds or trace.model is feeds[waiting[0]][0].model
            if same_model and tokens + len(ids) <= PASS:
                feeds[task], tokens = task.feeding, tokens + len(ids)
        start = time.perf_counter()
        try:
            feed_together(list(feeds.values()))
        except Exception:
            logging.getLogger(__name__).debug("A shared pass failed", exc_info=True)
        seconds = time.perf_counter() - start
        for task, (_, ids) in feeds.items():
            task.batch = len(feeds)
            self._charge(task, seconds * len(ids) / tokens)
            self._resume(task)  # now, so that all are back in time for the next pass

    def _resume(self, task: Task) -> None:
        start, task.feeding = time.perf_counter(), None
        task.resume()
        self._charge(task, time.perf_counter() - start)
        if task.is_done:
            self.tasks.remove(task)

    def _charge(self, task: Task, seconds: float) -> None:
        task.spent += seconds
        self._used[task.visitor] = self._usage(task.visitor) + seconds
