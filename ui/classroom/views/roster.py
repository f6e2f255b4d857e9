"""For the teacher: how far each student is, and who may be stuck."""

import time
from collections import Counter
from collections.abc import Mapping, Sequence

from ui.classroom import students
from ui.classroom.catalogue import OtherRoom
from ui.classroom.participant import Participant
from ui.classroom.records import HandIn, Student
from ui.classroom.students import Entry
from ui.classroom.views.controls import button, dialog, request
from ui.components import widgets as w
from ui.lessons.class_marks import local_time
from viz.markup import Node, el
from viz.numbers import plural

STUCK_AFTER = 4  # minutes on one step
NAMELESS = "No name yet"


def roster(who: Participant) -> Node:
    room = who.room
    entries = sorted(students.entries(room), key=_urgency)
    headings = ("Name", "Lesson", "Progress", "Step", "Handed in", "Delete")
    head = el("thead", el("tr", [el("th", x) for x in headings]))
    table = w.scrolling(el("table", head, el("tbody", map(_row, entries))), name="Students")
    returning = students.returning(room)
    is_next = bool(room.all(HandIn)) and not returning
    warning = "Delete every name, all answers and the votes of this class? This cannot be undone."
    return dialog(
        "roster",
        f"Students: {sum(entry.is_here for entry in entries)} here",
        _returning(returning) or _steps([x.progress for x in entries if x.progress]),
        table if entries else w.say("Nobody is here yet. Press Invite."),
        w.row(
            button("Open the marked table", request("marks"), "loud" * is_next),
            button("Delete all names and answers", request("forget all"), data_confirm=warning),
        ),
        _other_rooms(room.others) if who.is_owner else None,
    )


def _urgency(entry: Entry) -> tuple[object, ...]:
    student = entry.progress
    progress = len(student.done) / student.n_steps if student and student.n_steps else 2
    return not entry.is_here, progress, entry.name.casefold(), entry.person


def _returning(groups: Mapping[str, Sequence[Entry]]) -> Node | None:
    if not groups:
        return None
    people = {name: group[-1].person for name, group in groups.items()}
    rows = [
        el(
            "li",
            el("span", el("bdi", group[-1].name), _last_here(group[-2])),
            button("Another person", request("keep apart", students={name: people[name]})),
        )
        for name, group in sorted(groups.items())
    ]
    return el(
        "div.returning",
        w.say(
            "These names were here before, from another browser or at another address. If they are"
            " the same people, each gets their earlier answers back, and has one row."
        ),
        w.scrolling(el("ul.entries", rows), name="Returning students"),
        w.row(button("They are the same people", request("merge", students=people), "loud")),
    )


def _last_here(entry: Entry) -> Node | None:
    return el("small", f" last here {local_time(entry.last_seen)}") if entry.last_seen else None


def _other_rooms(others: Mapping[str, OtherRoom]) -> Node | None:
    def row(name: str, other: OtherRoom) -> Node:
        warning = f"Delete the names and answers of this class ({other.summary})? This is final."
        return el(
            "li",
            el("span", other.summary, el("small", " ", el("bdi", ", ".join(other.names[:8])))),
            button("Mark", request("marks", room=name), disabled=not other.hand_ins),
            button("Delete", request("forget room", room=name), data_confirm=warning),
            key=name,
        )

    rows = el("ul.entries", [row(*each) for each in others.items()])
    title = "Other classes in this store"
    return (
        el("div.other-rooms", w.heading(title), w.scrolling(rows, name=title)) if others else None
    )


def _steps(everyone: Sequence[Student]) -> Node | None:
    """How many students are at each step of the lesson that most of them have open."""
    if not (begun := [x for x in everyone if x.n_steps]):
        return None
    ((fingerprint, _),) = Counter(x.fingerprint for x in begun).most_common(1)
    taking = [x for x in begun if x.fingerprint == fingerprint]
    n_steps = taking[0].n_steps
    counts = Counter(n_steps if _is_finished(x) else x.step for x in taking)
    columns = [
        el(
            f"div.{'value' if step == n_steps else 'generated'}",
            el("b", str(counts[step] or "")),
            el("i", style=f"--share:{counts[step] / max(counts.values()):.3f}"),
            el("span", "done" if step == n_steps else str(step + 1)),
        )
        for step in range(n_steps + 1)
    ]
    aside = f"how many of its {plural(len(taking), 'student')} are at each step"
    return el("div.by-step", w.heading(taking[0].lesson, aside), el("div.step-counts", columns))


def _row(entry: Entry) -> Node:
    student, is_here = entry.progress or Student(entry.name), entry.is_here
    name, done, count = entry.name or NAMELESS, set(student.done), len(entry.hand_ins)
    segments = [el(f"i.{'done' * (step in done)}") for step in range(student.n_steps)]
    progress = el("div", el("span.segments", segments), f"{len(done)} of {student.n_steps}")
    has_this = any(x.fingerprint == student.fingerprint for x in entry.hand_ins.values())
    others = f"and {plural(count - 1, 'other lesson')}" if has_this else plural(count, "lesson")
    warning = f"Delete the name and the answers of “{name}”? This cannot be undone."
    forget = request("forget", person=entry.person, name=entry.name)
    return el(
        f"tr.{'away' * (not is_here)}",
        el("th", el("bdi", name), None if is_here else el("small", " away"), scope="row"),
        el("td", student.lesson),
        el("td.how-far", progress if student.n_steps else None),
        el("td", _where(student, is_here)),
        el("td", w.strong("✓ ", "value") if has_this else None, others * (count > has_this)),
        el("td", button("×", forget, data_confirm=warning, aria_label=f"Delete {name}")),
        key=f"{entry.person} {entry.name}",
    )


def _where(student: Student, is_here: bool) -> list[Node | str]:
    if not student.n_steps or _is_finished(student):
        return ["Finished" if student.n_steps else ""]
    minutes = int(time.time() - student.since) // 60
    waited = [w.strong(f"{minutes} min ", "key")] if is_here and minutes >= STUCK_AFTER else []
    return [*waited, f"{student.step + 1}. {student.title}"]


def _is_finished(student: Student) -> bool:
    return len(student.done) == student.n_steps
