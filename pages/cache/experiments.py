"""Two experiments on the cache: switch it off, and reuse a prefix."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from inference import InputError, Message, Run
from inference.analyses.cache import Race, Reuse, race, reuse
from inference.base.arrays import Array
from inference.text.token import Token, joined
from pages.cache.figures import work_grid
from pages.cache.options import NEXT_PROMPT, NEXT_TURN
from pages.cache.rows import full_focus
from ui.components import controls
from ui.components import widgets as w
from ui.components.worked_examples import measured_note
from ui.state import actions
from ui.state.demonstration import demo
from ui.state.options import Text
from ui.state.page_visit import Slide, Visit
from viz.charts import Series, columns, lines
from viz.markup import Go, Node, el
from viz.numbers import digits, duration, plural
from viz.theme import axis, label_axis
from viz.vectors import bars

RACE_LENGTH = 20
ROWS_SHOWN = 7
FATES = {"muted": "not reused", "generated": "computed"}


def switched_off(visit: Visit) -> Slide:
    found, taken = visit.measure(visit.run.rewound(0), race, RACE_LENGTH)
    runs = {"With the cache": found.cached, "Without": found.uncached}
    sides = [
        w.panel(
            name,
            w.note(
                w.strong(plural(sum(run.positions), "position")),
                f" in {duration(sum(run.model_seconds))}",
            ),
            w.chart(
                work_grid(visit.outline.n_prompt, run.positions), f"Positions computed: {name}"
            ),
            el("p.sample", el("bdi", joined(run.tokens)), tabindex=0),
        )
        for name, run in runs.items()
    ]
    styles = (("generated", "solid"), ("stream", "dot"))
    series = [
        Series(
            name.lower(),
            range(len(run.positions)),
            np.array(run.model_seconds) * 1000,
            colour,
            dash=dash,
        )
        for (name, run), (colour, dash) in zip(runs.items(), styles, strict=True)
    ]
    times = lines(series, axis("pass (0 is the prefill)"), axis("milliseconds", rangemode="tozero"))
    cached, without = (sum(run.positions) for run in runs.values())
    return Slide(
        "Without the causal mask no row can be reused, so both runs compute all positions again."
        if visit.run.edits.no_mask
        else "Without a cache, every pass computes all earlier positions again (grey). The cache"
        " saves that work, and it is not an approximation.",
        w.columns(
            "2fr 1fr",
            w.target("work", el("div.race", w.columns("1fr 1fr", sides))),
            w.stack(
                w.heading("Time per pass"),
                w.chart(times, "Time of each pass"),
                measured_note(taken),
            ),
        ),
        w.say(
            f"The same {plural(len(found.cached.tokens), 'token')} took "
            if found.cached.tokens == found.uncached.tokens
            else "The two texts took ",
            w.strong(plural(cached, "position"), "generated"),
            " with the cache and ",
            w.strong(f"{without:,}"),
            f" without it. Their logits differ by about {digits(found.logit_gap, 1)} at most.",
        ),
        [
            w.pill("Measure again", visit.measure_again()),
            w.pill("A 4-token prompt", demo(actions.use_prompt("The capital of France"))),
        ],
        {
            "with_cache": f"{cached:,}",
            "without": plural(without, "position"),
            "outcome": _outcome(found),
        },
    )


def _outcome(found: Race) -> str:
    if found.cached.tokens == found.uncached.tokens:
        return f"Both runs wrote the same {plural(len(found.cached.tokens), 'token')}."
    return "The texts differ here, because a small rounding error changed one sampled token."


def _next_request(visit: Visit, option: Text) -> tuple[Run, str]:
    """A chat gets another turn, and a raw text is edited. Gives the typed text too."""
    run = visit.run
    if run.messages:
        text = visit.read(option)
        reply = [Message("assistant", visit.outline.output)] if run.draws else []
        return replace(run, messages=(*run.messages, *reply, Message("user", text)), draws=()), text
    words = run.prompt.split(" ")
    kept = max(1, len(words) - 2)
    text = visit.read(option) or " ".join([*words[:kept], "under", *words[kept + 1 :]])
    return run.with_prompt(text), text


def _reuse(visit: Visit, option: Text) -> tuple[Reuse, str]:
    """A typed text that cannot be run is dropped, so that its field stays on screen."""
    changed, text = _next_request(visit, option)
    try:
        return visit.ask(reuse, changed, *full_focus(visit)), text
    except InputError as error:
        if not visit.has(option):
            raise
        visit.refuse(option.name, f"The next request could not be run. {error}")
        return _reuse(visit, option)


def _work(found: Reuse) -> Node:
    counts = [len(found.tokens), found.computed]
    series = Series(
        "positions", (0, 1), counts, ["neutral", "generated"], marks=[f"{n:,}" for n in counts]
    )
    y = axis(visible=False, range=[0, 1.15 * counts[0]])
    figure = columns([series], label_axis(["no reuse", "reuse"], size=13), y)
    return w.stack(
        w.heading("Positions computed"),
        w.chart(figure, "Positions computed with and without reuse"),
    )


def prefix_reuse(visit: Visit) -> Slide:
    option, unused = (NEXT_TURN, NEXT_PROMPT) if visit.run.messages else (NEXT_PROMPT, NEXT_TURN)
    if visit.has(unused):
        visit.refuse(
            unused.name, "The next request was written for another text, so it was dropped."
        )
    found, text = _reuse(visit, option)
    kept = len(found.tokens) - found.computed
    start = max(0, kept - 4)

    def request(title: str, tokens: Sequence[Token], keys: Array, rest: str) -> Node:
        shown = range(start, min(start + ROWS_SHOWN, len(tokens)))
        rows = [
            el(
                "div",
                w.chip(tokens[at], "stream filled" if at < kept else rest),
                bars(keys[at], "key"),
                el("small", "reused" if at < kept else FATES[rest]),
            )
            for at in shown
        ]
        which = f"rows {shown[0]:,}–{shown[-1]:,} of " * (len(shown) < len(tokens))
        aside = f"{which}{plural(len(tokens), 'row')}, each with its stored key"
        return w.panel(title, el("div.reused", rows), aside=aside)

    reset = w.pill("Reset", Go({option.name: None})) if visit.has(option) else None
    picture = w.stack(
        request("In the cache", visit.tokens, found.keys[0], "muted"),
        w.row(controls.field(option, text), reset),
        request("The next request", found.tokens, found.keys[1], "generated"),
        w.note("The linear layers have no rows. They compute their state again from the start.")
        if len(visit.info.cached_layers) < visit.info.n_layers
        else None,
    )
    chat = [Message("user", "What is gravity?")]
    return Slide(
        "Without the causal mask a row depends on the whole text, so only an equal text can use it."
        if visit.run.edits.no_mask
        else "A row depends only on the tokens up to it. So a new request can reuse every row"
        " before its first different token. This is prefix caching.",
        w.columns("1fr 170px", w.target("stored", picture), _work(found)),
        w.say(
            "The next request reuses ",
            w.strong(f"{kept:,} of its {plural(len(found.tokens), 'row')}", "stream"),
            " and computes ",
            w.strong(f"{found.computed:,}", "generated"),
            f". Its logits differ from a run with no reuse by about {digits(found.logit_gap, 1)}.",
        ),
        [
            w.pill("Use a chat instead", demo(actions.use_messages(chat)))
            if visit.outline.has_template and not visit.run.messages
            else None
        ],
        {"reused": f"{kept:,} of its {plural(len(found.tokens), 'row')}"},
    )
