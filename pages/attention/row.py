"""One whole row of attention as a table that can be checked on a pocket calculator."""

from collections.abc import Iterable

import pandas as pd

from inference.base.arrays import largest
from pages.attention.cell import PLACES, Cell, chosen_cell, together
from ui.components import widgets as w
from ui.components.tables import table
from ui.components.worked_examples import figures_table, product_table
from ui.state.page_visit import Visit
from viz.arithmetic import printed, total
from viz.markup import Child, Node, el
from viz.numbers import operand, plural

LEDE = "This table has every number of one row. Each column is calculated from those on its left."
MOST_ROWS = 8


def _power(cell: Cell) -> str:
    offset = cell.offset(cell.seen)
    return f"e^(score − {operand(offset, 0)})" if offset else "e^score"


def picture(visit: Visit, cell: Cell, label: Node | None) -> Node:
    entries, powers = cell.softmax(cell.seen)
    n_masked = len(visit.tokens) - len(cell.seen)
    room, keys = MOST_ROWS - bool(n_masked), list(cell.seen)
    if len(keys) > room:
        keys = sorted(cell.seen[i] for i in largest(cell.weights[cell.seen], room - 1))

    def recorded(which: Iterable[int]) -> str:
        return printed(float(cell.weights[list(which)].sum()), PLACES).text

    rows: list[list[Child]] = []
    for key in keys:
        dot, score, power, weight, value, product = (x.text for x in vars(entries[key]).values())
        name = (el("span.position", f"{key:,}"), w.named(visit.tokens[key], "key"))
        rows.append([name, dot, score, power, weight, recorded([key]), value, product])
    terms = [(entries[key].weight, entries[key].product) for key in keys]
    if others := sorted(entries.keys() - set(keys)):
        their_power, share, mix = together([entries[key] for key in others], powers)
        terms.append((share, mix))
        lumped = [their_power.text, share.text, recorded(others), "", mix.text]
        rows.append([plural(len(others), "other key"), "", "", *lumped])
    weights, output = (total(column).rounded(PLACES).text for column in zip(*terms, strict=True))
    if n_masked:
        rows.append([f"{n_masked:,} masked", "", "−∞", "0", "0", "0", "", "0"])
    headings = {
        "Key": "and its position",
        "q · k": "dot product",
        "Score": f"q · k ÷ {cell.divisor.text}",
        "Power": _power(cell),
        "Weight": f"power ÷ {powers.text}",
        "Recorded": "the model's weight",
        "Value": f"dimension {cell.dimension}",
        "Mix": "weight × value",
    }
    figures = figures_table(
        [(name, el("small", how)) for name, how in headings.items()],
        [*rows, ["Sum", "", "", powers.text, weights, recorded(cell.seen), "", output]],
        keys.index(cell.key) if cell.key in keys else None,
    )
    title = ("The row of ", w.named(visit.token, "query"))
    aside = "rounding can move the last digit away from the recorded one"
    if cell.offset(cell.seen):
        aside = "subtracting one number from all scores changes no weight"
    return w.stack(
        el("div.title-bar", w.heading(title, aside), label),
        w.target("grid", w.target("row", el("div.sideways.summed", figures, tabindex=0))),
    )


def numbers(visit: Visit) -> Node:
    """The fold: every key, however long the text, and the products behind one dot product."""
    cell = chosen_cell(visit)
    entries, powers = cell.softmax(cell.seen)
    names = {"q · k": "dot", "score": "score", "power": "power", "weight": "weight"}
    found = {
        name: [float(getattr(x, field)) for x in entries.values()] for name, field in names.items()
    }
    if cell.hides_sink:
        found["first key hidden"] = cell.shown_weights[cell.row, cell.seen].tolist()
    formats = dict.fromkeys(found, f"z.{PLACES}f") | {"power": f"z.{powers.places}f"}
    frame = pd.DataFrame({"position": cell.seen, "key": visit.labels(cell.seen), **found})
    return w.stack(
        w.formula(
            f"score = q · k ÷ {cell.divisor.text}     power = {_power(cell)}     weight = power ÷"
            f" {powers.text}, the sum of the powers"
        ),
        w.columns(
            "1fr 1fr",
            w.stack(
                w.heading("Every visible key"),
                table(frame, "attention-row", formats),
            ),
            w.stack(
                w.heading(("The dot product with ", w.named(visit.tokens[cell.key], "key"))),
                product_table(cell.query, cell.key_vector, "attention-cell"),
            ),
        ),
    )
