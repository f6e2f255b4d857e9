"""One pass as a list of the host's calls, each with the work that it gave the device."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from inference.kernels.profiler_file import Event
from inference.kernels.summary import short_name

_LOOK_AHEAD = 4  # the profiler sees a few calls that the listing does not


@dataclass(frozen=True)
class Operator:
    name: str  # such as aten::mul
    computes: bool  # or else it only gives another view of a tensor, and launches nothing
    bytes_read: int
    bytes_written: int
    first_value: float  # of its result
    place: str  # our file and line that called it
    code: str
    layer: int | None
    part: str  # of a layer: "norm", "attention", "FFN" or "add"


@dataclass(frozen=True)
class Span:
    name: str
    start: float  # seconds since the pass began
    seconds: float

    @property
    def end(self) -> float:
        return self.start + self.seconds


@dataclass(frozen=True)
class Call:
    operator: Operator
    host: Span
    kernels: tuple[Span, ...]  # on a CPU, the operator itself


def timeline(operators: Sequence[Operator], events: Sequence[Event]) -> tuple[Call, ...]:
    """Join the listing of a pass to the profile of another pass that made the same calls."""
    outermost, launched = _outermost(events), defaultdict(list)
    starts = [event.start for event in outermost]
    by_id = {x.links.operator: x for x in events if x.category == "cpu_op" and x.links}
    for event in events:
        if event.is_on_gpu and event.links and (caller := by_id.get(event.links.operator)):
            launched[bisect_right(starts, caller.start) - 1].append(event)

    def span(event: Event) -> Span:
        return Span(short_name(event.name), (event.start - starts[0]) / 1e6, event.length / 1e6)

    calls, at, is_gpu = [], 0, bool(launched)
    for operator in operators:
        ahead = [event.name for event in outermost[at : at + _LOOK_AHEAD]]
        if operator.name in ahead:
            at += ahead.index(operator.name)
            work = launched[at] if is_gpu else [outermost[at]] * operator.computes
            calls.append(Call(operator, span(outermost[at]), tuple(map(span, work))))
            at += 1
    return tuple(calls)


def _outermost(events: Sequence[Event]) -> list[Event]:
    """An operator may call others, and those are left out."""
    found: list[Event] = []
    for event in events:
        if event.category == "cpu_op" and (not found or event.start >= found[-1].end):
            found.append(event)
    return found
