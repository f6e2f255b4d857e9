"""The sampler. Its picture is computed in the browser (ui/web/sampler.js), so it follows a drag."""

import base64

from inference import Sampling
from inference.base.arrays import softmax
from inference.decoding.sampler import random_numbers
from pages.sampler import folds, schema
from pages.sampler.facts import facts
from pages.sampler.folds import EXAMPLE, contenders, settings_of
from pages.sampler.options import OPTIONS, RAFFLE
from ui.components import controls
from ui.components import widgets as w
from ui.components.code_listing import code_fold
from ui.components.placeholders import part
from ui.state import actions
from ui.state.common_options import MIN_P, TEMPERATURE, TEMPERATURE_LAST, TOP_K, TOP_P
from ui.state.page_visit import Fold, Page, Slide, Visit
from viz.markup import Node, el, go


def show(visit: Visit) -> Slide:
    folds.apply_new_bias(visit)
    schema.apply_requests(visit)
    settings, example = visit.run.sampling, visit.read(RAFFLE)
    chart = part(visit, _chart)
    if example:
        visit.why_no_token = "The raffle shows made-up words, which cannot be added to your text."
    back = w.pill("Back to the model's tokens", go(example=None))
    words = w.row(controls.field(RAFFLE, example), back) if example else None
    greedy = settings.temperature == 0
    return Slide(
        "The model gives every token a probability. The sampler adjusts them, removes unlikely"
        " tokens, and picks one of the rest at random.",
        el("div.stack.sampling", w.columns("1fr 3fr", _sliders(settings), w.stack(words, chart))),
        el("p.live", key=chart.tag),
        [
            el(
                "button.pill.ink",
                "Draw with the next seed",
                go=go(seed=settings.seed + 1),
                data_adds="seed",
            ),
            w.unfold("Draw 1,000 times", "many"),
            w.pill("Greedy", go(temperature=None if greedy else 0), greedy),
            w.pill(
                "Use a four-word example", go(example=None if example else EXAMPLE), bool(example)
            ),
            controls.toggle(TEMPERATURE_LAST, settings.temperature_last),
            w.unfold("Force valid JSON", "schema"),
            _as_drawn(visit)
            or (
                w.pill("Reset", actions.use_settings(Sampling()))
                if settings != Sampling()
                else None
            ),
        ],
        facts(visit),
    )


def _sliders(settings: Sampling) -> Node:
    sliders = (
        (TEMPERATURE, 2, 0.01, "Lower favours the likely tokens.", {0.0: "greedy"}),
        (TOP_K, 40, 1, "Keep the k most likely tokens.", {0.0: "off"}),
        (TOP_P, 1, 0.01, "Keep enough tokens to reach p.", {1.0: "off"}),
        (MIN_P, 1, 0.01, "Keep those at least p × the top.", {0.0: "off"}),
    )
    drawn = [
        w.target(
            option.label.lower(),
            controls.slider(option, getattr(settings, option.name), (0, high, step), hint, words),
        )
        for option, high, step, hint, words in sliders
    ]
    return w.target("sliders", w.panel(None, drawn))


def _chart(visit: Visit) -> Node:
    field, settings = contenders(visit), settings_of(visit)
    chances = softmax(field.raw)
    adjustments = {
        "bias": settings.logit_bias,
        "penalty": settings.repetition_penalty != 1,
        "schema": settings.schema,
    }
    live = ("temperature", "top_k", "top_p", "min_p", "temperature_last")
    data = {
        "values": {name: getattr(settings, name) for name in live},
        "logits": base64.b64encode(field.ranked.astype("<f4").tobytes()).decode(),
        "labels": field.labels,
        "rows": [
            {"place": at, "logit": float(field.raw[at]), "chance": chances[at]} for at in field.rows
        ],
        "random": random_numbers(settings.seed, field.step + 1)[-1],
        "draw": field.step,
        "source": "From the tickets" if visit.read(RAFFLE) else "From the model",
        "adjustments": ", ".join(name for name, is_on in adjustments.items() if is_on),
    }
    alt = "Each token's probability after every step of the sampler, and the raffle"
    return w.live("sampler", data, alt)


def _as_drawn(visit: Visit) -> Node | None:
    """At an earlier position, the token that follows may have been drawn under other settings."""
    step = visit.position + 1 - visit.outline.n_prompt
    if not 0 <= step < len(visit.run.draws) or visit.run.draws[step].sampling == visit.run.sampling:
        return None
    return w.pill(
        "Settings of that draw",
        actions.use_settings(visit.run.draws[step].sampling),
    )


PAGE = Page(
    "sampler",
    "Sampler",
    "Why isn't the answer the same every time?",
    show,
    [
        Fold("many", "1,000 draws, and what the probabilities predict", folds.many),
        Fold("settings", "Seed, repetition penalty and logit bias", folds.more_settings),
        Fold("schema", "Constrained decoding: force valid JSON", schema.structured_output),
        Fold("numbers", "The formula and the numbers", folds.numbers),
        code_fold(
            "decoding.generation:draw",
            *(
                f"decoding.sampler:{name}"
                for name in (
                    "adjust",
                    "apply_temperature",
                    "apply_top_k",
                    "apply_top_p",
                    "apply_min_p",
                    "raffle",
                )
            ),
        ),
    ],
    options=OPTIONS,
)
