"""A visitor who waits for the engine holds nobody else up."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier
from types import SimpleNamespace

from inference import Run
from ui.state.page_visit import Visit


def test_two_visitors_wait_for_the_engine_at_the_same_time():
    both = Barrier(2, timeout=20)
    engine = SimpleNamespace(ask=lambda *_, **__: both.wait(), n_waiting=0, is_cold=False)
    visits = [Visit(engine, name, Run(), None, {}) for name in ("Ann", "Ben")]
    with ThreadPoolExecutor(2) as pool:
        assert sorted(pool.map(lambda visit: visit.outline, visits)) == [0, 1]
    assert sorted(visit.outline for visit in visits) == [0, 1]  # and neither asks again
