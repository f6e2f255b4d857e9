"""A class's room. Its people and their work last; its views and its vote last for one sitting.

A sitting ends half an hour after the teacher has left, so a restart does not end it. The next class
may come sooner than that. It has a new join code and other students, and is recognised by those.
"""

import time
from collections.abc import Collection
from functools import cache
from typing import TypeVar

from ui.classroom import catalogue
from ui.classroom.records import MAX_STUDENTS, Ballot, Record, Sitting, View, Vote
from ui.classroom.replica import Replica
from ui.classroom.stores import Store, open_store
from ui.state.launch import Launch

R = TypeVar("R", bound=Record)
HEARTBEAT = 60  # seconds between two writes of the sitting
RETURN_WITHIN = 5 * 60  # seconds after the first newcomer, in which the last class may come back


class Room(Replica):
    def __init__(self, store: Store, launch: Launch) -> None:
        super().__init__(store, launch)
        self.others: dict[str, catalogue.OtherRoom] = {}  # as of `list_others`
        self._started = time.time()
        self._is_same_class = not launch.room_port  # as before this server started
        self._new_class_since = 0.0

    @property
    def vote(self) -> Vote | None:
        return self._of_this_sitting(Vote, Vote.CURRENT)

    @property
    def lead(self) -> View | None:
        return self._of_this_sitting(View, View.LED)

    def landing(self, person: str) -> str | None:
        """Where the bare address leads a student, relative to it."""
        self.on_arrival(person)
        view = self._of_this_sitting(View, View.INVITED)
        return f"./{view.page}?{view.query}" if view and view.query else None

    def on_arrival(self, student: str) -> None:
        """A newcomer hides what the last server left. One of that server's students restores it."""
        if self._is_same_class or not self.revisions:
            return
        sitting = self._sitting
        if sitting and student in sitting.people:
            self._is_same_class, self._new_class_since = True, 0.0
        else:
            self._new_class_since = self._new_class_since or time.time()
        self.notify()

    async def extend_sitting(self, students: Collection[str] = ()) -> None:
        """The teacher is here, with these students. What an earlier sitting left is deleted."""
        now, sitting = time.time(), self._sitting
        people = set(sitting.people if sitting else ())
        if self._has_ended or 0 < self._new_class_since < now - RETURN_WITHIN:
            for kind in (View, Vote):
                old = [key for key in self.all(kind) if not self._of_this_sitting(kind, key)]
                await self.delete(kind, old)
            if not self.all(Vote):
                await self.delete(Ballot)
            self._is_same_class, self._new_class_since, people, sitting = True, 0.0, set(), None
        if not self._has_old_state():
            self._is_same_class, self._new_class_since = True, 0.0
        come = people | set(students if self._is_same_class else ())
        if not sitting or come != people or sitting.time < now - HEARTBEAT:
            record = Sitting(sorted(come)[:MAX_STUDENTS], self.launch.room_port or 0)
            await self.put(Sitting.CURRENT, record)

    async def list_others(self) -> None:
        self.others = await self.use_store(catalogue.other_rooms)
        self.notify()

    @property
    def _sitting(self) -> Sitting | None:
        return self.all(Sitting).get(Sitting.CURRENT)

    @property
    def _has_ended(self) -> bool:
        sitting = self._sitting
        return sitting is not None and sitting.time < time.time() - Sitting.ENDS_AFTER

    def _has_old_state(self) -> bool:
        records = (*self.all(View).values(), *self.all(Vote).values())
        return any(record.time < self._started for record in records)

    def _of_this_sitting(self, kind: type[R], key: str) -> R | None:
        record = self.all(kind).get(key)
        is_inherited = record and self._new_class_since and record.time < self._started
        return None if self._has_ended or is_inherited else record


@cache
def current() -> Room:
    """The room of the class that this server was started for."""
    launch = Launch.current()
    return Room(open_store(launch.store), launch)
