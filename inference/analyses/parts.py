"""Time a model's parts on this machine without its weights, beside what the formulas predict."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from inference.analyses.stopwatch import Stopwatch
from inference.analyses.timing import this_machine
from inference.base import progress
from inference.base.arrays import Array
from inference.base.errors import InputError
from inference.base.scheduling import turn
from inference.base.units import decimal_bytes
from inference.session.workbench import Walk
from inference.sizing.deployment import Part, on_device
from inference.sizing.devices import Device
from inference.sizing.size import Size
from inference.sizing.work import Pass, work_of

if TYPE_CHECKING:
    from inference.sizing.stand_in import Piece

REPEATS = 5
MOST_BATCH, MOST_PROMPT = 64, 256


@dataclass(frozen=True)
class MeasuredParts:
    device: Device  # this machine, as measured
    predicted: tuple[Part, ...]
    seconds: Array  # [part, repeat]
    sliced: tuple[str, ...]  # parts of which only a slice was built


def measurable(batch: int, context: int, is_prefill: bool) -> Pass:
    """The nearest pass that a laptop can do several times while someone waits."""
    if is_prefill:
        length = min(context, MOST_PROMPT)
        return Pass(1, length, length, is_prefill=True)
    return Pass(min(batch, MOST_BATCH), 1, context)


def measure_parts(walk: Walk, watch: Stopwatch, size: Size, one: Pass) -> MeasuredParts:
    """With the device, the number format and the backend of the model that is running."""
    import torch

    from inference.loading.memory import free_bytes, hand_back_memory
    from inference.sizing.stand_in import StandIn, numbers_needed

    like, backend = walk.model.embeddings, walk.bench.backend
    needed = numbers_needed(size) * like.element_size()
    with turn().exclusively("measuring a model's parts"), torch.inference_mode():
        if needed > (free := free_bytes(like.device)):
            raise InputError(
                f"Measuring this model needs up to {decimal_bytes(needed)} of memory, and"
                f" {decimal_bytes(free)} are free."
            )
        device = this_machine(walk, watch)
        one = replace(one, cache_bits=8 * like.element_size(), tiled=backend == "fast")
        found = _timed(watch, size, one, device, StandIn(size, one, like, backend).pieces())
    hand_back_memory()
    return found


def _timed(
    watch: Stopwatch, size: Size, one: Pass, device: Device, pieces: list[Piece]
) -> MeasuredParts:
    names = list(work_of(size, one))
    seconds = np.zeros((len(names), 1 + REPEATS))
    for repeat in progress.counted(range(1 + REPEATS), "Timing each part"):
        turn().give_way()
        for piece in pieces:
            taken = watch.seconds(piece.run)
            seconds[names.index(piece.part), repeat] += piece.times * taken
    bits = {x.part: 16 if getattr(x.matrix, "bytes_spared", 0) else one.cache_bits for x in pieces}
    works = (work_of(size, replace(one, weight_bits=bits[name]))[name] for name in names)
    return MeasuredParts(
        device,
        tuple(on_device(name, work, device) for name, work in zip(names, works, strict=True)),
        seconds[:, 1:],  # the first round only warms up
        tuple(dict.fromkeys(piece.part for piece in pieces if piece.is_slice)),
    )
