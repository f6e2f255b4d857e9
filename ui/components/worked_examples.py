"""Worked examples that several pages share."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from inference import InputError
from inference.analyses.logits import likeliest, spelled
from inference.analyses.stopwatch import Conditions
from inference.base.arrays import Array, window
from inference.run import DEFAULT_PROMPT
from ui.components import widgets as w
from ui.components.tables import table
from ui.state.common_options import TARGET
from ui.state.options import Text
from ui.state.page_visit import Visit
from viz.arithmetic import Printed, printed
from viz.markup import Child, Go, Node, el
from viz.numbers import percent

Operand = tuple[str, Array, str]  # name, values, colour
PLACES = 6  # of the numbers in a table of products


def product_strips(a: Operand, b: Operand, colour: str) -> list[Node]:
    return [w.vector(*a), w.vector(*b), w.vector("products", a[1] * b[1], colour)]


def printed_products(a: Array, b: Array) -> Array:
    """Each pair's product as a calculator finds it from the numbers in `product_table`."""
    products: Array = (_as_printed(a) * _as_printed(b)).round(PLACES)
    return products


def printed_dot(a: Array, b: Array, places: int) -> Printed:
    """The dot product, which is the last running sum in `product_table`."""
    return printed(float(printed_products(a, b).sum()), places)


def _as_printed(values: Array) -> Array:
    return values.astype(np.float64).round(PLACES)


def product_table(a: Operand, b: Operand, name: str) -> Node:
    products = printed_products(a[1], b[1])
    frame = pd.DataFrame(
        {
            "dimension": range(len(products)),
            a[0]: _as_printed(a[1]),
            b[0]: _as_printed(b[1]),
            "product": products,
            "running sum": products.cumsum().round(PLACES),
        }
    )
    return table(frame, name, dict.fromkeys(frame.columns[1:], f"z.{PLACES}f"))


def figures_table(
    headings: Sequence[Child], rows: Iterable[Sequence[Child]], marked: int | None = None
) -> Node:
    """A few rows of printed numbers inside a picture. The first cell of each row names it."""
    body = [
        el(
            f"tr.{'marked' * (i == marked)}",
            el("th", name, scope="row"),
            [el("td", cell) for cell in cells],
        )
        for i, (name, *cells) in enumerate(rows)
    ]
    top = el("tr", [el("th", heading, scope="col") for heading in headings])
    return el("table.figures", el("thead", top), el("tbody", body))


def has_default_text(visit: Visit) -> bool:
    """The visitor has chosen no text and no token, so a page may open on its own example."""
    run = visit.run
    is_default = run.prompt == DEFAULT_PROMPT and not run.messages and not run.draws
    return is_default and not {"token", "lesson", "lesson_text"} & visit.options.keys()


def example_visit(visit: Visit, prompt: str) -> Visit:
    """The same model, edits and options on another prompt, with the focus on its last token."""
    example = replace(visit, run=visit.run.with_prompt(prompt))
    example.position = len(example.tokens) - 1
    return example


def shaded_text(
    visit: Visit, shares: Array, notes: Sequence[str], colour: str, name: str, most: int
) -> Node:
    """The text, each token tinted by its share. A click sets the parameter `name` to it."""
    shown = window(visit.position, len(visit.tokens), most)
    chips = [
        w.chip(
            visit.tokens[at],
            "shaded",
            "small",
            colour,
            to=Go({name: str(at)}),
            style=f"--share:{shares[at]:.3f}",
            title=f"position {at}: {notes[at]}",
            aria_pressed=str(at == visit.position).lower(),
            data_centre=at == visit.position,
            tabindex=None if len(shown) <= 16 else -1,
        )
        for at in shown
    ]
    return w.scrolling(el("div.chips", chips, style="padding:3px"), name="The text")


def span_note(shown: range, total: int) -> str:
    """Says so when only a window of the text is on show."""
    return f"tokens {shown[0]:,}–{shown[-1]:,} of {total:,}" if len(shown) < total else ""


def target(visit: Visit) -> int:
    """The vocabulary entry to explain: the visitor's pick, or else the likeliest next token."""
    best = visit.ask(likeliest, visit.position, 1)[0].token.id
    return visit.read(TARGET.below(visit.info.vocab_size, best))


def probability_when_scaled(visit: Visit, part: int | str, factor: float) -> float:
    """With one part of this layer scaled: the probability of the token that leads without that."""
    plain, scaled = (
        replace(visit.run, edits=visit.run.edits.with_factor(visit.layer, part, x))
        for x in (1.0, factor)
    )
    best = visit.ask_about(plain, likeliest, visit.position, 1)[0].token.id
    return visit.ask_about(scaled, likeliest, visit.position, 1, best)[0].probability


def typed_token(visit: Visit, option: Text) -> int | None:
    """The id of a token that was just typed into this field."""
    if not visit.has(option):
        return None
    try:
        first, *more = visit.ask(spelled, visit.read(option))
    except InputError as error:
        visit.refuse(option.name, str(error))
        return None
    visit.drop(option)
    if more:
        pieces = " ".join(token.label for token in [first, *more][:8])
        visit.notices.append(
            f"That text is {len(more) + 1} tokens ({pieces}). The page uses the first one."
        )
    return first.id


def measured_note(taken: Conditions) -> Node:
    if not taken.is_disturbed:
        return el("span.note", f"Measured on the model's computer at {taken.when}.")
    text = (
        f"This measurement, at {taken.when}, was disturbed: other visitors or programs took"
        f" {percent(taken.disturbance)} of the processor."
    )
    return el("span.note", w.strong(text, "key"))
