"""Open the app in a browser."""

import argparse
import codecs
import os
import re
import socket
import sys
import threading
import time
import webbrowser
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlencode

from inference import DEFAULT_MODEL, InputError
from inference.base.errors import quoted
from inference.base.reading import read_file
from inference.loading.hub import ModelFiles, tidy_name
from tokenwalk import APP_FOLDER
from tokenwalk.cli import network, options
from ui.state.launch import Launch, is_loopback


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model", action="append", metavar="M", help=f"{options.MODEL_HELP}; may be repeated"
    )
    options.add_device(parser)
    options.add_limits(parser)
    parser.add_argument("--lessons", metavar="DIR", help="a folder of further lessons")
    add = parser.add_argument
    add("--host", help="default: this machine only, or all of its networks for a classroom")
    add("--port", type=options.integer, help="default: the first free from 8501")
    add("--base-path", default="", metavar="/PATH", help="serve under this path, behind a proxy")
    add("--open", default="", metavar="VIEW", help='the first view, such as "attention?layer=3"')
    add("--no-browser", action="store_true", help="do not open a browser")
    add("--exercise", metavar="FILE", help="check this exercise file at each save")
    add("--classroom", action="store_true", help="let a class in over the network, by a join code")
    add("--join-code", metavar="CODE", help="for a classroom; default: a new one at each start")
    add("--teacher-code", metavar="CODE", help="in the teacher's link; default: new at each start")
    add("--store", metavar="URL", help="keeps a classroom: redis://HOST:PORT; default: SQLite")


def run(arguments: argparse.Namespace) -> int:
    from click import Abort
    from streamlit.web import cli

    code, teacher_code = _codes(arguments)
    if arguments.lessons is not None:
        _check_lessons(arguments.lessons)
    host = arguments.host or ("0.0.0.0" if code else "127.0.0.1")
    port, base = network.free_port(host, arguments.port), _base(arguments.base_path)
    if arguments.exercise is not None:
        _follow(arguments.exercise, is_shared=bool(code or base) or not is_loopback(host))
    models = tuple(map(tidy_name, arguments.model or [DEFAULT_MODEL]))
    _prepare(models, arguments.device, arguments.dtype)
    local = network.local_name(host)
    own = network.url(local, port, base)
    addresses = [network.url(x, port, base) for x in network.names_for_others(host)] if code else []
    launch = Launch(
        models,
        arguments.device,
        arguments.token_limit,
        arguments.dtype,
        arguments.lessons,
        code,
        tuple(addresses),
        arguments.backend,
        teacher_code,
        arguments.store,
        room_port=port if code and arguments.join_code is None else None,
        is_teacher_code_new=arguments.teacher_code is None,
    )
    launch.export()
    print(f"Tokenwalk is starting at {own.removesuffix('/')} (Ctrl-C stops it)", flush=True)
    if code:
        _announce(addresses, code)
        own += f"?{urlencode({'teacher': teacher_code})}"
        _announce_teacher(own, arguments.store)
        own += "&invite=1"
    if arguments.open:
        own = _with_view(own, arguments.open)
        print(f"Your view is at {own}", flush=True)
    if not arguments.no_browser and not _has_no_screen():
        threading.Thread(target=_open_browser, args=(local, port, own), daemon=True).start()
    flags = {
        "server.address": host,
        "server.port": port,
        "server.headless": True,
        "browser.serverAddress": local,
        "logger.hideWelcomeMessage": True,
    } | ({"server.baseUrlPath": base} if base else {})
    words = [f"--{name}={value}" for name, value in flags.items()]
    with suppress(Abort):  # Ctrl-C
        cli.main(["run", str(APP_FOLDER / "app.py"), *words], standalone_mode=False)
    return 0


def _codes(arguments: argparse.Namespace) -> tuple[str | None, str | None]:
    """The join code and the teacher's code, if this is a classroom."""
    from ui.classroom.codes import checked_code, new_code, normalized
    from ui.classroom.stores import open_store

    join, teacher = arguments.join_code, arguments.teacher_code
    if not arguments.classroom and join is None:
        if teacher is not None or arguments.store is not None:
            raise InputError("--teacher-code and --store are for a class. Add --classroom.")
        return None, None
    open_store(arguments.store).close()  # a wrong address is refused before anything starts
    join = new_code() if join is None else checked_code(join)
    teacher = new_code(4) if teacher is None else checked_code(teacher, "A teacher's code")
    if normalized(teacher) == normalized(join):
        raise InputError("The teacher's code must differ from the join code, which all can see.")
    return join, teacher


def _check_lessons(folder: str) -> None:
    from pages import PAGES
    from ui.state.texts.lesson_files import load_lessons

    load_lessons(folder, set(PAGES))


def _follow(file: str, is_shared: bool) -> None:
    """Check this file at each save. The server runs in this process, so the build page sees it."""
    from ui.state.exercise_results import FollowedFile

    if is_shared:
        raise InputError("--exercise is for your own computer. A shared server runs no code.")
    read_file(file)
    FollowedFile(Path(file).expanduser().absolute()).start()


def _base(typed: str) -> str:
    base = f"/{typed.strip().strip('/')}".removesuffix("/")
    if not re.fullmatch(r"(/\w[\w.-]*)*", base, re.ASCII):
        raise InputError(f"A base path looks like /tokenwalk, not {quoted(typed)}.")
    return base


def _with_view(address: str, view: str) -> str:
    (start, _, own), (path, _, query) = address.partition("?"), view.partition("?")
    return f"{start}{path.strip('/')}?{'&'.join(filter(None, [query, own]))}"


def _announce(addresses: list[str], code: str) -> None:
    import segno

    from ui.state.invitation import Invitation

    link = Invitation(addresses[0], code).link()
    print(f"\nThe class joins at  {'  or  '.join(addresses)}\nJoin code           {code}")
    print(f"Link with the code  {link}\n")
    has_blocks = codecs.lookup(sys.stdout.encoding).name.startswith("utf")
    if has_blocks or sys.stdout.isatty():  # the other way to draw it needs a terminal's colours
        segno.make_qr(link, error="l").terminal(compact=has_blocks, border=2)


def _announce_teacher(link: str, store: str | None) -> None:
    from ui.classroom.stores import open_store

    print(f"\nTeacher's link      {link}")
    print("Keep it to yourself. There, Invite shows the join code for the projector.")
    print(f"Names and answers are kept in {open_store(store)}", flush=True)


def _open_browser(host: str, port: int, url: str) -> None:
    for _ in range(1200):
        with suppress(OSError):
            socket.create_connection((host, port), timeout=1).close()
            webbrowser.open(url)
            return
        time.sleep(0.05)


def _prepare(models: tuple[str, ...], device: str, dtype: str) -> None:
    """Download here, where a progress bar shows. The app starts whatever goes wrong."""
    if device not in ("auto", "cpu"):
        from inference.loading.device import pick_device

        try:
            pick_device(device)
        except InputError as error:
            print(f"tokenwalk: {error} Going on with the CPU.", file=sys.stderr)
    for files in map(ModelFiles, models):
        try:
            if not files.is_on_disk():
                from inference.loading.checkpoint import fetch

                fetch(files, dtype=dtype)
        except InputError as error:
            print(f"tokenwalk: {error}", file=sys.stderr)


def _has_no_screen() -> bool:
    return sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ)
