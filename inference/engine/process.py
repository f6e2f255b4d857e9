"""The engine's process, seen from outside. It is started again whenever it has died."""

import gc
import multiprocessing
import pickle
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from queue import SimpleQueue

from inference.engine.messages import Ask, Cancel, Options, Reply


class EngineProcess:
    """Both callbacks run on a thread of its own. What was sent to a dead process is lost."""

    def __init__(
        self, options: Options, on_reply: Callable[[Reply], None], on_restart: Callable[[], None]
    ) -> None:
        self._options, self._on_reply, self._on_restart = options, on_reply, on_restart
        self._closed = False
        self._starting = threading.Lock()
        self._start()
        threading.Thread(target=self._read, name="engine replies", daemon=True).start()

    @property
    def pid(self) -> int | None:
        return self._process.pid

    def send(self, message: Ask | Cancel) -> None:
        """Never waits: the worker reads its pipe only between two steps."""
        self._outbox.put(pickle.dumps(message))

    def close(self) -> None:
        with self._starting:
            self._closed = True
            self._stop()

    def _read(self) -> None:
        while True:
            with suppress(EOFError, OSError):
                while True:
                    self._on_reply(self._pipe.recv())
            time.sleep(0.2)  # if the app is ending too, it need not start another
            with self._starting:
                if self._closed:
                    return
                self._stop()
                self._start()
            self._on_restart()

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")  # CUDA does not survive a fork
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(target=_serve, args=(far_end, self._options), daemon=True)
        self._process.start()
        far_end.close()
        self._outbox: SimpleQueue[bytes] = SimpleQueue()
        arguments = (self._outbox, self._pipe)
        threading.Thread(
            target=_write, args=arguments, name="engine questions", daemon=True
        ).start()

    def _stop(self) -> None:
        self._outbox.put(b"")
        self._process.kill()  # it holds nothing but caches
        self._process.join()


def _write(outbox: SimpleQueue[bytes], pipe: Connection) -> None:
    with suppress(OSError):
        while message := outbox.get():
            pipe.send_bytes(message)


def _serve(pipe: Connection, options: Options) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the app's to handle
    gc.disable()  # collecting takes a fifth of the time of this import, and frees almost nothing
    from inference.engine.worker import Worker  # with torch, which the app never imports

    gc.freeze()  # or every full collection would walk through all of torch and transformers
    gc.enable()
    with suppress(EOFError, OSError):  # the app has gone
        Worker(pipe, options).serve()
