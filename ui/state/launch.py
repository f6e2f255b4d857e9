"""How the app was started. The command line hands this to the server through the environment."""

import ipaddress
import json
import os
import re
from dataclasses import asdict, dataclass, field

from inference.base.limits import MAX_TOKENS
from inference.run import DEFAULT_MODEL

VARIABLE = "TOKENWALK_LAUNCH"


@dataclass(frozen=True)
class Launch:
    models: tuple[str, ...] = (DEFAULT_MODEL,)  # the first is the default
    device: str = "auto"
    token_limit: int = MAX_TOKENS
    dtype: str = "float32"
    lessons: str | None = None  # a folder of further lessons
    join_code: str | None = None  # a classroom has one
    addresses: tuple[str, ...] = ()  # where a classroom reaches the app, the likeliest first
    backend: str = "auto"
    teacher_code: str | None = field(default=None, repr=False)
    store: str | None = field(default=None, repr=False)  # its URL may hold a password
    room_port: int | None = None  # the port, if the join code is new at each start
    is_teacher_code_new: bool = False  # then only whoever started the server knows it
    recorded: str | None = None  # the date, on a published site
    openings_only: bool = False  # that site was published with --quick
    source: str | None = None  # a git URL, from which a published site's visitors can get the app

    @property
    def home_command(self) -> str:
        """What starts the app on a visitor's own computer."""
        url = without_credentials((self.source or "").removeprefix("git+"))
        return f'uvx --from "git+{url}" tokenwalk serve' if url else "tokenwalk serve"

    def export(self) -> None:
        os.environ[VARIABLE] = json.dumps(asdict(self))

    @staticmethod
    def current() -> "Launch":
        if VARIABLE not in os.environ:
            return Launch()
        fields = json.loads(os.environ[VARIABLE])
        return Launch(**fields | {name: tuple(fields[name]) for name in ("models", "addresses")})


def is_loopback(address: str) -> bool:
    try:
        return ipaddress.ip_address(address).is_loopback
    except ValueError:
        return address == "localhost"


def without_credentials(url: str) -> str:
    """A token may stand as the user, the password or in the query. SSH needs its user, though."""
    found = re.match(r"(\w+)://([^/@:]*)(:(?!\d+/)[^@]*)?(@[^/]*)?@", url)
    if found:
        url = f"{found[1]}://{f'{found[2]}@' * (found[1] == 'ssh')}{url[found.end() :]}"
    return re.sub(r"\?[^#]*", "", url)
