"""The teacher's view, rendered once for everyone who follows it, without Streamlit's script.

Inside a lesson only the card is a student's own. They post their answers to get it, and then fetch
the shared screen, which has a gap for it. Any other screen that is personal or unfinished is not
served here, and the browser then asks in the usual way.
"""

import asyncio
import gzip
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING
from urllib.parse import parse_qsl

import msgspec
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from inference import InputError
from inference.base.limits import MAX_TEXT_BYTES
from inference.engine import NotReadyError
from ui.classroom import room
from ui.classroom.identity import PERSON_HEADER
from ui.classroom.records import View
from ui.host.compression import accepts_gzip
from ui.host.room_socket import visit_of
from ui.state.browser_store import BrowserStore
from ui.state.invitation import Invitation
from viz.markup import Node, el

if TYPE_CHECKING:
    from ui.host.site import Site

PATH = "/tokenwalk-lead"  # ui/web/following.js knows it too
KEPT = 5.0  # seconds
GAP = el("div.own-card")
# By where the lesson's card is: what `player.card` would give.
LAYOUTS = {"": (None, False), "beside": (GAP, False), "asking": (GAP, True)}
_NOT_KEPT = {"Cache-Control": "no-store"}


def route(base: str, site: Callable[[], "Site"]) -> Route:
    latest: dict[str, tuple[View, float, asyncio.Task[bytes | None]]] = {}  # by layout

    async def serve(request: Request) -> Response:
        view, layout = room.current().lead, request.query_params.get("layout", "")
        if view is None or layout not in LAYOUTS or not accepts_gzip(request.headers):
            return Response(status_code=204)
        if request.method == "POST":
            return await serve_card(request, view)
        known = latest.get(layout)
        if not known or known[0] != view or known[1] < time.monotonic() - KEPT:
            work = asyncio.to_thread(lambda: shared_screen(site(), view, layout))
            known = latest[layout] = view, time.monotonic(), asyncio.create_task(work)
        body = await asyncio.shield(known[2])
        headers = _NOT_KEPT | ({"Content-Encoding": "gzip"} if body else {})
        return Response(body, 200 if body else 204, headers, "application/json")

    async def serve_card(request: Request, view: View) -> Response:
        person, body = request.headers[PERSON_HEADER], None
        size = request.headers.get("Content-Length", "")
        with suppress(msgspec.DecodeError, ClientDisconnect, InputError, NotReadyError):
            if size.isdecimal() and int(size) <= MAX_TEXT_BYTES:
                items = msgspec.json.decode(await request.body(), type=dict[str, str])
                body = await asyncio.to_thread(lambda: own_card(site(), view, person, items))
        return Response(body, 200 if body else 204, _NOT_KEPT, "application/json")

    return Route(base + PATH, serve, methods=["GET", "POST"])


def shared_screen(site: "Site", view: View, layout: str = "") -> bytes | None:
    """The reply that any student would get, compressed. None if it is personal or unfinished."""
    from ui.host.streamlit_component import encode

    page, params, browser = site.pages[view.page], _params(view), BrowserStore()
    reply = site.respond(
        page,
        params,
        "followers",
        invitation=Invitation.of(site.launch, "", ""),
        browser=browser,
        lesson_card=lambda _: LAYOUTS[layout],
    )
    if browser.is_used or reply.next_step or _has_message(reply.screen):
        return None
    return gzip.compress(encode(reply, page, params), compresslevel=4)


def own_card(site: "Site", view: View, person: str, items: dict[str, str]) -> str | None:
    """This student's card, and what their browser should store now that they have seen it."""
    from ui.lessons import player
    from viz.wire import to_json

    visit = visit_of(site, person, _params(view), BrowserStore(items))
    card, is_asking = player.card(visit)
    if visit.notices or visit.next_step or (card and _has_message(card)):
        return None
    reply = {
        "page": view.page,
        "asked": _params(view),
        "layout": "asking" if is_asking else "beside" if card else "",
        "card": card and site.with_definitions(visit, card),
        "personal": visit.browser.items,
    }
    return to_json(reply)


def _params(view: View) -> dict[str, str]:
    from ui.state.link import unpack

    return unpack(dict(parse_qsl(view.query, keep_blank_values=True)))


def _has_message(node: Node) -> bool:
    return any(x.attributes.get("role") == "alert" for x in node.descendants())
