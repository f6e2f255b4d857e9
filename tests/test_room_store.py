"""The room's two stores, and its stored format."""

import json
import sqlite3
import stat
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from inference import InputError
from tests.driving import ROOT, until
from tests.rooms import Redis, run
from tokenwalk import cli
from ui.classroom import catalogue, votes
from ui.classroom.codes import digest
from ui.classroom.records import COPIED, Ballot, HandIn, Student, View, Vote
from ui.classroom.replica import NEWER, UNREACHABLE
from ui.classroom.room import Room
from ui.classroom.stores import open_store
from ui.state.launch import Launch

CLASS = Launch(join_code="k7pq m2xd")
SAMPLE = (ROOT / "tests/samples/room-v1.sql").read_text("utf-8")


@pytest.fixture(params=["sqlite", pytest.param("redis", marks=pytest.mark.slow)])
def url(request, tmp_path, monkeypatch):
    monkeypatch.setenv("TOKENWALK_DATA", str(tmp_path))
    if request.param == "sqlite":
        yield f"sqlite:///{tmp_path / 'rooms.sqlite3'}"
    else:
        with Redis(tmp_path) as redis:
            yield redis.url


def opened(url, launch=CLASS):
    room = Room(open_store(url), launch)
    run(room.refresh())
    return room


def sample_rows():
    with closing(sqlite3.connect(":memory:")) as db:
        return db.executescript(SAMPLE).execute("SELECT * FROM records").fetchall()


def load_sample(url, change=lambda text: text):
    """Written with the database's own client, as the format's description has it."""
    if url.startswith("sqlite"):
        with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as db:
            db.executescript(change(SAMPLE))
        return
    import redis

    with redis.Redis.from_url(url) as client:
        for room, section, key, text in sample_rows():
            client.hset(f"tokenwalk:{room}:{section}", key, change(text))
            client.hset(f"tokenwalk:{room}", section, "first")


def test_a_room_of_version_1_opens_whole(url):
    load_sample(url)
    room = opened(url)
    assert room.landing("anyone") == "./attention?v=1&prompt=The+cat+sat&layer=3"
    assert votes.rounds(room.vote, room.all(Ballot)) == [["a"], ["b"]]
    assert_holds_the_sample(room)


def assert_holds_the_sample(room):
    found = {(x.SECTION, key): vars(x) for kind in COPIED for key, x in room.all(kind).items()}
    for _, section, key, text in sample_rows():
        assert json.loads(text).items() <= (found[section, key] | {"version": 1}).items()


def test_a_newer_room_is_explained_and_left_alone(url):
    load_sample(url, lambda text: text.replace('"version":1,"name"', '"version":3,"name"'))
    room = opened(url)
    assert room.problem == NEWER
    with pytest.raises(InputError, match="needs an update"):
        run(room.delete(Student))
    assert len(open_store(url).read(sample_rows()[0][0], "students")) == 1


@pytest.mark.parametrize("damage", ['"name":7', '"name":"Zoë', '"nickname":"Zoë"'])
def test_a_damaged_record_costs_only_itself(url, damage, caplog):
    load_sample(url, lambda text: text.replace('"name":"Zoë"', damage))
    room = opened(url)
    assert (room.problem, len(room.all(Student)), len(room.all(HandIn))) == ("", 0, 1)
    assert "Damaged students" in caplog.text


def test_of_several_replicas_one_gets_a_key_and_none_passes_the_limit(url):
    open_store(url).revisions("room")

    def write(replica):
        with closing(open_store(url)) as store:
            return [store.put("room", "s", str(key), str(replica), 20, False) for key in range(30)]

    with ThreadPoolExecutor(4) as pool:
        outcomes = list(zip(*pool.map(write, range(4)), strict=True))
    assert [each.count("stored") for each in outcomes] == [1] * 20 + [0] * 10
    winners = {str(key): str(each.index("stored")) for key, each in enumerate(outcomes[:20])}
    assert open_store(url).read("room", "s") == winners


def test_a_change_reaches_the_other_replica_and_no_other_class(url):
    here, there, other = opened(url), opened(url), opened(url, Launch(join_code="another"))
    for change, names in (
        (here.put("a", Student("Ann'); DROP TABLE records; --")), ["a"]),
        (here.put("b", Student("Bo")), ["a", "b"]),
        (here.delete(Student, ["a"]), ["b"]),
        (here.delete(Student), []),
    ):
        for step in (change, there.refresh(), other.refresh()):
            run(step)
        assert (sorted(there.all(Student)), other.all(Student)) == (names, {})


def by_default(code, port=8501):
    return Launch(join_code=code, room_port=port)


def test_a_class_without_a_fixed_code_finds_its_room_on_any_host_and_port(url, monkeypatch):
    with closing(opened(url, by_default("first"))) as room:
        run(room.put("a", Student("Ann")))
    monkeypatch.setattr("socket.gethostname", lambda: "at-home")
    for launch in (by_default("second", 8502), Launch(join_code="FIRST")):
        with closing(opened(url, launch)) as room:
            assert list(room.all(Student)) == ["a"]


def test_two_classes_at_once_have_a_room_each_and_keep_it_over_a_restart(url):
    first, second = opened(url, by_default("one")), opened(url, by_default("two", 8502))
    for step in (second.put("b", Student("Bo")), second.extend_sitting(), first.refresh()):
        run(step)
    assert first.all(Student) == {}
    run(first.list_others())
    assert [other.names for other in first.others.values()] == [["Bo"]]
    first.close()
    second.close()
    assert list(opened(url, by_default("three", 8502)).all(Student)) == ["b"]


def test_the_default_rooms_of_version_1_move_into_one(url, monkeypatch):
    """On a Redis, the room of another hostname may be another teacher's."""
    monkeypatch.setattr("socket.gethostname", lambda: "hall")
    store, here, there = open_store(url), digest(b"hall 8501"), digest(b"home 8502")
    rows = [(here, *row[1:]) for row in sample_rows()]
    rows += [(there, "students", "f00d", '{"version":1,"name":"Rumpelstiltskin"}')]
    for code, room in ((b"OLD1", here), (b"OLD2", there)):
        rows += [("all", "codes", digest(code), json.dumps({"version": 1, "room": room}))]
    for row in rows:
        store.put(*row, 100, True)
    for launch in (by_default("new1"), Launch(join_code="old1")):
        with closing(opened(url, launch)) as room:
            assert_holds_the_sample(room)
            run(room.list_others())
            assert ("f00d" in room.all(Student), there in room.others) == (
                (True, False) if store.path else (False, True)
            )
    assert here not in store.rooms()


def with_a_lead_and_a_vote(room):
    run(room.put(View.LED, View("ffn", "v=1", "lead")))
    run(room.put(View.INVITED, View("rope", "v=1")))
    run(room.put(Vote.CURRENT, Vote("id", "Why?")))
    run(room.put("id/1/ann", Ballot("Because")))
    run(room.extend_sitting(["ann"]))
    room.close()


def shown_to(room, student):
    return [x is not None for x in (room.landing(student), room.lead, room.vote)]


@pytest.mark.parametrize("launch", [CLASS, by_default("new")], ids=["fixed", "default"])
def test_a_restart_carries_on_and_next_week_begins_afresh(tmp_path, monkeypatch, launch):
    url, next_week = f"sqlite:///{tmp_path / 'rooms'}", time.time() + 7 * 86400
    with_a_lead_and_a_vote(opened(url, launch))
    room = opened(url, launch)
    assert shown_to(room, "ann") == shown_to(room, "a latecomer") == [True] * 3
    monkeypatch.setattr("time.time", lambda: next_week)  # the server may even have stayed on
    assert shown_to(room, "ann") == [False] * 3
    run(room.extend_sitting())
    assert (shown_to(room, "ann"), room.all(Ballot)) == ([False] * 3, {})


def test_another_class_a_minute_later_inherits_nothing(tmp_path, monkeypatch):
    url, later = f"sqlite:///{tmp_path / 'rooms'}", time.time() + 6 * 60
    with_a_lead_and_a_vote(opened(url, by_default("first")))
    with closing(opened(url, by_default("second"))) as room:
        assert shown_to(room, "a latecomer") == [False] * 3
        run(room.extend_sitting(["a latecomer"]))
        assert shown_to(room, "ann") == [True] * 3  # so it was only a restart
    room = opened(url, by_default("third"))
    assert shown_to(room, "a stranger") == [False] * 3
    monkeypatch.setattr("time.time", lambda: later)
    run(room.extend_sitting(["a stranger"]))
    assert (room.all(View), room.all(Vote), room.all(Ballot)) == ({}, {}, {})


@pytest.mark.slow
@pytest.mark.parametrize("loss", ["empty", "old snapshot", "flushed"])
def test_replicas_restore_what_redis_has_lost(tmp_path, loss):
    import redis

    with Redis(tmp_path) as server, redis.Redis.from_url(server.url) as client:
        here, there = opened(server.url), opened(server.url)
        run(here.put("gone", Student("Deleted")))
        run(here.put("a", Student("Ann")))
        client.save()
        snapshot = (tmp_path / "dump.rdb").read_bytes()
        run(here.refresh())
        run(there.refresh())
        run(here.delete(Student, ["gone"]))
        run(here.put("a", Student("Ann", step=5)))
        run(there.refresh())
        until(lambda: not client.info()["rdb_bgsave_in_progress"])
        run(here.put("a/lesson", HandIn("Ann", "lesson", {})))  # no replica has read this yet
        if loss == "flushed":
            client.flushall()
        else:
            server.process.kill()
            server.process.wait()
            (tmp_path / "dump.rdb").unlink()
            if loss == "old snapshot":
                (tmp_path / "dump.rdb").write_bytes(snapshot)
            server.__enter__()
        for room in (there, here) * 3:
            run(room.refresh())
        for room in (here, there, opened(server.url)):
            assert room.all(Student) == {"a": Student("Ann", step=5)}
            assert list(room.all(HandIn)) == ["a/lesson"]


@pytest.mark.slow
def test_a_hand_in_outlasts_the_death_of_a_default_redis_and_of_every_replica(tmp_path):
    with Redis(tmp_path) as server:
        room = opened(server.url)
        run(room.put("a/lesson", HandIn("Ann", "lesson", {})))
        run(room.refresh())
        until((tmp_path / "dump.rdb").exists, 20)
        server.process.kill()
        server.process.wait()
        assert list(opened(server.__enter__().url).all(HandIn)) == ["a/lesson"]


def test_another_class_is_listed_and_deleted_whole(url):
    load_sample(url)
    room = opened(url, Launch(join_code="another"))
    run(room.list_others())
    ((name, other),) = room.others.items()
    assert (other.names, len(other.hand_ins)) == (["Zoë"], 1)
    catalogue.delete_room(store := open_store(url), name)
    assert store.rooms() == []


@pytest.mark.skipif(sys.platform == "win32", reason="a user's folder is private there")
@pytest.mark.parametrize("is_old", [False, True])
def test_only_its_owner_can_read_the_sqlite_file(tmp_path, is_old):
    url = f"sqlite:///{tmp_path / 'rooms'}"
    if is_old:
        load_sample(url)
        (tmp_path / "rooms").chmod(0o644)
    run((room := opened(url)).put("a", Student("Ann")))
    modes = {file.name: stat.S_IMODE(file.stat().st_mode) for file in tmp_path.iterdir()}
    assert modes == dict.fromkeys(["rooms", "rooms-wal", "rooms-shm"], 0o600)
    room.close()


def test_a_deleted_name_is_gone_from_the_disk(tmp_path, monkeypatch):
    monkeypatch.setenv("TOKENWALK_DATA", str(tmp_path))
    room = opened(None)

    def is_on_disk():
        return any(b"Rumpelstiltskin" in file.read_bytes() for file in tmp_path.iterdir())

    run(room.put("a", Student("Rumpelstiltskin")))
    assert is_on_disk()
    run(room.delete(Student))
    assert not is_on_disk()


def test_a_file_that_is_no_database_pauses_the_class_and_is_kept(tmp_path):
    (file := tmp_path / "notes.txt").write_text("Buy chalk. " * 100)
    assert opened(f"sqlite:///{file}").problem == UNREACHABLE
    assert file.read_text() == "Buy chalk. " * 100


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--classroom", "--store", "postgres://me:secret@127.0.0.1/db"], "such as redis://"),
        (["--classroom", "--store", "redis://me:secret@127.0.0.1:port"], "such as redis://"),
        (["--classroom", "--store", "redis://:secret@127.0.0.1:1/0?ssl=true"], "rediss://"),
        (["--classroom", "--teacher-code", "choose one"], "a published example"),
        (["--store", "sqlite:///rooms"], "Add --classroom"),
        (["--classroom", "--teacher-code", "abc"], "teacher's code needs 4 to 64"),
        (["--join-code", "same-code", "--teacher-code", "SAME CODE"], "must differ"),
    ],
)
def test_a_bad_option_is_named_before_anything_starts(words, cause, capsys):
    assert cli.main(["serve", "--host", "127.0.0.1", *words]) == 2
    said = capsys.readouterr().err
    assert cause in said
    assert "secret" not in said
