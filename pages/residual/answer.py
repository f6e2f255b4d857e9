"""Why there are many layers: the next token climbs to first place from layer to layer."""

import math

import numpy as np

from inference.analyses.residual import BuildUp, build_up
from pages.residual.options import SHOWS_EXAMPLE
from ui.components import widgets as w
from ui.components.worked_examples import example_visit, figures_table, has_default_text
from ui.state import actions, presets
from ui.state.common_options import TOKEN
from ui.state.page_visit import Slide, Visit
from viz.charts import Series, lines, mark_x
from viz.markup import Child, Node, el, go
from viz.numbers import percent
from viz.theme import axis

EXAMPLE = "The Eiffel Tower is in the city of"
ROWS = 9


def show(own: Visit) -> Slide:
    opens_on_example = own.run.model in presets.MODELS and has_default_text(own)
    is_example = own.read(SHOWS_EXAMPLE.with_default(opens_on_example)) and not own.has(TOKEN)
    visit = example_visit(own, EXAMPLE) if is_example else own
    found, layer = visit.ask(build_up, visit.position), own.layer
    final, here = found.answer[-1], found.answer[layer]
    answer = w.named(final.token, "generated")
    label = w.example_note(
        f"An example with one clear answer: “{EXAMPLE} …”",
        actions.use_prompt(EXAMPLE) | go(example=None),
        "Use it",
    )
    picture = w.columns(
        "1fr 350px",
        w.stack(
            w.heading(
                ("The rank of ", answer, " as the next token"), "rank 1 is the likeliest token"
            ),
            w.target("ranks", _ranks(found, layer, visit.info.vocab_size)),
            label if is_example else None,
        ),
        w.target("guesses", _guesses(found, layer)),
    )
    finding = w.say(
        (answer, f" has rank {here.rank:,} after layer {layer}. It stays in first place from "),
        w.strong(f"layer {found.leads_from}"),
        f" on, and ends at {percent(final.probability)}.",
    )
    switch = w.pill(
        "Show my prompt" if is_example else "Show an example",
        go(example=int(not is_example), token=None),
    )
    return Slide(
        "One layer does only a small step of the work. Here we stop the model after each layer, and"
        " ask what it would predict.",
        picture,
        finding,
        [switch],
        {
            "answer": answer,
            "last_token": w.named(visit.token),
            "first_rank": f"{found.answer[0].rank:,}",
            "first_guess": w.named(found.best[0].token),
            "leads_from": str(found.leads_from),
            "final_probability": percent(final.probability),
            "rank": f"{here.rank:,}",
            "guess": w.named(found.best[layer].token),
            "is_leading": layer == found.leads_from,
        },
    )


def _ranks(found: BuildUp, layer: int, vocab_size: int) -> Node:
    layers = range(len(found.answer))
    notes = [
        f"after layer {i}: rank {c.rank:,}, {percent(c.probability)}"
        for i, c in enumerate(found.answer)
    ]
    ranks = [c.rank for c in found.answer]
    ticks = [10**power for power in range(int(math.log10(vocab_size)) + 1)]
    figure = lines(
        [Series("rank", layers, ranks, "generated", notes=notes, clicks=layers)],
        axis("after layer (click one)", dtick=math.ceil(len(layers) / 15)),
        axis(
            f"rank among {vocab_size:,} tokens",
            type="log",
            range=[math.log10(vocab_size) + 0.1, -0.2],
            tickvals=ticks,
            ticktext=[f"{tick:,}" for tick in ticks],
        ),
    )
    mark_x(figure, layer)
    return w.chart(figure, "The rank of the final prediction after each layer", "layer")


def _guesses(found: BuildUp, layer: int) -> Node:
    """Most changes come late, so the last layers all get a row."""
    last = len(found.best) - 1
    late = range(max(0, last - 6), last + 1)
    early = np.linspace(0, late[0], ROWS + 1 - len(late)).round().astype(int).tolist()
    layers = sorted({*early, *late, layer})
    final = found.answer[-1].token
    rows: list[list[Child]] = [
        [
            f"layer {i}",
            w.named(found.best[i].token, "generated" if found.best[i].token == final else "ink"),
            f"{found.answer[i].rank:,}",
            f"{found.answer[i].probability:.0%}",
        ]
        for i in layers
    ]
    name = w.named(final, "generated")
    headings: list[Child] = [
        "After",
        "Top token",
        (name, el("small", "rank")),
        ("\u00a0", el("small", "probability")),
    ]
    table = figures_table(headings, rows, layers.index(layer))
    return w.panel("If the model stopped early", el("div.sideways", table, tabindex=0))
