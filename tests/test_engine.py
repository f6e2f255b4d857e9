"""The engine in its own process."""

import multiprocessing
import os
import time
from unittest.mock import patch

import psutil
import pytest

from inference import InputError, Run
from inference.analyses.outline import outline
from inference.base import progress
from inference.base.bounded_cache import BoundedCache
from inference.base.errors import ConsentNeededError
from inference.engine import Engine, NotReadyError, QueueFullError, client
from inference.loading.shelf import Shelf
from tests.driving import until

pytestmark = pytest.mark.slow


def where(_, ticket):
    return os.getpid(), time.monotonic()


def for_a_minute(_):
    for _ in progress.counted(range(6000), "Dawdling"):
        time.sleep(0.01)


def die(_):
    os._exit(1)


def fail(_):
    import torch

    torch.empty(2**50, dtype=torch.uint8)


def spoil_the_gpu(_):
    import torch

    def refuse():
        raise RuntimeError("CUDA error: device-side assert triggered")

    torch.cuda.is_initialized, torch.cuda.synchronize = lambda: True, refuse
    refuse()


def starve_a_library(_):
    raise RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`")


def leak(_):
    raise RuntimeError(f"no such file: {__file__}")


@pytest.fixture(scope="module", autouse=True)
def torch_imported_once():
    """These tests start seven engines. The tests with a server start them as the app does."""
    context = multiprocessing.get_context("spawn" if os.name == "nt" else "forkserver")
    context.set_forkserver_preload(["inference.engine.worker"])
    with patch("multiprocessing.get_context", lambda _: context):
        yield


@pytest.fixture(scope="module")
def engine():
    engine = Engine("cpu")
    yield engine
    engine.close()
    assert not psutil.pid_exists(engine.pid)


def test_it_answers_from_another_process_and_only_once(engine):
    first = engine.ask(where, Run(), "a")
    assert first[0] == engine.pid != os.getpid()
    assert engine.ask(where, Run(), "a") == first != engine.ask(where, Run(), "b")


def test_long_work_reports_progress_and_stops_when_nobody_waits(engine):
    engine.ask(where, Run(), "started")
    with pytest.raises(NotReadyError, match="Dawdling") as late:
        engine.ask(for_a_minute, Run(), visitor="one", wait=1)
    assert 0 < late.value.fraction < 1
    engine.withdraw("one")
    assert engine.ask(where, Run(), "after", wait=30)[0] == engine.pid


def test_it_comes_back_after_being_killed(engine):
    before = engine.ask(where, Run(), "before")[0]
    psutil.Process(before).kill()
    assert engine.ask(where, Run(), "restarted")[0] != before
    for question in (die, spoil_the_gpu):
        with pytest.raises(InputError, match="engine stopped"):
            engine.ask(question, Run())
    for question in (fail, starve_a_library):
        with pytest.raises(InputError, match="out of memory"):
            engine.ask(question, Run())
    assert engine.ask(where, Run(), "again")[0] == engine.pid


def test_a_folder_opens_only_once_it_is_allowed(engine, tiny):
    with pytest.raises(ConsentNeededError):
        engine.ask(outline, Run(tiny))
    engine.allow(tiny)
    assert engine.ask(outline, Run(tiny)).info.n_layers == 3


def test_a_full_queue_and_a_visitor_with_too_much_are_told(engine, monkeypatch):
    monkeypatch.setattr(client, "MAX_QUESTIONS", 5)

    def ask(seed, visitor):
        with pytest.raises(NotReadyError) as late:
            engine.ask(for_a_minute, Run(prompt=str(seed)), visitor=visitor, wait=0)
        return late.type, late.value.doing

    assert [ask(seed, f"one/tab {seed}")[0] for seed in range(4)] == [NotReadyError] * 4
    assert "at most 4 run at once" in ask(4, "one")[1]
    assert ask(5, "two")[0] == ask(5, "three")[0] == NotReadyError  # the same work, once
    kind, doing = ask(6, "three")
    assert (kind, "queue is full" in doing) == (QueueFullError, True)
    until(lambda: engine.in_work == 0)  # nobody asks again


def test_in_a_class_work_is_limited_and_no_fault_is_spelled_out():
    engine = Engine("cpu", shelf=Shelf.of([]), time_limit=0.3)
    try:
        with pytest.raises(InputError, match=r"more than 0\.3 seconds of the engine"):
            engine.ask(for_a_minute, Run())
        with pytest.raises(InputError, match=r"finish: the server's log says why\.$"):
            engine.ask(leak, Run())
    finally:
        engine.close()


def test_a_bounded_cache_drops_the_least_recently_used():
    cache = BoundedCache(5, len)
    cache.put("a", "xx")
    cache.put("b", "xx")
    cache.get("a")
    cache.put("c", "xx")
    assert ([key for key, _ in cache.items()], cache.nbytes) == (["a", "c"], 4)
