"""One server's copy of a room's records. It asks the store what has changed, for all visitors."""

import asyncio
import dataclasses
import logging
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar, cast

from filelock import BaseFileLock

from inference.base.bounded_cache import BoundedCache
from inference.base.errors import InputError
from ui.classroom import catalogue
from ui.classroom.records import COPIED, NewerRoomError, Record
from ui.classroom.stores import Store, StoreError
from ui.state.launch import Launch

R = TypeVar("R", bound=Record)
T = TypeVar("T")
Records = dict[str, Record]  # by key

POLL = 0.15  # seconds until another replica's change is noticed
PAUSE = 0.04  # seconds between two readings, so that a burst of votes is read in a few
RETRY = 1.0  # seconds
PAUSED = "Following, votes, progress and handing in are paused. You can go on exploring."
UNREACHABLE = f"The class's store does not answer. {PAUSED}"
NEWER = f"The class was stored by a newer Tokenwalk, so this server needs an update. {PAUSED}"
_LOG = logging.getLogger(__name__)


class Replica:
    """Any thread may read it. Only the server's event loop may change it."""

    def __init__(self, store: Store, launch: Launch) -> None:
        self.launch = launch
        self.problem = ""  # why nothing can be changed now, in words for visitors
        self.revisions: dict[str, str] = {}  # by section
        self.listeners: set[Callable[[], None]] = set()  # called after each change
        self._store, self._name, self._generation = store, "", ""
        self._lock: BaseFileLock | None = None
        self._records: dict[str, Records] = {kind.SECTION: {} for kind in COPIED}
        self._by_person: dict[str, dict[str, Records]] = {}  # by section, made when first needed
        self._parsed: dict[str, dict[str, Record | None]] = {}  # by section and text
        self._deleted: BoundedCache[tuple[str, str], float] = BoundedCache(50_000, lambda _: 1)
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="room")
        self._was_written = asyncio.Event()

    def all(self, kind: type[R]) -> Mapping[str, R]:
        return cast(Mapping[str, R], self._records[kind.SECTION])

    def of_person(self, kind: type[R], person: str) -> Mapping[str, R]:
        """The records whose keys begin with this person. Only for the event loop."""
        if kind.SECTION not in self._by_person:
            groups = self._by_person[kind.SECTION] = defaultdict(dict)
            for key, record in self.all(kind).items():
                groups[key.partition("/")[0]][key] = record
        return cast(Mapping[str, R], self._by_person[kind.SECTION].get(person, {}))

    async def fetch(self, kind: type[R], key: str) -> R | None:
        """From the store itself, for a kind of which no copy is kept."""
        text = await self.use_store(lambda store, name: store.get(name, kind.SECTION, key))
        return kind.from_text(text or "")

    async def put(self, key: str, record: Record, replace: bool = True) -> bool:
        """False if the key is taken and may not be replaced."""
        record = dataclasses.replace(record, time=time.time())
        arguments = (record.SECTION, key, record.as_text(), record.MOST, replace)
        outcome = await self.use_store(lambda store, name: store.put(name, *arguments))
        if outcome == "full":
            raise InputError(
                f"The class has reached its limit of {record.MOST:,} {record.NAME}s. The teacher"
                " can delete some."
            )
        if outcome == "stored" and type(record) in COPIED:
            self._set(record.SECTION, self._records[record.SECTION] | {key: record})
            self._was_written.set()
        return outcome == "stored"

    async def delete(self, kind: type[Record], keys: Collection[str] | None = None) -> None:
        """None deletes all of this kind."""
        if keys is not None and not keys:
            return
        await self.use_store(lambda store, name: store.delete(name, kind.SECTION, keys))
        if kind in COPIED:
            records = {} if keys is None else self.all(kind)
            self._set(kind.SECTION, {k: x for k, x in records.items() if k not in (keys or ())})
            self._was_written.set()

    async def use_store(self, work: Callable[[Store, str], T]) -> T:
        """Call `work` with the store and this room's name, on the store's own thread."""
        if not self._name and not self.problem:
            await self.refresh()
        try:
            return await self._in_thread(lambda: self._unless_paused(work))
        except StoreError:
            raise InputError(self.problem or UNREACHABLE) from None

    async def watch(self) -> None:
        """Keep the copy up to date, until this task is cancelled."""
        try:
            while True:
                self._was_written.clear()
                await self.refresh()
                await asyncio.sleep(RETRY if self.problem else PAUSE)
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._was_written.wait(), POLL - PAUSE)
        finally:
            self._thread.submit(self.close)

    def close(self) -> None:
        self._store.close()
        if self._lock:
            self._lock.release()

    async def refresh(self) -> None:
        problem, changes = "", {}
        try:
            changes = await self._in_thread(self._read_changes)
        except (StoreError, NewerRoomError) as error:
            problem = NEWER if isinstance(error, NewerRoomError) else UNREACHABLE
            if problem != self.problem:
                _LOG.warning("%s %s", problem, error)
        for section, (revision, records) in changes.items():
            self.revisions[section] = revision
            self._set(section, records)
        if changes or problem or self.problem:
            self.problem = problem
            self.notify()

    def notify(self) -> None:
        for listener in self.listeners:
            listener()

    def _set(self, section: str, records: Records) -> None:
        for key in self._records[section].keys() - records.keys():
            self._deleted.put((section, key), self._records[section][key].time)
        self._records[section] = records
        self._by_person.pop(section, None)

    def _unless_paused(self, work: Callable[[Store, str], T]) -> T:
        """Or each of the changes that are queued would wait for its own time-out."""
        if self.problem:
            raise StoreError
        try:
            return work(self._store, self._name)
        except StoreError as error:
            _LOG.warning("%s %s", UNREACHABLE, error)
            self.problem = UNREACHABLE
            raise

    async def _in_thread(self, work: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, work)

    def _read_changes(self) -> dict[str, tuple[str, Records]]:
        if not self._name:
            self._name, self._lock = catalogue.open_room(self._store, self.launch)
        generation, now = self._store.poll(), self._store.revisions(self._name)
        was_emptied = any(x and section not in now for section, x in list(self.revisions.items()))
        if was_emptied or (self.revisions and generation != self._generation):
            self._restore()
            now = self._store.revisions(self._name)
        self._generation = generation
        return {
            kind.SECTION: (revision, self._read(kind))
            for kind in COPIED
            if (revision := now.get(kind.SECTION, "")) != self.revisions.get(kind.SECTION)
        }

    def _restore(self) -> None:
        """The store has started again, perhaps empty or from an old snapshot. Bring it up to date.

        Other replicas do the same, and may have written since, so the later record always wins.
        """
        count, deleted = 0, dict(self._deleted.items())
        for kind in COPIED:
            stored, own = self._read(kind), self.all(kind)
            for key, record in own.items():
                if key not in stored or stored[key].time < record.time:
                    count += catalogue.write(self._store, self._name, key, record)
            unknown = stored.keys() - own.keys()
            if stale := [
                k for k in unknown if stored[k].time <= deleted.get((kind.SECTION, k), -1)
            ]:
                self._store.delete(self._name, kind.SECTION, stale)
        if count:
            _LOG.warning("The store had lost %d records of the class. They are restored.", count)

    def _read(self, kind: type[Record]) -> Records:
        texts = self._store.read(self._name, kind.SECTION)
        known = self._parsed.get(kind.SECTION, {})
        parsed = {x: known[x] if x in known else kind.from_text(x) for x in texts.values()}
        if damaged := [key for key, x in texts.items() if not parsed[x] and x not in known]:
            _LOG.warning("Damaged %s of the class were left out: %s", kind.SECTION, damaged)
        self._parsed[kind.SECTION] = parsed
        return {key: record for key, text in texts.items() if (record := parsed[text])}
