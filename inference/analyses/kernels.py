"""A decode step kernel by kernel: plain, fused and as a CUDA graph. And one norm, by hand."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from inference.analyses.stopwatch import Stopwatch
from inference.base import progress
from inference.base.errors import InputError
from inference.base.scheduling import turn, uninterrupted
from inference.base.units import decimal_bytes
from inference.decoding.decoder import Decoder
from inference.kernels.profiler_file import Event, read_events
from inference.kernels.timeline import Call, Operator, timeline
from inference.run.edits import Edits
from inference.session.workbench import Walk
from inference.sizing.devices import Cost, Device
from inference.sizing.loaded import pass_work

if TYPE_CHECKING:
    from inference.model.transformer import Transformer

PLAIN, FUSED, GRAPH = "plain", "fused", "graph"
CONTEXT, REPEATS = 16, 5
# Seconds per kernel, for a GPU that is not here. The first is an assumption. The second is what
# Hazy Research measured on an H100 ("Look Ma, No Bubbles!", 2025).
LAUNCH_FROM_PYTHON, LAUNCH_IN_GRAPH = 10e-6, 1.3e-6


@dataclass(frozen=True)
class Rung:
    n_kernels: int
    seconds: float  # the median, without the profiler
    calls: tuple[Call, ...]  # with it; a graph has none


@dataclass(frozen=True)
class Ladder:
    rungs: dict[str, Rung]
    work: Cost  # of the step, calculated
    device: Device | None  # this GPU, with the best speeds measured
    fault: str  # why there is no graph on this GPU


def calculated_seconds(n_kernels: int, bound: float, is_graph: bool) -> float:
    """The host launches while the GPU works, so the slower of the two sets the time."""
    gpu = bound + n_kernels * LAUNCH_IN_GRAPH
    return gpu if is_graph else max(gpu, n_kernels * LAUNCH_FROM_PYTHON)


def ladder(walk: Walk, watch: Stopwatch) -> Ladder:
    from inference.analyses.timing import this_machine
    from inference.backends import fast_model
    from inference.backends.readable import readable
    from inference.loading.memory import free_bytes, hand_back_memory

    info, model = walk.info, walk.model
    is_fast, is_cuda = isinstance(model, fast_model.FastTransformer), info.device == "cuda"
    size = info.parameters * info.value_bytes
    if not (is_fast and is_cuda) and free_bytes(model.device) < size:
        raise InputError(
            f"Comparing the plain code with the fused takes {decimal_bytes(size)} for a second copy"
            " of the weights, and that much memory is not free."
        )
    context = min(CONTEXT, walk.but(window=None).window - 1)
    if context < 1:
        raise InputError("The context window is too small for a decode step.")
    progress.report("Profiling a decode step")
    plain = turn().aside(lambda: readable(model))
    fused = model if is_fast else fast_model.packed(*fast_model.take_apart(model))
    rungs = {name: _rung(x, watch, context) for name, x in ((PLAIN, plain), (FUSED, fused))}
    del plain
    turn().aside(hand_back_memory)
    if is_cuda:
        graph = _rung(fused, watch, context, is_graph=True)
        rungs |= {} if fused.fault else {GRAPH: graph}
    device = this_machine(walk, watch) if is_cuda else None
    return Ladder(rungs, pass_work(info, (1, context + 1)), device, fused.fault)


def _rung(model: Transformer, watch: Stopwatch, context: int, is_graph: bool = False) -> Rung:
    import torch

    from inference.kernels.operators import operators_of

    decoder = Decoder.fresh(model, Edits())
    decoder.read([0] * context)
    start = decoder.trace

    @torch.inference_mode()
    def ready() -> Callable[[], object]:
        """Every step starts from the same cache, and so makes the same calls."""
        trace = start.first(context)
        text = trace.begin([1])

        @torch.inference_mode()
        def step() -> object:
            found = model.record([text]) if is_graph else model.record_joined(text, [text])
            trace.append([1], found[0])
            return trace.logits()

        return step

    seconds = [watch.seconds(ready()) for _ in range(REPEATS + 1)][1:]
    turn().give_way()
    with uninterrupted():
        events = _profile(ready(), model.device.type == "cuda")
        calls = () if is_graph else timeline(operators_of(ready()), events)
    on_gpu = sum(event.is_on_gpu for event in events)
    return Rung(on_gpu or sum(len(x.kernels) for x in calls), float(np.median(seconds)), calls)


def _profile(work: Callable[[], object], is_cuda: bool) -> list[Event]:
    import torch
    from torch.profiler import ProfilerActivity, profile

    os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # or it prints a line at each start and stop
    with profile(activities=[ProfilerActivity.CPU, *[ProfilerActivity.CUDA] * is_cuda]) as found:
        work()
        if is_cuda:
            torch.cuda.synchronize()
    with tempfile.TemporaryDirectory() as folder:
        found.export_chrome_trace(str(file := Path(folder, "step.json")))
        return read_events(file.read_bytes())


@dataclass(frozen=True)
class Fusion:
    """The model's last norm, on one token's vector."""

    plain: tuple[Operator, ...]
    fused: tuple[Operator, ...]
    first_input: float
    first_gain: float
    epsilon: float
    subtracts_mean: bool


def fusion(walk: Walk, position: int) -> Fusion:
    from inference.backends.fused import FusedNorm
    from inference.kernels.operators import operators_of
    from inference.model.norm import Norm

    own, x = walk.model.final_norm, walk.trace.stream(-1)[position][None].float()
    bias = None if own.bias is None else own.bias.float()
    settings = own.gain.float(), own.epsilon, bias, own.subtracts_mean

    def kernels(norm: Norm) -> tuple[Operator, ...]:
        return tuple(each for each in operators_of(lambda: norm(x)) if each.computes)

    plain, fused = kernels(Norm(*settings)), kernels(FusedNorm(*settings))
    return Fusion(plain, fused, float(x[0, 0]), float(own.gain[0]), own.epsilon, own.subtracts_mean)
