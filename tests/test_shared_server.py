"""A server that others can reach: its limits, its address, and its cookies."""

import json
import logging
import socket
import sys
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.responses import JSONResponse
from starlette.routing import Route
from starlette.testclient import TestClient
from websockets.sync.client import connect

from tests.driving import AS_ON_A_MAC, Server, get
from tokenwalk.cli import network
from ui.classroom.codes import digest
from ui.classroom.gate import ROLE_HEADER, Gate
from ui.classroom.identity import PERSON_HEADER, Identity
from ui.host import allowed_hosts, open_files
from ui.state.invitation import Invitation
from ui.state.launch import Launch

on_unix = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such limit")


@pytest.fixture(scope="module")
def shared(tiny):
    """Behind a proxy, and with a Mac's limit of open files."""
    with Server(
        "--model", tiny, "--base-path", "/walk", command=AS_ON_A_MAC, base="/walk"
    ) as server:
        yield server.wait_for_engine()


@on_unix
@pytest.mark.slow
def test_a_visitor_can_open_no_folder_and_download_nothing(shared, tab, tiny, family):
    tab.url = shared.url
    assert str(Path(tiny).parent) not in tab.open("tokens").page.content() + tab.page.url
    assert tab.page.get_by_label("Another model").count() == 0
    for name in (family("gpt2"), "nobody/no-model"):
        tab.page.evaluate(
            """async (name) => (
                await import(new URL("tokenwalk-assets/navigation.js", document.baseURI))
            ).go({ params: { model: name }, allow: name })""",
            name,
        )
        assert "This server does not have" in tab.settled().messages[0]


@on_unix
@pytest.mark.slow
def test_a_hundred_tabs_fit_where_the_system_allows_256_open_files(shared):
    address = f"{shared.url.replace('http', 'ws')}/_stcore/stream"
    with ExitStack() as stack:
        for _ in range(100):
            stack.enter_context(connect(address, subprotocols=["streamlit"], proxy=None))
        with get(f"{shared.url}/tokenwalk-health") as response:
            assert json.load(response)["engine"] == "ready"
        assert shared.process.num_fds() > 256


@on_unix
def test_the_hard_limit_is_noticed_and_logged_once(monkeypatch, caplog):
    limit = psutil.Process().num_fds() + 5
    monkeypatch.setattr(log := logging.getLogger("asyncio"), "filters", [])
    assert not open_files.are_used_up()
    monkeypatch.setattr("resource.getrlimit", lambda _: (limit, limit))
    open_files.raise_limit()
    for _ in range(100):
        log.error("socket.accept() out of system resource")
    assert (open_files.are_used_up(), len(caplog.records)) == (True, 1)


@pytest.mark.parametrize(
    ("address", "names", "wanted"),
    [
        *[(x, [], True) for x in ("0.0.0.0", "::", "192.168.1.5", "my-laptop", None)],
        *[(x, [], False) for x in ("127.0.0.1", "::1", "localhost")],
        ("127.0.0.1", ["walk.example"], True),
    ],
)
def test_off_loopback_a_server_is_shared(monkeypatch, address, names, wanted):
    options = {"server.address": address, "server.allowedHosts": names, "server.baseUrlPath": ""}
    monkeypatch.setattr(allowed_hosts, "config", SimpleNamespace(get_option=options.get))
    assert allowed_hosts.is_shared.__wrapped__() == wanted


LINUX = """Iface Destination Gateway Flags RefCnt Use Metric Mask MTU Window IRTT
tun0 00000000 0100080A 0003 0 0 50 00000000 0 0 0
eth0 0001000A 00000000 0001 0 0 100 00FFFFFF 0 0 0
wlan0 00000000 0101A8C0 0003 0 0 600 00000000 0 0 0"""
MACOS = """Destination Gateway Flags Netif Expire
default link#22 UCSg tun0
default 192.168.1.1 UGScIg wlan0
10.0.1/24 link#4 UCS eth0 !"""
WINDOWS = """Network Destination Netmask Gateway Interface Metric
0.0.0.0 0.0.0.0 10.0.1.1 10.0.1.2 281
0.0.0.0 0.0.0.0 192.168.1.1 192.168.1.5 35
0.0.0.0 0.0.0.0 10.0.1.1 Default"""


@pytest.mark.parametrize("table", [LINUX, MACOS, WINDOWS], ids=["linux", "macos", "windows"])
def test_the_default_routes_address_comes_first_unless_it_is_a_vpns(monkeypatch, table):
    found = {"eth0": "10.0.1.2", "tun0": "10.8.0.2", "wlan0": "192.168.1.5", "lo": "127.0.0.1"}
    entries = {
        name: [SimpleNamespace(family=socket.AF_INET, address=address, ptp=None)]
        for name, address in found.items()
    }
    monkeypatch.setattr("psutil.net_if_addrs", lambda: entries)
    monkeypatch.setattr(
        "psutil.net_if_stats", lambda: dict.fromkeys(found, SimpleNamespace(isup=1))
    )
    monkeypatch.setattr(network, "_routing_table", lambda: table)
    assert network.names_for_others("0.0.0.0") == ["192.168.1.5", "10.0.1.2", "10.8.0.2"]


def test_the_teacher_can_choose_another_address_for_the_qr_code(screens):
    launch = Launch(join_code="CODE", addresses=("http://first.test/", "http://second.test/"))

    def card(network):
        invitation = Invitation.of(launch, "http://localhost:8501", "", "owner", network)
        page = screens.site.pages["glossary"]
        return screens.site.respond(page, {"invite": "1"}, "t", invitation=invitation).screen

    button = next(x for x in card("").descendants() if (x.tag, x.text) == ("button", "second.test"))
    chosen = card(json.loads(button.attributes["data-go"])["params"]["network"])
    code = next(x for x in chosen.descendants() if "QR" in x.attributes.get("aria-label", ""))
    assert code.attributes["aria-label"].startswith("A QR code for http://second.test/glossary?")


def admission(code, port=None, client="127.0.0.1"):
    """The gate alone, in this process, before a page that says who has come."""

    def who(request):
        return JSONResponse([request.headers[name] for name in (PERSON_HEADER, ROLE_HEADER)])

    launch = Launch(join_code=code, teacher_code=f"teacher-{code}", room_port=port)
    layers = [Middleware(Identity, ""), Middleware(Gate, launch, "", (), lambda _: None)]
    return TestClient(Starlette(routes=[Route("/", who)], middleware=layers), client=(client, 1))


def visit(server, jar, query="", **headers):
    server.cookies = jar
    response = server.get(f"/{query}", headers=headers)
    jar.update(response.cookies.items())
    for redirect in response.history:
        jar.update(redirect.cookies.items())
    return response


@pytest.mark.parametrize("ports", [(8501, 8502), (None, None)], ids=["new codes", "fixed codes"])
def test_a_browser_is_one_person_in_two_classes_on_one_host_and_its_cookies_are_renewed(ports):
    jar, classes = {}, [admission("AAAA", ports[0]), admission("BBBB", ports[1])]
    person, _ = visit(classes[0], jar, "?join=AAAA").json()
    assert visit(classes[1], jar).status_code == 403
    visit(classes[1], jar, "?teacher=teacher-BBBB")
    for server, role in zip(classes, ("student", "owner"), strict=True):
        response = visit(server, jar, **{PERSON_HEADER: "another", ROLE_HEADER: "owner"})
        assert (response.json(), response.headers["Set-Cookie"].count("Max-Age=3456")) == (
            [person, role],
            2,
        )
    assert visit(admission("CCCC", ports[0]), jar, "?join=CCCC").json()[0] == person


def test_a_browser_of_the_last_release_is_still_the_same_person():
    jar = {"tokenwalk-pass": "0a1b.2c3d"}
    assert visit(admission("AAAA"), jar, "?join=AAAA").json()[0] == digest(b"0a1b.2c3d")


def test_a_teacher_elsewhere_with_a_fixed_code_does_not_own_the_store():
    server = admission("AAAA", client="10.0.0.7")
    assert visit(server, {}, "?teacher=teacher-AAAA").json()[1] == "teacher"
