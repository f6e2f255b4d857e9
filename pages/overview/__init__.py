"""The whole pass, left to right."""

from dataclasses import replace

import pandas as pd

from inference.analyses.generation import sampled_by_other_model
from inference.analyses.logits import likeliest
from inference.analyses.overview import Snapshot, snapshot
from pages.lessons import course
from pages.overview import journey, layers
from pages.overview.figures import diagram
from pages.overview.narrow_diagram import summary
from pages.overview.options import OPTIONS, PLAY
from ui.components import widgets as w
from ui.components.code_listing import code_fold
from ui.components.tables import table
from ui.state import actions, presets
from ui.state.common_options import LESSON_STEP
from ui.state.page_visit import Fold, Page, Slide, View, Visit, show_view
from viz.charts import candidate_bars
from viz.markup import Child, Node, el, go
from viz.numbers import percent, plural, short_count

SWEEP = 3.4  # seconds that one pass takes to play
LAST_SHOWN = 6  # generated tokens, on a guide's card


def show(visit: Visit) -> Slide:
    slide = show_view(visit)
    if visit.has(LESSON_STEP):  # the visitor is in a lesson already
        return slide
    way_in = course.way_in(visit)
    without_guide = el("span.without-guide", way_in.children[0])
    return replace(slide, way_in=way_in, tries=[without_guide, *slide.tries])


def _whole_pass(visit: Visit) -> Slide:
    info, n_prompt = visit.info, visit.outline.n_prompt
    shot = visit.ask(snapshot, visit.layer, visit.head, visit.position)
    playing = visit.read(PLAY)
    if playing:
        goes_on = playing == "prefill" and not visit.outline.stop_reason
        after = actions.generate(visit.run, 1) | go(play="decode") if goes_on else go(play=None)
        visit.next_step = (after, SWEEP)
    best, generated = shot.prediction[0], visit.tokens[n_prompt:]
    named_best = w.named(best.token, "generated" if best.token.id == shot.drawn else "ink")
    finding = w.say(
        "After ",
        w.named(visit.token),
        ", the likeliest next token is ",
        named_best,
        ", with a probability of ",
        w.strong(percent(best.probability)),
        ".",
        _draw(visit, shot),
    )
    if playing == "decode":
        finding = w.say(
            "Now only the new token's row is computed. The model has kept what it needs from the "
            "earlier rows."
        )
    focus = (visit.position, visit.layer, visit.head)
    greedy = visit.run.sampling.temperature == 0
    last = [(" ", w.named(token, "generated")) for token in generated[-LAST_SHOWN:]]
    return Slide(
        "Each row is one token, a piece of your text, on its way through the model. The bars are "
        "its real numbers. Click any step to open it.",
        el(
            "div.whole-pass",
            diagram(shot, visit.tokens, n_prompt, info, focus, playing),
            summary(shot, visit.tokens, info, visit.position),
        ),
        finding,
        [
            w.pill("■ Stop", go(play=None))
            if playing
            else w.pill("▶ Play one step", go(play="prefill", token=None)),
            w.pill("Always take the top token", go(temperature=None if greedy else 0), greedy),
        ],
        {
            "tokens_in": plural(len(visit.tokens), "token"),
            "parameters": f"{info.parameters:,}",
            "best": named_best,
            "probability": percent(best.probability),
            "write_more": actions.generate(visit.run, 3),
            "has_output": bool(generated),
            "output": el("span", "…" * (len(generated) > LAST_SHOWN), last),
        },
    )


def _draw(visit: Visit, shot: Snapshot) -> Child:
    """What follows the token, if that is not the likeliest one."""
    drawn = next((c for c in shot.prediction[1:] if c.token.id == shot.drawn), None)
    if drawn is None:
        return None
    index, draws = visit.position + 1 - visit.outline.n_prompt, visit.run.draws
    name, rank = w.named(drawn.token, "generated"), f" rank {drawn.rank:,}."
    if index >= len(draws):
        return " But tokens are sampled, and this time chance picks ", name, "."
    if visit.ask(sampled_by_other_model, range(index, index + 1)):
        return " Before the model was changed, it sampled ", name, ", which now has", rank
    how = " You chose " if draws[index].random is None else " The draw picked "
    return how, name, f" (rank {drawn.rank:,})."


def _shapes(visit: Visit) -> Node:
    info, n, layer = visit.info, len(visit.tokens), visit.info.layers[visit.layer]
    shot = visit.ask(snapshot, visit.layer, visit.head, visit.position)
    stream, heads = f"{n} × {info.d_model}", layer.n_heads
    kv_heads, d_key, d_value = (
        heads if layer.linear else info.n_kv_heads,
        shot.key.shape[1],
        shot.value.shape[1],
    )
    experts = f"{layer.n_chosen} × " * bool(layer.n_experts)
    stages = [
        ("Tokens", f"{n}", "an id for each piece of text"),
        ("Embedding", stream, "a vector for each token"),
        ("Queries", f"{heads} × {n} × {d_key}", "what each token looks for"),
        ("Keys", f"{kv_heads} × {n} × {d_key}", "what each token offers"),
        ("Values", f"{kv_heads} × {n} × {d_value}", "what each token hands over"),
        ("State", f"{heads} × {d_key} × {d_value}", "a memory of the text so far")
        if layer.linear
        else ("Attention", f"{heads} × {n} × {n}", "how much each token reads from each"),
        ("Feed-forward", f"{n} × {experts}{layer.d_ffn}", "each token, processed by itself"),
        ("Stream", stream, "the embedding plus all additions"),
        ("Logits", f"1 × {info.vocab_size}", "a score for every possible next token"),
    ]
    best = candidate_bars(visit.ask(likeliest, visit.position, 10), None)
    return w.stack(
        w.say(
            f"{presets.short_name(info.name)} consists of {short_count(info.parameters)} learned "
            "numbers, called parameters. They form a table with a row for every token, and the "
            f"matrices of {plural(info.n_layers, 'layer')}. A shape such as ",
            w.strong(stream),
            f" means {plural(n, 'vector')} of {info.d_model} numbers each.",
        ),
        w.columns(
            "3fr 2fr",
            table(pd.DataFrame(stages, columns=["stage", "shape", "what it holds"]), "shapes"),
            w.chart(best, "The ten likeliest next tokens", "target", height=300, also=go("logits")),
        ),
    )


PAGE = Page(
    "",
    "Overview",
    "How does a model choose the next word?",
    show,
    [
        Fold("shapes", "The shapes for the whole text, and the ten likeliest tokens", _shapes),
        code_fold(
            "model.transformer:Transformer.forward",
            "model.transformer:Transformer.run_layers",
            "model.block:Block.__call__",
            "model.transformer:Transformer.logits",
        ),
    ],
    pickers=("layer", "head"),
    options=OPTIONS,
    views=[
        View("pass", "The whole model", _whole_pass),
        View("layers", "Why many layers?", layers.show),
        View("journey", "Follow one token", journey.show),
    ],
)
