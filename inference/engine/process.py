"""The engine's process, seen from outside. It is started again whenever it has died."""

import multiprocessing
from collections.abc import Callable, Collection
from ctypes import c_bool
from typing import Any

from inference.engine.worker import Request, serve
from inference.errors import InputError


class EngineProcess:
    def __init__(self, device: str, token_limit: int, dtype: str) -> None:
        self._context = multiprocessing.get_context("spawn")  # CUDA does not survive a fork
        self._cancelled = self._context.RawValue(c_bool, False)
        self._options = (device, token_limit, dtype)
        self._closed = False
        self._start()

    @property
    def pid(self) -> int | None:
        return self._process.pid

    def run(
        self,
        request: Request,
        allowed: Collection[str],
        on_progress: Callable[[str, float], None],
        is_wanted: Callable[[], bool],
    ) -> tuple[str, Any]:
        """The worker's final reply. A request that loses the process gets one more try."""
        for _ in range(2):
            try:
                self._cancelled.value = False
                self._pipe.send((request, allowed))
                while True:
                    self._cancelled.value = not is_wanted()
                    if not self._pipe.poll(0.1):
                        continue
                    kind, payload = self._pipe.recv()
                    if kind != "progress":
                        return kind, payload
                    on_progress(*payload)
            except (EOFError, OSError):
                if self._closed:
                    break
                self._stop()
                self._start()
        return "error", InputError("The engine stopped while working on this. Is memory short?")

    def close(self) -> None:
        self._closed = True
        self._stop()

    def _start(self) -> None:
        self._pipe, far_end = self._context.Pipe()
        arguments = (far_end, self._cancelled, *self._options)
        self._process = self._context.Process(target=serve, args=arguments, daemon=True)
        self._process.start()
        far_end.close()

    def _stop(self) -> None:
        self._process.kill()  # it holds nothing but caches
        self._process.join()
