"""Taking turns. In the engine, many questions share one model, and each lets the others in.

A question that runs alone, from a command or a notebook, gets this plain `Turn`, which never
has to wait. The engine gives each question one of its own (`engine/scheduler.py`).
"""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

T = TypeVar("T")


class Turn:
    suspended_seconds = 0.0  # in which others had the processor; a stopwatch leaves them out
    shares_passes = False
    batch = 1  # texts in the last pass that it took part in

    @property
    def other_visitors_active(self) -> bool:
        """Whether other visitors are waiting, or have asked something in the last few seconds."""
        return False

    def give_way(self) -> None:
        """Others may run here, if this turn has lasted long enough."""

    def wait(self, until: Callable[[], bool]) -> None:
        while not until():
            time.sleep(0.01)

    def aside(self, work: Callable[[], T]) -> T:
        """Call a library that cannot give way. The work must touch none of the shared caches."""
        return work()

    def feed(self, trace: Any, ids: Sequence[int]) -> None:
        """Compute more tokens. A few of them may share one pass with other texts."""
        trace.feed(ids)

    def claim(self, tokens: int) -> None:
        """Wait until there is memory for a text this long. It is held until the answer."""

    @contextmanager
    def exclusively(self, what: str) -> Iterator[None]:
        """Others who want the same wait in a queue, and are told their place."""
        yield

    @contextmanager
    def unbatched(self) -> Iterator[None]:
        """Its passes are its own meanwhile, so that they can be timed."""
        before, self.shares_passes = self.shares_passes, False
        try:
            yield
        finally:
            self.shares_passes = before

    def pause(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        self.wait(lambda: time.monotonic() >= end)


_ALONE = Turn()
CURRENT: ContextVar[Turn] = ContextVar("turn", default=_ALONE)


def turn() -> Turn:
    return CURRENT.get()


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Nobody else runs meanwhile. It is for short work on something that all visitors share."""
    before = CURRENT.set(_ALONE)
    try:
        yield
    finally:
        CURRENT.reset(before)
