"""For those who teach: a class's marks, and a lesson's notes."""

from typing import Any

import pandas as pd

from pages.lessons.options import CLASS_FILES, MARKED_CLASS, NOTES_OF
from pages.lessons.written import answers_to_read
from ui.classroom import room
from ui.classroom.records import HandIn
from ui.components import controls
from ui.components import widgets as w
from ui.components.tables import table
from ui.lessons import class_marks
from ui.lessons.available import available_lessons
from ui.lessons.moves import start
from ui.state.page_visit import Visit
from viz.markup import Node, el, go


def marking(visit: Visit) -> Node:
    if not class_marks.may_mark(visit):
        return w.say(
            "Only the teacher can mark this class. If you are the teacher, open the teacher's link"
            " that the server printed when it started."
        )
    handed_in, classes = _handed_in(visit) if visit.invitation else ([], None)
    rows, to_read = class_marks.rows(visit, handed_in)
    clear = "Clear the files" if visit.invitation else "Clear the table"
    return w.stack(
        w.say(
            "Answers that students hand in appear here by themselves, and you can delete them under"
            " Students. You can also open answer files."
        )
        if visit.invitation
        else w.say(
            "To see what a class has handed in, start Tokenwalk with ",
            el("code", "tokenwalk serve --classroom"),
            ", as you did for the class.",
        ),
        w.say(
            "Choose all of a class's answer files at once, and add late ones at any time. Every"
            " answer is marked again here, on the run that it was given on. Written answers are"
            " below the table, for you to give points."
            " The files stay in this browser until you clear them."
        ),
        w.row(
            controls.upload(CLASS_FILES, "Open answer files", several=True),
            w.pill(clear, go(remove=class_marks.STORED)) if class_marks.has_files(visit) else None,
        ),
        classes,
        table(pd.DataFrame(rows, dtype=object), "class") if rows else None,
        answers_to_read(to_read) if to_read else None,
    )


def _handed_in(visit: Visit) -> tuple[list[dict[str, Any]], Node | None]:
    """The chosen class's hand-ins, and the buttons that choose another of this store's classes."""
    own, buttons = room.current(), None
    found = list(own.all(HandIn).values())
    others = {name: x for name, x in own.others.items() if x.hand_ins}
    if others and visit.invitation and visit.invitation.is_owner:
        titles = {name: other.summary for name, other in others.items()}
        option = MARKED_CLASS.among({"this": f"This class, {len(found)} handed in"} | titles)
        buttons = controls.pills(option, name := visit.read(option))
        found = others[name].hand_ins if name in others else found
    found = sorted(found, key=lambda x: (x.student.casefold(), x.handed_in))
    return [vars(x) | {"time": x.handed_in} for x in found], buttons


def notes(visit: Visit) -> Node:
    available = available_lessons(visit).items()
    lessons = {name: x for name, x in available if any(step.notes for step in x.steps)}
    if not lessons:
        return w.say("No lesson here has notes. A step gets them from a line 'notes:'.")
    notes_of = NOTES_OF.among({key: x.title for key, x in lessons.items()})
    name = visit.read(notes_of)
    lesson = lessons[name]
    steps = [
        el(
            "li",
            el("b", step.title),
            w.prose(step.notes),
        )
        for step in lesson.steps
    ]
    return w.stack(
        w.say(
            "Keep these notes on a second screen. While you present, a clicker or the arrow keys"
            " move through the steps, and each card has its own notes behind the word “Notes”."
        ),
        w.row(
            controls.pills(notes_of, name),
            el("button.pill.onward", "Present it", go=start(name, lesson) | go(present=1)),
        ),
        el("ol.lecture-notes", steps),
    )
