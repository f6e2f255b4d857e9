"""Who is in the class. A student is a name on a browser, since several may share a browser.

At a new address, or on another device, a student is a new browser. A name proves nothing, so only
the teacher can say that two browsers are one student.
"""

import time
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise

from ui.classroom import work
from ui.classroom.codes import digest
from ui.classroom.participant import present
from ui.classroom.records import Ballot, HandIn, Student, VotedAnswer, Work
from ui.classroom.room import Room
from ui.lessons.marking import bare


@dataclass
class Entry:
    """One student, with all that the room has of them."""

    person: str
    name: str
    progress: Student | None = None  # None if another student has used the browser since
    is_here: bool = False
    hand_ins: dict[str, HandIn] = field(default_factory=dict)

    @property
    def first_seen(self) -> float:
        times = (x.handed_in for x in self.hand_ins.values())
        return self.progress.joined if self.progress else min(times)

    @property
    def last_seen(self) -> float:
        records = [*self.hand_ins.values(), *([self.progress] if self.progress else [])]
        return time.time() if self.is_here else max(x.time for x in records)


def entries(room: Room) -> list[Entry]:
    here, found = present(room), {}
    for person, student in (dict.fromkeys(here, Student("")) | dict(room.all(Student))).items():
        found[person, bare(student.name)] = Entry(person, student.name, student, person in here)
    for key, hand_in in room.all(HandIn).items():
        person, name = key.partition("/")[0], hand_in.student
        found.setdefault((person, bare(name)), Entry(person, name)).hand_ins[key] = hand_in
    return list(found.values())


def hand_in_key(room: Room, person: str, hand_in: HandIn) -> str:
    """Handing in again replaces only the answers of the same name to the same lesson."""
    name = bare(hand_in.student)
    for key, stored in room.of_person(HandIn, person).items():
        if (bare(stored.student), stored.fingerprint) == (name, hand_in.fingerprint):
            return key
    return f"{person}/{hand_in.fingerprint}/{digest(name.encode())}"


def returning(room: Room) -> Mapping[str, list[Entry]]:
    """By name: browsers that had it one after another and never at once, the earliest first."""
    groups = defaultdict(list)
    for entry in entries(room):
        groups[bare(entry.name)].append(entry)
    for group in groups.values():
        group.sort(key=lambda x: (x.first_seen, x.progress.since if x.progress else 0))
    return {
        name: group
        for name, group in groups.items()
        if name and group[1:] and all(a.last_seen <= b.first_seen for a, b in pairwise(group))
    }


async def merge(room: Room, group: list[Entry]) -> None:
    """Give the last browser all that the others have. Each is deleted only once it is copied."""
    *earlier, last = group
    for entry in reversed(earlier):
        for hand_in in entry.hand_ins.values():
            key = hand_in_key(room, last.person, hand_in)
            later = room.all(HandIn).get(key, hand_in)
            await room.put(key, replace(later, answers=hand_in.answers | later.answers))
        if entry.progress and last.progress:
            await _copy_work(room, entry.person, last.person)
            student = room.all(Student).get(last.person, last.progress)
            progress = student if student.n_steps else entry.progress
            merged = replace(progress, name=student.name, joined=student.joined)
            await room.put(last.person, replace(merged, merges=student.merges + 1))
        await forget(room, entry)


async def _copy_work(room: Room, source: str, target: str) -> None:
    old, new = [await room.fetch(Work, person) for person in (source, target)]
    if old:
        items = work.merged(old.items, new.items if new else {})
        await room.put(target, Work(items, work.new_token()))
    for kind in (Ballot, VotedAnswer):
        for key, record in room.all(kind).items():
            if source in key.split("/"):
                await room.put(key.replace(source, target), record, replace=False)


async def keep_apart(room: Room, group: list[Entry]) -> None:
    """They are different people. Writing the first one's records again makes them overlap."""
    first = group[0]
    if first.progress:
        await room.put(first.person, first.progress)
    for key, hand_in in first.hand_ins.items():
        await room.put(key, hand_in)


async def forget(room: Room, entry: Entry) -> None:
    await room.delete(HandIn, entry.hand_ins.keys())
    if entry.progress:
        await room.delete(Work, [entry.person])
        for kind in (Ballot, VotedAnswer, Student):
            await room.delete(kind, [x for x in room.all(kind) if entry.person in x.split("/")])
