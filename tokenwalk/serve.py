"""Open the app in a browser."""

import argparse
import os
import socket
import sys
from contextlib import suppress

from inference import DEFAULT_MODEL, InputError
from inference.loading.hub import ModelFiles, tidy_name
from tokenwalk import APP_FOLDER, options
from ui.launch import Launch


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model", action="append", metavar="M", help=f"{options.MODEL_HELP}; may be repeated"
    )
    options.add_device(parser)
    options.add_limits(parser)
    parser.add_argument("--lessons", metavar="DIR", help="a folder of further lessons")
    parser.add_argument("--host", default="127.0.0.1", help="default: this machine only")
    parser.add_argument("--port", type=options.integer, help="default: the first free from 8501")
    parser.add_argument("--no-browser", action="store_true", help="do not open a browser")


def run(arguments: argparse.Namespace) -> int:
    from click import Abort
    from streamlit.web import cli

    from pages import PAGES
    from ui.lessons.files import load_lessons

    load_lessons(arguments.lessons, set(PAGES))  # a mistake in one is reported now
    port = _free_port(arguments.host, arguments.port)
    models = tuple(map(tidy_name, arguments.model or [DEFAULT_MODEL]))
    _prepare(models, arguments.device, arguments.dtype)
    Launch(
        models, arguments.device, arguments.token_limit, arguments.dtype, arguments.lessons
    ).export()
    everywhere = arguments.host in ("0.0.0.0", "::")
    address = "localhost" if everywhere else arguments.host
    print(f"Tokenwalk is starting at http://{address}:{port} (Ctrl-C stops it)", flush=True)
    flags = {
        "server.address": arguments.host,
        "server.port": port,
        "server.headless": arguments.no_browser or _has_no_screen(),
        "browser.serverAddress": address,
        "logger.hideWelcomeMessage": True,
    }
    words = [f"--{name}={value}" for name, value in flags.items()]
    with suppress(Abort):  # Ctrl-C
        cli.main(["run", str(APP_FOLDER / "app.py"), *words], standalone_mode=False)
    return 0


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


def _free_port(host: str, wanted: int | None) -> int:
    if wanted is not None and not 1 <= wanted <= 65535:
        raise InputError(f"The port must be between 1 and 65535, not {wanted}.")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for port in [wanted] if wanted else range(8501, 8601):
        try:
            socket.create_server((host, port), family=family).close()
        except OSError as error:
            problem = (error.strerror or str(error)).partition(" (")[0]
        else:
            return port
    raise InputError(f"Cannot listen on {host}, port {wanted or 8501}: {problem}.")


def _has_no_screen() -> bool:
    return sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ)
