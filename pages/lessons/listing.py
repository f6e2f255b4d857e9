"""The lessons besides the course, and one lesson's answers."""

from collections.abc import Sequence

from pages.lessons.course import resume
from pages.lessons.options import MY_NAME
from ui.components import controls
from ui.components import widgets as w
from ui.lessons.answers import answers_file, digest, file_name
from ui.lessons.cards import bar
from ui.lessons.marking import outcomes
from ui.lessons.moves import start
from ui.lessons.sheets import Sheet, student_of
from ui.state.page_visit import Visit
from ui.state.texts.library import KEPT, RELEASED, UPLOADED
from viz.markup import Go, Node, el, go
from viz.numbers import plural

COLOURS = {"right": "value", "wrong": "key"}


def all_lessons(visit: Visit, sheets: Sequence[Sheet]) -> Node:
    rows = [
        el(
            "div.offer",
            el(
                "button.about",
                el("b", sheet.lesson.title),
                el("span.note", _origin(sheet) or sheet.lesson.summary),
                go=_naming(visit, sheet) | go(lesson_step=None),
                title="Show its steps and my answers",
            ),
            bar(sheet) if sheet.is_begun else None,
            w.pill(_verb(sheet), resume(sheet) | _naming(visit, sheet)),
            data_sheet=sheet.name,
        )
        for sheet in sheets
    ]
    heading = w.heading("More lessons", "a title opens your answers")
    return el("section.stack.offers", heading, w.scrolling(rows, name="Lessons"))


def one_lesson(visit: Visit, sheet: Sheet) -> Node:
    lesson, student = sheet.lesson, student_of(visit, sheet)
    results = outcomes(visit, lesson, sheet.answers)
    right, count = list(results.values()).count("right"), sum(s.is_marked for s in lesson.steps)
    if lesson.hides_marks:
        results = {i: "answered" if x in COLOURS else x for i, x in results.items()}
    rows = [
        el(
            "button.result",
            el("span", f"{i + 1}. {step.title}"),
            w.strong(status, COLOURS.get(status, "muted")),
            go=start(sheet.name, lesson, i),
        )
        for i, step in enumerate(lesson.steps)
        for status in [results.get(i, "read" if i in sheet.seen else "")]
    ]
    aside = f"{right} of {count} right" if sheet.answers else plural(len(lesson.steps), "step")
    top = el("div.top", w.heading(lesson.title, aside), w.pill("All lessons", go(lesson=None)))
    slides = w.pill(
        "Export as slides", go(prepare="slides", file=None, open="export") | Go({}, reveal="export")
    )
    file = answers_file(lesson, student, sheet.answers)
    return el(
        "section.stack.sheet",
        top,
        w.scrolling(w.note(_origin(sheet) or lesson.summary), rows, name="Your answers"),
        w.row(
            controls.field(MY_NAME, student),
            w.download("Download my answers", file_name(lesson, student, sheet.answers), file),
        ),
        w.row(
            el("button.pill.onward", _verb(sheet), go=resume(sheet)),
            _clearing(visit, sheet),
            slides,
        ),
        data_sheet=sheet.name,
    )


def _verb(sheet: Sheet) -> str:
    return "Review" if sheet.is_finished else "Continue" if sheet.is_begun else "Start"


def _origin(sheet: Sheet) -> str:
    if sheet.copy:
        return f"Another set of answers{f', by {sheet.student}' if sheet.student else ''}."
    return "An earlier version of this lesson." if sheet.name.startswith(RELEASED) else ""


def _naming(visit: Visit, sheet: Sheet) -> Go:
    """A lesson from a file takes its text into the link, so that the link works for others."""
    if sheet.lesson_name.startswith(KEPT):
        return go(lesson=UPLOADED + sheet.copy, lesson_text=visit.browser.get(sheet.lesson_name))
    return go(lesson=sheet.name)


def _clearing(visit: Visit, sheet: Sheet) -> list[Node]:
    if sheet.copy or sheet.name.startswith(RELEASED):
        return [w.pill("Delete these answers", go(lesson=None, remove=sheet.key))]
    buttons = []
    if sheet.is_begun:
        buttons.append(w.pill("New attempt", go(start_again=digest(sheet.answers))))
    if sheet.name == UPLOADED:
        close = go(lesson=None, lesson_text=None, remove=KEPT + sheet.lesson.fingerprint)
        buttons.append(w.pill("Remove this file", close))
    return buttons
