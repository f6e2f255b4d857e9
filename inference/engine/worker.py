"""Inside the engine's process: take a question, answer it, repeat."""

import gc
import logging
import pickle
import signal
import time
from collections.abc import Callable, Collection
from ctypes import c_bool
from multiprocessing.connection import Connection
from typing import Any

from inference import progress
from inference.errors import InputError, first_line
from inference.run import Run
from inference.workbench import Workbench

Request = tuple[Callable[..., Any], Run, tuple[Any, ...]]  # question, run, further arguments


class _Cancelled(BaseException):
    """Not an Exception, so that no library on the way mistakes it for a failure of its own."""


def serve(pipe: Connection, cancelled: c_bool, device: str, token_limit: int, dtype: str) -> None:
    """Replies are (kind, payload): any number of "progress", then one of the other kinds."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the app's to handle
    bench = Workbench(device, token_limit, dtype, cpu_fallback=True)
    try:
        while True:
            request, allowed = pipe.recv()
            with progress.listening(_reporter(pipe, cancelled)):
                pipe.send(_reply(bench, request, allowed))
    except (EOFError, OSError):
        return  # the app has gone


def _reply(bench: Workbench, request: Request, allowed: Collection[str]) -> tuple[str, Any]:
    question, run, arguments = request
    bench.allowed = allowed
    try:
        return "answer", pickle.dumps(question(bench.open(run), *arguments))
    except _Cancelled:
        return "cancelled", None
    except InputError as error:
        return "error", error
    except Exception as error:
        logging.getLogger(__name__).exception("%s failed", question.__name__)
        gc.collect()
        return "error", InputError(f"The engine could not finish: {first_line(error)}")


def _reporter(pipe: Connection, cancelled: c_bool) -> progress.Listener:
    last = ("", 0.0)

    def report(doing: str, fraction: float) -> None:
        nonlocal last
        if cancelled.value:
            raise _Cancelled
        if doing != last[0] or time.monotonic() - last[1] > 0.1:
            last = (doing, time.monotonic())
            pipe.send(("progress", (doing, fraction)))

    return report
