"""A visitor's place in a class: their role, and the address and code that bring others in."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal
from urllib.parse import urlencode, urlsplit

from ui.state.launch import Launch

Role = Literal["student", "teacher", "owner"]  # an owner is a teacher who runs the server
PARAMETER, TEACHER_PARAMETER = "join", "teacher"
NETWORK = "network"  # in the teacher's link: which of the server's addresses to show, from 0
SECRETS = (PARAMETER, TEACHER_PARAMETER)
# What stays with the teacher when a view goes to the class: personal things, and requests.
PERSONAL = (
    *(*SECRETS, NETWORK, "invite", "present", "answers", "student", "marked_class"),
    *("until", "play", "prepare", "file", "language"),
)


@dataclass(frozen=True)
class Invitation:
    address: str  # ends in a slash
    code: str
    is_teacher: bool = False  # of the visitor who sees it. All students get equal screens
    is_owner: bool = False
    choices: tuple[str, ...] = ()  # of the address, for a teacher at the server itself

    @staticmethod
    def of(
        launch: Launch, origin: str, base: str, role: str = "student", network: str = ""
    ) -> "Invitation | None":
        """The visitor's own way to the app, unless that works on this machine only."""
        if not launch.join_code:
            return None
        is_local = urlsplit(origin).hostname in (None, "localhost", "127.0.0.1", "::1", "0.0.0.0")
        addresses = launch.addresses if is_local and launch.addresses else (f"{origin}{base}/",)
        address = {str(i): x for i, x in enumerate(addresses)}.get(network, addresses[0])
        if role not in ("teacher", "owner"):
            return Invitation(addresses[0], launch.join_code)
        return Invitation(address, launch.join_code, True, role == "owner", addresses)

    def link(self, path: str = "", params: Mapping[str, str] | None = None) -> str:
        query = urlencode({**(params or {}), PARAMETER: self.code}, safe="/")
        return f"{self.address}{path}?{query}"
