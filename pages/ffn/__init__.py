"""The feed-forward network."""

import numpy as np

from inference.analyses.ffn import Neurons, supporter
from inference.base.arrays import Array, largest
from pages.ffn import neuron, without
from pages.ffn.figures import activation_curve, out_of_view
from pages.ffn.options import FIND, NEURON, OPTIONS
from ui.components import widgets as w
from ui.components.code_listing import code_fold
from ui.components.placeholders import part
from ui.state.page_visit import Facts, Fold, Page, RedirectError, Slide, View, Visit, show_view
from viz.arithmetic import printed
from viz.charts import ranked_bars
from viz.markup import Go, Node, el, go
from viz.numbers import fixed, percent
from viz.vectors import bars


def show(visit: Visit) -> Slide:
    if visit.read(FIND):
        raise RedirectError(go(find=None, view=None) | (_to_supporter(visit) or go()))
    return show_view(visit)


def _inside(visit: Visit) -> Slide:
    found, index = neuron.chosen(visit)
    energy = np.sort(found.active.astype(np.float64) ** 2)[::-1].cumsum()
    half, n = int(np.searchsorted(energy, energy[-1] / 2)) + 1, len(found.active)
    subject = "The feed-forward network (FFN)"
    if found.expert is not None:
        subject = f"Expert {found.expert}, one of this layer's FFNs,"
    is_dense = len(visit.info.routed_layers) < visit.info.n_layers
    return Slide(
        f"Attention moves information between tokens. {subject} then computes something new from"
        " it, for each token by itself.",
        w.stack(
            w.target("stages", _stages(visit, found)),
            w.columns(
                "1fr 200px 364px",
                w.target("activation", _activation(visit, found, index)),
                w.target("strongest", _strongest(found, index)),
                w.target("neuron", part(visit, neuron.panel)),
            ),
        ),
        w.say(
            ("For ", w.named(visit.token), f" in layer {visit.layer}, the strongest "),
            w.strong(f"{half:,} of {n:,} neurons", "ffn"),
            f" ({percent(half / n)}) carry half of the total activity (the sum of squares).",
        ),
        [
            *(
                w.pill(f"Expert {expert}", go(pick=i, neuron=None), expert == found.expert, "ffn")
                for i, expert in enumerate(found.experts[:4])
            ),
            w.pill("Find the neuron behind the next token", go(find=1)) if is_dense else None,
            w.unfold("Work one neuron out", "numbers"),
        ],
        _facts(visit, found, index),
    )


def _to_supporter(visit: Visit) -> Go | None:
    found = visit.ask(supporter, visit.position)
    return go(layer=found.layer, neuron=found.index, pick=None) if found else None


def _facts(visit: Visit, found: Neurons, index: int) -> Facts:
    def is_supporter() -> bool:
        """Only a neuron that the link names can be the one that was searched for."""
        best = _to_supporter(visit) if visit.has(NEURON) else None
        return best is not None and visit.shows(best)

    def favourite() -> Node | None:
        best = visit.ask(supporter, visit.position)
        return w.named(best.token, "generated") if best else None

    x = printed(found.before[index], 3)
    return {
        "d_ffn": f"{len(found.active):,}",
        "activation": visit.info.activation,
        "neuron": str(index),
        "input": x.text,
        "activated": neuron.activated(visit, found, x, 3).text,
        "negative": f"{(found.before < 0).mean():.0%}",
        "is_supporter": is_supporter,
        "supported": favourite,
    }


def _stages(visit: Visit, found: Neurons) -> Node:
    def stage(name: str, how: str, values: Array, colour: str) -> Node:
        title = el("div", w.strong(name, colour), " ", el("span.shape", f"{len(values):,}"))
        return el("div", title, el("span.note", how), bars(values, colour))

    info, d_ffn = visit.info, len(found.active)
    return el(
        "div.stages",
        stage(
            "Input", "the token's vector" + ", normed" * info.norm_before, found.normed, "stream"
        ),
        stage("Up projection", f"by a {d_ffn} × {info.d_model} matrix", found.before, "ffn"),
        stage("Activation", f"{info.activation} of each number", found.bent, "ffn"),
        stage("Gate", "× a second up projection", found.active, "ffn") if info.gated else None,
        stage("Down projection", f"by a {info.d_model} × {d_ffn} matrix", found.added, "stream"),
    )


def _activation(visit: Visit, found: Neurons, index: int) -> Node:
    beyond = out_of_view(found, index)
    aside = "dots are neurons" + f"; {beyond:,} more to the left" * bool(beyond)
    return w.stack(
        w.heading(visit.info.activation, aside),
        w.chart(activation_curve(found, index), "The activation curve", "neuron"),
    )


def _strongest(found: Neurons, index: int) -> Node:
    best = largest(np.abs(found.active), 7)
    values = found.active[best]
    colours = ["ffn" if i == index else "neutral" for i in best]
    figure = ranked_bars(
        [str(i) for i in best], values, [fixed(v, 1) for v in values], "output", colours, best
    )
    low, high = min(0.0, float(values.min())), max(0.0, float(values.max()))
    room = 0.7 * (high - low or 1.0)  # the chart is narrow, so its figures take much of it
    figure.layout.xaxis.range = [low - room * (low < 0), high + room * (high > 0)]
    return w.stack(
        w.heading("Strongest neurons"), w.chart(figure, "The strongest neurons", "neuron")
    )


PAGE = Page(
    "ffn",
    "FFN",
    "What does each token work out on its own?",
    show,
    [
        Fold("numbers", "One neuron, worked out", neuron.numbers),
        code_fold("model.ffn:FeedForward.__call__"),
    ],
    pickers=("layer",),
    options=OPTIONS,
    views=[
        View("inside", "Inside one FFN", _inside),
        View("without", "Take it out", without.show),
    ],
)
