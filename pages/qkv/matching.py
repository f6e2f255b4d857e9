"""What queries and keys are for: one query against the keys, and the same for every head."""

import numpy as np

from inference.analyses.qkv import Matching, matching
from pages.qkv.figures import shown_heads
from ui.components import widgets as w
from ui.state.page_visit import Visit
from viz.charts import grid
from viz.markup import Node, el
from viz.numbers import percent, plural
from viz.vectors import bars


def found_at(visit: Visit) -> Matching:
    return visit.ask(matching, visit.layer, visit.head, visit.position)


def favourite(visit: Visit) -> Node:
    return w.named(visit.tokens[int(found_at(visit).favourites[visit.head])], "key")


def largest_share(visit: Visit) -> str:
    return percent(float(found_at(visit).shares[visit.head].max()))


def different_favourites(visit: Visit) -> str:
    count = len(set(found_at(visit).favourites.tolist()))
    return "the same token" if count == 1 else plural(count, "different token")


def finding(visit: Visit) -> Node:
    return w.say(
        f"In head {visit.head}, the query of ",
        w.named(visit.token, "query"),
        " matches the key of ",
        favourite(visit),
        " best, so that token's value makes up ",
        w.strong(largest_share(visit), "attention"),
        " of what the head reads.",
    )


def picture(visit: Visit) -> Node:
    found = found_at(visit)
    labels, reach = visit.labels(found.shown), float(np.abs(found.keys).max())
    query = el(
        "div.strip",
        el("span.name.query", "query of ", el("bdi", visit.token.label)),
        bars(found.query, "query"),
        el("span.note", "share", style="text-align:right"),
    )
    keys = [
        el(
            "div.strip",
            el("span.name.key", "key of ", el("bdi", label)),
            bars(key, "key", reach),
            el("b", percent(share) if share >= 0.001 else "<0.1%"),
        )
        for label, key, share in zip(labels, found.keys, found.shares[visit.head], strict=True)
    ]
    heads = shown_heads(len(found.shares), visit.head)
    shares = found.shares[heads.start : heads.stop]
    figure = grid(
        shares,
        [f"head {head}" for head in heads],
        labels,
        ("", ""),
        "attention",
        [[f"{share:.0%}" for share in row] for row in shares] if len(heads) <= 12 else None,
        [[[head]] * len(labels) for head in heads],
        marked=(heads.index(visit.head), None),
    )
    is_part = len(labels) < found.n_readable
    aside = f"The {len(labels)} most read of {found.n_readable:,} tokens" if is_part else None
    left = w.stack(w.heading(f"Head {visit.head} compares", aside), query, keys)
    right = w.stack(
        w.heading("Every head searches by itself", "share read from each token"),
        w.chart(figure, "The share that each head reads from each token", "head"),
    )
    return el(
        "div.stack.qkv-match",
        w.columns("1fr 1fr", w.target("match", left), w.target("heads", right)),
    )
