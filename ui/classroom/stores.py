"""Where rooms are kept: in a SQLite file, or in Redis for replicas on several machines.

A room has sections, and a section maps keys to texts. Every change gives its section a new, random
revision, so that one small question tells a replica what it has to read again.
"""

import os
import secrets
import sqlite3
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal, Protocol, cast
from urllib.parse import parse_qs, urlsplit

from platformdirs import user_data_path

from inference.base.errors import InputError, first_line

FOLDER_VARIABLE = "TOKENWALK_DATA"
TIMEOUT = 2.0  # seconds
Outcome = Literal["stored", "exists", "full"]


class StoreError(Exception):
    """The store did not answer. The text is for the server's log, and may name a path or a host."""


class Store(Protocol):
    """One thread at a time may use a store."""

    path: Path | None  # None if several machines may share it

    def rooms(self) -> list[str]: ...

    def revisions(self, room: str) -> dict[str, str]: ...

    def poll(self) -> str:
        """Called before each reading. The text changes when the store may have lost writes."""

    def read(self, room: str, section: str) -> dict[str, str]: ...

    def get(self, room: str, section: str, key: str) -> str | None: ...

    def put(
        self, room: str, section: str, key: str, text: str, most: int, replace: bool
    ) -> Outcome:
        """In one step, whoever else writes. A section never gets more than `most` keys."""

    def delete(self, room: str, section: str, keys: Collection[str] | None) -> None:
        """None deletes the whole section."""

    def close(self) -> None: ...


def data_folder() -> Path:
    folder = os.environ.get(FOLDER_VARIABLE) or user_data_path("tokenwalk", appauthor=False)
    return Path(folder).expanduser()


def open_store(url: str | None) -> Store:
    """This only checks the address. A store connects when it is first used."""
    if url is None:
        return SqliteStore(data_folder() / "rooms.sqlite3")
    if url.startswith("sqlite:///") and (path := url.removeprefix("sqlite:///")):
        return SqliteStore(Path(path).expanduser().absolute())
    if url.startswith(("redis://", "rediss://")):
        return RedisStore(url)
    # The address is not repeated, since it may hold a password.
    raise InputError("--store takes an address such as redis://HOST:6379/0 or sqlite:///FILE.")


class SqliteStore:
    _SETUP = """
        PRAGMA journal_mode = WAL;
        PRAGMA synchronous = NORMAL;
        PRAGMA secure_delete = ON;
        CREATE TABLE IF NOT EXISTS records (
            room TEXT, section TEXT, key TEXT, value TEXT, PRIMARY KEY (room, section, key));
        CREATE TABLE IF NOT EXISTS revisions (
            room TEXT, section TEXT, revision TEXT, PRIMARY KEY (room, section));
    """
    _SECTION = "FROM records WHERE room = ? AND section = ?"

    def __init__(self, path: Path) -> None:
        self.path: Path | None = path
        self._file = path
        self._connection: sqlite3.Connection | None = None

    def __str__(self) -> str:
        return str(self._file)

    def rooms(self) -> list[str]:
        with self._transaction() as db:
            return [room for (room,) in db.execute("SELECT DISTINCT room FROM records")]

    def poll(self) -> str:
        return ""

    def get(self, room: str, section: str, key: str) -> str | None:
        with self._transaction() as db:
            found = db.execute(f"SELECT value {self._SECTION} AND key = ?", [room, section, key])
            return next((value for (value,) in found.fetchall()), None)

    def revisions(self, room: str) -> dict[str, str]:
        with self._transaction() as db:
            return dict(
                db.execute("SELECT section, revision FROM revisions WHERE room = ?", [room])
            )

    def read(self, room: str, section: str) -> dict[str, str]:
        with self._transaction() as db:
            return dict(db.execute(f"SELECT key, value {self._SECTION}", [room, section]))

    def put(
        self, room: str, section: str, key: str, text: str, most: int, replace: bool
    ) -> Outcome:
        with self._transaction() as db:
            db.execute("BEGIN IMMEDIATE")
            counting = f"SELECT COUNT(*), TOTAL(key = ?) {self._SECTION}"
            count, exists = db.execute(counting, [key, room, section]).fetchone()
            if exists and not replace:
                return "exists"
            if not exists and count >= most:
                return "full"
            db.execute("REPLACE INTO records VALUES (?, ?, ?, ?)", [room, section, key, text])
            self._revise(db, room, section)
            return "stored"

    def delete(self, room: str, section: str, keys: Collection[str] | None) -> None:
        with self._transaction() as db:
            if keys is None:
                db.execute(f"DELETE {self._SECTION}", [room, section])
            else:
                rows = [(room, section, key) for key in keys]
                db.executemany(f"DELETE {self._SECTION} AND key = ?", rows)
            self._revise(db, room, section)
        with self._transaction() as db:  # or the deleted names would stay in the journal
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    @staticmethod
    def _revise(db: sqlite3.Connection, room: str, section: str) -> None:
        db.execute("REPLACE INTO revisions VALUES (?, ?, ?)", [room, section, _new_revision()])

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            if not self._connection:
                self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                self._file.touch(mode=0o600)
                self._connection = sqlite3.connect(self._file, TIMEOUT, check_same_thread=False)
                self._connection.executescript(self._SETUP)
                for ending in ("", "-wal", "-shm"):  # an earlier release left them readable by all
                    with suppress(FileNotFoundError, PermissionError):
                        Path(f"{self._file}{ending}").chmod(0o600)
            with self._connection:
                yield self._connection
        except (sqlite3.Error, OSError) as error:
            self.close()
            raise StoreError(f"{self}: {first_line(error)}") from None


class RedisStore:
    """A section is the hash `tokenwalk:ROOM:SECTION`, and `tokenwalk:ROOM` holds the revisions."""

    path: Path | None = None
    _MARK = "tokenwalk-mark"
    _SNAPSHOT_AFTER = ("answers", "ballots")  # sections that no browser would write again
    _SNAPSHOT_EVERY = 1.0  # seconds, at most
    _PUT = """
        local key, text, most, replace, section, revision = unpack(ARGV)
        local exists = redis.call('HEXISTS', KEYS[2], key) == 1
        if exists and replace == '0' then return 'exists' end
        if not exists and redis.call('HLEN', KEYS[2]) >= tonumber(most) then return 'full' end
        redis.call('HSET', KEYS[2], key, text)
        redis.call('HSET', KEYS[1], section, revision)
        return 'stored'
    """

    def __init__(self, url: str) -> None:
        import redis
        from redis.backoff import NoBackoff
        from redis.retry import Retry

        try:
            self._client: Any = redis.Redis.from_url(
                url,
                decode_responses=True,
                socket_timeout=TIMEOUT,
                socket_connect_timeout=TIMEOUT,
                retry=Retry(NoBackoff(), 0),  # the room asks again by itself
            )
            self._client.connection_pool.make_connection()  # checks the options, and stays closed
        except ValueError:
            raise InputError("--store takes an address such as redis://HOST:6379/0.") from None
        except (TypeError, AttributeError, redis.RedisError):
            names = ", ".join(parse_qs(urlsplit(url).query))
            raise InputError(
                f"Redis's client does not accept the options in --store ({names}). For TLS, begin"
                " the address with rediss://."
            ) from None
        self._refusal = redis.ResponseError
        self._needs_snapshot, self._last_snapshot = False, 0.0

    def __str__(self) -> str:
        where = self._client.get_connection_kwargs()
        return f"Redis at {where.get('host', 'localhost')}:{where.get('port', 6379)}"

    def rooms(self) -> list[str]:
        with self._redis() as redis:
            return sorted({key.split(":")[1] for key in redis.scan_iter("tokenwalk:*:*", 1000)})

    def poll(self) -> str:
        """A restart changes the run's id, and a flush removes the mark."""
        with self._redis() as redis:
            if not (mark := redis.get(self._MARK)):
                redis.set(self._MARK, _new_revision(), nx=True)
                mark = redis.get(self._MARK)
            with suppress(self._refusal):  # a hosted Redis may forbid these, or be saving already
                mark = f"{mark} {redis.info('server').get('run_id')}"
                self._snapshot_if_due(redis)
            return str(mark)

    def _snapshot_if_due(self, redis: Any) -> None:
        """By default, Redis saves only after minutes or an hour."""
        if self._needs_snapshot and time.monotonic() > self._last_snapshot + self._SNAPSHOT_EVERY:
            self._last_snapshot = time.monotonic()
            if not redis.info("persistence").get("aof_enabled"):
                redis.bgsave()
            self._needs_snapshot = False

    def get(self, room: str, section: str, key: str) -> str | None:
        with self._redis() as redis:
            return cast(str | None, redis.hget(f"tokenwalk:{room}:{section}", key))

    def revisions(self, room: str) -> dict[str, str]:
        with self._redis() as redis:
            return dict(redis.hgetall(f"tokenwalk:{room}"))

    def read(self, room: str, section: str) -> dict[str, str]:
        with self._redis() as redis:
            return dict(redis.hgetall(f"tokenwalk:{room}:{section}"))

    def put(
        self, room: str, section: str, key: str, text: str, most: int, replace: bool
    ) -> Outcome:
        hashes = (f"tokenwalk:{room}", f"tokenwalk:{room}:{section}")
        arguments = (key, text, most, int(replace), section, _new_revision())
        self._needs_snapshot |= section in self._SNAPSHOT_AFTER
        with self._redis() as redis:
            return cast(Outcome, redis.eval(self._PUT, len(hashes), *hashes, *arguments))

    def delete(self, room: str, section: str, keys: Collection[str] | None) -> None:
        self._needs_snapshot = True
        with self._redis() as redis, redis.pipeline() as together:
            if keys is None:
                together.delete(f"tokenwalk:{room}:{section}")
            elif keys:
                together.hdel(f"tokenwalk:{room}:{section}", *keys)
            together.hset(f"tokenwalk:{room}", section, _new_revision()).execute()

    def close(self) -> None:
        self._client.close()

    @contextmanager
    def _redis(self) -> Iterator[Any]:
        try:
            yield self._client
        except Exception as error:  # a wrong option in the address can make the client raise any
            raise StoreError(f"{self}: {first_line(error)}") from None


def _new_revision() -> str:
    return secrets.token_hex(8)
