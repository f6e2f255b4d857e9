"""Many questions at once on one model. Order is asserted, and no duration."""

import threading
from collections import Counter
from functools import partial
from types import SimpleNamespace

import pytest

from inference import Edits, Run, Sampling, Workbench
from inference.base import progress
from inference.decoding import grammar
from inference.decoding.generation import generate
from inference.engine import scheduler as scheduling
from inference.engine.scheduler import Cancelled, Scheduler
from inference.loading import weights
from inference.model.trace import feed_together

pytestmark = pytest.mark.slow


class Clock:
    """Advances a millisecond at each reading, so a task is charged the same on a busy machine."""

    now = 0.0

    def perf_counter(self):
        self.now += 0.001
        return self.now


@pytest.fixture
def room(monkeypatch):
    """A scheduler, a clock and a workbench of its own, and a way to give them work."""
    clock = Clock()
    monkeypatch.setattr(scheduling, "time", clock)
    scheduler, bench, results = Scheduler(), Workbench("cpu"), {}

    def add(name, question, visitor=None):
        def work(_):
            try:
                results[name] = question()
            except Cancelled:
                results[name] = "cancelled"

        return scheduler.add(visitor or name, work)

    def finish():
        while scheduler.step() or scheduler.side_threads:
            pass
        assert scheduler.tasks == []
        return results

    return SimpleNamespace(scheduler=scheduler, clock=clock, bench=bench, add=add, finish=finish)


@pytest.fixture(scope="module")
def roomy(make_tiny):
    return make_tiny(max_position_embeddings=2048)


@pytest.fixture
def passes(monkeypatch):
    """How many texts each shared pass held."""
    sizes = []

    def counted(feeds):
        sizes.append(len(feeds))
        feed_together(feeds)

    monkeypatch.setattr(scheduling, "feed_together", counted)
    return sizes


def written(walk):
    *_, last = generate(walk, walk.next_logits)
    return last.run.generated_ids


def runs_of(model):
    """Top-k keeps the raffle away from thousands of near ties, which rounding could flip."""
    return [
        Run(
            model,
            "Word " * (i + 1) + str(i),
            sampling=Sampling(seed=i, top_k=5, temperature=1 + i / 10),
            max_new_tokens=4 + 2 * i,
            edits=Edits(zeroed_heads=((1, 2),) * (i % 2), no_mask=i == 3),
        )
        for i in range(8)
    ]


def test_a_seed_draws_the_same_alone_and_in_a_batch(room, open_run, tiny, passes, monkeypatch):
    monkeypatch.setattr(scheduling, "QUANTUM", 60)  # nobody goes ahead while the model loads
    for i, run in enumerate(runs_of(tiny)):
        room.add(i, partial(written, room.bench.open(run)), f"visitor {i}")
    assert room.finish() == {i: written(open_run(**vars(x))) for i, x in enumerate(runs_of(tiny))}
    assert max(passes) == 7  # all but the text without a mask, which runs alone


def test_a_failed_pass_is_done_again_text_by_text(room, open_run, tiny, monkeypatch):
    def halfway(feeds):
        for trace, ids in feeds:
            trace.model.record([trace.begin(ids)])
        raise RuntimeError

    monkeypatch.setattr(scheduling, "feed_together", halfway)
    run = runs_of(tiny)[2]
    room.add("one", partial(written, room.bench.open(run)))
    assert room.finish() == {"one": written(open_run(**vars(run)))}


def test_a_short_request_overtakes_a_long_prefill(room, roomy, monkeypatch):
    monkeypatch.setattr(scheduling, "QUANTUM", 0)
    long, short = (room.bench.open(Run(roomy, text)) for text in (" a" * 2000, "Hello"))
    room.add("long", lambda: long.trace)
    while room.bench.traces.positions_computed < 256:
        room.scheduler.step()
    room.add("short", lambda: short.trace and room.bench.traces.positions_computed)
    results = room.finish()
    assert list(results) == ["short", "long"]
    assert results["short"] < 1000


@pytest.mark.parametrize(("module", "slow_call"), [(grammar, "read_schema"), (weights, "_read")])
def test_a_schema_or_a_model_that_takes_long_holds_up_nobody(
    room, tiny, roomy, open_run, monkeypatch, module, slow_call
):
    ordinary = room.bench.open(runs_of(tiny)[1])
    slow = Run(roomy, sampling=Sampling(schema='{"enum": ["late"]}'), max_new_tokens=2)
    _, call = ordinary.tokens, getattr(module, slow_call)
    has_begun, may_end = threading.Event(), threading.Event()

    def held_up(*arguments, **options):
        has_begun.set()
        assert may_end.wait(60), "the other visitor was never served"
        return call(*arguments, **options)

    monkeypatch.setattr(module, slow_call, held_up)
    room.add("slow", partial(written, room.bench.open(slow)))
    while not has_begun.is_set():
        room.scheduler.step()
    room.add("ordinary", lambda: (written(ordinary), may_end.set()))
    results = room.finish()
    assert list(results) == ["ordinary", "slow"]
    assert results["slow"] == written(open_run(**vars(slow)))


def test_each_visitor_gets_an_equal_share_however_many_questions(room):
    turns = []

    def dawdle(visitor, task):
        for _ in range(100):
            room.clock.now += 0.05
            turns.append(visitor)
            task.give_way()

    for visitor in ("greedy", "greedy", "greedy", "greedy", "modest"):
        room.scheduler.add(visitor, partial(dawdle, visitor))
    room.finish()
    shares = Counter(turns[:160])
    assert abs(shares["greedy"] - shares["modest"]) <= 2


def test_equal_texts_are_computed_once_even_while_under_way(room, roomy, monkeypatch):
    monkeypatch.setattr(scheduling, "QUANTUM", 0)
    for i in range(5):
        walk = room.bench.open(Run(roomy, " a" * 600, sampling=Sampling(seed=i)))
        room.add(f"visitor {i}", lambda walk=walk: len(walk.trace.ids))
    assert set(room.finish().values()) == {600}
    assert room.bench.traces.positions_computed == 600


def test_cancelled_work_stops_and_whoever_shared_it_goes_on(room, roomy, open_run, monkeypatch):
    monkeypatch.setattr(scheduling, "QUANTUM", 0)
    run = Run(roomy, " a b" * 400)
    first = room.add("leaves", lambda: room.bench.open(run).trace)
    room.add("stays", lambda: room.bench.open(run).trace.logits())
    while room.bench.traces.positions_computed < 256:
        room.scheduler.step()
    first.cancelled = True
    results = room.finish()
    assert results["leaves"] == "cancelled"
    assert results["stays"].allclose(open_run(roomy, run.prompt).trace.logits(), atol=1e-4)
    assert room.bench.traces.positions_computed == 800


def test_those_who_want_the_same_are_served_in_order_and_told_their_place():
    scheduler, served, places, may_end = Scheduler(), [], {}, []

    def work(task):
        told = places.setdefault(task.visitor, [])
        with progress.listening(lambda doing, _: told.append(doing)), task.exclusively("it"):
            served.append(task.visitor)
            task.wait(lambda: task.visitor in may_end)

    for name in "abc":
        scheduler.add(name, work)
    for name in ("", *"abc"):
        may_end.append(name)
        while scheduler.step():
            pass
    assert (served, scheduler.queues) == (["a", "b", "c"], {})
    assert [text.split()[6] for text in places["c"]] == ["2", "1"]


def test_a_crowd_that_still_waits_counts_however_long_ago_it_came():
    scheduler, seen = Scheduler(), []
    for visitor in "abc":
        scheduler.add(visitor, lambda task: seen.append(task.other_visitors_active))
    scheduler.arrivals.clear()
    while scheduler.step():
        pass
    assert seen == [True, False, False]
