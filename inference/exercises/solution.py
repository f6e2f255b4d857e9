"""Our own answer to each exercise. The tests hold it equal to the model's trace.

lessons/exercises/engine.py says what each function does. Each known mistake is an edit of this
text, so a change here may need one in mistakes.py.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

Array = Any  # a NumPy array. A learner's function, which may stand in for ours, has no types
Dictionary = dict[str, Any]
Choose = Callable[[Array], int]


def softmax(x: Array) -> Array:
    powers = np.exp(x - x.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)


def rms_norm(x: Array, gain: Array, eps: float) -> Array:
    mean_square = (x * x).mean(axis=-1, keepdims=True)
    return x / np.sqrt(mean_square + eps) * gain


def rope(x: Array, positions: Array, theta: float) -> Array:
    half = x.shape[-1] // 2
    angles = np.outer(positions, theta ** (-np.arange(half) / half))  # [token, pair]
    cos, sin = np.cos(angles).astype(x.dtype), np.sin(angles).astype(x.dtype)
    a, b = x[..., :half], x[..., half:]
    return np.concatenate([a * cos - b * sin, a * sin + b * cos], axis=-1)


def attention(q: Array, k: Array, v: Array) -> Array:
    (n_heads, n_queries, d_head), (n_kv_heads, n_keys, _) = q.shape, k.shape
    kv_head = np.arange(n_heads) // (n_heads // n_kv_heads)
    scores = q @ k[kv_head].mT / d_head**0.5  # [head, query, key]
    visible = np.arange(n_keys) <= np.arange(n_keys - n_queries, n_keys)[:, None]
    return softmax(np.where(visible, scores, -np.inf)) @ v[kv_head]


def ffn(x: Array, gate: Array, up: Array, down: Array) -> Array:
    z, content = x @ gate.T, x @ up.T  # [token, d_ffn]
    return (z / (1 + np.exp(-z)) * content) @ down.T


def block(x: Array, layer: Dictionary, config: Dictionary) -> Array:
    normed = rms_norm(x, layer["attention_norm"], config["eps"])
    q, k, v = (split_heads(normed @ layer[name].T, config) for name in ("query", "key", "value"))
    positions = np.arange(len(x))
    q, k = rope(q, positions, config["theta"]), rope(k, positions, config["theta"])
    x = x + join_heads(attention(q, k, v)) @ layer["output"].T
    normed = rms_norm(x, layer["ffn_norm"], config["eps"])
    return x + ffn(normed, layer["gate"], layer["up"], layer["down"])


def split_heads(x: Array, config: Dictionary) -> Array:
    return x.reshape(len(x), -1, config["d_head"]).swapaxes(0, 1)  # [head, token, d_head]


def join_heads(x: Array) -> Array:
    return x.swapaxes(0, 1).reshape(x.shape[1], -1)  # [token, head × d_head]


def forward(ids: list[int], weights: Dictionary, config: Dictionary) -> Array:
    x = weights["embedding"][ids]
    for layer in weights["layers"]:
        x = block(x, layer, config)
    return rms_norm(x, weights["final_norm"], config["eps"]) @ weights["unembedding"].T


def sample_probabilities(logits: Array, temperature: float, top_k: int, top_p: float) -> Array:
    if temperature == 0:
        return 1.0 * (np.arange(len(logits)) == logits.argmax())
    order = np.argsort(-logits, kind="stable")
    ranked = logits[order].astype(np.float64) / temperature
    if 0 < top_k < len(ranked):
        ranked[ranked < ranked[top_k - 1]] = -np.inf
    if top_p < 1:
        reached = softmax(ranked).cumsum() >= top_p
        ranked[reached.argmax() + 1 :] = -np.inf
    return softmax(ranked)[np.argsort(order)]


def sample(probabilities: Array, random: float) -> int:
    order = np.argsort(-probabilities, kind="stable")
    place = np.searchsorted(probabilities[order].cumsum(), random, side="right")
    return int(order[min(place, np.count_nonzero(probabilities) - 1)])


def generate(
    ids: list[int], weights: Dictionary, config: Dictionary, count: int, choose: Choose
) -> list[int]:
    new: list[int] = []
    while len(new) < count:
        new.append(choose(forward(ids + new, weights, config)[-1]))
        if new[-1] in config["stop_ids"]:
            break
    return new


def cached_block(
    x: Array, layer: Dictionary, config: Dictionary, keys: Array, values: Array
) -> tuple[Array, Array, Array]:
    normed = rms_norm(x, layer["attention_norm"], config["eps"])
    q, k, v = (split_heads(normed @ layer[name].T, config) for name in ("query", "key", "value"))
    positions = keys.shape[1] + np.arange(len(x))
    q, turned = rope(q, positions, config["theta"]), rope(k, positions, config["theta"])
    keys, values = np.concatenate([keys, turned], axis=1), np.concatenate([values, v], axis=1)
    x = x + join_heads(attention(q, keys, values)) @ layer["output"].T
    normed = rms_norm(x, layer["ffn_norm"], config["eps"])
    return x + ffn(normed, layer["gate"], layer["up"], layer["down"]), keys, values


def cached_generate(
    ids: list[int], weights: Dictionary, config: Dictionary, count: int, choose: Choose
) -> list[int]:
    empty = np.zeros((config["n_kv_heads"], 0, config["d_head"]), np.float32)
    cache = [[empty, empty] for _ in weights["layers"]]
    new: list[int] = []
    while len(new) < count:
        x = weights["embedding"][new[-1:] or ids]
        for i, layer in enumerate(weights["layers"]):
            x, *cache[i] = cached_block(x, layer, config, *cache[i])
        last = rms_norm(x[-1:], weights["final_norm"], config["eps"])
        new.append(choose((last @ weights["unembedding"].T)[0]))
        if new[-1] in config["stop_ids"]:
            break
    return new


def quantize(blocks: Array, bits: int) -> tuple[Array, Array]:
    scales = np.abs(blocks).max(axis=1) / (2 ** (bits - 1) - 1)
    return np.round(blocks / np.where(scales == 0, 1, scales)[:, None]), scales


def tiled_attention(q: Array, k: Array, v: Array, tile: int) -> Array:
    (n_heads, n_queries, d_head), (n_kv_heads, n_keys, _) = q.shape, k.shape
    kv_head = np.arange(n_heads) // (n_heads // n_kv_heads)
    positions = np.arange(n_keys - n_queries, n_keys)[:, None]
    largest = np.full((n_heads, n_queries, 1), -np.inf, q.dtype)
    total, mix = np.zeros_like(largest), np.zeros_like(q)
    for start in range(0, n_keys, tile):
        keys, values = k[kv_head, start : start + tile], v[kv_head, start : start + tile]
        visible = start + np.arange(keys.shape[1]) <= positions
        scores = np.where(visible, q @ keys.mT / d_head**0.5, -np.inf)  # [head, query, tile]
        before, largest = largest, np.maximum(largest, scores.max(axis=-1, keepdims=True))
        powers, shrink = np.exp(scores - largest), np.exp(before - largest)
        total = total * shrink + powers.sum(axis=-1, keepdims=True)
        mix = mix * shrink + powers @ values
    return mix / total


def accept_draft(drafted: list[int], draft: Array, target: Array, randoms: Array) -> Array:
    for i, token in enumerate(drafted):
        if randoms[i] >= target[i, token] / draft[i, token]:
            rest = np.maximum(target[i] - draft[i], 0)
            return i, rest / rest.sum()
    return len(drafted), target[-1]


def paged_cache(pool: Array, table: list[int], free: list[int], length: int, rows: Array) -> Array:
    size, total = pool.shape[1], length + len(rows)
    while len(table) * size < total:
        table.append(free.pop(0))
    for position, row in enumerate(rows, start=length):
        pool[table[position // size], position % size] = row
    return pool[table].reshape(-1, pool.shape[2])[:total]
