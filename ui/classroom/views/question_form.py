"""Where the teacher types a question."""

from ui.classroom.actions import LONGEST_CHOICE, LONGEST_QUESTION
from ui.classroom.participant import Participant
from ui.classroom.views.controls import dialog, request
from ui.classroom.votes import MOST_CHOICES
from ui.components import widgets as w
from viz.markup import Node, el


def question_form(who: Participant) -> Node:
    letters = {f"choice {i + 1}": chr(ord("A") + i) for i in range(MOST_CHOICES)}
    choices = [
        el("label.choice-field", el("b.letter", x), _box("choice", LONGEST_CHOICE, f"Choice {x}"))
        for x in letters.values()
    ]
    answers = {
        "": "There is none: this is a poll",
        "model": "The model's next token on this screen",
    }
    answers |= {key: f"Choice {letter}" for key, letter in letters.items()}
    right = el("select", [el("option", x, value=key) for key, x in answers.items()], name="right")
    form = el(
        "form.stack",
        el("label.field", el("span", "Question"), _box("question", LONGEST_QUESTION, "Question")),
        w.note("Give two or more choices. If you give none, students type a short answer."),
        el("div.choice-fields", choices),
        el(
            "div.inline",
            el("label.field", el("span", "Right answer"), right),
            el("button.pill.loud", "Open the vote", type="submit"),
        ),
        w.note("This replaces the vote that is under way.") if who.room.vote else None,
        data_room=request("ask"),
    )
    return dialog("asking-class", "Ask the class", form)


def _box(name: str, most: int, label: str) -> Node:
    return el("input", type="text", name=name, maxlength=most, aria_label=label, autocomplete="off")
