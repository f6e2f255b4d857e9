"""A class: two replicas that share a Redis, behind nginx under a sub-path, over plain HTTP."""

import asyncio
import random
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest
import websockets
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from benchmarks.load import Visitor
from inference import InputError, Run, Workbench
from inference.loading.shelf import Shelf
from tests.conftest import missing
from tests.driving import ROOM, ROOT, Server, free_port, get, until
from tests.rooms import Client, Redis, cookies_from, room_socket
from tests.support import DirectEngine
from ui.classroom import codes
from ui.host.startup import load_all

pytestmark = pytest.mark.slow

CODE, TEACHER, BASE = "K7PQ-M2XD", "only-for-me", "/tokenwalk"
AROUND = """daemon off; master_process off; pid nginx.pid; events {{}}
http {{ access_log access.log; client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t;
uwsgi_temp_path t; scgi_temp_path t; {} }}"""


@pytest.fixture(scope="module")
def room(tiny, tmp_path_factory):
    if not shutil.which("nginx"):
        missing("nginx is not installed")
    words = ("--classroom", "--join-code", CODE, "--host", "127.0.0.1", "--base-path", BASE)
    redis = Redis(tmp_path_factory.mktemp("redis"))
    words += ("--teacher-code", TEACHER, "--store", redis.url)
    replicas, port = [Server(*words, "--model", tiny, base=BASE) for _ in range(2)], free_port()
    config = (ROOT / "deploy/nginx.conf").read_text().replace("8080;", f"127.0.0.1:{port};")
    for usual, replica in zip((8501, 8502), replicas, strict=True):
        config = config.replace(f":{usual} ", f":{replica.port} ")
    folder = tmp_path_factory.mktemp("nginx")
    (folder / "nginx.conf").write_text(AROUND.format(config))
    with ExitStack() as stack:
        command = ["nginx", "-p", str(folder), "-c", "nginx.conf", "-e", "error.log"]
        errors = stack.enter_context(open(folder / "stderr.log", "w"))
        stack.callback(stack.enter_context(subprocess.Popen(command, stderr=errors)).terminate)
        for server in (redis, *replicas):
            stack.enter_context(server)
        for replica in replicas:
            replica.wait_for_engine()
        yield SimpleNamespace(
            replicas=replicas,
            url=f"http://{ROOM}:{port}{BASE}",
            direct=replicas[0].url,
            redis=redis,
            logs=folder,
        )
    for replica in replicas:
        assert "Traceback" not in replica.output
        assert f"{replica.url}/?join={CODE}" in replica.output


def pass_of(url):
    return next(x for x in cookies_from(f"{url}/?join={CODE}").split("; ") if "-pass-" in x)


def test_without_the_code_nothing_is_shown_or_computed(room):
    for path in ("/", "/attention?prompt=x", "/tokenwalk-assets/main.js", "/tokenwalk-files/a/b"):
        with get(room.direct + path) as response:
            assert (response.status, b"join code" in response.read()) == (403, True)
    with get(room.direct + "/", Cookie=f"{pass_of(room.direct).partition('=')[0]}=a.b") as response:
        assert response.status == 403
    address = room.direct.replace("http", "ws") + "/_stcore/stream"
    with pytest.raises(InvalidStatus, match="403"), connect(address, proxy=None):
        pass


def test_a_room_that_arrives_at_once_gets_its_pages_and_works_independently(room):
    """The first pages that this replica draws, so whatever is imported late is imported now."""

    async def arrive(number):
        address = f"{room.direct.replace('http', 'ws')}/_stcore/stream?join={CODE}"
        options = {"subprotocols": ["streamlit"], "max_size": None, "proxy": None}
        async with websockets.connect(address, **options) as socket:
            visitor = Visitor(socket, random.Random(number))
            visitor.params = {"prompt": "One link", "seed": str(number // 2), "top_k": "5"}
            await visitor.act("10 tokens")  # which raises at any message on the page
            return visitor.params["ids"]

    async def everyone():
        return await asyncio.gather(*map(arrive, range(30)))

    with ThreadPoolExecutor() as pool:  # Playwright has this thread's event loop
        texts = pool.submit(asyncio.run, everyone()).result()
    assert texts[0::2] == texts[1::2]
    assert len(set(texts)) == 15


def test_a_typed_code_opens_the_linked_view_and_survives_a_reload(room, tab):
    tab.page.goto(f"{room.url}/tokens?prompt=My+words")
    for typed in ("WRONG", "k7pq m2xd"):
        tab.page.get_by_label("Type the join code").fill(typed)
        tab.page.keyboard.press("Enter")
        if typed == "WRONG":
            tab.page.get_by_text("That is not this class's code.").wait_for()
    assert tab.settled().chips == ["My", "·words"]
    tab.page.reload()
    assert tab.settled().chips == ["My", "·words"]


def test_a_copied_link_lets_a_stranger_in_without_a_secure_context(room, tab, browser):
    tab.url = room.url
    tab.open("sampler", teacher=TEACHER, prompt="Hand this on", top_k=3).click("Invite")
    assert tab.page.evaluate("isSecureContext") is False
    assert (tab.text(".address"), tab.text(".invitation .code")) == (room.url, CODE)
    scanned = tab.page.get_by_role("img", name="A QR code").get_attribute("aria-label").split()[-1]
    tab.click("Copy a link to this view").click("Close").click("Edit")
    tab.page.keyboard.press("ControlOrMeta+v")
    copied = tab.page.get_by_label("Prompt", exact=True).input_value()
    finding = tab.text(".finding")
    assert TEACHER not in copied + scanned
    for link in (copied, scanned, f"{room.url}/?join={CODE}"):
        tab.page.context.clear_cookies()
        tab.page.goto(link)
        assert tab.settled().text(".finding") == finding


def test_visitors_get_the_named_models_and_no_path(room, tab, tiny):
    tab.url = room.url
    tab.open("architecture", join=CODE, open="export.compare")
    assert str(Path(tiny).parent) not in tab.page.content() + tab.page.url
    assert tab.page.get_by_label("Another model").count() == 0
    (message,) = tab.go("tokens", model="openai-community/gpt2").messages
    assert message.endswith(f"It has {Path(tiny).name}.")


@pytest.fixture
def lines(room):
    """The teacher on one replica, and the same student on both."""
    first, second = (replica.url for replica in room.replicas)
    teacher, student = (
        cookies_from(f"{first}/?{x}") for x in (f"teacher={TEACHER}", f"join={CODE}")
    )
    places = ((first, teacher), (first, student), (second, student))
    with ExitStack() as stack:
        yield [Client(stack.enter_context(room_socket(url, Cookie=x))) for url, x in places]


def test_two_replicas_are_one_room(lines):
    teacher, here, there = lines
    assert teacher.ask("lead", lead="one", page="ffn", params={"layer": "1"}) is None
    assert there.hears('"id": "one"')["lead"]["params"] == {"layer": "1"}
    assert teacher.ask("ask", question="Is this one room?") is None
    vote = there.hears("Is this one room?")["vote"].split()[0]
    assert there.ask("vote", vote=vote, round=1, given="yes") is None
    assert "already voted" in here.ask("vote", vote=vote, round=1, given="no")
    teacher.hears('["1"]], ["span", {}, ["of 1 have voted"]')
    assert [teacher.ask("end vote"), teacher.ask("stop leading")] == [None, None]


def test_without_the_store_exploring_goes_on_and_the_page_says_what_does_not(room, lines, tab):
    teacher, _, student = lines
    assert teacher.ask("ask", question="Still there?") is None
    tab.url = room.url
    room.redis.__exit__()
    try:
        tab.open("tokens", join=CODE).page.get_by_text("store does not answer").wait_for()
        assert "votes, progress and handing in are paused" in tab.messages[0]
        assert tab.type_prompt("Going on").chips == ["Going", "·on"]
        assert "does not answer" in teacher.ask("end vote")
    finally:
        room.redis.__enter__()
    tab.page.get_by_role("heading", name="Still there?").wait_for()
    until(lambda: teacher.ask("end vote") is None)
    student.hears('"vote": null')


def test_only_the_teachers_code_makes_a_teacher(room):
    student = cookies_from(f"{room.direct}/?join={CODE}")
    claims = {"Cookie": f"{student}; {student.replace('-pass', '-teacher')}"}
    with room_socket(room.direct, **claims, **{"X-Tokenwalk-Role": "owner"}) as socket:
        assert Client(socket).ask("forget all") == "Only the teacher can do that."
    for headers in ({}, {"Cookie": student, "Origin": "http://127.0.0.1:1"}):
        with pytest.raises(InvalidStatus, match="403"), room_socket(room.direct, **headers):
            pass


def test_guesses_at_the_teachers_code_are_slowed_and_leave_the_address(room, tab):
    tab.page.goto(f"{room.direct}/ffn?teacher={TEACHER}x&layer=1")
    tab.page.get_by_text("That is not the teacher's code.").wait_for()
    assert tab.params == {"layer": "1"}

    def status(code):
        with get(f"{room.replicas[1].url}/?teacher={code}") as response:
            return response.status

    assert status(CODE) == 403
    assert 429 in [status(f"guess{i}") for i in range(60)]


def test_wrong_guesses_are_slowed_and_never_block_those_admitted(room):
    door = room.replicas[1].url + "/"
    cookie = pass_of(room.replicas[1].url)

    def status(query="", **headers):
        with get(door + query, **headers) as response:
            return response.status

    assert status("?join=guess") == 403
    assert 429 in [status(f"?join=guess{i}") for i in range(60)]
    assert 200 not in [status(Cookie=f"{cookie}{i}") for i in range(260)]
    assert status(Cookie=cookie) == 200
    until(lambda: status(f"?join={CODE}") == 200)  # and a latecomer gets in after a moment


def test_health_includes_the_engine(room):
    replica = room.replicas[0]
    replica.engine.kill()
    with get(f"{replica.url}/tokenwalk-health") as response:
        assert response.status == 503
    replica.wait_for_engine()


def test_stopping_a_replica_costs_a_reload_and_no_work(room, tab):
    tab.url = room.url
    tab.open("generate", join=CODE, until=5, top_k=5, layer=1, zero_heads="1.2")
    before = tab.text(".screen")

    def serves(replica):
        lines = replica.process.net_connections()
        return any(c.status == "ESTABLISHED" and c.laddr.port == replica.port for c in lines)

    (mine,) = until(lambda: len(found := list(filter(serves, room.replicas))) == 1 and found)
    mine.process.terminate()
    mine.process.wait(30)
    tab.page.reload()
    assert tab.settled().text(".screen") == before
    for _ in range(8):  # some go to the stopped replica first, which is an error to nginx
        get(f"{room.url.replace(ROOM, '127.0.0.1')}/?teacher={TEACHER}").close()
    assert not any(TEACHER in log.read_text() for log in room.logs.glob("*.log"))
    assert len(tab.click("+ Next token").params["ids"].split(".")) == 6


def test_a_librarys_error_names_no_path_in_a_class(tiny, tmp_path):
    folder = shutil.copytree(tiny, tmp_path / "secret" / "model")
    bench = Workbench("cpu", shelf=Shelf.of([str(folder)]))
    (folder / "model.safetensors").write_bytes(b"half")
    with pytest.raises(InputError) as refusal:
        _ = bench.open(Run("model")).info
    for error in (refusal.value, InputError(f"Cannot read {folder}/x, {Path.home()}/y")):
        said = str(bench.for_visitors(error))
        assert "secret" not in said
        assert str(Path.home()) not in said


def test_a_pass_holds_only_under_its_own_code():
    shown = codes.CodeChecker(CODE).verify_code("here", CODE)
    assert codes.CodeChecker(CODE.lower()).verify_cookie("elsewhere", shown)
    assert not codes.CodeChecker(codes.new_code()).verify_cookie("here", shown)


def test_a_class_s_models_load_at_the_start_even_past_one_that_fails(tiny, family, tmp_path):
    folders = [
        shutil.copytree(source, tmp_path / name)
        for name, source in (("first", tiny), ("broken", tiny), ("last", family("gpt2")))
    ]
    (folders[1] / "model.safetensors").write_bytes(b"no weights")
    bench = Workbench("cpu", shelf=Shelf.of(map(str, folders)))
    load_all(DirectEngine(bench, remember=True), ["first", "broken", "last"])
    for folder in folders:
        (folder / "model.safetensors").unlink()
    assert [bench.loaded(name).info.family for name in ("first", "last")] == ["llama", "gpt2"]
