"""Files too large to send with a page. Each waits under a name that cannot be guessed."""

import contextlib
import secrets
import tempfile
from functools import cache
from pathlib import Path

from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, Response

PREFIX = "tokenwalk-files"
KEPT = 8  # files


@cache
def folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="tokenwalk-", ignore_cleanup_errors=True)


def new_key() -> str:
    """Room for one more file; the oldest go."""
    with contextlib.suppress(OSError):  # another visitor may be tidying too
        files = sorted(Path(folder().name).iterdir(), key=lambda file: file.stat().st_mtime)
        for file in files[: 1 - KEPT]:
            file.unlink()
    return secrets.token_hex(16)


def path_of(key: str) -> Path:
    return Path(folder().name) / key.encode().hex()[:64]


def address(key: str, name: str) -> str:
    return f"./{PREFIX}/{key}/{name}"


def serve(request: Request) -> Response:
    path = path_of(request.path_params["key"])
    if not path.is_file():
        return PlainTextResponse("This file has expired. Prepare it again.", 404)
    return FileResponse(
        path, filename=request.path_params["name"], media_type="application/octet-stream"
    )
