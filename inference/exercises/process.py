"""Our end of the child process: it asks, and stops code that takes too long or too much memory.

The limits are watched from outside with psutil, which works alike on Linux, macOS and Windows.
"""

import json
import os
import queue
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

MOST_BYTES = 3 * 10**9  # the weights take 0.5 GB, and a float64 copy of them 1.1 GB
OWN_SECONDS = 120.0  # for a step in which only our code runs
WAITING = 4  # code that only waits uses no processor, so it is stopped after this times its limit
_START = (
    "import sys; sys.path.insert(0, sys.argv[1]); import inference.exercises.child as c; c.main()"
)
# Threads that wait for each other use processor time, which would count against the learner.
_THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


class StoppedError(Exception):
    """The child has ended. The message tells the learner why."""


class Process:
    def __init__(self) -> None:
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115 - closed with the process
        self._popen = subprocess.Popen(
            [sys.executable, "-P", "-c", _START, str(Path(__file__).parents[2])],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            env=os.environ | dict.fromkeys(_THREADS, "1"),
        )
        self._python = self._started = psutil.Process(self._popen.pid)
        self._events: queue.SimpleQueue[dict[str, Any] | None] = queue.SimpleQueue()
        threading.Thread(target=self._listen, name="exercise replies", daemon=True).start()

    def tell(self, *request: object) -> None:
        assert self._popen.stdin
        with suppress(OSError):  # it has ended, which `answer` reports
            self._popen.stdin.write(json.dumps(request).encode() + b"\n")
            self._popen.stdin.flush()

    def ask(self, *request: object) -> Any:
        self.tell(*request)
        return self.answer()

    def answer(self) -> Any:
        seconds, given, line = OWN_SECONDS, "", ""
        began, used_before = time.monotonic(), self._usage()[0]
        while True:
            try:
                event = self._events.get(timeout=0.02)
            except queue.Empty:
                event = {}
            used, memory = self._usage()
            if event is None:
                why = f"Python itself ended (status {self._popen.wait()}){self._last_error()}"
            elif "answer" in event:
                return event["answer"]
            elif "seconds" in event:
                seconds, given = event["seconds"], event["given"]
                began, used_before = time.monotonic(), used
                continue
            elif memory > MOST_BYTES:
                why = f"The code was stopped at the memory limit of {MOST_BYTES / 1e9:g} GB{line}."
            elif used - used_before > seconds or time.monotonic() - began > WAITING * seconds:
                why = (
                    f"The code was stopped at the time limit of {seconds:g} seconds{line}."
                    " Is there an endless loop?"
                )
            else:
                if (
                    "pid" in event
                ):  # on Windows, an environment's python.exe only starts the real one
                    with suppress(psutil.Error):
                        self._python = psutil.Process(event["pid"])
                if "line" in event:
                    line = f", in {event['line']}" if event["line"] else ""
                continue
            self.close()
            raise StoppedError(f"{why}\n{given}".strip())

    def close(self) -> None:
        """End it, and whatever it has started."""
        with suppress(psutil.Error):
            for descendant in self._started.children(recursive=True):
                with suppress(psutil.Error):
                    descendant.kill()
        self._popen.kill()
        self._popen.wait()
        self._errors.close()
        with suppress(OSError):
            assert self._popen.stdin
            self._popen.stdin.close()

    def _usage(self) -> tuple[float, int]:
        """Seconds of the processor's time, and bytes of memory."""
        try:
            return sum(self._python.cpu_times()[:2]), self._python.memory_info().rss
        except psutil.Error:
            return 0.0, 0

    def _last_error(self) -> str:
        self._errors.seek(0)
        lines = self._errors.read().decode(errors="replace").strip().splitlines()
        return f": {lines[-1]}" if lines else " while it ran this code."

    def _listen(self) -> None:
        assert self._popen.stdout
        with self._popen.stdout as lines:
            for line in lines:
                with suppress(ValueError):  # such as a greeting from Python's own start-up
                    if isinstance(event := json.loads(line), dict):
                        self._events.put(event)
        self._events.put(None)
