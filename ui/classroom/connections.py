"""The tabs that are connected to this replica, and what each has been sent.

A tab is sent something only when its own part of the room changes, so waiting costs nothing.
"""

import asyncio
import logging
import socket
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from inference import InputError
from inference.base.reading import parse_json
from ui.classroom import views
from ui.classroom.actions import carry_out
from ui.classroom.codes import digest
from ui.classroom.participant import GONE_AFTER, Participant, Request, present
from ui.classroom.records import MAX_STUDENTS, Presence, Student
from ui.classroom.room import Room
from viz.wire import to_json

HEARTBEAT = 10  # seconds
FAULT = "That did not work. The server's log says why."


class Connection:
    """To one tab."""

    def __init__(self, who: Participant, send: Callable[[str], Awaitable[None]]) -> None:
        self.who, self._send = who, send
        self._is_due = asyncio.Event()
        self._seen: object = None

    def on_change(self) -> None:
        if self.who.is_teacher or views.what_a_student_sees(self.who) != self._seen:
            self._is_due.set()

    async def send_updates(self) -> None:
        sent = ""
        while True:
            self._is_due.clear()
            self._seen = views.what_a_student_sees(self.who)
            if (text := to_json(views.state_for(self.who))) != sent:
                await self._send(sent := text)
            await self._is_due.wait()

    async def answer(self, text: str) -> None:
        """Requests get their receipts in order. A receipt names the problem, if there was one."""
        problem = result = None
        try:
            if not isinstance(fields := parse_json(text, "The request"), dict):
                raise InputError("The request must be a JSON object.")
            result = await carry_out(self.who, Request(fields))
        except InputError as error:
            problem = str(error)
        except Exception:  # a fault of ours must not cost the tab its connection
            logging.getLogger(__name__).exception("A request to the room failed")
            problem = FAULT
        self._is_due.set()
        await self._send(to_json({"receipt": True, "problem": problem, "result": result}))


class Connections:
    def __init__(self, room: Room) -> None:
        self.room = room
        self._open: set[Connection] = set()
        self._replica = digest(f"{socket.gethostname()} {room.launch.addresses}".encode())
        room.listeners.add(self._on_change)

    async def add(self, connection: Connection) -> None:
        self._open.add(connection)
        if connection.who.is_owner:
            with suppress(InputError):  # the store is down, which visitors are told anyway
                await self.room.list_others()
        if not connection.who.is_teacher:
            self.room.on_arrival(connection.who.person)
            await self._note_time(connection.who.person)

    async def remove(self, connection: Connection) -> None:
        self._open.discard(connection)
        await self._note_time(connection.who.person)

    async def announce(self) -> None:
        """Tell all replicas who is here, until this task is cancelled."""
        last, last_time = Presence({}), 0.0
        while True:
            now = Presence(self._students())
            with suppress(InputError):
                if now != last or (self._open and time.time() >= last_time + HEARTBEAT):
                    await self._delete_stopped_replicas()
                    await self.room.put(self._replica, now)
                    last, last_time = now, time.time()
                if any(connection.who.is_teacher for connection in self._open):
                    await self.room.extend_sitting(present(self.room))
            await asyncio.sleep(0.4)

    async def _note_time(self, person: str) -> None:
        """Two students of one name are told apart by having been here at the same time."""
        if student := self.room.all(Student).get(person):
            with suppress(InputError):
                await self.room.put(person, student)

    def _students(self) -> dict[str, bool]:
        """A student with several tabs follows if one of them does."""
        tabs = [connection.who for connection in self._open if not connection.who.is_teacher]
        following = {who.person for who in tabs if who.is_following}
        return {x: x in following for x in sorted({who.person for who in tabs})[:MAX_STUDENTS]}

    async def _delete_stopped_replicas(self) -> None:
        lists, limit = self.room.all(Presence).items(), time.time() - 4 * GONE_AFTER
        await self.room.delete(Presence, [replica for replica, x in lists if x.time < limit])

    def _on_change(self) -> None:
        for connection in self._open:
            connection.on_change()
