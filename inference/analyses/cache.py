"""The KV cache: what it holds, what it saves, and what can be reused."""

from dataclasses import dataclass

import numpy as np

from inference.analyses.indices import head_index, layer_index, position_index
from inference.analyses.stopwatch import Stopwatch
from inference.analyses.timed_generation import Timed, timed_generation, warm_up
from inference.base.arrays import Array, to_host, to_host_by_name
from inference.base.errors import InputError
from inference.run import Run
from inference.session.trace_store import TraceStore
from inference.session.workbench import Walk
from inference.text.token import Token

ROWS_SHOWN = 9


@dataclass(frozen=True)
class Stored:
    rows: range
    keys: Array  # [row, d_head]
    values: Array  # [row, d_head]
    query: Array  # [d_head], of the token at the focus
    read: Array  # [row]: its attention weights
    lengths: tuple[int, ...]
    sizes: tuple[int, ...]  # bytes in the cache's tensors at each of those lengths


def stored(walk: Walk, layer: int, head: int, position: int, whole: bool = False) -> Stored:
    """The cache just after the pass that computed `position`, or after the `whole` text."""
    layer, head = _with_cache(walk, layer, head)
    position = position_index(walk, position)
    # The prefill writes the whole prompt at once.
    filled = len(walk.ids) if whole else max(position + 1, len(walk.prompt_ids))
    stop = min(filled, max(position + 2, ROWS_SHOWN))
    trace, rows, kv_head = walk.trace, range(stop)[-ROWS_SHOWN:], walk.info.kv_head(head)
    taps = trace.replay(layer, [position])
    lengths = sorted({round(x) for x in np.linspace(1, filled, min(filled, 24))})
    sizes = tuple(trace.cache.first(length).nbytes for length in lengths)
    arrays = to_host_by_name(
        keys=trace.keys(layer)[kv_head, rows.start : rows.stop],
        values=trace.values(layer)[kv_head, rows.start : rows.stop],
        query=taps.get("q_rope", taps["q"])[head, 0],
        read=taps["attn_weights"][head, 0, rows.start : rows.stop],
    )
    return Stored(rows=rows, lengths=tuple(lengths), sizes=sizes, **arrays)


@dataclass(frozen=True)
class Race:
    cached: Timed
    uncached: Timed
    logit_gap: float  # the largest difference, over the steps at which the texts agree


def race(walk: Walk, watch: Stopwatch, length: int) -> Race:
    """The same generation from the prompt, twice, reusing nothing."""
    start = walk.but(draws=(), max_new_tokens=length)
    if len(start.ids) >= start.window:
        raise InputError("The prompt fills the context window, so no token can be generated.")
    warm_up(walk)
    with_cache: list[Array] = []
    without: list[Array] = []
    cached = timed_generation(start, watch, True, with_cache.append)
    uncached = timed_generation(start, watch, False, without.append)
    gaps = [
        float(abs(a - b).max())
        for step, (a, b) in enumerate(zip(with_cache, without, strict=False))
        if cached.tokens[:step] == uncached.tokens[:step]
    ]
    return Race(cached, uncached, max(gaps, default=0.0))


@dataclass(frozen=True)
class Reuse:
    tokens: tuple[Token, ...]  # of the changed run
    computed: int  # positions that went through the model for it
    keys: tuple[Array, Array]  # [token, d_head] of one KV head, before and after the change
    logit_gap: float  # against computing all of it afresh


def reuse(walk: Walk, changed: Run, layer: int, head: int) -> Reuse:
    """Give a store of traces this run and then a changed one, and count what the second costs."""
    layer, head = _with_cache(walk, layer, head)
    other, edits = walk.bench.open(changed), walk.run.edits
    store = TraceStore(0)
    first = store.trace(walk.model, edits, walk.ids)
    before = store.positions_computed
    second = store.trace(walk.model, edits, other.ids)
    afresh = TraceStore(0).trace(walk.model, edits, other.ids)
    keys = (trace.keys(layer)[walk.info.kv_head(head)] for trace in (first, second))
    old, new, gap = to_host(*keys, (second.logits() - afresh.logits()).abs().max())
    return Reuse(other.tokens, store.positions_computed - before, (old, new), gap)


def _with_cache(walk: Walk, layer: int, head: int) -> tuple[int, int]:
    layer = layer_index(walk, layer)
    if walk.info.layers[layer].linear:
        raise InputError(f"Layer {layer} uses linear attention, so it stores no keys or values.")
    return layer, head_index(walk, layer, head)
