"""Where a request's time goes. Nothing here reuses a trace."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle, islice
from typing import TYPE_CHECKING

import numpy as np

from inference.analyses.stopwatch import REPEATS, Stopwatch
from inference.analyses.timed_generation import Timed, timed_generation, warm_up
from inference.base import progress
from inference.base.arrays import Array
from inference.base.errors import InputError
from inference.base.scheduling import turn
from inference.decoding.decoder import Decoder
from inference.run import Run
from inference.run.edits import Edits
from inference.session.workbench import Walk
from inference.sizing.devices import Cost, Device
from inference.sizing.loaded import pass_work
from inference.text.template import prompt_ids

if TYPE_CHECKING:
    from torch import Tensor

    from inference.model.trace import Trace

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
    weight_bytes: float  # that one decode pass reads, calculated

    def events(self, repeat: int) -> list[tuple[str, float]]:
        """One request from start to end, as (what was done, seconds)."""
        run, events = self.generations[repeat], [("tokenize", float(self.tokenize[repeat]))]
        for model, sampler in zip(run.model_seconds, run.sampler_seconds, strict=True):
            events += [("decode" if len(events) > 1 else "prefill", model), ("sample", sampler)]
        return events


def requests(walk: Walk, watch: Stopwatch, length: int) -> Requests:
    start = walk.but(draws=(), max_new_tokens=length)
    if len(start.ids) >= start.window:
        raise InputError("The prompt fills the context window, so there is no request to time.")
    if not turn().other_visitors_active:  # a class cannot wait for everyone's warm-up
        warm_up(walk)
    generations = tuple(timed_generation(start, watch) for _ in watch.rounds())
    tokenize = watch.repeat(lambda: prompt_ids(walk.tokenizer, walk.run), len(generations))
    return Requests(tokenize, generations, pass_cost(walk, 1, 0).bytes)


def any_text(run: Run) -> Run:
    """What of a run decides the time of a pass, so that one measurement serves many visitors."""
    return Run(run.model, edits=replace(run.edits, patch=None, rerouted=()))


@dataclass(frozen=True)
class Scaling:
    lengths: tuple[int, ...]
    prefill: Array  # [length, repeat] seconds to the first token
    cached: Array  # [length, repeat] seconds for one more token
    uncached: Array  # [length, repeat]


def scaling(walk: Walk, watch: Stopwatch, lengths: tuple[int, ...]) -> Scaling:
    """The prompt's tokens are repeated to each length: time does not depend on which they are."""
    lengths = _fitting(walk, lengths)
    times = [_at_length(walk, watch, n) for n in progress.counted(lengths, "Timing each length")]
    prefill, cached, uncached = np.stack(times, axis=1)
    return Scaling(lengths, prefill, cached, uncached)


def _at_length(walk: Walk, watch: Stopwatch, length: int) -> Array:
    prefill, cached = _prefill_and_decode(walk, watch, length)
    without = Decoder.fresh(walk.model, walk.run.edits, use_cache=False)
    uncached = watch.repeat(partial(without.next_logits, _filler(walk, length + 1)))
    return np.stack([prefill, cached, uncached])


def _prefill_and_decode(walk: Walk, watch: Stopwatch, length: int) -> tuple[Array, Array]:
    """The times of a prompt of this length, and of the decode steps that follow it."""
    decoder, ids = Decoder.fresh(walk.model, walk.run.edits), _filler(walk, length)

    def prefill() -> None:
        decoder.roll_back(0)
        decoder.next_logits(ids)

    return watch.repeat(prefill), watch.repeat(
        lambda: decoder.next_logits(decoder.trace.ids + ids[:1])
    )


@dataclass(frozen=True)
class Batches:
    sizes: tuple[int, ...]
    context: int  # tokens that each text starts with
    seconds: Array  # [size, repeat] for one step of the whole batch


def batches(walk: Walk, watch: Stopwatch, sizes: tuple[int, ...]) -> Batches:
    """Decode passes for several texts at once. Each text gets random tokens of its own."""
    from inference.model.trace import feed_together

    context = min(16, walk.but(window=None).window - REPEATS - 1)
    if context < 1:
        raise InputError("The context window is too small to time a batch.")
    edits = replace(any_text(walk.run).edits, no_mask=False)
    start, chance = Decoder.fresh(walk.model, edits), np.random.default_rng(0)
    start.read(_filler(walk, context))

    def step(texts: list[Trace]) -> None:
        ids = chance.integers(walk.info.vocab_size, size=(len(texts), 1)).tolist()
        feed_together(list(zip(texts, ids, strict=True)))

    steps = [
        watch.repeat(partial(step, [start.trace.first(context) for _ in range(size)]))
        for size in progress.counted(sizes, "Timing each batch size")
    ]
    return Batches(sizes, context, np.stack(steps))


@dataclass(frozen=True)
class ByStage:
    length: int
    names: tuple[str, ...]
    prefill: Array  # [repeat, stage] seconds
    decode: Array  # [repeat, stage]


def by_stage(walk: Walk, watch: Stopwatch, length: int) -> ByStage:
    (length,) = _fitting(walk, (length,))
    ids, prefill, decode = _filler(walk, length), [], []
    for _ in progress.counted(range(REPEATS + 1), "Timing each stage"):
        trace = Decoder.fresh(walk.model, Edits()).trace
        prefill.append(_staged_pass(watch, trace, ids))
        decode.append(_staged_pass(watch, trace, ids[:1]))
    a, b = (np.array([list(run.values()) for run in runs[1:]]) for runs in (prefill, decode))
    return ByStage(length, tuple(prefill[0]), a, b)


def _staged_pass(watch: Stopwatch, trace: Trace, ids: Sequence[int]) -> dict[str, float]:
    """Mark the time at the taps between the stages. A tap keeps a GPU from using its graph."""

    def mark(stage: str, tensor: Tensor) -> Tensor:
        stages.append(stage)
        marks.append(watch.mark())
        return tensor

    text, stages = trace.begin(ids), list[str]()
    text.tap.edits = {
        f"layers.{layer}.{name}": partial(mark, stage)
        for layer in range(len(trace.model.blocks))
        for name, stage in STAGES.items()
    }
    marks = [watch.mark()]
    trace.append(ids, *trace.model.record([text]))
    mark("Logits", trace.logits())
    totals = dict.fromkeys(stages, 0.0)
    for stage, seconds in zip(stages, watch.laps(marks), strict=True):
        totals[stage] += seconds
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
    narrow: bool  # some weights are held in 16 bits, which is all that they have


def roofline(walk: Walk, watch: Stopwatch, lengths: tuple[int, ...]) -> Roofline:
    from inference.backends.fast_model import bytes_spared

    device, work = this_machine(walk, watch), []
    for n in progress.counted(_fitting(walk, lengths), "Timing prefill and decode"):
        prefill, decode = _prefill_and_decode(walk, watch, n)
        work.append(Workload(f"Prefill, {n} tokens", pass_cost(walk, n, n), prefill))
    work.insert(0, Workload("Decode, 1 token", pass_cost(walk, 1, n + 1), decode))
    return Roofline(device, tuple(work), bytes_spared(walk.model) > 0)


def pass_cost(walk: Walk, new: int, total: int) -> Cost:
    """For `new` tokens in a context of `total`, less the bytes that 16-bit storage spares."""
    from inference.backends.fast_model import bytes_spared

    return pass_work(walk.info, (new, total)) + Cost(bytes=-bytes_spared(walk.model))


def this_machine(walk: Walk, watch: Stopwatch) -> Device:
    """Read a matrix far larger than any processor cache; then multiply two that keep it busy."""
    from inference.backends.kernels import linear
    from inference.backends.packed_matrices import packed_linear

    progress.report("Measuring the memory bandwidth and the arithmetic")
    ones = walk.model.embeddings.new_ones
    side = 1024 if walk.info.device == "cpu" else 4096
    large, square, vector = ones(65536, 1024), ones(side, side), ones(1, 1024)
    reads = (large.sum, lambda: linear(vector, large, None))
    reading = min(watch.repeat(read, 5).min() for read in reads)
    multiplying = watch.repeat(partial(packed_linear(square, None), square), 9).min()
    return Device(0, large.nbytes / reading, 2 * side**3 / multiplying)


def _filler(walk: Walk, length: int) -> tuple[int, ...]:
    return tuple(islice(cycle(walk.prompt_ids), length))


def _fitting(walk: Walk, lengths: tuple[int, ...]) -> tuple[int, ...]:
    longest = walk.but(window=None).window - (REPEATS + 1)  # for the decode steps
    if min(longest, *lengths) < 1:
        raise InputError(
            f"To time a pass, a text needs at least one token and space for {REPEATS + 1} more."
        )
    return tuple(sorted({min(length, longest) for length in lengths}))
