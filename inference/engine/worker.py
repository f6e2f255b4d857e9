"""Inside the engine's process: take questions, let the scheduler run them, send the answers."""

import gc
import logging
import os
import pickle
import sys
import time
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

import torch

from inference.base import progress
from inference.base.errors import InputError, first_line
from inference.engine.cores import Cores
from inference.engine.messages import Ask, Cancel, Kind, Options
from inference.engine.scheduler import Cancelled, Scheduler, Task
from inference.loading import checkpoint  # noqa: F401 - imported before process.py freezes the heap
from inference.loading.device import is_lost, is_out_of_memory
from inference.session.workbench import Workbench

REST_AFTER = 2.0  # seconds


class Worker:
    def __init__(self, pipe: Connection, options: Options) -> None:
        self._pipe, self._options = pipe, options
        self._bench = Workbench(
            options.device, options.token_limit, options.dtype, True, options.shelf, options.backend
        )
        self._scheduler, self._cores = Scheduler(self._bench.backend == "fast"), Cores()
        self._tasks: dict[int, Task] = {}

    def serve(self) -> None:
        """Until the app has gone, which ends this with an error from the pipe."""
        # Torch lets go of the GIL in every operation, and a side thread must hand it back soon.
        sys.setswitchinterval(0.00005)
        busy = False
        while True:
            if not self._tasks and not self._pipe.poll(REST_AFTER):
                self._bench.rest()
            wait = (0 if busy else 0.01) if self._tasks else None
            while self._pipe.poll(wait):
                self._take(self._pipe.recv())
                wait = 0
            self._cores.adjust(self._scheduler.side_threads if busy else 0)
            busy = self._scheduler.step()

    def _take(self, message: Ask | Cancel) -> None:
        if isinstance(message, Ask):
            self._bench.allowed = message.allowed
            work = partial(self._answer, message)
            self._tasks[message.number] = self._scheduler.add(message.visitor, work)
        elif task := self._tasks.get(message.number):
            task.cancelled = True

    def _answer(self, ask: Ask, task: Task) -> None:
        with progress.listening(self._reporter(ask.number, task)):
            kind, payload = self._outcome(ask, task)
        del self._tasks[ask.number]
        self._pipe.send((ask.number, kind, payload))

    def _outcome(self, ask: Ask, task: Task) -> tuple[Kind, Any]:
        question, run, arguments = ask.request
        try:
            task.check()
            return "answer", pickle.dumps(question(self._bench.open(run), *arguments))
        except Cancelled:
            return "cancelled", None
        except InputError as error:
            return "error", self._bench.for_visitors(error)
        except Exception as error:
            short_of_memory, why = is_out_of_memory(error), first_line(error)
            if not short_of_memory:
                logging.getLogger(__name__).exception("%s failed", question.__name__)
        if is_lost():  # the app starts another process, and asks again for everyone's answers
            os._exit(1)
        if short_of_memory:  # outside the handler, whose traceback holds on to the tensors
            self._free_memory()
            why = "it ran out of memory. Try a shorter text or a smaller model."
        elif self._options.shelf:
            why = "the server's log says why."
        return "error", InputError(f"The engine could not finish: {why}")

    def _free_memory(self) -> None:
        self._bench.traces.keep_only([])
        self._bench.rest(short_of_memory=True)
        gc.collect()
        if torch.accelerator.is_available():
            torch.accelerator.empty_cache()

    def _reporter(self, number: int, task: Task) -> progress.Listener:
        last, limit = ("", 0.0), self._options.time_limit

        def report(doing: str, fraction: float) -> None:
            nonlocal last
            if limit is not None and task.spent > limit:
                raise InputError(
                    f"This needs more than {limit:g} seconds of the engine, the limit for one"
                    " request in a class. Try a shorter text."
                )
            if doing != last[0] or time.monotonic() - last[1] > 0.1:
                last = (doing, time.monotonic())
                self._pipe.send((number, "progress", (doing, fraction)))
            task.give_way()

        return report
