"""Why there are many layers: the prediction, read off after each of them."""

from inference.analyses.example_runs import on_example
from inference.analyses.outline import outline
from inference.analyses.overview import Forming, forming
from inference.run import DEFAULT_PROMPT
from pages.overview.options import OWN
from ui.components import widgets as w
from ui.state import actions
from ui.state.common_options import TOKEN
from ui.state.demonstration import demo
from ui.state.page_visit import Slide, Visit
from viz.charts import Series, lines
from viz.markup import Node, el, go
from viz.numbers import percent, plural
from viz.theme import axis

EXAMPLE = "The Eiffel Tower is in the city of"
LAST = 6  # the layers at the end, which are all listed


def show(visit: Visit) -> Slide:
    """The default prompt has no clear answer, so an example stands in for it."""
    run, example = visit.run, on_example(visit.run, EXAMPLE)
    is_default = run.prompt == DEFAULT_PROMPT and not (run.messages or run.draws)
    if is_default and not visit.read(OWN) and not visit.has(TOKEN):
        found = visit.ask_about(example, forming, len(visit.ask_about(example, outline).tokens) - 1)
        adopt = w.example_note(
            f"Many words fit your text. This example has one answer: “{EXAMPLE} …”",
            actions.use_run(example),
            "Use it",
        )
        source = w.row(adopt, w.pill("Show my text", go(own=1)))
    else:
        found = visit.ask(forming, visit.position)
        source = w.row(
            el(
                "span.note", "This is the prediction after ", w.named(visit.token), " in your text."
            ),
            w.pill("Show the example", go(own=None, token=None))
            if is_default
            else w.pill(f"Show “{EXAMPLE}”", demo(actions.use_run(example))),
        )
    answer, half = w.named(found.answer[-1].token, "generated"), visit.info.n_layers // 2
    ranks = w.stack(
        w.heading(("The rank of ", answer), f"among all {visit.info.vocab_size:,} tokens"),
        _ranks(found),
    )
    facts = {
        "answer": answer,
        "half": plural(half, "layer"),
        "rank_at_half": f"{found.answer[half].rank:,}",
        "settled": plural(found.settled, "layer"),
    }
    return Slide(
        "What would the model predict if it stopped early? Here its prediction is read off after "
        "every layer.",
        w.stack(source, w.target("forming", w.columns("1fr 370px", ranks, _guesses(found)))),
        w.say(
            f"After {facts['half']}, ",
            answer,
            " has rank ",
            w.strong(f"{found.answer[half].rank:,}"),
            f". After {facts['settled']} it stays at the top, and it ends with a probability of ",
            w.strong(percent(found.answer[-1].probability)),
            ".",
        ),
        [],
        facts,
    )


def _ranks(found: Forming) -> Node:
    ranks = [each.rank for each in found.answer]
    notes = [
        f"After {plural(depth, 'layer')}: rank {own.rank:,}. The top token is {best.token.label}"
        for depth, (own, best) in enumerate(zip(found.answer, found.best, strict=True))
    ]
    ticks = [10**power for power in range(7)]
    figure = lines(
        [Series("rank", range(len(ranks)), ranks, "generated", notes=notes)],
        axis("layers passed"),
        axis(
            "rank (1 is the top token)",
            type="log",
            autorange="reversed",
            tickvals=ticks,
            ticktext=[f"{tick:,}" for tick in ticks],
        ),
    )
    return w.chart(figure, "The rank of the final answer after each layer")


def _guesses(found: Forming) -> Node:
    total, answer = len(found.answer) - 1, found.answer[-1].token
    early = {max(1, total * quarter // 4) for quarter in range(3)}
    depths = sorted({*early, *range(max(1, total - LAST + 1), total + 1)})
    rows = [
        el(
            "div",
            el("span", str(depth)),
            w.chip(found.best[depth].token, "small", "generated" * (found.answer[depth].rank == 1)),
            el("i", style=f"width:{100 * found.answer[depth].probability:.1f}%"),
            el("span", percent(found.answer[depth].probability)),
        )
        for depth in depths
    ]
    titles = el(
        "div.titles",
        el("span", "layers"),
        el("span", "top token"),
        el("span", "probability of ", w.named(answer.label[:8] + "…" * (len(answer.label) > 8))),
    )
    return w.panel("The best guess so far", el("div.guesses", titles, rows))
