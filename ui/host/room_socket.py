"""A websocket of our own between a tab and the room. Nothing on it makes Streamlit run a script."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from starlette.routing import WebSocketRoute
from starlette.websockets import WebSocket, WebSocketDisconnect

from ui.classroom import room
from ui.classroom.gate import ROLE_HEADER
from ui.classroom.identity import PERSON_HEADER
from ui.state.launch import Launch

if TYPE_CHECKING:
    from ui.classroom.connections import Connection, Connections
    from ui.host.site import Site
    from ui.state.browser_store import BrowserStore
    from ui.state.page_visit import Visit

PATH = "/tokenwalk-room"  # ui/web/room_socket.js knows it too
PATIENCE = 30  # seconds for the model's answer to a vote's question
_tasks: list[asyncio.Task[None]] = []


@asynccontextmanager
async def watching(launch: Launch) -> AsyncIterator[None]:
    """While the server runs, a class's room is kept up to date."""
    if launch.join_code:
        _tasks.append(asyncio.create_task(room.current().watch()))
    try:
        yield
    finally:
        for task in _tasks:
            task.cancel()


def route(base: str, site: Callable[[], "Site"]) -> WebSocketRoute:
    ready: list[tuple[Site, Connections]] = []

    async def connect(socket: WebSocket) -> None:
        origin = socket.headers.get("Origin")
        if origin and urlsplit(origin).netloc != socket.headers.get("Host"):
            return await socket.close(1008)  # another site's page, with our cookies
        pages = ready[0][0] if ready else await asyncio.to_thread(site)
        # The views need what the pages need, which only `site` may be the first to import.
        from ui.classroom.connections import Connection, Connections
        from ui.classroom.participant import Participant

        if not ready:
            ready.append((pages, Connections(room.current())))
            _tasks.append(asyncio.create_task(ready[0][1].announce()))
        person, role = socket.headers[PERSON_HEADER], socket.headers[ROLE_HEADER]
        visit = partial(visit_of, pages, person)
        who = Participant(room.current(), person, role != "student", visit, role == "owner")
        await socket.accept()
        return await _converse(socket, Connection(who, partial(_send, socket)), ready[0][1])

    return WebSocketRoute(base + PATH, connect)


async def _converse(socket: WebSocket, connection: "Connection", everyone: "Connections") -> None:
    await everyone.add(connection)
    updating = asyncio.create_task(connection.send_updates())
    try:
        while (message := await socket.receive())["type"] == "websocket.receive":
            await connection.answer(message.get("text") or "")
    finally:
        updating.cancel()
        await everyone.remove(connection)


async def _send(socket: WebSocket, text: str) -> None:
    with suppress(WebSocketDisconnect, RuntimeError):  # the tab has closed, as `receive` will say
        await socket.send_text(text)


def visit_of(site: "Site", person: str, params: dict[str, str], browser: "BrowserStore") -> "Visit":
    from ui.state.link import read_link
    from ui.state.page_visit import Visit

    link = read_link(params, site.launch.models[0])
    return Visit(
        site.engine,
        f"{person}/room",
        link.run,
        site.library,
        link.rest,
        patience=PATIENCE,
        browser=browser,
        guides=site.guides,
    )
