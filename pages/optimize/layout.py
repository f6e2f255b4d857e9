"""Replicas against tensor parallelism, within limits on both latencies."""

from dataclasses import replace

from inference.sizing.cautions import cautions, unmeasured
from inference.sizing.layouts import MEMORY, Layout, best_of, layouts
from inference.sizing.remedies import MORE_GPUS, Case
from inference.sizing.server_settings import setting_of
from pages.cost.case import Chosen
from pages.cost.case_controls import framed
from pages.cost.options import USERS
from pages.optimize.options import FIRST_LIMIT, TOKEN_LIMIT
from pages.optimize.reading import read_case
from ui.components import controls
from ui.components import widgets as w
from ui.components.worked_examples import figures_table
from ui.state.page_visit import Slide, Visit
from viz.hardware import speed
from viz.markup import Child, el, go
from viz.numbers import duration, plural

LEDE = (
    "GPUs can share one copy of the model, or each can hold a replica. Sharing is faster for one"
    " user, while replicas waste less time."
)
MOST_ROWS = 6
_LAYOUT_REMEDIES = ("replicas", "tensor", *MORE_GPUS)


def show(visit: Visit, chosen: Chosen) -> Slide:
    case, switched_on = read_case(visit, chosen)
    remedies = tuple(name for name in switched_on if name not in _LAYOUT_REMEDIES)
    token, first = visit.read(TOKEN_LIMIT), visit.read(FIRST_LIMIT)
    found = layouts(case, remedies, token, first)
    best, total = best_of(found), case.service.n_gpus
    kept = sorted(found, key=lambda x: -x.tokens_per_second * bool(x.users))[:MOST_ROWS]
    shown = [layout for layout in found if layout in kept]
    headings = ("Layout", "Users", "Per token", "First token", "Limited by", "Tokens/s in total")
    rows = [_row(layout, best, remedies) for layout in shown]
    table = figures_table(headings, rows, shown.index(best) if best else None)
    limits = w.row(controls.field(TOKEN_LIMIT, token), controls.field(FIRST_LIMIT, first))
    body = el("div.stack.layouts", limits, w.scrolling(table, name="Layouts"), data_part="layouts")
    finding = w.say(f"No layout of {plural(total, 'GPU')} can serve a user within these limits.")
    if best:
        finding = w.say(
            w.strong(_name(best), "generated"),
            f" {'gives' if best.replicas == 1 else 'give'} the most within both limits: about"
            f" {speed(best.tokens_per_second)} tokens per second,"
            f" for {plural(best.users, 'user')}.",
        )
    more = w.pill("With 8 GPUs", go(gpus=8, replicas=None, measured=None)) if total != 8 else None
    picture = framed(visit, chosen, body, _remarks(case, remedies, best), [USERS])
    facts = {"best_layout": _name(best) if best else "none of them"}
    return Slide(LEDE, picture, finding, [more], facts)


def _name(layout: Layout) -> str:
    return f"{plural(layout.replicas, 'replica')} of {plural(layout.gpus, 'GPU')}"


def _row(layout: Layout, best: Layout | None, remedies: tuple[str, ...]) -> list[Child]:
    if not layout.users or not best:
        is_full = layout.limit == MEMORY
        times = (layout.token_seconds, layout.first_token_seconds)
        return [
            _name(layout),
            "0",
            *("" if is_full else duration(x) for x in times),
            layout.limit,
            "",
        ]
    use = go(gpus=layout.gpus, replicas=layout.replicas, batch=layout.users, parallelism=None)
    use |= go(view=None, measured=None, measured_first=None, remedies=".".join(remedies) or None)
    share = layout.tokens_per_second / best.tokens_per_second
    return [
        w.pill(_name(layout), use),
        f"{layout.users:,}",
        duration(layout.token_seconds),
        duration(layout.first_token_seconds),
        layout.limit,
        el(
            "span.goodput",
            el("i", style=f"width:{share * 70:.1f}%"),
            speed(layout.tokens_per_second),
        ),
    ]


def _remarks(case: Case, remedies: tuple[str, ...], best: Layout | None) -> list[str]:
    titles = ", ".join(setting_of(name, case).title for name in remedies)
    said = [f"Switched on: {titles}."] * bool(titles)
    said.append(
        f"All times are expected averages{', from your measurement' * bool(case.measured)}."
    )
    if not best:
        return said
    service = case.remedied(remedies).with_plan(
        n_devices=best.gpus, batch=best.users, parallelism="tensor"
    )
    service = replace(service, replicas=best.replicas)
    return [*said, *cautions(service.replica), *unmeasured(service)]
