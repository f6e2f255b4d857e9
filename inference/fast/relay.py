"""One pass as a relay: each core takes a run of the tokens through the layers by itself.

Cores that share every operation wait for one another after each. Here a runner waits only for the
keys and values of the tokens before its own, which are usually there.
"""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from itertools import pairwise
from threading import Barrier, Semaphore

import torch

from inference.turns import turn

SHORTEST = 48  # tokens a runner: with fewer, reading all the weights costs each of them too much
STINT = 512  # tokens × layers that a runner does before the engine may serve someone else


def legs(count: int) -> list[slice]:
    """So many tokens, shared out among the runners."""
    runners = torch.get_num_threads()
    if count < runners * SHORTEST or not torch.backends.openmp.is_available():  # type: ignore[no-untyped-call]
        runners = 1  # without OpenMP, a thread cannot have a number of helpers of its own
    return [slice(*ends) for ends in pairwise(count * i // runners for i in range(runners + 1))]


def run(runners: Sequence[Iterator[None]], layers: int, tokens: int) -> None:
    """Each runner yields once a layer, when it has stored its keys and values."""
    if len(runners) == 1:
        for _ in range(layers + 1):
            turn().give_way()
            _stint(runners[0], 1, None, None)
        return
    steps = max(1, STINT * len(runners) // tokens)
    for _ in range(0, layers + 1, steps):
        turn().give_way()
        batons = [None, *(Semaphore(0) for _ in runners[1:]), None]
        stints = [
            _threads(len(runners)).submit(_stint, runner, steps, *between)
            for runner, between in zip(runners, pairwise(batons), strict=True)
        ]
        wait(stints)  # for all, so that none is still writing when an error leaves here
        for each in stints:
            each.result()


def _stint(
    runner: Iterator[None], steps: int, ahead: Semaphore | None, behind: Semaphore | None
) -> None:
    try:
        with torch.inference_mode(), _as_written():  # both hold for one thread
            for _ in range(steps):
                next(runner, None)
                if ahead:
                    ahead.acquire()
                if behind:
                    behind.release()
    finally:
        if behind:  # after an error too
            behind.release(steps)


def _as_written() -> AbstractContextManager[object]:
    """TorchScript would otherwise profile each layer's first calls, to no gain."""
    return getattr(torch.jit, "optimized_execution", nullcontext)(False)


@cache
def _threads(count: int) -> ThreadPoolExecutor:
    """Threads whose operations each stay on one core."""
    pool, own, all_there = (
        ThreadPoolExecutor(count, "relay"),
        torch.get_num_threads(),
        Barrier(count),
    )

    def settle(_: int) -> None:
        torch.get_num_threads()  # a thread's first call would otherwise undo the next line
        torch.set_num_threads(1)
        all_there.wait()

    list(pool.map(settle, range(count)))
    torch.set_num_threads(own)  # new threads start with the number that was set last
    return pool
