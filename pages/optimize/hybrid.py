"""A model with a recurrent state in most layers, against itself with full attention in all."""

import numpy as np

from inference.sizing.cautions import cautions, misfit
from inference.sizing.service import Service
from pages.cost.case import Chosen, service_for, size_of
from pages.cost.case_controls import framed
from ui.components import widgets as w
from ui.components.worked_examples import figures_table
from ui.state.page_visit import Slide, Visit
from viz.charts import Series, lines, mark_x
from viz.hardware import times
from viz.markup import el, go
from viz.numbers import duration, memory
from viz.theme import axis

LEDE = (
    "Full attention reads more with every token. A hybrid model replaces most of it by layers that"
    " keep a state of fixed size."
)
EXAMPLE = "Qwen3.5-0.8B"


def show(visit: Visit, chosen: Chosen) -> Slide:
    hybrid, name, example = chosen.service, chosen.name, None
    if not hybrid.plan.size.is_hybrid:
        hybrid, name = service_for(visit, size_of(visit, EXAMPLE)), EXAMPLE
        words = f"The chosen model is no hybrid, so this shows {EXAMPLE}."
        example = w.example_note(words, go(sized=EXAMPLE, config=None), "Choose it")
    plan, layers = hybrid.plan, hybrid.plan.size.layers
    full = hybrid.with_plan(size=plan.size.with_full_attention())
    longest = max(plan.size.window or 0, plan.context, 64)
    contexts = sorted({max(1, round(x)) for x in np.linspace(0, longest, 33)} | {plan.context})
    prompts = [max(1, context - plan.output_tokens) for context in contexts]

    def curve(label: str, service: Service, colour: str, dash: str) -> Series:
        steps = [_step(service, context) * 1000 for context in contexts]
        return Series(label, contexts, steps, colour, dash=dash, clicks=prompts)

    figure = lines(
        [
            curve("full attention in every layer", full, "attention", "dash"),
            curve("hybrid, as published", hybrid, "value", "solid"),
        ],
        axis("context, tokens (click a line to choose)", tickformat=","),
        axis("expected decode step, ms", rangemode="tozero"),
        markers=False,
    )
    mark_x(figure, plan.context)
    n_linear = sum(layer.state_bytes > 0 for layer in layers)
    n_full = sum(layer.values_per_token > 0 for layer in layers)
    kinds = ("value" if x.state_bytes else "attention" * bool(x.values_per_token) for x in layers)
    summary = f"{n_linear} layers with a recurrent state, {n_full} with full attention"
    rows = zip(_figures(hybrid).items(), _figures(full).values(), strict=True)
    panel = w.panel(
        f"At {plan.context:,} tokens",
        el("div.layer-kinds", [el(f"i.{x}") for x in kinds], role="img", aria_label=summary),
        w.note(summary),
        figures_table(["", "hybrid", "all full"], [(*row, other) for row, other in rows]),
        aside="calculated",
    )
    here, at_most = (_step(full, n) / _step(hybrid, n) for n in (plan.context, longest))
    finding = w.say(
        f"With full attention in every layer, a decode step would take {times(here)} as long at"
        f" {plan.context:,} tokens",
        [", and ", w.strong(times(at_most), "attention"), f" at {longest:,}"]
        * (longest > plan.context),
        ".",
    )
    facts = {
        "hybrid": name,
        "n_linear": str(n_linear),
        "n_all": str(len(layers)),
        "longest": f"{longest:,}",
        "slower": times(at_most),
    }
    chart = w.chart(figure, "A decode step against the context, hybrid and full", "input_tokens")
    body = w.columns("1fr 320px", w.target("growth", w.stack(example, chart)), panel)
    remarks = [*misfit(hybrid.replica), *cautions(hybrid.replica)]
    return Slide(LEDE, framed(visit, chosen, body, remarks), finding, [], facts)


def _step(service: Service, context: int) -> float:
    return service.with_plan(context=context, output_tokens=0).token_time().seconds


def _figures(service: Service) -> dict[str, str]:
    plan, size = service.replica, service.plan.size
    cache = size.sequence_bytes(plan.context, plan.cache_bits) - size.state_bytes
    return {
        "KV cache per user": memory(cache),
        "State per user": memory(size.state_bytes) if size.state_bytes else "none",
        "Largest batch": f"{plan.largest_batch:,}",
        "Decode step": duration(_step(service, plan.context)),
    }
