"""What rounding the KV cache costs in accuracy and saves in bytes."""

import math
from dataclasses import dataclass, replace

from inference.analyses.generation import next_draws
from inference.base import progress
from inference.base.arrays import precise, to_numpy
from inference.model.info import ModelInfo
from inference.run.edits import CACHE_BITS
from inference.run.sampling import Sampling
from inference.session.trace_store import TraceStore
from inference.session.workbench import Walk
from inference.text.token import Token

LENGTH = 16  # tokens generated for the comparison
MEASURED = 32  # the last positions of the text, over which errors are averaged
SCALE_BYTES = 8  # each vector also stores its lowest value and its step, in float32


def bytes_per_token(info: ModelInfo, bits: int) -> int:
    """With its values packed into `bits` bits each. 0 is the exact cache."""
    if not bits:
        return info.kv_bytes_per_token
    vectors = 2 * len(info.cached_layers) * info.n_kv_heads
    return vectors * (math.ceil(info.d_head * bits / 8) + SCALE_BYTES)


def continuation(walk: Walk, bits: int, rotation: bool) -> tuple[Token, ...]:
    """Generation on a cache rounded like this (0: exact). Sampling would hide the cause."""
    start = _rounded(walk, bits, rotation).but(
        draws=(),
        max_new_tokens=LENGTH,
        window=None,
        stop_strings=(),
        sampling=Sampling(temperature=0),
    )

    def report(count: int) -> bool:
        progress.report("Generating", count / LENGTH)
        return False

    draws = next_draws(start.afresh(), LENGTH, report)
    return walk.tokenizer.tokens(draw.token for draw in draws)


@dataclass(frozen=True)
class Damage:
    bits: int
    rotation: bool
    attention_moved: float  # share of a row's weight that goes to other keys, over all heads
    divergence: float  # KL(exact ‖ rounded) of the next-token distribution, in nats


def damage(walk: Walk, more: tuple[int, ...]) -> tuple[Damage, ...]:
    """Every way of rounding, against the exact cache, on the prompt followed by `more`."""
    import torch

    ids = walk.prompt_ids + more
    rows = range(max(0, len(ids) - MEASURED), len(ids))

    def measure(bits: int, rotation: bool) -> tuple[torch.Tensor, torch.Tensor]:
        trace = TraceStore(0).trace(walk.model, _rounded(walk, bits, rotation).run.edits, ids)
        layers = walk.info.cached_layers
        weights = [trace.replay(i, rows, ["attn_weights"])["attn_weights"] for i in layers]
        logits = walk.model.logits(trace.stream(-1)[rows.start :])
        return torch.stack(weights), precise(logits).log_softmax(dim=-1)

    exact_weights, exact = measure(0, False)
    ways = [(bits, rotation) for bits in CACHE_BITS for rotation in (False, True)]
    found = exact.new_empty(len(ways), 2)
    for i in progress.counted(range(len(ways)), "Trying each number of bits"):
        weights, rounded = measure(*ways[i])
        found[i, 0] = (weights - exact_weights).abs().sum(dim=-1).mean() / 2
        found[i, 1] = (exact.exp() * (exact - rounded)).sum(dim=-1).mean()
    pairs = zip(ways, to_numpy(found), strict=True)
    return tuple(Damage(*way, *errors.tolist()) for way, errors in pairs)


def _rounded(walk: Walk, bits: int, rotation: bool) -> Walk:
    return walk.but(edits=replace(walk.run.edits, cache_bits=bits, cache_rotation=rotation))
