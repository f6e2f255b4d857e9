"""In front of every route and websocket: without a code, only a form that asks for one."""

import ipaddress
import math
from collections.abc import Callable, Collection
from pathlib import Path
from string import Template
from urllib.parse import parse_qs, quote, urlencode

from starlette.requests import ClientDisconnect, HTTPConnection, Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from ui.classroom.codes import CodeChecker, digest, normalized
from ui.classroom.identity import PERSON_HEADER, is_page, with_cookie, with_header
from ui.state.invitation import PARAMETER, TEACHER_PARAMETER, Role
from ui.state.launch import Launch
from viz.theme import css_variables

ROLE_HEADER = "x-tokenwalk-role"  # tells the app a `Role`
_FORM = Template(Path(__file__).with_name("join.html").read_text(encoding="utf-8"))
_NOT_KEPT = {"Cache-Control": "no-store"}


class Gate:
    def __init__(
        self,
        app: ASGIApp,
        launch: Launch,
        base: str,
        open_paths: Collection[str],
        landing: Callable[[str], str | None],
    ) -> None:
        """`landing` gives the view to which the bare address leads this person."""
        assert launch.join_code
        assert launch.teacher_code
        self._app, self._base, self._open_paths, self._landing = app, base, open_paths, landing
        self._students = CodeChecker(launch.join_code)
        self._teachers = CodeChecker(launch.teacher_code)
        self._is_teacher_code_new = launch.is_teacher_code_new
        # A browser sends its cookies to every port of a host, so each class names its own.
        name = launch.room_port or digest(b"cookie " + normalized(launch.join_code))[:6]
        self._pass_name, self._teacher_name = f"tokenwalk-pass-{name}", f"tokenwalk-teacher-{name}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or scope["path"] in self._open_paths:
            return await self._app(scope, receive, send)
        connection = HTTPConnection(scope)
        address = connection.client.host if connection.client else ""
        if scope["type"] == "http" and TEACHER_PARAMETER in connection.query_params:
            return await self._admit_teacher(connection, address, receive, send)
        is_teacher, send = self._verify(self._teachers, self._teacher_name, connection, send)
        is_student, send = self._verify(self._students, self._pass_name, connection, send)
        typed, is_posted = connection.query_params.get(PARAMETER), _is_form(scope, connection)
        if not is_student and is_posted:
            typed = await _posted_code(Request(scope, receive))
        if not is_student and typed and (cookie := self._students.verify_code(address, typed)):
            is_student, send = True, with_cookie(send, self._pass_name, cookie, self._base)
        if is_student or is_teacher:
            inside = _again(connection) if is_posted else self._inside(connection, is_teacher)
            role = self._teachers_role(scope, address) if is_teacher else "student"
            return await inside(with_header(scope, ROLE_HEADER, role), receive, send)
        if scope["type"] == "websocket":
            return await send({"type": "websocket.close", "code": 1008})
        problem = "That is not this class's code." if typed else ""
        wait = self._students.code_limit.retry_after(address)
        return await _form(problem, wait)(scope, receive, send)

    def _verify(
        self, checker: CodeChecker, name: str, connection: HTTPConnection, send: Send
    ) -> tuple[bool, Send]:
        """Whether this cookie holds. The response renews it, or removes one of an earlier code."""
        address = connection.client.host if connection.client else ""
        if not (cookie := connection.cookies.get(name)):
            return False, send
        holds = checker.verify_cookie(address, cookie)
        if is_page(connection.scope) and (holds or not checker.cookie_limit.retry_after(address)):
            send = with_cookie(send, name, cookie if holds else "", self._base)
        return holds, send

    def _teachers_role(self, scope: Scope, address: str) -> Role:
        """Several teachers may share a server. Only whoever runs it may see all of its classes."""
        try:
            is_local = ipaddress.ip_address(address).is_loopback or address == scope["server"][0]
        except ValueError:
            is_local = False
        return "owner" if is_local or self._is_teacher_code_new else "teacher"

    async def _admit_teacher(
        self, connection: HTTPConnection, address: str, receive: Receive, send: Send
    ) -> None:
        """No page is served under an address that holds the teacher's code."""
        checker = self._teachers
        if cookie := checker.verify_code(address, connection.query_params[TEACHER_PARAMETER]):
            response = _again(connection)
            send = with_cookie(send, self._teacher_name, cookie, self._base)
        else:
            wait = checker.code_limit.retry_after(address)
            response = _form("That is not the teacher's code.", wait)
        await response(connection.scope, receive, send)

    def _inside(self, connection: HTTPConnection, is_teacher: bool) -> ASGIApp:
        path, names = connection.scope["path"], set(connection.query_params)
        is_bare = path == f"{self._base}/" and names <= {PARAMETER}
        wants_page = "text/html" in connection.headers.get("Accept", "")
        person = connection.headers[PERSON_HEADER]
        if is_bare and wants_page and not is_teacher and (view := self._landing(person)):
            return RedirectResponse(view, 303, _NOT_KEPT)
        return self._app


def _is_form(scope: Scope, connection: HTTPConnection) -> bool:
    kind = connection.headers.get("Content-Type", "")
    return scope.get("method") == "POST" and kind.startswith("application/x-www-form-urlencoded")


async def _posted_code(request: Request) -> str:
    body = b""
    try:
        async for piece in request.stream():
            if len(body := body + piece) > 1000:
                break
    except ClientDisconnect:
        return ""
    return parse_qs(body[:1000].decode(errors="replace")).get(PARAMETER, [""])[0]


def _again(connection: HTTPConnection) -> Response:
    """Back to the view that the link named. A relative address holds behind any proxy."""
    page = quote(connection.scope["path"].rpartition("/")[2])
    kept = [pair for pair in connection.query_params.multi_items() if pair[0] != TEACHER_PARAMETER]
    return RedirectResponse(f"./{page}?{urlencode(kept, safe='/')}", 303, _NOT_KEPT)


def _form(problem: str, wait: float) -> Response:
    status, headers = 403, dict(_NOT_KEPT)
    if problem and wait:
        status, headers["Retry-After"] = 429, str(math.ceil(wait))
        problem = "Too many wrong codes came from this network. Try again in a few seconds."
    light, dark = css_variables(), css_variables(dark=True)
    return HTMLResponse(_FORM.substitute(problem=problem, light=light, dark=dark), status, headers)
