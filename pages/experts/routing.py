"""Which experts a token goes to, and how their outputs are mixed."""

from dataclasses import replace

import numpy as np
import pandas as pd

from inference.analyses.experts import Routing, before_and_after
from inference.analyses.recordings import KEPT, Mixture
from inference.base.arrays import window
from pages.experts.options import SWAP
from pages.experts.source import Shown, Source, source_of
from ui.components import widgets as w
from ui.components.tables import table
from ui.components.worked_examples import span_note
from ui.state import actions
from ui.state.page_visit import RedirectError, Visit
from viz.charts import Series, candidate_bars, columns, grid
from viz.markup import Go, Node, el, go
from viz.numbers import fixed, percent, plural, short_count
from viz.theme import axis

MOST_STRIPS = 8


def apply_swap(source: Source) -> None:
    """The option `swap` names an expert to take the place of the token's first choice."""
    visit = source.visit
    if not visit.has(SWAP):
        return
    if source.is_recorded:
        visit.refuse(SWAP.name, "A recording cannot be changed. Run Granite to choose its experts.")
        return
    chosen, edits = source.routing().chosen.tolist(), visit.run.edits
    new = visit.read(SWAP.below(source.mixture.n_experts, chosen[0]))
    if new in chosen:
        raise RedirectError(go(swap=None))
    swaps = (*edits.rerouted, (source.layer, source.position, chosen[0], new))
    raise RedirectError(actions.use_edits(replace(edits, rerouted=swaps)) | go(swap=None))


def one_token(source: Source) -> Shown:
    mixture, found = source.mixture, source.routing()
    chosen, is_changed = found.chosen.tolist(), bool(source.visit.run.edits.rerouted)
    left = w.stack(
        _example_tokens(source) if source.is_recorded else None,
        w.target("scores", _scores(source, found)),
        _predictions(source.visit) if is_changed else None,
        w.target("parameters", _parameters(mixture)),
    )
    finding = w.say(
        f"In layer {source.layer}, ",
        w.named(source.labels[source.position]),
        " goes to ",
        w.strong(f"{len(chosen)} of {mixture.n_experts} experts", "ffn"),
        f". A token uses {short_count(mixture.active_parameters)} of the"
        f" {short_count(mixture.parameters)} parameters, but all must be in memory.",
    )
    facts = {
        "best_expert": str(chosen[0]),
        "best_score": percent(float(found.scores[chosen[0]])),
        "best_weight": percent(float(found.weights[0])),
        "last_token": w.named(source.labels[-1]),
        "in_common": lambda: str(len({*chosen} & {*source.picks()[source.row, -1].tolist()})),
    }
    lede = (
        "In a mixture of experts, a layer has many small FFNs, and each token goes through only a"
        " few of them. That saves work."
    )
    return Shown(lede, w.columns("1fr 310px", left, w.target("mix", _mix(found))), finding, facts)


def _example_tokens(source: Source) -> Node:
    chips = [
        el(
            "button.chip.small",
            el("bdi", label),
            go=Go({source.token_option.name: str(at)}),
            aria_pressed=str(at == source.position).lower(),
        )
        for at, label in enumerate(source.labels)
    ]
    return el("div.chips", chips, role="group", aria_label="The recorded prompt")


def _scores(source: Source, found: Routing) -> Node:
    experts, chosen = range(len(found.scores)), found.chosen.tolist()
    series = Series(
        "score",
        experts,
        found.scores,
        ["ffn" if i in chosen else "neutral" for i in experts],
        notes=[f"expert {i}: {percent(float(x))}" for i, x in enumerate(found.scores)],
        clicks=None if source.is_recorded else experts,
    )
    hint = "" if source.is_recorded else " (click a grey one to use it instead of the first)"
    figure = columns([series], axis(f"expert{hint}"), axis("score", tickformat=".0%"))
    clicks = () if source.is_recorded else ("swap",)
    return w.stack(
        w.heading(f"1. The router scores all {len(experts)} experts"),
        w.chart(figure, "The router's score for each expert", *clicks),
    )


def _mix(found: Routing) -> Node:
    parts = found.outputs[:, :KEPT] * found.weights[:, None]
    reach, count = float(np.abs([*parts, found.result[:KEPT]]).max()), len(found.chosen)
    strips = [
        w.vector(f"{percent(float(weight))} × expert {expert}", part, "ffn", reach)
        for expert, weight, part in zip(found.chosen, found.weights, parts, strict=True)
    ][:MOST_STRIPS]
    if found.shared is not None:
        strips.append(w.vector("shared expert", found.shared[:KEPT], "ffn", reach))
    left_out = f" of the best {MOST_STRIPS}" * (count > MOST_STRIPS)
    return w.panel(
        f"2. The {count} chosen outputs are mixed",
        strips,
        w.vector("= their sum", found.result[:KEPT], "stream", reach),
        w.note(f"The bars show the first {parts.shape[1]} numbers{left_out}."),
    )


def _parameters(mixture: Mixture) -> Node:
    active, idle = mixture.active_parameters, mixture.parameters - mixture.active_parameters
    return el(
        "div.in-use",
        el("div.bar-of-parameters", el("span", style=f"width:{active / mixture.parameters:.1%}")),
        el(
            "div.ends",
            w.strong(f"{short_count(active)} parameters used per token", "ffn"),
            el("span.note", f"{short_count(idle)} not used, but in memory"),
        ),
    )


def _predictions(visit: Visit) -> Node:
    both = zip(("The next token", "With your experts"), visit.ask(before_and_after), strict=True)
    charts = [
        w.stack(w.heading(title), w.chart(candidate_bars(best[:3], None), title, height=96))
        for title, best in both
    ]
    return el("div.predictions", charts)


def worked_sum(visit: Visit) -> Node:
    source = source_of(visit)
    found = source.routing()
    at = int(np.abs(found.result[:KEPT]).argmax())
    weights, outputs = (x.astype(float).round(4) for x in (found.weights, found.outputs[:, at]))
    products = (weights * outputs).round(4)
    scores = found.scores[found.chosen].astype(float)
    frame = pd.DataFrame(
        {
            "expert": found.chosen,
            "score": scores,
            "weight": weights,
            "output": outputs,
            "weight × output": products,
        }
    )
    rule = (
        "Each weight is that expert's score."
        if np.allclose(scores, found.weights)
        else "Each weight is that expert's score divided by the sum of the chosen scores."
    )
    return w.stack(
        w.say(
            f"This is number {at} of the output for ",
            w.named(source.labels[source.position]),
            f" in layer {source.layer}. {rule}",
        ),
        w.columns(
            "3fr 2fr",
            table(frame, "mix", dict.fromkeys(frame.columns[1:], ".4f")),
            w.sums(
                ("The sum of the last column", fixed(products.sum(), 4)),
                None
                if found.shared is None
                else (
                    "The shared expert, which every token uses, adds",
                    fixed(found.shared[at], 4),
                ),
                ("The model's result, without rounding on the way", fixed(found.result[at], 4)),
                colour="ffn",
            ),
        ),
    )


def every_token(source: Source) -> Shown:
    layers, found = source.mixture.layers, source.picks()
    rows = window(source.position, len(source.labels), 10)
    marked = found[:, source.position]  # [layer, chosen]
    shown = found[:, rows.start : rows.stop].transpose(1, 0, 2)  # [token, layer, chosen]
    in_common = (shown[..., None] == marked[None, :, None, :]).any(axis=-1).mean(axis=-1)
    figure = grid(
        in_common,
        [source.labels[at] for at in rows],
        [str(i) for i in layers],
        ("", "layer"),
        "ffn",
        [[str(cell[0]) for cell in row] for row in shown],
        [[[at, i] for i in layers] for at in rows],
        (rows.index(source.position), source.row),
        ("ink", "ink"),
        slant=0,
        size=12,
    )
    tokens = plural(len(source.labels), "token")
    firsts = plural(len(set(found[source.row, :, 0].tolist())), "different expert")
    finding = w.say(
        f"In layer {source.layer}, the first choices of {tokens} name ",
        w.strong(firsts, "ffn"),
        ". The router chooses per token, not per request.",
    )
    clicks = source.token_option.name, source.layer_option.name
    span = span_note(rows, len(source.labels))
    picture = w.stack(
        w.wide(w.chart(figure, "The experts of each token in each layer", *clicks)),
        w.note(
            "A number is the first choice. The stronger the colour, the more choices are shared"
            " with the marked token.",
            f" Showing {span}." * bool(span),
        ),
    )
    lede = (
        "The router chooses again for every token in every layer. Each layer has its own experts."
    )
    facts = {"firsts": firsts, "routed_tokens": tokens}
    return Shown(lede, w.target("grid", picture), finding, facts)
