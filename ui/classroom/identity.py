"""A browser's lasting identity. It is apart from the join code, which may change at any start."""

import secrets

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ui.classroom.codes import digest

# The app reads this header, since Streamlit shows its scripts the headers but not the scope.
PERSON_HEADER = "x-tokenwalk-person"
COOKIE = "tokenwalk-person"
VERSION_1_COOKIE = "tokenwalk-pass"  # rooms of version 1 know a student by its digest
DAYS = 400  # the most that browsers allow. Every page that is loaded starts them again


class Identity:
    """The cookie is a secret of the browser. The app, and the room, see only its digest."""

    def __init__(self, app: ASGIApp, base: str) -> None:
        self._app, self._base = app, base
        self._name = COOKIE + base.replace("/", "-")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        cookies = HTTPConnection(scope).cookies
        known = cookies.get(self._name) or cookies.get(VERSION_1_COOKIE, "")
        secret = known if known.replace(".", "").isalnum() else secrets.token_hex(16)
        if is_page(scope):
            send = with_cookie(send, self._name, secret, self._base)
        scope = with_header(scope, PERSON_HEADER, digest(secret.encode()))
        return await self._app(scope, receive, send)


def is_page(scope: Scope) -> bool:
    """Files may be kept by a shared cache, so their responses must carry no cookie."""
    path: str = scope["path"]
    return scope["type"] == "http" and "." not in path.rpartition("/")[2] and "/_" not in path


def with_header(scope: Scope, name: str, value: str) -> Scope:
    """Only the server may set it, so one that came from outside is dropped."""
    others = [header for header in scope["headers"] if header[0].lower() != name.encode()]
    return {**scope, "headers": [*others, (name.encode(), value.encode())]}


def with_cookie(send: Send, name: str, value: str, base: str) -> Send:
    """An empty value removes the cookie. Of several calls for one name, the last counts."""
    age = DAYS * 86400 if value else 0
    cookie = f"{name}={value}; Max-Age={age}; Path={base or '/'}; HttpOnly; SameSite=Lax"

    async def sending(message: Message) -> None:
        if message["type"] == "http.response.start":
            headers = MutableHeaders(scope=message)
            if not any(x.startswith(f"{name}=") for x in headers.getlist("Set-Cookie")):
                headers.append("Set-Cookie", cookie)
        await send(message)

    return sending
