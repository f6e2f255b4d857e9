"""Every head switched off in turn: an estimate first, then exact values for the best heads."""

import numpy as np
import pandas as pd

from inference.analyses import head_sweep
from inference.analyses.experiments import importance
from inference.base.arrays import Array
from pages.experiments.options import EVERY_HEAD
from ui.components import widgets as w
from ui.components.placeholders import part
from ui.components.tables import table
from ui.state.page_visit import Visit
from viz.charts import grid
from viz.markup import Node, go
from viz.numbers import digits

BEST = 8  # heads


def show(visit: Visit) -> Node:
    found = visit.ask(head_sweep.sweep, visit.position)
    if found.is_exact:
        return _exact(visit, found.divergence)
    if visit.read(EVERY_HEAD):
        return _exact(visit, visit.ask(importance, visit.position))
    return w.stack(
        w.heading("An estimate", "for every head"),
        _chart(visit, found.divergence, "An estimate of how much each head matters"),
        w.say(
            "An exact answer needs one pass over the whole text for each head. To save time, each"
            f" head was switched off only for the selected token and the {head_sweep.ROWS - 1}"
            " tokens that it attends to most. So the estimate misses what a head does to the other"
            " tokens."
        ),
        part(visit, lambda _: _best(visit, found.divergence)),
    )


def _exact(visit: Visit, values: Array) -> Node:
    layer, head = _ranked(values)[0]
    return w.stack(
        w.heading("Exact values", "for every head"),
        _chart(visit, values, "How much each head matters"),
        w.say(
            "Each head was switched off alone. Head ",
            w.strong(f"{layer}.{head}", "attention"),
            " changes the prediction after ",
            w.named(visit.token),
            f" most: the KL divergence is {digits(values.max(), 3)} nats. That is the strongest"
            " colour.",
        ),
    )


def _best(visit: Visit, estimates: Array) -> Node:
    heads = _ranked(estimates)[:BEST]
    exact = visit.ask(head_sweep.exactly, visit.position, heads)
    names, top = [f"{layer}.{head}" for layer, head in heads], int(np.argmax(exact))
    values = {"estimate, nats": [estimates[each] for each in heads], "exact, nats": exact}
    return w.stack(
        w.heading("Exact values", f"for the {len(heads)} heads with the largest estimates"),
        w.say(
            "These heads were then switched off for the whole text, one at a time. Of them, head ",
            w.strong(names[top], "attention"),
            " changes the prediction after ",
            w.named(visit.token),
            f" most: the KL divergence is {digits(exact[top], 3)} nats.",
        ),
        table(pd.DataFrame({"head": names, **values}), "best-heads", dict.fromkeys(values, ".3f")),
        w.row(
            w.pill("Compute every head exactly", go(every_head=1)),
            w.note(f"This takes {estimates.size:,} passes over the text."),
        ),
    )


def _ranked(values: Array) -> tuple[tuple[int, int], ...]:
    """Each (layer, head), from the largest value down."""
    order = np.argsort(-values, axis=None, kind="stable").tolist()
    return tuple(divmod(at, values.shape[1]) for at in order)


def _chart(visit: Visit, values: Array, alt: str) -> Node:
    layers, heads = (range(n) for n in values.shape)
    figure = grid(
        values.T / max(float(values.max()), 1e-12),
        list(map(str, heads)),
        list(map(str, layers)),
        ("head", "layer"),
        "attention",
        None,
        [[[layer, head] for layer in layers] for head in heads],
        (visit.head, visit.layer),
        slant=0,
    )
    return w.wide(w.chart(figure, alt, "layer", "head", height=60 + 22 * len(heads)))
