"""The strip under every page of a class."""

from ui.classroom import students
from ui.classroom.actions import LONGEST_NAME, hand_in_of
from ui.classroom.participant import Participant, present
from ui.classroom.records import HandIn
from ui.classroom.views.controls import button, request
from viz.markup import Child, Node, el
from viz.numbers import plural


def bar(who: Participant) -> Node:
    """ui/web/room.css shows each `when-…` part only while the tab is in that state."""
    if problem := who.room.problem:
        parts: Child = el("p.trouble", problem, role="alert")
    else:
        back = button("Back to the vote", request("show vote"), "loud.when-vote-hidden")
        parts = (_teachers if who.is_teacher else _students)(who, back if who.room.vote else None)
    lost = el("p.trouble.when-lost", "The class cannot be reached. Trying again…", role="status")
    return el("aside.room-bar", parts, lost, _new_code(who), aria_label="Class")


def _new_code(who: Participant) -> Node:
    """The tab has this ready for when the server no longer lets it in."""
    if who.is_teacher:
        text = "The server has a new teacher's code. Open the teacher's link that it printed."
        return el("p.trouble.when-shut-out", text, role="status")
    box = el(
        "input",
        type="text",
        name="join",
        required=True,
        autocomplete="off",
        autocapitalize="characters",
        spellcheck="false",
    )
    return el(
        "form.inline.when-shut-out",
        el("label.inline", el("span.trouble", "The class has a new join code. Type it here:"), box),
        el("button.pill.loud", "Join the class", type="submit"),
        data_room=request("join"),
    )


def _teachers(who: Participant, back: Node | None) -> Child:
    here, is_led = present(who.room), who.room.lead is not None
    status = f"{plural(len(here), 'student')} here"
    if is_led:
        status += f", {sum(here.values())} following"
    if handed_in := len(who.room.all(HandIn)):
        status += f", {handed_in} handed in"
    follow = button(
        "Follow me",
        request("stop leading" if is_led else "lead"),
        "generated",
        aria_pressed=str(is_led).lower(),
        title="While this is on, the students' screens show what yours shows",
    )
    take_over = button("Lead from this tab", request("lead"), "when-not-leading")
    returning = len(students.returning(who.room))
    roster = f"Students: {returning} returning" if returning else "Students"
    ask_this = button("Vote on this question", request("ask"), "loud")
    return [
        el("p.status", el("b", "Teacher"), el("span", status)),
        el(
            "div.inline",
            back or (ask_this if who.question else None),
            take_over if is_led else None,
            follow,
            button("Ask a question", request("panel", panel="ask")),
            button(roster, request("panel", panel="students"), "key" * bool(returning)),
        ),
    ]


def _students(who: Participant, back: Node | None) -> Child:
    following: Child = el("p.status", el("span", "You are in the class."))
    if who.room.lead:
        following = [
            el("p.status.when-following", el("b", "Following the teacher")),
            button("Explore on my own", request("explore"), "when-following"),
            button("Follow the teacher", request("follow"), "loud.when-exploring"),
        ]
    name = el(
        "input",
        type="text",
        name="student",
        value=who.name,
        placeholder="Your name",
        aria_label="Your name, for the teacher",
        maxlength=LONGEST_NAME,
        autocomplete="name",
    )
    own = button("Back to my work", request("own view"), "when-own-view")
    return [
        el("div.inline", el("div.inline", following), own, back),
        el("form.inline.signing", name, _hand_in(who)),
    ]


def _hand_in(who: Participant) -> Node | None:
    if not who.sheet or not who.sheet.answers:
        return None
    now = hand_in_of(who.author, who.sheet)
    stored = who.room.all(HandIn).get(students.hand_in_key(who.room, who.person, now))
    if stored == now:
        return el("span.handed-in", "✓ Handed in", role="status")
    label, style = "Hand in again" if stored else "Hand in", "loud" * who.sheet.is_finished
    title = f"Send your answers to “{who.sheet.lesson.title}” to the teacher"
    return button(label, request("hand in"), style, title=title)
