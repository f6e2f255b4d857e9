"""The one stopwatch. It repeats, knows when it was disturbed, and says when it ran."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, TypeVar, TypeVarTuple

import numpy as np
import psutil

from inference.base import progress
from inference.base.arrays import Array
from inference.base.scheduling import turn
from inference.session.workbench import Walk

R = TypeVar("R")
Arguments = TypeVarTuple("Arguments")

REPEATS = 3
DISTURBED = 0.15  # share of the processor that others may take before a timing is suspect


@dataclass(frozen=True)
class Mark:
    """A moment. A GPU notes it in its own queue, so that marking makes nobody wait."""

    seconds: float  # the host's clock
    suspended: float  # seconds for which other visitors have had the engine so far
    event: Any = None


class Stopwatch:
    def __init__(self, walk: Walk) -> None:
        self._device = walk.model.device

    def mark(self) -> Mark:
        import torch

        event = None
        if self._device.type == "cuda":
            event = torch.cuda.Event(enable_timing=True)  # type: ignore[no-untyped-call]
            event.record()
        elif self._device.type != "cpu":
            torch.accelerator.synchronize(self._device)
        return Mark(time.perf_counter(), turn().suspended_seconds, event)

    def laps(self, marks: Sequence[Mark]) -> list[float]:
        """The seconds from each mark to the next."""
        if marks and marks[-1].event is not None:
            marks[-1].event.synchronize()
        return [_elapsed(a, b) - (b.suspended - a.suspended) for a, b in pairwise(marks)]

    def seconds(self, work: Callable[[], object]) -> float:
        start = self.mark()
        work()
        return self.laps([start, self.mark()])[0]

    def repeat(self, work: Callable[[], object], count: int = REPEATS) -> Array:
        """For short work. A first call sets up kernels for its sizes, and so it is not counted."""
        work()
        turn().give_way()
        return np.array([self.seconds(work) for _ in range(count)])

    def rounds(self, patience: float = math.inf) -> Iterator[int]:
        """For long work. It is repeated within so many seconds, and not while others wait."""
        start = self.mark()
        for done in range(1, REPEATS + 1):
            yield done
            spent = self.laps([start, self.mark()])[0]
            if turn().other_visitors_active or spent * (done + 1) / done > patience:
                return


def _elapsed(a: Mark, b: Mark) -> float:
    return b.seconds - a.seconds if a.event is None else float(a.event.elapsed_time(b.event)) / 1000


@dataclass(frozen=True)
class Conditions:
    """Under which a measurement was taken."""

    ended: float  # seconds since 1970
    disturbance: float  # the share of all cores that other processes used: visitors' pages too

    @property
    def is_disturbed(self) -> bool:
        return self.disturbance >= DISTURBED

    @property
    def when(self) -> str:
        return time.strftime("%H:%M:%S %Z", time.localtime(self.ended))


def measure(
    walk: Walk, question: Callable[[Walk, Stopwatch, *Arguments], R], *arguments: *Arguments
) -> tuple[R, Conditions]:
    """`question(walk, stopwatch, *arguments)`, at a quiet moment and with passes of its own."""
    watch = Stopwatch(walk)
    for _ in range(8):  # the visitor's own browser is probably still drawing the page
        others = _OtherProcesses()
        turn().pause(0.15)
        if (
            others.share() < DISTURBED or turn().other_visitors_active
        ):  # a crowd will not fall quiet
            break
    progress.report("Measuring")
    others = _OtherProcesses()
    with turn().unbatched():
        found = question(walk, watch, *arguments)
    return found, Conditions(time.time(), others.share())


class _OtherProcesses:
    def __init__(self) -> None:
        self._start, self._before = time.perf_counter(), self._busy_seconds()

    def share(self) -> float:
        available = (time.perf_counter() - self._start) * (psutil.cpu_count() or 1)
        return min(1.0, max(0.0, (self._busy_seconds() - self._before) / available))

    @staticmethod
    def _busy_seconds() -> float:
        times = psutil.cpu_times()
        stolen: float = getattr(times, "steal", 0.0)  # by other guests of a virtual machine's host
        return times.user + times.system + stolen - time.process_time()
