"""A real decode step as a timeline, from the whole step down to one line of our code."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby, pairwise

import plotly.graph_objects as plotly

from inference import Run
from inference.analyses import kernels
from inference.analyses.stopwatch import Conditions
from inference.kernels.timeline import Call, Span
from pages.kernels.options import CALL, CODE, ZOOM
from ui.components import controls
from ui.components import widgets as w
from ui.components.worked_examples import measured_note
from ui.state.page_visit import Slide, Visit
from viz.markup import Node, el, go
from viz.numbers import decimal_bytes, duration, percent, plural
from viz.theme import COLOUR, Spec, axis, figure, literal

LEDE = (
    "Python does no arithmetic itself. It launches small programs, called kernels, one after"
    " another. Between them, the processor waits."
)
PARTS = {"norm": "generated", "attention": "attention", "FFN": "ffn", "add": "stream", "": "stream"}
Numbered = Sequence[tuple[int, Call]]


def measured(visit: Visit) -> tuple[kernels.Ladder, Conditions]:
    """The kernels do not depend on the text, so one measurement serves every visitor."""
    return visit.measure(Run(visit.run.model), kernels.ladder)


def show(visit: Visit) -> Slide:
    found, taken = measured(visit)
    code, zoom, is_gpu = visit.read(CODE), visit.read(ZOOM), visit.info.device == "cuda"
    rung = found.rungs[code]
    shown = _zoomed(list(enumerate(rung.calls)), zoom, visit.layer)
    working = [(at, call) for at, call in shown if call.kernels]
    at = visit.read(CALL.below(len(rung.calls), working[0][0]))
    spans = [kernel for _, call in working for kernel in call.kernels]
    whole = max(span.end for span in spans) - shown[0][1].host.start
    waiting = 1 - sum(span.seconds for span in spans) / whole
    chart = w.chart(
        _timeline(shown, zoom, at, is_gpu),
        "The timeline of the host's calls and the device's work",
        *(("layer",) if zoom == "step" else ("call",)),
        also=go(zoom="layer", call=None) if zoom == "step" else None,
    )
    choices = w.row(
        controls.pills(ZOOM, zoom, also=go(call=None)),
        el("span.apart", controls.pills(CODE, code, "generated", go(call=None))),
    )
    how = (
        f" The profiler stretches this step from {duration(rung.seconds)} to"
        f" {duration(rung.calls[-1].host.end)}." * (rung.calls[-1].host.end > rung.seconds)
    )
    picture = w.stack(
        choices,
        w.target("timeline", w.wide(chart)),
        w.note("Click a layer to zoom in.") if zoom == "step" else _source(rung.calls[at]),
        w.note(measured_note(taken), how),
    )
    what = {"step": "This step", "layer": f"Layer {visit.layer}", "norm": "This norm"}[zoom]
    finding = w.say(
        f"{what} launches ",
        w.strong(plural(len(spans), "kernel"), "generated"),
        f" in {duration(whole)}. For ",
        w.strong(percent(max(0, waiting))),
        " of that time, the GPU waits." if is_gpu else " of that time, Python runs between them.",
    )
    facts = {
        "n_kernels": f"{rung.n_kernels:,}",
        "shortest": duration(min(span.seconds for span in spans)),
        "on_gpu": is_gpu,
    }
    return Slide(LEDE, picture, finding, [w.pill("Measure again", visit.measure_again())], facts)


def _zoomed(calls: Numbered, zoom: str, layer: int) -> Numbered:
    if zoom == "step":
        return calls
    in_layer = [(at, call) for at, call in calls if call.operator.layer == layer]
    if zoom == "layer":
        return in_layer
    parts = groupby(in_layer, lambda each: each[1].operator.part)
    return next((list(same) for part, same in parts if part == "norm"), in_layer)


def _source(call: Call) -> Node:
    operator, name = call.operator, call.host.name
    moved = (
        f"reads {decimal_bytes(operator.bytes_read)} of tensors and writes"
        f" {decimal_bytes(operator.bytes_written)}"
    )
    seconds = duration(sum(kernel.seconds for kernel in call.kernels))
    does = f" takes {seconds}, {moved}." if call.kernels else " launches no kernel."
    return el(
        "div.launch",
        el("p", w.strong(name, PARTS[operator.part]), does, f" It is called in {operator.place}:"),
        el("pre", el("code", operator.code), tabindex=0),
        data_part="source",
    )


def _timeline(calls: Numbered, zoom: str, chosen: int, is_gpu: bool) -> plotly.Figure:
    origin, end = calls[0][1].host.start, max(x.end for _, c in calls for x in (c.host, *c.kernels))
    scale, unit = (1e3, "ms") if end - origin > 0.002 else (1e6, "µs")

    def lane(row: int, spans: Sequence[tuple[Span, str, int | None]], **more: object) -> Spec:
        return {
            "type": "bar",
            "orientation": "h",
            "y": [row] * len(spans),
            "base": [round((span.start - origin) * scale, 4) for span, _, _ in spans],
            "x": [round(span.seconds * scale, 4) for span, _, _ in spans],
            "marker": {"color": [COLOUR[colour] for _, colour, _ in spans], "line": {"width": 0}},
            "customdata": [[click] for _, _, click in spans],
            "hovertext": [f"{literal(x.name, 60)}: {duration(x.seconds)}" for x, _, _ in spans],
            "hoverinfo": "text",
            **more,
        }

    def click(at: int, call: Call) -> int | None:
        return (call.operator.layer or 0) if zoom == "step" else at

    working = [(at, call) for at, call in calls if call.kernels]
    device = [(x, PARTS[c.operator.part], click(at, c)) for at, c in working for x in c.kernels]
    host = [(call.host, "neutral", click(at, call)) for at, call in working]
    if not is_gpu:  # one processor does both, so Python has the time between the kernels
        edges = [
            (Span("", origin, 0), None),
            *((call.host, click(at, call)) for at, call in working),
        ]
        host = [
            (Span("Python", before.end, after.start - before.end), "neutral", to)
            for (before, _), (after, to) in pairwise(edges)
        ]
    bands = _bands(calls, zoom)
    names = {"text": [x.name for x, _, _ in bands], "insidetextanchor": "middle", "textangle": 0}
    outline = {"color": COLOUR["panel"], "line": {"color": COLOUR["neutral"], "width": 1}}
    top = lane(0, bands, **names, textposition="inside", width=0.5, marker=outline)
    rows = ["", "The host's calls", "The GPU's kernels"] if is_gpu else ["", "Python", "Kernels"]
    arrows = [
        {"x": (x.start + x.seconds / 2 - origin) * scale, "y": 2.4, "ax": 0, "ay": 16, "text": ""}
        | {"arrowhead": 2, "arrowwidth": 2, "arrowcolor": COLOUR["ink"]}
        for at, call in calls
        for x in call.kernels[:1]
        if at == chosen and zoom != "step"
    ]
    return figure(
        [top, lane(1, host), lane(2, device)],
        xaxis=axis(f"time, {unit}", range=[0, (end - origin) * scale], showgrid=False),
        yaxis=axis(tickvals=[0, 1, 2], ticktext=rows, range=[2.8, -0.35], showgrid=False)
        | {"zeroline": False, "ticklabelstandoff": 6},
        annotations=arrows,
        barmode="overlay",
        barcornerradius=0,
        uniformtext={"minsize": 12, "mode": "hide"},
    )


def _bands(calls: Numbered, zoom: str) -> list[tuple[Span, str, int | None]]:
    """What the row above the lanes names: layers, the parts of one, or single kernels."""

    def name(each: tuple[int, Call]) -> tuple[str, int]:
        at, operator = each[0], each[1].operator
        if zoom == "norm":
            return each[1].host.name, at
        layer = "" if operator.layer is None else str(operator.layer)
        return (layer if zoom == "step" else operator.part), 0

    bands: list[tuple[Span, str, int | None]] = []
    for (title, _), same in groupby((each for each in calls if each[1].kernels), name):
        members = list(same)
        (at, first), (_, last) = members[0], members[-1]
        span = replace(first.host, name=title, seconds=last.host.end - first.host.start)
        bands += [(span, "panel", first.operator.layer if zoom == "step" else at)] * bool(title)
    return bands
