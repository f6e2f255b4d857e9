"""Where a request's time goes. Nothing here reuses a trace, and each ticket measures anew."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle, islice, pairwise
from typing import TYPE_CHECKING

import numpy as np

from inference.analyses.stopwatch import (
    Disturbance,
    Timed,
    clock,
    seconds_of,
    timed_generation,
    warm_up,
)
from inference.base import progress
from inference.base.arrays import Array
from inference.base.errors import InputError
from inference.base.scheduling import turn
from inference.decoding.passes import Passes
from inference.run import Run
from inference.serving.requests import Policy, Work
from inference.session.workbench import Walk
from inference.sizing.devices import Cost, Device
from inference.sizing.loaded import pass_work
from inference.text.template import prompt_ids

if TYPE_CHECKING:
    from torch import Tensor

    from inference.model.cache import KVCache

REPEATS = 3
STAGES = {  # each ends at this tap
    "attn_in": "Norms, additions",
    "v": "Q, K, V projections",
    "v_stored": "Positions",
    "head_out": "Attention",
    "attn_out": "Output projection",
    "ffn_in": "Norms, additions",
    "ffn_out": "FFN",
}


@dataclass(frozen=True)
class Requests:
    tokenize: Array  # [repeat] seconds
    generations: tuple[Timed, ...]  # [repeat]
    disturbance: float
    weight_bytes: float = 0.0  # that one decode pass reads, calculated

    def events(self, repeat: int) -> list[tuple[str, float]]:
        """One request from start to end, as (what was done, seconds)."""
        run, events = self.generations[repeat], [("tokenize", float(self.tokenize[repeat]))]
        for model, sampler in zip(run.model_seconds, run.sampler_seconds, strict=True):
            events += [("decode" if len(events) > 1 else "prefill", model), ("sample", sampler)]
        return events


def requests(walk: Walk, length: int, _ticket: str) -> Requests:
    start = walk.but(draws=(), max_new_tokens=length)
    if len(start.ids) >= start.window:
        raise InputError("The prompt fills the context window, so there is no request to time.")
    repeats = 1 if turn().has_company else REPEATS  # a class cannot wait for everyone's repeats
    if repeats > 1:
        warm_up(walk)
    with Disturbance() as disturbance:
        tokenize = _repeated(walk, lambda: prompt_ids(walk.tokenizer, walk.run), repeats)
        generations = tuple(timed_generation(start, use_cache=True) for _ in range(repeats))
    return Requests(tokenize, generations, disturbance.share, pass_cost(walk, 1, 0).bytes)


def any_text(run: Run) -> Run:
    """What of a run decides the time of a pass, so that one measurement serves many visitors."""
    return Run(run.model, edits=replace(run.edits, patch=None, rerouted=()))


@dataclass(frozen=True)
class Scaling:
    lengths: tuple[int, ...]
    prefill: Array  # [length, repeat] seconds to the first token
    cached: Array  # [length, repeat] seconds for one more token
    uncached: Array  # [length, repeat]
    disturbance: float


def scaling(walk: Walk, lengths: tuple[int, ...], _ticket: str) -> Scaling:
    """The prompt's tokens are repeated to each length: time does not depend on which they are."""
    lengths = _fitting(walk, lengths)
    with Disturbance() as disturbance:
        times = [_at_length(walk, n) for n in progress.counted(lengths, "Timing each length")]
    prefill, cached, uncached = np.stack(times, axis=1)
    return Scaling(lengths, prefill, cached, uncached, disturbance.share)


def _at_length(walk: Walk, length: int) -> Array:
    passes, ids = Passes(walk.model, walk.run.edits), _filler(walk, length + 1)
    prefill = _repeated(walk, lambda: passes.prefill(ids[:-1]))
    cached = _decodes(walk, passes, length)
    return np.stack([prefill, cached, _repeated(walk, lambda: passes.prefill(ids))])


@dataclass(frozen=True)
class Batches:
    sizes: tuple[int, ...]
    context: int  # tokens that each text starts with
    seconds: Array  # [size, repeat] for one step of the whole batch
    disturbance: float


def batches(walk: Walk, sizes: tuple[int, ...], _ticket: str) -> Batches:
    """Decode passes for several texts at once. Each text gets random tokens of its own."""
    context = min(16, walk.but(window=None).window - REPEATS - 1)
    if context < 1:
        raise InputError("The context window is too small to time a batch.")
    batch_of = _engine_batch if walk.info.backend == "fast" else _paged_batch
    chance, steps = np.random.default_rng(0), []

    def step(decode: Callable[[list[int]], object], size: int) -> None:
        decode(chance.integers(walk.info.vocab_size, size=size).tolist())

    with Disturbance() as disturbance:
        for size in progress.counted(sizes, "Timing each batch size"):
            steps.append(_repeated(walk, partial(step, batch_of(walk, context, size), size)))
    return Batches(sizes, context, np.stack(steps), disturbance.share)


def _engine_batch(walk: Walk, context: int, size: int) -> Callable[[list[int]], object]:
    """As the fast engine runs a batch for a class."""
    from inference.backends.batched_attention import Lanes
    from inference.backends.batching import feed_together
    from inference.model.trace import Trace

    start, lanes = Trace.empty(walk.model, replace(walk.run.edits, no_mask=False)), Lanes()
    start.feed(_filler(walk, context))
    texts = [start.first(context) for _ in range(size)]
    return lambda ids: feed_together([(t, [i]) for t, i in zip(texts, ids, strict=True)], lanes)


def _paged_batch(walk: Walk, context: int, size: int) -> Callable[[list[int]], object]:
    """The plain engine has no batches, so this is the serving page's readable one."""
    from inference.serving.batched_model import BatchedModel

    policy = Policy(memory="paged", block_size=context + 1, pool_size=size * (context + 1))
    model, prompt = BatchedModel(walk.model, policy), tuple(_filler(walk, context))
    model.logits([Work(text, prompt, 0, (text,), True, True) for text in range(size)])
    return lambda ids: model.logits(
        [Work(text, (token,), context, (text,), False, True) for text, token in enumerate(ids)]
    )


@dataclass(frozen=True)
class ByStage:
    length: int
    names: tuple[str, ...]
    prefill: Array  # [repeat, stage] seconds
    decode: Array  # [repeat, stage]
    disturbance: float


def by_stage(walk: Walk, length: int, _ticket: str) -> ByStage:
    (length,) = _fitting(walk, (length,))
    ids, prefill, decode = _filler(walk, length), [], []
    with Disturbance() as disturbance:
        for _ in progress.counted(range(REPEATS + 1), "Timing each stage"):
            cache = walk.model.empty_cache()
            prefill.append(_staged_pass(walk, ids, cache))
            decode.append(_staged_pass(walk, ids[:1], cache))
    a, b = (np.array([list(run.values()) for run in runs[1:]]) for runs in (prefill, decode))
    return ByStage(length, tuple(prefill[0]), a, b, disturbance.share)


def _staged_pass(walk: Walk, ids: Sequence[int], cache: KVCache) -> dict[str, float]:
    """Read the clock at the taps between the stages."""
    from inference.model.tap import Tap

    def mark(stage: str, tensor: Tensor) -> Tensor:
        marks.append((stage, clock(walk)))
        return tensor

    taps = {
        f"layers.{layer}.{name}": partial(mark, stage)
        for layer in range(walk.info.n_layers)
        for name, stage in STAGES.items()
    }
    marks = [("", clock(walk))]
    mark("Logits", walk.model.logits(walk.model.forward(ids, cache, Tap(edits=taps))[-1:]))
    totals: dict[str, float] = {}
    for (_, start), (stage, end) in pairwise(marks):
        totals[stage] = totals.get(stage, 0.0) + end - start
    return totals


@dataclass(frozen=True)
class Workload:
    name: str
    work: Cost  # calculated
    seconds: Array  # [repeat], measured


@dataclass(frozen=True)
class Roofline:
    device: Device  # this machine, with the best speeds measured
    workloads: tuple[Workload, ...]
    disturbance: float
    narrow: bool = False  # some weights are held in 16 bits, which is all that they have


def roofline(walk: Walk, lengths: tuple[int, ...], _ticket: str) -> Roofline:
    from inference.backends.fast_model import bytes_spared

    lengths, passes = _fitting(walk, lengths), Passes(walk.model, walk.run.edits)
    with Disturbance() as disturbance:
        device = this_machine(walk)
        work = []
        for n in progress.counted(lengths, "Timing prefill and decode"):
            seconds = _repeated(walk, partial(passes.prefill, _filler(walk, n)))
            work.append(Workload(f"Prefill, {n} tokens", pass_cost(walk, n, n), seconds))
        seconds = _decodes(walk, passes, n)
        work.insert(0, Workload("Decode, 1 token", pass_cost(walk, 1, n + 1), seconds))
    return Roofline(device, tuple(work), disturbance.share, bytes_spared(walk.model) > 0)


def pass_cost(walk: Walk, new: int, total: int) -> Cost:
    """For `new` tokens in a context of `total`, less the bytes that 16-bit storage spares."""
    from inference.backends.fast_model import bytes_spared

    return pass_work(walk.info, (new, total)) + Cost(bytes=-bytes_spared(walk.model))


def this_machine(walk: Walk) -> Device:
    """Read a matrix far larger than any processor cache; then multiply two that keep it busy."""
    from inference.backends.kernels import linear
    from inference.backends.packed_matrices import packed_linear

    progress.report("Measuring the memory bandwidth and the arithmetic")
    ones = walk.model.embeddings.new_ones
    side = 1024 if walk.info.device == "cpu" else 4096
    large, square, vector = ones(65536, 1024), ones(side, side), ones(1, 1024)
    reads = (large.sum, lambda: linear(vector, large, None))
    reading = min(_repeated(walk, read, 5).min() for read in reads)
    multiplying = _repeated(walk, partial(packed_linear(square, None), square), 9).min()
    return Device(0, large.nbytes / reading, 2 * side**3 / multiplying)


def _decodes(walk: Walk, passes: Passes, length: int) -> Array:
    """Decode steps that each find the same `length` tokens in the cache."""

    def step() -> None:
        passes.cache.length = length
        for rows in passes.cache.all_rows():
            rows.length = min(rows.length, length)
        passes.decode(walk.prompt_ids[0])

    return _repeated(walk, step)


def _repeated(walk: Walk, work: Callable[[], object], repeats: int = REPEATS) -> Array:
    work()  # to warm up
    turn().give_way()
    return np.array([seconds_of(walk, work) for _ in range(repeats)])


def _filler(walk: Walk, length: int) -> list[int]:
    return list(islice(cycle(walk.prompt_ids), length))


def _fitting(walk: Walk, lengths: tuple[int, ...]) -> tuple[int, ...]:
    longest = walk.but(window=None).window - 1
    if min(longest, *lengths) < 1:
        raise InputError("To time a pass, a text needs at least one token and room for one more.")
    return tuple(sorted({min(length, longest) for length in lengths}))
