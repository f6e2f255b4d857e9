"""A model with linear attention in most layers, against itself with full attention in all."""

from dataclasses import replace

import numpy as np

from inference.sizing.deployment import Deployment
from inference.sizing.remedies import Case
from pages.cost.choices import Choices, size_of
from pages.optimize.case import DEFAULT, View, times
from ui.components import widgets as w
from ui.state.page_visit import Visit
from viz.charts import Series, lines, mark_x
from viz.markup import el, go
from viz.numbers import duration, memory
from viz.theme import axis


def hybrid_view(visit: Visit, chosen: Choices, case: Case, _: tuple[str, ...]) -> View:
    hybrid, name, example = case.deployment, chosen.name, None
    if not hybrid.size.is_hybrid:
        hybrid, name = replace(hybrid, size=size_of(visit, DEFAULT)), DEFAULT
        words = f"The chosen model is no hybrid, so this shows {DEFAULT}."
        example = w.example_note(words, go(sized=None, config=None), "Choose it")
    full, layers = replace(hybrid, size=hybrid.size.with_full_attention()), hybrid.size.layers
    longest = max(hybrid.size.window or 0, hybrid.context, 64)
    contexts = sorted({max(1, round(x)) for x in np.linspace(0, longest, 33)} | {hybrid.context})

    def curve(label: str, plan: Deployment, colour: str, dash: str) -> Series:
        steps = [replace(plan, context=context).decode.seconds * 1000 for context in contexts]
        return Series(label, contexts, steps, colour, dash=dash, clicks=contexts)

    figure = lines(
        [
            curve("full attention in every layer", full, "attention", "dash"),
            curve("hybrid, as published", hybrid, "value", "solid"),
        ],
        axis("context, tokens (click a line to choose)", tickformat=","),
        axis("decode step, ms", rangemode="tozero"),
        markers=False,
    )
    mark_x(figure, hybrid.context)
    n_linear = sum(layer.state_bytes > 0 for layer in layers)
    cells = (el(f"i.{'value' if layer.state_bytes else 'attention'}") for layer in layers)
    summary = f"{n_linear} layers with linear attention, {len(layers) - n_linear} with full"
    rows = zip(_figures(hybrid).items(), _figures(full).values(), strict=True)
    compared = el(
        "table.parts",
        el("thead", el("tr", el("td"), el("th", "hybrid"), el("th", "all full"))),
        el(
            "tbody",
            [el("tr", el("th", x, scope="row"), el("td", a), el("td", b)) for (x, a), b in rows],
        ),
    )
    panel = w.panel(
        f"At {hybrid.context:,} tokens",
        el("div.layer-kinds", cells, role="img", aria_label=summary),
        w.note(summary),
        compared,
        aside="calculated, without remedies",
    )
    here, at_most = (
        replace(full, context=n).decode.seconds / replace(hybrid, context=n).decode.seconds
        for n in (hybrid.context, longest)
    )
    finding = w.say(
        f"With full attention in every layer, a decode step would take {times(here)} as long at"
        f" {hybrid.context:,} tokens",
        [", and ", w.strong(times(at_most), "attention"), f" at {longest:,}"]
        * (longest > hybrid.context),
        ".",
    )
    facts = {
        "hybrid": name,
        "n_linear": str(n_linear),
        "n_all": str(len(layers)),
        "longest": f"{longest:,}",
        "slower": times(at_most),
    }
    chart = w.chart(figure, "A decode step against the context, hybrid and full", "context")
    return View(w.target("growth", w.stack(example, chart)), panel, finding, facts)


def _figures(plan: Deployment) -> dict[str, str]:
    size = plan.size
    cache = size.sequence_bytes(plan.context, plan.cache_bits) - size.state_bytes
    return {
        "Weights": memory(size.weight_bytes(plan.weight_bits)),
        "KV cache per user": memory(cache),
        "State per user": memory(size.state_bytes) if size.state_bytes else "none",
        "Largest batch": f"{plan.largest_batch:,}",
        "Prefill, tiled": duration(plan.prefill.seconds),
        "Decode step": duration(plan.decode.seconds),
    }
