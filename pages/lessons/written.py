"""Reading a class's written answers whole, and giving them points."""

import re
from collections.abc import Sequence
from dataclasses import replace

from inference import InputError
from inference.base.reading import parse_number
from pages.lessons.options import POINTS, POINTS_FOR
from ui.components import controls
from ui.components import widgets as w
from ui.lessons.written import STORED, Written
from ui.state.page_visit import Visit
from viz.markup import Node, el, go


def take_points(visit: Visit) -> None:
    """An emptied field takes them back."""
    typed, which = visit.take(POINTS) or "", visit.take(POINTS_FOR) or ""
    if not (found := re.fullmatch(r"(\w{16})/(\d+\.?\d*)", which)):
        return
    try:
        if typed and not 0 <= (points := parse_number(typed, POINTS.label)) <= float(found[2]):
            raise InputError(f"This answer can get 0 to {found[2]} points.")
        visit.browser.set(STORED + found[1], repr(points) if typed else None)
    except InputError as error:
        visit.notices.append(str(error))


def answers_to_read(answers: Sequence[Written]) -> Node:
    questions = dict.fromkeys(answer.step.question for answer in answers)
    return w.stack(
        (w.heading(question), [_one(x) for x in answers if x.step.question == question])
        for question in questions
    )


def _one(answer: Written) -> Node:
    most, given = f"{answer.step.points:g}", "" if answer.points is None else f"{answer.points:g}"
    option = replace(POINTS, label=f"Points, of {most}")
    field = controls.field(option, given, width=110, also=go(points_for=f"{answer.key}/{most}"))
    text = el("blockquote", answer.text, dir="auto")
    return el("div.written", el("b", answer.student), text, field, key=answer.key)
