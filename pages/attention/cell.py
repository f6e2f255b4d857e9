"""The chosen cell of the attention grid, and its row as a calculator works it out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from inference.analyses.attention import Head, head, without_sink
from inference.base.arrays import Array
from pages.attention.options import HIDE_SINK, KEY, STEP
from ui.components.worked_examples import Operand, printed_products
from ui.state.own_property import own_property
from ui.state.page_visit import Visit
from viz.arithmetic import Printed, constant, printed

PLACES = 4


@dataclass(frozen=True)
class Entry:
    """One key of the row. Each number is calculated from the printed ones before it."""

    dot: Printed
    score: Printed
    power: Printed
    weight: Printed
    value: Printed  # one dimension of this key's value
    product: Printed


@dataclass(frozen=True)
class Cell:
    head: Head
    row: int  # index into head.rows
    key: int  # position
    seen: range  # the keys that the mask lets this query see
    hides_sink: bool
    shown_weights: Array  # [row, key]
    query: Operand
    key_vector: Operand

    @property
    def weights(self) -> Array:
        weights: Array = self.head.weights[self.row]
        return weights

    @property
    def divisor(self) -> Printed:
        return constant(1 / self.head.scale)

    @own_property
    def mixed(self) -> Array:
        """The head's output, before any gate or edit."""
        mixed: Array = self.weights.astype(np.float64) @ self.head.values
        return mixed

    @own_property
    def dimension(self) -> int:
        """The dimension of the output that is worked out: its largest."""
        return int(np.abs(self.mixed).argmax())

    def dot(self, key: int) -> Printed:
        return printed(printed_products(self.query[1], self.head.keys[key]).sum(), PLACES)

    def score(self, key: int) -> Printed:
        return (self.dot(key) / self.divisor).rounded(PLACES)

    def offset(self, keys: range) -> int:
        """Subtracted from every score if e^score would be unwieldy. It changes no weight."""
        best = float(self.head.scores[self.row, keys].max())
        return 0 if 0 <= best < 9 else math.floor(best) - 1

    def softmax(self, keys: range) -> tuple[dict[int, Entry], Printed]:
        """These keys' entries, and the sum of their powers."""
        offset, scores = self.offset(keys), {key: self.score(key) for key in keys}
        places = PLACES + max(0, len(str(len(keys))) - 1)  # or many small powers would be lost
        powers = {
            key: (score - offset if offset else score).exp().rounded(places)
            for key, score in scores.items()
        }
        total, entries = printed(sum(map(float, powers.values())), places), {}
        for key, power in powers.items():
            weight = (power / total).rounded(PLACES)
            value = printed(self.head.values[key, self.dimension], 3)
            product = (weight * value).rounded(PLACES)
            entries[key] = Entry(self.dot(key), scores[key], power, weight, value, product)
        return entries, total


def together(entries: Sequence[Entry], powers: Printed) -> tuple[Printed, Printed, Printed]:
    """The power, weight and product of many keys. Their rounded weights would not add up."""
    power = printed(sum(float(entry.power) for entry in entries), powers.places)
    mix = sum(float(entry.power) * float(entry.value) for entry in entries) / float(powers)
    return power, (power / powers).rounded(PLACES), printed(mix, PLACES)


def hides_sink(visit: Visit) -> bool:
    """Only the softmax step hides it: the other steps, and the mix, need the real numbers."""
    return visit.read(HIDE_SINK) and visit.read(STEP) == "softmax"


def chosen_cell(visit: Visit, may_hide: bool = True) -> Cell:
    """The visitor's cell; failing that, the key that the token at the focus reads most."""
    found = visit.ask(head, visit.layer, visit.head, visit.position)
    row, hides = found.rows.index(visit.position), may_hide and hides_sink(visit)
    weights = without_sink(found.weights) if hides else found.weights
    key = visit.read(KEY.below(len(visit.tokens), int(weights[row].argmax())))
    query = (f"query {visit.token.label}", found.queries[row], "query")
    key_vector = (f"key {visit.tokens[key].label}", found.keys[key], "key")
    visible = np.flatnonzero(found.visible[row])
    seen = range(int(visible[0]), int(visible[-1]) + 1)
    return Cell(found, row, key, seen, hides, weights, query, key_vector)
