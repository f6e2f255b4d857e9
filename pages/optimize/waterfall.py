"""One token's time, built up from the bound, one cause after another."""

from inference.sizing import service as causes
from inference.sizing.calibration import FIRST_TOKEN_RANGE, TOKEN_RANGE
from inference.sizing.remedies import Case
from inference.sizing.service import BOUND, UNEXPLAINED, Service, Timing
from pages.cost.options import MEASURED, MEASURED_FIRST
from ui.components import controls
from viz.hardware import PART_COLOURS
from viz.markup import Child, Node, el, go
from viz.numbers import duration, plural

NAMED_PARTS = 3


def waterfall(case: Case, remedies: tuple[str, ...]) -> Node:
    """Without remedies, the sum is the expected time. With them, it starts from the visitor's."""
    service = case.remedied(remedies)
    measured = case.measured_first if case.is_prefill else case.measured
    expected = service.first_token_time() if case.is_prefill else service.token_time()
    timing = case.timing(remedies) if remedies else expected
    low, high = expected.spread(FIRST_TOKEN_RANGE if case.is_prefill else TOKEN_RANGE)
    before = case.timing().seconds
    whole = max(timing.seconds, before, measured or 0, 0 if remedies else high)
    places = 2 if whole < 0.01 else 1 if whole < 1 else 0

    def ms(seconds: float) -> str:
        return f"{1000 * seconds:,.{places}f} ms"

    def bar(start: float, length: float, kind: str, title: str | None = None) -> Node:
        style = f"left:{start / whole:.3%};width:{length / whole:.3%}"
        return el(f"i.{kind}", style=style, title=title)

    rows, start, segments = [], 0.0, []
    for part in sorted(timing.bound, key=lambda part: -part.seconds):
        title = f"{part.name}: {duration(part.seconds)}"
        segments.append(bar(start, part.seconds, PART_COLOURS[part.name], title))
        start += part.seconds
    rows.append(
        el("div", _row(BOUND, segments, ms(start)), _largest_parts(timing), data_part="bound")
    )
    for name, seconds in list(timing.terms.items())[1:]:
        kind = "unexplained" if name == UNEXPLAINED else "loss"
        remark = _remark(_how(name, service), start / whole, (start + seconds) / whole)
        cause = _to_kernels(name) if name == causes.LAUNCHES else name
        rows.append(_row(cause, (bar(start, seconds, kind), remark), ms(seconds)))
        start += seconds
    if remedies:
        rows.append(_row("With your remedies", bar(0, start, "sum"), ms(start), "total"))
    else:
        spread = f"Eight in ten servers measure {ms(low)} to {ms(high)}."
        label = el("span.inside", f"usually {ms(low).removesuffix(' ms')} to {ms(high)}")
        marks = bar(0, start, "sum"), bar(low, high - low, "spread", spread), label
        rows.append(_row("Expected", marks, ms(start), "total"))
    if remedies and not measured:
        return _table([*rows, _row("Without them", bar(0, before, "loss"), ms(before))])
    yours = [bar(0, measured if remedies else min(measured, start), "measured")] if measured else []
    if measured and measured > start and not remedies:
        yours.append(bar(start, measured - start, "unexplained", UNEXPLAINED))
    field = controls.field(MEASURED_FIRST if case.is_prefill else MEASURED, measured, "type it")
    return _table([*rows, _row("Your measurement", yours, field, "mine")])


def _table(rows: list[Node]) -> Node:
    return el("div.waterfall", rows, role="group", aria_label="Where the time goes")


def _to_kernels(text: str) -> Node:
    return el("a", text, href="./kernels", go=go("kernels"), title="See the kernels of a real step")


def _row(name: Child, track: Child, value: Child, kind: str = "") -> Node:
    cells = el("span.cause", name), el("span.track", track), el("span.amount", value)
    return el(f"div.term-row.{kind}", cells, data_part=kind or None)


def _largest_parts(timing: Timing) -> Node:
    named = [
        el(
            "span",
            el(f"i.{PART_COLOURS[part.name]}"),
            f"{part.name} {part.seconds / timing.bound_seconds:.0%}",
        )
        for part in sorted(timing.bound, key=lambda part: -part.seconds)[:NAMED_PARTS]
    ]
    return el("div.largest-parts", named)


def _remark(text: str, start: float, end: float) -> Node:
    """On whichever side of the bar has more room."""
    side = f"right:{1 - start:.3%}" if start > 1 - end else f"left:{end:.3%}"
    return el("small", text, style=side)


def _how(cause: str, service: Service) -> str:
    plan = service.replica
    return {
        causes.UNREACHED: "no kernel runs at the peak",
        causes.PEAK: "no kernel runs at the peak",
        causes.LAUNCHES: f"about {service.kernels:,} in a pass",
        causes.EXCHANGES: f"the GPUs wait {service.exchanges:,} times",
        causes.USERS: f"sampling for {plural(plan.group, 'user')}",
        causes.DRAFTING: f"{causes.GUESSES} guesses in a pass",
        causes.PAUSES: f"of {plural(plan.batch - 1, 'other user')}",
        causes.REQUEST: "and tokenizing it",
        causes.TRANSFER: "to the GPUs that decode",
        causes.QUEUE: f"with {plural(plan.batch - 1, 'other user')}",
        UNEXPLAINED: "no remedy shortens it",
    }[cause]
