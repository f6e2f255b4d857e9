"""What unfolds below the attention page's picture."""

import numpy as np
import pandas as pd

from inference.analyses.attention import joined, projection
from inference.analyses.heads import find_heads, whole_map
from inference.base.arrays import Array, largest
from pages.attention import linear, row, tiles
from pages.attention.cell import chosen_cell
from pages.attention.example import on_show, row_option
from pages.attention.linear import Builder, unless_linear
from pages.attention.options import ELEMENT, VECTOR
from ui.components import controls
from ui.components import widgets as w
from ui.components.code_listing import code_fold
from ui.components.tables import table
from ui.components.worked_examples import printed_dot, product_strips, product_table, shaded_text
from ui.state.page_visit import Fold, Visit
from viz.arithmetic import printed, total
from viz.charts import dense_grid, ranked_bars
from viz.markup import Node, el, go
from viz.numbers import fixed, percent, plural
from viz.theme import axis


def _tiles(visit: Visit) -> Node:
    is_above = visit.view.name == "tiles"
    picture = el("div.tiles-fold", tiles.picture(visit)) if not is_above else None
    return w.stack(picture, tiles.explanation(visit))


def _text(visit: Visit) -> Node:
    cell = chosen_cell(visit)
    weights = cell.shown_weights[cell.row]
    found = visit.ask(whole_map, visit.layer, visit.head, cell.hides_sink)
    zoom = {"fixedrange": False}
    steps = {"dx": found.block, "dy": found.block}
    figure = dense_grid(
        found.weights,
        axis("key position", **zoom),
        axis("query position", **zoom),
        "attention",
        **steps,
    )
    pooled = f"each cell is the largest of {found.block} × {found.block}; " * (found.block > 1)
    return w.columns(
        "1fr 1fr",
        w.stack(
            w.heading(
                ("What ", w.named(visit.token, "query"), " reads"),
                "a stronger colour is a larger weight; click a token to make it the query",
            ),
            shaded_text(
                visit,
                weights / max(weights.max(), 1e-9),
                [percent(x) for x in weights],
                "attention",
                row_option(visit),
                len(weights),
            ),
        ),
        w.stack(
            w.heading("The whole grid", f"{pooled}drag to zoom"),
            w.chart(figure, "Attention over the whole text", height=380),
        ),
    )


def _origins(visit: Visit) -> Node:
    info, which = visit.info, visit.read(VECTOR)
    element, name = visit.read(ELEMENT.below(info.d_head)), VECTOR.choices[which].lower()
    found = visit.ask(projection, visit.layer, visit.head, visit.position, which, element)
    index, pieces = found.start + element, len(found.whole) // info.d_head
    vector, weights = (
        ("normed vector" if info.norm_before else "token's vector", found.normed, "stream"),
        (f"matrix row {index}", found.row, name),
    )
    products = printed_dot(found.normed, found.row, 4)
    comes_next = ", before RoPE" * (info.layers[visit.layer].rope and which != "v")
    return w.stack(
        w.say(
            "Three learned matrices turn the token's vector into its query, key and value."
            f" The {name} matrix is {len(found.whole)} × {info.d_model}: each of its rows makes one"
            f" number, and the result is cut into {plural(pieces, 'head')} of {info.d_head}."
        ),
        w.columns(
            "1fr 1fr",
            w.stack(
                controls.pills(VECTOR, which, name),
                w.vector("all heads", found.whole, name),
                w.vector(
                    f"{'head' if which == 'q' else 'KV head'} {found.start // info.d_head}",
                    found.whole[found.start :][: info.d_head],
                    name,
                ),
                controls.slider(ELEMENT, element, (0, info.d_head - 1, 1), eager=True),
                product_table(vector, weights, "projection"),
            ),
            w.panel(
                f"Element {element} of this head's {name}",
                product_strips(vector, weights, name),
                w.sums(
                    (f"Add the {info.d_model} products", products.text),
                    ("Add the bias", (products + printed(found.bias, 4)).rounded(4).line)
                    if found.bias
                    else None,
                    (
                        "Recorded" + (", before its norm" if found.is_normed_next else comes_next),
                        fixed(found.whole[index], 4),
                    ),
                    colour=name,
                ),
            ),
        ),
    )


def _together(visit: Visit) -> Node:
    info, found = visit.info, visit.ask(joined, visit.layer, visit.position)
    groups = [
        el(
            "div",
            w.row(
                w.pill(str(h), go(head=h), h == visit.head, "query")
                for h in range(info.n_heads)
                if info.kv_head(h) == kv
            ),
            w.strong(f"KV head {kv}", "key"),
        )
        for kv in range(info.n_kv_heads)
    ]
    group = info.n_heads // info.n_kv_heads
    sharing = (
        f"Each set of keys and values serves {group} query heads, which keeps the cache small."
        if group > 1
        else ("In this model every query head has keys and values of its own.")
    )
    at = int(np.abs(found.added).argmax())
    shares = found.shares[:, at]
    parts = total(printed(x, 3) for x in shares).rounded(3)
    with_bias = (parts + printed(found.bias[at], 3)).rounded(3)
    names = [f"head {h}" for h in range(info.n_heads)]
    colours = ["attention" if h == visit.head else "neutral" for h in range(info.n_heads)]
    figure = ranked_bars(
        names,
        shares,
        [fixed(x) for x in shares],
        f"added to dimension {at}",
        colours,
        range(info.n_heads),
    )
    return w.stack(
        w.say(f"Query head {visit.head} reads KV head {info.kv_head(visit.head)}. {sharing}"),
        el("div.head-groups", groups),
        w.columns(
            "1fr 1fr",
            w.panel(
                "From the heads back to the token's vector",
                w.note(
                    f"The {info.n_heads} outputs are placed side by side. The output projection "
                    f"({info.d_model} × {found.outputs.size}) turns them into one vector, which is"
                    " added to the token's vector."
                ),
                w.note("That vector is rescaled before it is added. The numbers here include this.")
                if found.rescaled
                else None,
                w.vector(f"head {visit.head}", found.outputs[visit.head], "attention"),
                w.vector("side by side", found.outputs.ravel(), "attention"),
                w.vector("added", found.added, "stream"),
                w.sums(
                    (f"Dimension {at}: add the heads' parts", parts.text),
                    ("Add the bias", with_bias.line) if found.bias.any() else None,
                    ("Recorded", fixed(found.added[at])),
                ),
            ),
            w.chart(
                figure,
                "Each head's part of the largest dimension",
                "head",
                height=max(280, 22 * info.n_heads),
            ),
        ),
    )


def _finder(visit: Visit) -> Node:
    found, n_heads = visit.ask(find_heads), visit.info.n_heads

    def ranking(title: str, meaning: str, scores: Array) -> Node:
        best = [divmod(i, n_heads) for i in largest(scores.ravel(), 6)]
        values = [scores[head] for head in best]
        figure = ranked_bars(
            [f"{a}.{b}" for a, b in best],
            values,
            [percent(v) for v in values],
            "mean attention weight",
            "attention",
            best,
        )
        return w.stack(
            w.heading(title, meaning),
            w.chart(
                figure,
                f"The strongest {title} heads",
                "layer",
                "head",
                height=210,
                also=go(key=None),
            ),
        )

    layers, heads = np.indices(found.sink.shape).reshape(2, -1)
    measures = {"previous": found.previous, "induction": found.induction, "sink": found.sink}
    frame = pd.DataFrame(
        {"layer": layers, "head": heads} | {k: v.ravel() for k, v in measures.items()}
    )
    return w.stack(
        w.say(
            f"To find out what each head does, the model reads {found.length} random tokens twice."
            " Heads are named layer.head. Click one to open it."
        ),
        w.columns(
            "1fr 1fr 1fr",
            ranking("Previous-token", "reads the token just before", found.previous),
            ranking("Induction", "reads what followed this token last time", found.induction),
            ranking("Sink", "reads the first token", found.sink),
        ),
        w.row(w.pill("Test the induction heads", go("experiments", view="induction"))),
        table(frame, "heads", dict.fromkeys(measures, ".3f")),
    )


_FULL_CODE = code_fold(
    "model.attention:attend", "model.attention:Attention", "model.positions:causal_mask"
)
_LINEAR_CODE = code_fold("model.delta:delta_rule", "model.delta:DeltaAttention")


def _fold(name: str, title: str, build: Builder) -> Fold:
    """A fold speaks of the same text as the picture."""
    return Fold(name, title, lambda visit: build(on_show(visit)))


FOLDS = (
    _fold("text", "This head over the whole text", unless_linear(_text)),
    _fold(
        "numbers", "Every number of a row and a cell", unless_linear(row.numbers, linear.numbers)
    ),
    _fold("origins", "Where the query, key and value come from", unless_linear(_origins)),
    _fold("together", "How the heads work together", unless_linear(_together)),
    Fold("finder", "Find heads by what they do", _finder),
    _fold("tiles", "Attention in tiles: why it works, and its code", unless_linear(_tiles)),
    Fold("code", "The code", unless_linear(_FULL_CODE.build, _LINEAR_CODE.build)),
)
