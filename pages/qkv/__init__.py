"""A token's vector becomes its query, key and value."""

import pandas as pd

from inference.analyses.qkv import NAMES
from pages.qkv import matching, number
from pages.qkv.figures import diagram
from pages.qkv.options import OPTIONS
from ui.components import widgets as w
from ui.components.code_listing import code_fold
from ui.components.tables import table
from ui.state.page_visit import Facts, Fold, Page, Slide, View, Visit, show_view
from viz.markup import Node, el, go
from viz.numbers import fixed, memory, plural


def _matrices(visit: Visit) -> Slide:
    chosen = number.chosen(visit)
    caption = (
        w.named(visit.token),
        el("div.note", f"Its vector in layer {visit.layer}, scaled to a standard size"),
    )
    return _slide(visit, diagram(chosen.found, visit.head, caption), number.finding(visit, chosen))


def _one_number(visit: Visit) -> Slide:
    chosen = number.chosen(visit)
    return _slide(visit, number.picture(visit, chosen), number.finding(visit, chosen))


def _match(visit: Visit) -> Slide:
    return _slide(visit, matching.picture(visit), matching.finding(visit))


def _has_no_keys(visit: Visit) -> str | None:
    why = f"Layer {visit.layer} uses linear attention, which keeps no keys to match."
    return why if visit.is_linear else None


def _slide(visit: Visit, picture: Node, finding: Node) -> Slide:
    full = visit.info.nearest_cached_layer(visit.layer)
    to_full = w.pill(f"Go to layer {full}, which has full attention", go(layer=full, head=None))
    return Slide(
        "Before tokens can read from each other, each one turns its vector into three new vectors: "
        "a query, a key and a value.",
        picture,
        finding,
        [to_full if visit.is_linear else None, w.unfold("Why do heads share keys?", "sharing")],
        _facts(visit, number.chosen(visit)),
    )


def _facts(visit: Visit, chosen: number.Number) -> Facts:
    query, key, _ = chosen.found.parts.values()
    return {
        "heads_here": str(visit.info.layers[visit.layer].n_heads),
        "query_numbers": f"{query.numbers.size:,}",
        "query_size": str(query.numbers.shape[1]),
        "group": str(key.heads_per_piece),
        "row": f"{chosen.row:,}",
        "number": w.strong(fixed(chosen.value, number.PLACES), chosen.name),
        "favourite": lambda: matching.favourite(visit),
        "share": lambda: matching.largest_share(visit),
        "favourites": lambda: matching.different_favourites(visit),
        "kept": f"{_kept_per_token(visit, visit.info.n_kv_heads):,}",
        "kept_unshared": f"{_kept_per_token(visit, visit.info.n_heads):,}",
    }


def _kept_per_token(visit: Visit, kv_heads: int) -> int:
    """The numbers of a token's keys and values in one layer."""
    return 2 * kv_heads * visit.info.d_head


def _sharing(visit: Visit) -> Node:
    info, layers = visit.info, len(visit.info.cached_layers)
    designs = {
        info.n_heads: "Multi-head attention: each head has its own",
        1: "Multi-query attention: all heads share one",
    }
    designs.setdefault(info.n_kv_heads, "Grouped-query attention: a group shares one")
    rows = [
        (
            design + " (this model)" * (count == info.n_kv_heads),
            count,
            _kept_per_token(visit, count),
            memory(_kept_per_token(visit, count) * layers * info.value_bytes),
        )
        for count, design in sorted(designs.items(), reverse=True)
    ]
    titles = ["key and value", "KV heads", "numbers per token and layer", "memory per token"]
    return w.stack(
        w.say(
            "A token uses its ",
            w.term("query"),
            " once. But every later token needs its ",
            w.term("key"),
            " and its ",
            w.term("value"),
            ", so the model keeps those in memory and reads them again for each new token. When "
            "heads share a key and a value, there is less to keep and to read. Each head still "
            "has its own query, so the heads can still find different tokens.",
        ),
        table(pd.DataFrame(rows, columns=titles), "sharing"),
        w.note(
            f"Calculated: 2 vectors × KV heads × {info.d_head} numbers, in "
            f"{plural(layers, 'layer')} with full attention, at {info.value_bytes} bytes per "
            "number. The design is chosen before training."
        ),
    )


def _numbers(visit: Visit) -> Node:
    parts = number.chosen(visit).found.parts
    frame = pd.DataFrame(
        {NAMES[which]: pd.Series(part.numbers[part.piece]) for which, part in parts.items()}
    )
    return w.stack(
        w.note(f"What the three matrices give for head {visit.head} of layer {visit.layer}."),
        table(frame.rename_axis("number").reset_index(), "qkv"),
    )


def _code(visit: Visit) -> Node:
    full = ("model.attention:Attention.project", "model.attention:Attention.split_heads")
    linear = ("model.delta:DeltaAttention.prepare", "model.delta:DeltaAttention.split")
    fold = code_fold(*(linear if visit.is_linear else full), "model.linear:Linear.__call__")
    return fold.build(visit)


PAGE = Page(
    "qkv",
    "QKV",
    "What does a token ask, and what does it offer?",
    show_view,
    [
        Fold("sharing", "Why heads share keys and values", _sharing),
        Fold("number", "Every product behind the chosen number", number.all_products),
        Fold("numbers", "All numbers of this head", _numbers),
        Fold("code", "The code", _code),
    ],
    pickers=("layer", "head"),
    options=OPTIONS,
    views=[
        View("matrices", "Three matrices", _matrices),
        View("number", "Work one number out", _one_number),
        View("match", "Match the query with the keys", _match, _has_no_keys),
    ],
)
