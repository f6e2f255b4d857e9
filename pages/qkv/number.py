"""One number of a query, key or value, worked out as a dot product."""

from dataclasses import dataclass

import numpy as np

from inference.analyses.qkv import NAMES, Projected, Projections, projections
from pages.qkv.figures import clickable_bars
from pages.qkv.options import ELEMENT, VECTOR
from ui.components import controls
from ui.components import widgets as w
from ui.components.worked_examples import product_table
from ui.state.page_visit import Visit
from viz.markup import Child, Node, el, go
from viz.numbers import fixed, operand

SPELLED_OUT = 5  # products
PLACES = 4


@dataclass(frozen=True)
class Number:
    found: Projections
    which: str
    element: int

    @property
    def name(self) -> str:
        return NAMES[self.which]

    @property
    def part(self) -> Projected:
        return self.found.parts[self.which]

    @property
    def row(self) -> int:
        return self.part.piece * len(self.part.rows) + self.element

    @property
    def value(self) -> float:
        return round(float(self.part.numbers[self.part.piece, self.element]), PLACES)


def chosen(visit: Visit) -> Number:
    found = visit.ask(projections, visit.layer, visit.head, visit.position)
    which = visit.read(VECTOR)
    return Number(found, which, visit.read(ELEMENT.below(len(found.parts[which].rows))))


def finding(visit: Visit, number: Number) -> Node:
    return w.say(
        f"In head {visit.head}, number {number.element} of the {number.name} of ",
        w.named(visit.token, number.name),
        " is ",
        w.strong(fixed(number.value, PLACES), number.name),
        f": the dot product of its vector with row {number.row:,} of the {number.name} matrix",
        ", plus a bias" * (number.part.bias is not None) + ".",
    )


def picture(visit: Visit, number: Number) -> Node:
    part, name, normed = number.part, number.name, number.found.normed
    piece, row = part.numbers[part.piece], part.rows[number.element]
    reach = float(np.abs(piece).max()) or 1.0
    whole = clickable_bars(piece, name, reach, lambda i: go(element=i), number.element)
    left = w.stack(
        w.row(
            [
                w.pill(text.capitalize(), go(vector=key, element=None), key == number.which, text)
                for key, text in NAMES.items()
            ],
            controls.entry(ELEMENT, f"0 to {len(piece) - 1}"),
        ),
        w.heading(f"The {name} in head {visit.head}", f"Click one of its {len(piece)} numbers."),
        el("div.qkv-whole", whole),
        w.heading(f"How number {number.element} is made", "Multiply the two, and add up."),
        w.vector("vector", normed, "stream"),
        w.vector(f"row {number.row:,}", row, name),
        w.vector("products", normed * row, name),
    )
    right = w.panel(
        "The dot product", w.sums(*_lines(number), colour=name), _afterwards(visit, number)
    )
    return el("div.flow.stack.qkv-worked", w.columns("1fr 380px", left, right), data_part="query")


def _lines(number: Number) -> list[tuple[Child, str]]:
    """Each printed result follows from printed numbers, so the rest also takes up the rounding."""
    normed, part = number.found.normed, number.part
    lines: list[tuple[Child, str]] = []
    rest = number.value
    for i in range(SPELLED_OUT):
        x, weight = (round(float(v[i]), PLACES) for v in (normed, part.rows[number.element]))
        product = round(x * weight, PLACES)
        lines.append((f"{fixed(x, PLACES)} × {operand(weight, PLACES)}", fixed(product, PLACES)))
        rest -= product
    bias = 0.0 if part.bias is None else round(float(part.bias[number.element]), PLACES)
    lines.append((f"The other {len(normed) - SPELLED_OUT:,} products", fixed(rest - bias, PLACES)))
    if part.bias is not None:
        lines.append(("The bias, a learned constant", fixed(bias, PLACES)))
    return [*lines, ("Sum", fixed(number.value, PLACES))]


def _afterwards(visit: Visit, number: Number) -> Node:
    """What happens to the number before the head uses it."""
    used, patch = fixed(float(number.part.used[number.element]), PLACES), visit.run.edits.patch
    here = (number.which, visit.layer, number.part.piece, visit.position)
    if patch and (patch.tap, patch.layer, patch.head, patch.token) == here:
        return w.note(f"Your patch then replaces this number with {used}.")
    if visit.is_linear:
        return w.note(
            "A linear-attention layer then blends this number with those of the last few tokens",
            " and applies an activation"
            if number.which == "v"
            else ", applies an activation and rescales the vector",
            f". That gives {used}.",
        )
    if number.found.has_head_norms and number.which != "v":
        return w.note(
            f"This model then normalises each head's {number.name}, so that scores cannot grow "
            f"too large. That turns this number into {used}."
        )
    return w.note(
        "Each product is one number of the token's vector times one ",
        w.term("weight"),
        " of the matrix. Training chose the weights, and they are the same for every token.",
    )


def all_products(visit: Visit) -> Node:
    number = chosen(visit)
    vector = ("vector", number.found.normed, "stream")
    row = (f"row {number.row}", number.part.rows[number.element], number.name)
    bias = " + bias" * (number.part.bias is not None)
    return w.stack(
        w.formula("\n".join(f"{name} = {name} matrix × vector{bias}" for name in NAMES.values())),
        finding(visit, number),
        product_table(vector, row, "products"),
    )
