"""One neuron of the FFN: its arithmetic, where it is active, and what it promotes."""

import math
from collections.abc import Callable

import numpy as np
import pandas as pd

from inference.analyses.ffn import Neuron, Neurons, neuron, neurons
from pages.ffn.options import NEURON, PICK
from ui.components import widgets as w
from ui.components.tables import table
from ui.components.worked_examples import printed_dot, product_strips, product_table, shaded_text
from ui.state.page_visit import Visit
from viz.arithmetic import Printed, printed
from viz.markup import Node
from viz.numbers import fixed


def chosen(visit: Visit) -> tuple[Neurons, int]:
    pick = visit.read(PICK.below(max(1, visit.info.layers[visit.layer].n_chosen)))
    found = visit.ask(neurons, visit.layer, visit.position, pick)
    return found, visit.read(NEURON.below(len(found.active), int(np.abs(found.active).argmax())))


def one_neuron(visit: Visit) -> Neuron:
    found, index = chosen(visit)
    return visit.ask(neuron, visit.layer, visit.position, found.expert, index)


def _on_a_calculator(name: str, formula: str) -> Callable[[float], float]:
    """The model's activation in double precision, which a printed line needs."""
    if name == "SiLU":
        return lambda x: x / 2 * (1 + math.tanh(x / 2))  # x ÷ (1 + e^−x), without overflow
    if name == "ReLU":
        return lambda x: max(x, 0)
    if "tanh" in formula:
        return lambda x: x / 2 * (1 + math.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))
    return lambda x: x / 2 * (1 + math.erf(x / math.sqrt(2)))


def activated(visit: Visit, found: Neurons, x: Printed, places: int) -> Printed:
    name = visit.info.activation
    return x.through(name, _on_a_calculator(name, found.formula)).rounded(places)


def _lines(visit: Visit, x: Printed, places: int) -> list[tuple[str, str]]:
    found, index = chosen(visit)
    bent = activated(visit, found, x, places)
    if found.content is None:
        return [("Activation", bent.line)]
    gated = (bent * printed(found.content[index], places)).rounded(places)
    return [("Activation", bent.line), ("Gate", gated.line)]


def panel(visit: Visit) -> Node:
    (found, index), one = chosen(visit), one_neuron(visit)
    strength = np.abs(one.firing) / max(np.abs(one.firing).max(), 1e-9)
    return w.panel(
        f"Neuron {index}",
        w.sums(*_lines(visit, printed(found.before[index], 3), 3), colour="ffn"),
        w.note("Where it is active (a stronger colour is further from 0)"),
        shaded_text(visit, strength, [fixed(x) for x in one.firing], "ffn", "token", 200),
        w.note("Next tokens that it makes likelier, if no later layer acts"),
        w.chips(one.promoted[:4], "small"),
    )


def numbers(visit: Visit) -> Node:
    (found, index), one = chosen(visit), one_neuron(visit)
    vector, row = ("input vector", found.normed, "stream"), (f"matrix row {index}", one.row, "ffn")
    everything = {
        "neuron": range(len(found.before)),
        "input": found.before,
        "activated": found.bent,
    }
    if found.content is not None:
        everything |= {"second projection": found.content, "gated": found.active}
    products = printed_dot(found.normed, one.row, 4)
    x = (products + printed(one.bias, 4)).rounded(4)
    gate = "\ngated = activated × the same neuron's number from a second up projection"
    return w.stack(
        w.formula(f"{visit.info.activation}(x) = {found.formula}" + gate * visit.info.gated),
        w.columns(
            "1fr 1fr",
            w.panel(
                f"Neuron {index}",
                product_strips(vector, row, "ffn"),
                w.sums(
                    (f"Add the {len(one.row)} products", products.text),
                    ("Add the bias", x.line) if one.bias else None,
                    *_lines(visit, x, 4),
                    ("Recorded by the model", fixed(found.active[index], 4)),
                    colour="ffn",
                ),
            ),
            product_table(vector, row, "neuron"),
        ),
        w.heading("Every neuron"),
        table(pd.DataFrame(everything), "neurons"),
    )
