"""The rooms in a store: which one a server opens, and what the others hold."""

import itertools
import secrets
import socket
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from filelock import BaseFileLock, FileLock, Timeout

from inference.base.errors import first_line
from ui.classroom.codes import digest, normalized
from ui.classroom.records import KINDS, HandIn, NewerRoomError, Record, RoomName, Sitting, Student
from ui.classroom.stores import Store, StoreError, data_folder
from ui.state.launch import Launch
from viz.numbers import plural

R = TypeVar("R", bound=Record)
INDEX = "all"  # no room: it holds the names of rooms, by join code
DEFAULT = "default-"  # begins the name of a room whose join code is new at each start


def read(store: Store, room: str, kind: type[R]) -> dict[str, R]:
    texts = store.read(room, kind.SECTION).items()
    return {key: record for key, text in texts if (record := kind.from_text(text))}


def write(store: Store, room: str, key: str, record: Record, replace: bool = True) -> bool:
    """False if the section is full."""
    return store.put(room, record.SECTION, key, record.as_text(), record.MOST, replace) != "full"


def open_room(store: Store, launch: Launch) -> tuple[str, BaseFileLock | None]:
    """The room's name, and a lock that keeps this machine's other servers out of a default room.

    A fixed join code names its room. A code that is new at each start cannot, so it gets the
    default room. The code is noted, in case the next start fixes it to keep the students in.
    """
    code = digest(normalized(launch.join_code or ""))
    try:
        if not launch.room_port:
            noted = RoomName.from_text(store.get(INDEX, RoomName.SECTION, code) or "")
            name = noted.room if noted else code
            return name, _lock(store, name) if name.startswith(DEFAULT) else None
        names = _default_names(store, launch.room_port)
        name, lock = next((x, lock) for x in names if (lock := _lock(store, x)))
    except OSError as error:
        raise StoreError(first_line(error)) from None
    _migrate(store, name, launch.room_port)
    write(store, INDEX, code, RoomName(name))
    return name, lock


def _default_names(store: Store, port: int) -> Iterator[str]:
    """Classes that run at the same time get a room each. After a restart, each finds its own."""
    start = DEFAULT + ("" if store.path else f"{_machine_id()}-")
    for name in (x for x in store.rooms() if x.startswith(start)):
        for sitting in read(store, name, Sitting).values():
            if sitting.port == port and sitting.time > time.time() - Sitting.ENDS_AFTER:
                yield name
    yield from (f"{start}{number}" for number in itertools.count(1))


def _machine_id() -> str:
    """Unlike the hostname, it stays the same when a laptop changes its network."""
    file = _own_folder() / "machine-id"
    if not file.exists():
        file.write_text(secrets.token_hex(8), "utf-8")
    return digest(file.read_bytes())


def _own_folder() -> Path:
    data_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    return data_folder()


def _lock(store: Store, name: str) -> BaseFileLock | None:
    """None if another server has it. The system releases it however a server ends."""
    beside = store.path or _own_folder() / "rooms"
    lock = FileLock(f"{beside}.{name}.lock", mode=0o600, thread_local=False)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        return None
    return lock


def _migrate(store: Store, name: str, port: int) -> None:
    """Version 1 had a default room for each hostname and port. Move them all into this one.

    A record is deleted only after it has been copied, so an interrupted move loses nothing.
    """
    here, notes = digest(f"{socket.gethostname()} {port}".encode()), read(store, INDEX, RoomName)
    earlier = {x.room for x in notes.values() if not x.room.startswith(DEFAULT)}
    if not store.path:  # the others may belong to other teachers' machines
        earlier &= {here}
    for room in sorted(earlier, key=lambda x: x != here):
        for kind in KINDS:
            moved = [
                key
                for key, text in store.read(room, kind.SECTION).items()
                if store.put(name, kind.SECTION, key, text, kind.MOST, False) != "full"
            ]
            if moved:
                store.delete(room, kind.SECTION, moved)
        for code in (code for code, note in notes.items() if note.room == room):
            write(store, INDEX, code, RoomName(name))


@dataclass(frozen=True)
class OtherRoom:
    names: list[str]  # of its students
    hand_ins: list[HandIn]
    time: float  # of its last known use

    @property
    def summary(self) -> str:
        day = time.strftime("%Y-%m-%d, ", time.localtime(self.time)) if self.time else ""
        return f"{day}{plural(len(self.names), 'student')}, {len(self.hand_ins)} handed in"


def other_rooms(store: Store, own: str) -> dict[str, OtherRoom]:
    """Those that hold a student's name or answers, the latest first."""
    found = {}
    for room in set(store.rooms()) - {own, INDEX}:
        try:
            students = list(read(store, room, Student).values())
            hand_ins = list(read(store, room, HandIn).values())
        except NewerRoomError:
            continue
        names = {x.name for x in students} | {x.student for x in hand_ins}
        times = [max(x.time, x.since) for x in students] + [x.time for x in hand_ins]
        if times:
            found[room] = OtherRoom(sorted(names - {""}, key=str.casefold), hand_ins, max(times))
    return dict(sorted(found.items(), key=lambda item: (-item[1].time, item[0])))


def delete_room(store: Store, room: str) -> None:
    for kind in KINDS:
        store.delete(room, kind.SECTION, None)
