"""The cache's real rows, as they stand after each pass."""

from dataclasses import replace

from inference import InputError
from inference.analyses.cache import Stored, stored
from inference.analyses.generation import next_draws
from inference.analyses.linear import linear_head
from pages.cache import size
from pages.cache.figures import work_grid
from pages.cache.options import PLAY
from ui.components import controls
from ui.components import widgets as w
from ui.state import actions
from ui.state.common_options import TOKEN
from ui.state.page_visit import Slide, Visit
from viz.charts import dense_grid
from viz.markup import Go, Node, el, go
from viz.numbers import plural
from viz.theme import axis
from viz.vectors import bars

PLAYED = 4  # decode passes that the example has, and that Play shows at least
PASSES_SHOWN = 6


def full_focus(visit: Visit) -> tuple[int, int]:
    """The layer and head whose rows are shown: the nearest with a cache, if this one has none."""
    layer = visit.info.nearest_cached_layer(visit.layer)
    return layer, min(visit.head, visit.info.n_heads - 1)


def grown(visit: Visit) -> tuple[Visit, Stored]:
    """The visit to draw, and its cache. A run with no output gets a few tokens as an example."""
    shown = visit
    if not visit.run.draws and not visit.read(PLAY):
        _ = visit.position  # a token that the visitor's own text lacks is refused here
        try:
            shown = replace(visit, run=replace(visit.run, draws=visit.ask(next_draws, PLAYED)))
        except InputError:  # the sampler's settings allow no token; its own page says why
            shown = visit
    is_example = shown.run != visit.run
    return shown, shown.ask(stored, *full_focus(shown), shown.position, is_example)


def show(visit: Visit) -> Slide:
    shown, found = grown(visit)
    n_prompt, filled = visit.outline.n_prompt, found.lengths[-1]
    steps = filled - n_prompt
    _play(visit, steps)
    without = sum(range(n_prompt, filled + 1))
    cached = without if visit.run.edits.no_mask else filled
    adopt = actions.use_draws(shown.run.draws) if shown.run != visit.run else None
    below = None
    if adopt:
        below = w.example_note(f"Example: your text, continued by {plural(steps, 'token')}.", adopt)
    elif visit.run.draws:
        span = (n_prompt - 1, len(visit.tokens) - 1, 1)
        below = el(
            "div.scrub",
            controls.slider(replace(TOKEN, label="Newest row"), filled - 1, span, eager=True),
        )
    left = _state(shown) if visit.is_linear else _rows(shown, found, adopt)
    size_panel, size_facts = size.panel(visit, found)
    return Slide(
        "To add a token, attention needs the keys and values of all earlier tokens. The KV cache"
        " stores them, so each is computed only once.",
        w.columns(
            "1fr 332px",
            w.stack(w.target("stored", left), below),
            w.stack(_work(n_prompt, steps), size_panel),
        ),
        _finding(visit, steps, cached, without),
        [
            w.pill("■ Stop", go(play=None))
            if visit.read(PLAY)
            else w.pill("▶ Play", go(play=1, token=n_prompt - 1))
        ],
        {
            **size_facts,
            "prompt_tokens": plural(n_prompt, "token"),
            "passes": f"{steps + 1:,} {'passes' if steps else 'pass'}",
            "with_cache": f"{cached:,}",
            "without": plural(without, "position"),
            "reader": w.named(shown.token),
        },
    )


def _finding(visit: Visit, steps: int, cached: int, without: int) -> Node:
    if visit.run.edits.no_mask:
        return w.say(
            "The causal mask is off, so each new token changes all rows. Nothing can be reused, and"
            " the model computes ",
            w.strong(plural(without, "position")),
            ".",
        )
    computed = w.strong(plural(cached, "position"), "generated")
    if not steps:
        return w.say("The prefill computed ", computed, ". Each new token will add one row.")
    return w.say(
        "With the cache, the model computes ",
        computed,
        " for this text. Without the cache, it would compute ",
        w.strong(f"{without:,}"),
        ".",
    )


def _work(n_prompt: int, steps: int) -> Node:
    passes = range(max(0, steps + 1 - PASSES_SHOWN), steps + 1)
    figure = work_grid(n_prompt, [n_prompt + step for step in passes], passes.start)
    return w.target(
        "work",
        w.panel(
            "The positions in each pass",
            w.note("Without a cache, decode repeats the grey ones."),
            w.chart(figure, "Positions computed in each pass"),
        ),
    )


def _play(visit: Visit, steps: int) -> None:
    """Go through the generated tokens one by one, drawing a few if there are none."""
    if not visit.read(PLAY):
        return
    if steps < len(visit.run.draws):
        visit.next_step = (go(token=visit.outline.n_prompt + steps), 0.7)
    elif steps < PLAYED and not visit.outline.stop_reason:
        visit.next_step = (actions.generate(visit.run, 1), 0.7)
    else:
        visit.drop(PLAY)


def _state(visit: Visit) -> Node:
    layers = [layer for layer in visit.info.layers if layer.linear]
    held = sum(layer.state_bytes for layer in layers)
    state = visit.ask(linear_head, visit.layer, visit.head, visit.position).state
    figure = dense_grid(state, axis("value dimension"), axis("key dimension"), None)
    return w.stack(
        w.heading("This layer keeps one state instead of rows"),
        w.note(
            f"The states of {plural(len(layers), 'linear layer')} hold {held:,} bytes, however long"
            " the text is."
        ),
        w.chart(figure, "The state of this head"),
    )


def _rows(visit: Visit, found: Stored, adopt: Go | None) -> Node:
    """A click on one of the example's own tokens adopts the example."""
    info, n_prompt, filled = visit.info, visit.outline.n_prompt, found.lengths[-1]
    shape = f"{filled}×{info.d_head}, KV head {info.kv_head(visit.head)}"
    window = f"rows {found.rows[0]}–{found.rows[-1]}" * (len(found.rows) < filled)
    heads = [
        el("div.head.note", window, style="grid-column:2"),
        el("div.head", w.strong("Stored keys", "key"), el("span.note", shape)),
        el("div.head", w.strong("Stored values", "value"), el("span.note", shape)),
        el("div.head", w.strong("Attention", "attention"), el("span.note", "weights")),
    ]
    in_prompt = sum(at < n_prompt for at in found.rows)
    phases = [
        el(
            f"div.phase.{colour}",
            name if count > 3 else name.partition(":")[0] * (count > 1),
            style=f"grid-row:{start + 2}/span {count}",
            data_part="phases",
        )
        for name, colour, start, count in (
            ("prefill: one pass", "stream", 0, in_prompt),
            ("decode: one each", "generated", in_prompt, len(found.rows) - in_prompt),
        )
        if count
    ]
    entries = [
        el(
            f"div.entry.{'focused' * (at == visit.position)}",
            w.chip(
                visit.tokens[at],
                "generated" * (at >= n_prompt),
                to=adopt | go(token=at) if adopt and at >= n_prompt else go(token=at),
                aria_pressed=str(at == visit.position).lower(),
            ),
            bars(found.keys[i], "key"),
            bars(found.values[i], "value"),
            _read(visit, at, found.read[i]),
            style=f"grid-row:{i + 2}",
        )
        for i, at in enumerate(found.rows)
    ]
    return el("div.stored", heads, phases, entries)


def _read(visit: Visit, at: int, weight: float) -> Node:
    sliding = visit.info.layers[visit.layer].window
    if visit.run.edits.no_mask:
        sliding = None
    elif at > visit.position:
        return el("div.note", "masked")
    if sliding and visit.position - at >= sliding:
        return el("div.note", "outside the window", title="A server could drop this row.")
    return el("div.read", el("i", style=f"width:{weight * 56:.1f}px"), f"{weight:.0%}")
