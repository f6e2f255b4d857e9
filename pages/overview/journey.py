"""One token from its id to the logits, with every shape, and the sum that its stream is."""

import numpy as np

from inference.analyses.journey import FIRST, Journey, journey
from inference.base.arrays import Array
from pages.overview.options import DIMENSION
from ui.components import controls
from ui.components import widgets as w
from ui.state.page_visit import Slide, Visit
from viz.markup import Child, Node, el, go
from viz.numbers import fixed
from viz.vectors import bars

PLACES = 3
STAGES = {  # tap: what to call it, its colour, the page that explains it
    "embedding": ("Embedding", "stream", "embeddings"),
    "resid_pre": ("Stream that enters layer {layer}", "stream", "residual"),
    "q": ("Queries (heads × numbers)", "query", "qkv"),
    "k": ("Keys", "key", "qkv"),
    "v": ("Values", "value", "qkv"),
    "attn_weights": ("Attention (heads × tokens)", "attention", "attention"),
    "head_out": ("What the heads read", "attention", "attention"),
    "attn_out": ("+ What attention adds", "attention", "residual"),
    "ffn_act": ("Feed-forward neurons", "ffn", "ffn"),
    "experts": ("The numbers of its experts", "ffn", "experts"),
    "ffn_out": ("+ What feed-forward adds", "ffn", "residual"),
    "final": ("Stream after the last layer", "stream", "residual"),
    "logits": ("Logits (a score per token)", "generated", "logits"),
}
OUTSIDE_THE_LAYER = ("embedding", "final", "logits")


def show(visit: Visit) -> Slide:
    found = visit.ask(journey, visit.layer, visit.head, visit.position)
    parts = _parts(visit, found)
    error = float(np.abs(sum(vector for _, vector in parts) - found.final).max())
    shapes = w.stack(
        w.heading(("Every shape of ", w.named(visit.token)), f"Bars: up to {FIRST} numbers"),
        el("div.journey.flow", _id_row(visit), [_row(visit, found, name) for name in found.stages]),
    )
    return Slide(
        "A token's vector is called its stream. Each layer adds two results to it, so the stream "
        "keeps its shape from the first layer to the last.",
        w.columns(
            "1fr 340px",
            w.target("shapes", shapes),
            w.target("additions", _additions(visit, found)),
        ),
        w.say(
            f"The embedding plus all {2 * visit.info.n_layers} additions",
            " and your patch" * bool(found.patched.any()),
            f" give the last stream. Over its {len(found.final):,} numbers, the largest rounding "
            "error is ",
            w.strong(fixed(error, 5) if error >= 1e-5 else "below 0.00001"),
            ".",
        ),
        [],
    )


def _id_row(visit: Visit) -> Node:
    cells = el("span.name.ink", "Token id"), el("b", str(visit.token.id)), el("span.shape", "1")
    return el("button", cells, go=go("tokens"))


def _row(visit: Visit, found: Journey, name: str) -> Node:
    stage, (title, colour, page) = found.stages[name], STAGES[name]
    title += " + position" * (name == "embedding" and not visit.info.rope)
    content = bars(stage.first, colour)
    if name == "experts":
        content = el("b", " ".join(map(str, stage.first[:4].tolist())), " …" * (stage.shape[0] > 4))
    return el(
        f"button.{'in-layer' * (name not in OUTSIDE_THE_LAYER)}",
        el(f"span.name.{colour}", title.format(layer=visit.layer)),
        content,
        el("span.shape", "×".join(f"{size:,}" for size in stage.shape)),
        go=go(page),
    )


def _parts(visit: Visit, found: Journey) -> list[tuple[str, Array]]:
    def layers(first: int, last: int) -> str:
        return f"+ Layer {first}" if first == last else f"+ Layers {first}–{last}"

    layer, last = visit.layer, visit.info.n_layers - 1
    parts = [
        ("Embedding" + " + position" * (not visit.info.rope), found.embedding, True),
        (layers(0, layer - 1), found.earlier, layer > 0),
        (f"+ Attention in layer {layer}", found.attention, True),
        (f"+ Feed-forward in layer {layer}", found.ffn, True),
        (layers(layer + 1, last), found.later, layer < last),
        ("+ Your patch", found.patched, bool(found.patched.any())),
    ]
    return [(name, vector) for name, vector, exists in parts if exists]


def _additions(visit: Visit, found: Journey) -> Node:
    at = visit.read(DIMENSION.below(len(found.final)))
    printed = [(name, round(float(vector[at]), PLACES)) for name, vector in _parts(visit, found)]
    lines: list[tuple[Child, str]] = [(name, fixed(x, PLACES)) for name, x in printed]
    total = fixed(sum(x for _, x in printed), PLACES)
    recorded = fixed(float(found.final[at]), PLACES)
    return w.panel(
        f"Number {at} of the stream",
        w.sums(*lines, ("= Sum", total)),
        w.note(
            "After the last layer, the model holds ",
            w.strong(recorded),
            "." if recorded == total else ". The difference comes from rounding.",
        ),
        w.row(controls.entry(DIMENSION, f"0 to {len(found.final) - 1}", "Another number")),
    )
