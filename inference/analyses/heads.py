"""Attention in bulk: all heads at once, a whole long text, and heads of known kinds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from inference import progress
from inference.analyses.attention import without_sink
from inference.arrays import Array, to_numpy
from inference.workbench import Walk

TILE = 12
MAP_SIDE = 256


@dataclass(frozen=True)
class Pooled:
    weights: Array  # [..., query block, key block]
    block: int  # tokens a block; 1 means that nothing was pooled


def atlas(walk: Walk, hide_sink: bool) -> Pooled:
    """[layer, head, query, key]. A long text shows each block's last query, and sums its keys."""
    n = len(walk.ids)
    block = math.ceil(n / TILE)
    starts = range(0, n, block)
    rows = [min(start + block, n) - 1 for start in starts]
    tiles = np.zeros((walk.info.n_layers, walk.info.n_heads, len(rows), len(rows)), np.float32)
    for layer in progress.counted(walk.info.cached_layers, "Drawing every head"):
        tiles[layer] = np.add.reduceat(_weights(walk, layer, rows, hide_sink), starts, axis=-1)
    return Pooled(tiles, block)  # the tiles of a linear layer stay empty


def reading_weights(walk: Walk, prompt: str, layer: int) -> tuple[tuple[str, ...], Array]:
    """The tokens of a short text, and one layer's attention on it: the mean over the heads."""
    other = walk.with_prompt(prompt)
    taps = other.trace.replay(layer, range(len(other.ids)), ["attn_weights", "mask"])
    weights, visible = to_numpy(taps["attn_weights"].mean(dim=0)), to_numpy(taps["mask"]) == 0
    return tuple(token.label for token in other.tokens), np.where(visible, weights, np.nan)


def whole_map(walk: Walk, layer: int, head: int, hide_sink: bool) -> Pooled:
    """[query, key]. A long text keeps the largest weight of each block."""
    n = len(walk.ids)
    block = math.ceil(n / MAP_SIDE)
    parts = []
    for start in progress.counted(range(0, n, 32 * block), "Drawing the whole text"):
        rows = range(start, min(start + 32 * block, n))
        weights = _weights(walk, layer, rows, hide_sink)[head]
        weights = np.maximum.reduceat(weights, range(0, n, block), axis=1)
        parts.append(np.maximum.reduceat(weights, range(0, len(rows), block), axis=0))
    return Pooled(np.concatenate(parts), block)


@dataclass(frozen=True)
class HeadScores:
    """Mean attention of every head, [layer, head], on random tokens that are then repeated."""

    length: int  # of one copy
    previous: Array  # to the token just before
    induction: Array  # in the repeat, to the token that followed this one the first time
    sink: Array  # to the first token


def find_heads(walk: Walk) -> HeadScores:
    length, vocab = min(40, (walk.but(window=None).window - 1) // 2), walk.info.vocab_size
    drawn = np.random.default_rng(0).choice(range(vocab // 50, vocab // 3), length + 1)
    ids = [int(i) for i in (*drawn, *drawn[1:])]  # one token to serve as the sink, then two copies
    trace, rows = walk.trace_of(ids), np.arange(len(ids))
    later, repeat = rows[2:], rows[length + 1 :]
    scores = np.zeros((3, walk.info.n_layers, walk.info.n_heads))
    for layer in progress.counted(walk.info.cached_layers, "Measuring every head"):
        weights = to_numpy(trace.replay(layer, range(len(ids)), ["attn_weights"])["attn_weights"])
        targets = ((later, later - 1), (repeat, repeat - length + 1), (later, later * 0))
        scores[:, layer] = [weights[:, query, key].mean(axis=-1) for query, key in targets]
    previous, induction, sink = scores
    return HeadScores(length, previous, induction, sink)


def _weights(walk: Walk, layer: int, rows: Sequence[int], hide_sink: bool) -> Array:
    weights = to_numpy(walk.trace.replay(layer, rows, ["attn_weights"])["attn_weights"])
    return without_sink(weights) if hide_sink else weights
