"""The numbers that the guide speaks of, from the same cell as the picture."""

from dataclasses import replace

import numpy as np

from inference.analyses.logits import likeliest
from inference.base.arrays import softmax
from pages.attention.cell import Cell
from ui.components import widgets as w
from ui.components.worked_examples import probability_when_scaled
from ui.state.actions import use_edits
from ui.state.page_visit import Facts, Visit
from viz.markup import Go, Node
from viz.numbers import fixed, percent


def with_head_factor(visit: Visit, factor: float) -> Go:
    return use_edits(visit.run.edits.with_factor(visit.layer, visit.head, factor))


def finding_when_off(visit: Visit) -> Node:
    """A head that is off still computes its weights, so only the prediction can show the change."""
    plain = replace(visit.run, edits=visit.run.edits.with_factor(visit.layer, visit.head, 1))
    best = visit.ask_about(plain, likeliest, visit.position, 1)[0]
    return w.say(
        "This head is off, so what it reads is not used. The probability of ",
        (w.named(best.token, "generated"), " after ", w.named(visit.token, "query")),
        f" goes from {percent(best.probability)} to ",
        w.strong(percent(probability_when_scaled(visit, visit.head, 0))),
        ".",
    )


def facts(visit: Visit, cell: Cell) -> Facts:
    edits, scores = visit.run.edits, cell.head.scores[cell.row].astype(np.float64)
    dots = scores / cell.head.scale
    unscaled = softmax(dots[cell.seen])

    return {
        "token": w.named(visit.token, "query"),
        "key": w.named(visit.tokens[cell.key], "key"),
        "weight": f"{cell.shown_weights[cell.row, cell.key]:.0%}",
        "real_weight": f"{cell.weights[cell.key]:.0%}",
        "dot": fixed(dots[cell.key], 1),
        "score": fixed(scores[cell.key], 1),
        "divisor": cell.divisor.text,
        "largest_weight": percent(cell.weights.max()),
        "largest_unscaled": percent(unscaled.max()),
        "n_visible": f"{len(cell.seen):,}",
        "n_tokens": f"{len(visit.tokens):,}",
        "is_off": not edits.factor(visit.layer, visit.head),
        "switch_off": with_head_factor(visit, 0),
        "with_head": lambda: percent(probability_when_scaled(visit, visit.head, 1)),
        "without_head": lambda: percent(probability_when_scaled(visit, visit.head, 0)),
    }
