"""What each function is called with: small awkward cases, simplest first, and the real model's.

No case lies on an edge where right solutions may differ, such as a tie or a half to be rounded.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from inference.base.arrays import Array
from inference.exercises import solution
from inference.exercises.arrays import ModelArrays

PROMPT = "Once upon a time, there was a"
LAYER = 3  # whose tensors the real cases take
REAL = f"tensors from layer {LAYER} of SmolLM2"


@dataclass
class Script:
    """Stands in for the sampler: it gives these ids in turn, and keeps the logits that it got."""

    ids: Sequence[int]
    seen: list[Any] = field(default_factory=list)

    def __call__(self, logits: Array) -> int:
        self.seen.append(np.array(logits))
        return self.ids[(len(self.seen) - 1) % len(self.ids)]


@dataclass(frozen=True)
class Case:
    about: str
    arguments: tuple[Any, ...]
    is_real: bool = False


def numbers(*rows: Any) -> Array:
    return np.array(rows, np.float32)


def noise(*shape: int, seed: int = 0, size: float = 1.0) -> Array:
    """With one decimal, so that a message can print them exactly."""
    drawn = np.random.default_rng([seed, *shape]).normal(0, size, shape)
    return drawn.round(1).astype(np.float32) + 0  # which turns -0 into 0


def tiny_model(
    d_model: int = 6, n_heads: int = 4, n_kv_heads: int = 2, d_head: int = 4, vocab: int = 11
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Random weights and their config. No two sizes are equal, which would hide a mistake."""
    shapes = {
        "attention_norm": (d_model,),
        "query": (n_heads * d_head, d_model),
        "key": (n_kv_heads * d_head, d_model),
        "value": (n_kv_heads * d_head, d_model),
        "output": (d_model, n_heads * d_head),
        "ffn_norm": (d_model,),
        "gate": (10, d_model),
        "up": (10, d_model),
        "down": (d_model, 10),
    }
    layers = [
        {
            name: noise(*shape, seed=10 * layer + i, size=0.4) + (len(shape) == 1)
            for i, (name, shape) in enumerate(shapes.items())
        }
        for layer in range(3)
    ]
    weights = {
        "embedding": noise(vocab, d_model),
        "layers": layers,
        "final_norm": noise(d_model, seed=99),
        "unembedding": noise(vocab, d_model, seed=1),
    }
    sizes = {"n_heads": n_heads, "n_kv_heads": n_kv_heads, "d_head": d_head}
    return weights, sizes | {"eps": 0.01, "theta": 50.0, "stop_ids": [2, 7]}


def qkv(heads: int, kv_heads: int, queries: int, keys: int, d_head: int) -> tuple[Array, ...]:
    k, v = (noise(kv_heads, keys, d_head, seed=seed) for seed in (1, 2))
    return noise(heads, queries, d_head), k, v


def small_cases(name: str) -> list[Case]:
    """Last comes the first one again in float64, which `np.asarray(x, float)` would not copy."""
    cases = [Case(about, tuple(arguments)) for about, *arguments in _SMALL[name]()]
    is_narrow = [getattr(x, "dtype", None) == np.float32 for x in cases[0].arguments]
    pairs = zip(cases[0].arguments, is_narrow, strict=True)
    wide = tuple(x.astype(np.float64) if narrow else x for x, narrow in pairs)
    return cases + [Case(f"{cases[0].about}, in float64", wide)] * any(is_narrow)


Listed = Iterator[tuple[Any, ...]]  # each: what the case is about, and then its arguments


def _softmax() -> Listed:
    yield "two rows", numbers([1, 2], [0, 3])
    yield "one vector", numbers(1, 2, 3)
    yield "very large scores", numbers(1000, 1001, 1002)
    yield "scores of -inf", numbers([0, -np.inf, -np.inf], [1, 2, -np.inf])
    yield "rows of very different size", numbers([2000, 2001], [-2000, -2003], [1e30, 0])
    yield "three axes", noise(2, 3, 4, size=3)
    yield "a single score", numbers([5])


def _rms_norm() -> Listed:
    yield "two tokens", numbers([1, 7], [-3, 4]), numbers(1, 1), 1e-6
    yield "a gain", numbers([1, 2, 6]), numbers(2, -1, 0.5), 1e-6
    yield "numbers so small that eps matters", numbers([0.1, -0.2], [0, 0]), numbers(1, 2), 0.01
    yield "large numbers", noise(3, 5, size=500), noise(5), 1e-5


def _rope() -> Listed:
    yield "one pair at positions 0 and 1", numbers([[1, 2], [1, 2]]), np.arange(2), 100.0
    yield "two pairs", numbers([[1, 2, 3, 4], [1, 2, 3, 4]]), np.arange(2), 100.0
    yield "a later position, as with a cache", numbers([[1, 2, 3, 4]]), np.array([5]), 100.0
    yield "as many heads as tokens", noise(2, 2, 6), np.array([3, 4]), 10000.0
    yield "positions with gaps", noise(2, 3, 8), np.array([9, 0, 130]), 500000.0


def _attention() -> Listed:
    yield "one head and three tokens", *qkv(1, 1, 3, 3, 2)
    yield "two heads", *qkv(2, 2, 2, 2, 3)
    yield "one new query, as with a cache", *qkv(1, 1, 1, 3, 2)
    yield "two new queries and five keys", *qkv(1, 1, 2, 5, 2)
    yield "four heads that share two KV heads", *qkv(4, 2, 2, 2, 2)
    yield "three heads that share one KV head", *qkv(3, 1, 2, 4, 4)
    yield "six heads, two KV heads and seven keys", *qkv(6, 2, 3, 7, 4)
    yield "a single token", *qkv(2, 1, 1, 1, 2)
    keys = numbers([[10], [10.1], [10.2]])
    yield "very large scores", numbers([[-80], [80]]), keys, numbers([[1], [2], [3]])


def _ffn() -> Listed:
    yield "square matrices", noise(2, 2), *(noise(2, 2, seed=seed) for seed in (1, 2, 3))
    yield "five neurons", noise(2, 3), noise(5, 3), noise(5, 3, seed=1), noise(3, 5)
    yield "one token", noise(1, 4, size=3), noise(6, 4), noise(6, 4, seed=1), noise(4, 6)


def _block() -> Listed:
    for about, tokens, sizes in (
        ("a tiny layer and one token", 1, (8, 2, 2, 4)),
        ("a tiny layer and three tokens", 3, (8, 2, 2, 4)),
        ("shared KV heads, and n_heads * d_head is not d_model", 5, (6, 4, 2, 4)),
    ):
        weights, config = tiny_model(*sizes)
        yield about, noise(tokens, sizes[0]), weights["layers"][0], config


def _forward() -> Listed:
    yield "a tiny model and three tokens", [3, 0, 9], *tiny_model()
    yield "one token", [4], *tiny_model()
    yield "a token that comes twice", [5, 1, 5, 10, 8], *tiny_model(8, 2, 1, 4, 13)


def _sample_probabilities() -> Listed:
    logits = numbers(1, 3, 0, 2, -1)
    yield "no cuts", logits, 1.0, 0, 1.0
    yield "a temperature", logits, 0.5, 0, 1.0
    yield "top-k", logits, 1.0, 2, 1.0
    yield "top-p", logits, 1.0, 0, 0.9
    yield "a temperature, and then top-p", logits, 2.0, 0, 0.8
    yield "top-k, and then top-p", logits, 1.0, 3, 0.89
    yield "a top-p that the best token reaches alone", logits, 1.0, 0, 0.1
    yield "a top-k above the size of the vocabulary", logits, 1.0, 9, 1.0
    yield "temperature 0", logits, 0.0, 0, 1.0
    yield "a top-k of 1", logits, 1.5, 1, 0.5
    yield "large logits and a banned token", numbers(500, -np.inf, 501, 499), 0.5, 0, 1.0
    yield "negative logits", numbers(-3, -1, -2.5, -6, -1.5, -4), 1.3, 4, 0.8


def _sample() -> Listed:
    for random in (0.6, 0.1, 0.9):
        yield "three tokens", numbers(0.2, 0.5, 0.3), random
    for random in (0.0, 0.999):
        yield "tokens that were cut", numbers(0, 0.25, 0, 0.75, 0), random


def _generate() -> Listed:
    yield "a tiny model and three new tokens", [3, 0], *tiny_model(), 3, Script([9, 4, 1, 6])
    yield "a stop token", [5, 1, 8], *tiny_model(), 5, Script([4, 7, 3, 3, 3, 3])
    yield "a stop token in the prompt", [2], *tiny_model(), 1, Script([10, 6])
    yield "a token that comes again", [1, 2], *tiny_model(8, 2, 1, 4), 4, Script([1, 0, 0, 5, 6])


def _cached_block() -> Listed:
    weights, config = tiny_model()
    for about, new, stored in (
        ("an empty cache", 3, 0),
        ("one new token after four stored ones", 1, 4),
        ("three new tokens after two stored ones", 3, 2),
    ):
        yield about, noise(new, 6), weights["layers"][0], config, *qkv(4, 2, new, stored, 4)[1:]


def _quantize() -> Listed:
    yield "one block", numbers([1, 3.5, 0.4, -1.4]), 4
    yield "a negative largest weight", numbers([1, -3.5, 0.4]), 4
    yield "two blocks of different size", numbers([0.7, -0.26, 0.1], [-9, 70, 22]), 4
    yield "8 bits", numbers([0.3, -1.27, 0.018]), 8
    yield "a block of zeros", numbers([0, 0], [3, -1.2]), 3


def _tiled_attention() -> Listed:
    rising = numbers([[0], [1], [2], [3]])
    yield "a larger score in the second tile", numbers([[1]]), rising, rising, 2
    yield "four tokens in two tiles", *qkv(1, 1, 4, 4, 2), 2
    yield "a last tile that is shorter", *qkv(1, 1, 2, 5, 2), 2
    for about, *arguments in _attention():
        yield about, *arguments, 2
    yield "tiles of one key", *qkv(2, 1, 3, 4, 2), 1
    yield "a tile longer than the text", *qkv(2, 1, 3, 4, 2), 16


def _accept_draft() -> Listed:
    draft = numbers([0.6, 0.2, 0.2], [0.1, 0.2, 0.7])
    target = numbers([0.3, 0.4, 0.3], [0.5, 0.36, 0.14], [0.1, 0.8, 0.1])
    yield "tokens that the target likes more", [1, 0], draft, target, numbers(0.9, 0.9)
    yield "tokens that the target likes less, and luck", [0, 2], draft, target, numbers(0.4, 0.1)
    yield "a second token that is rejected", [0, 2], draft, target, numbers(0.4, 0.3)
    yield "a first token that is rejected", [0, 1], draft, target, numbers(0.6, 0.1)
    yield "one drafted token", [2], draft[1:], target[1:], numbers(0.8)


def _paged_cache() -> Listed:
    pool = noise(5, 2, 1)
    yield "an empty sequence", pool, [], [3, 0, 4], 0, numbers([7], [8], [9])
    yield "a row that fills the last block", pool, [4, 1], [2, 0], 3, numbers([7])
    yield "a row after a full block", pool, [3], [1, 2], 2, numbers([7])
    yield "rows over several blocks", noise(6, 3, 2), [5], [2, 4, 0, 1], 2, noise(5, 2)


_SMALL: dict[str, Callable[[], Listed]] = {
    "softmax": _softmax,
    "rms_norm": _rms_norm,
    "rope": _rope,
    "attention": _attention,
    "ffn": _ffn,
    "block": _block,
    "forward": _forward,
    "sample_probabilities": _sample_probabilities,
    "sample": _sample,
    "generate": _generate,
    "cached_block": _cached_block,
    "cached_generate": _generate,
    "quantize": _quantize,
    "tiled_attention": _tiled_attention,
    "accept_draft": _accept_draft,
    "paged_cache": _paged_cache,
}


def real_cases(model: ModelArrays) -> dict[str, Case]:
    """Run the model on the prompt, and keep what its parts are called with."""
    weights, config, ids = model.weights, model.config, model.encode(PROMPT)
    x, layer, positions = weights["embedding"][ids], weights["layers"][LAYER], np.arange(len(ids))
    for earlier in weights["layers"][:LAYER]:
        x = solution.block(x, earlier, config)
    normed = solution.rms_norm(x, layer["attention_norm"], config["eps"])
    raw_q, raw_k, v = (
        solution.split_heads(normed @ layer[name].T, config) for name in ("query", "key", "value")
    )
    q, k = (solution.rope(raw, positions, config["theta"]) for raw in (raw_q, raw_k))
    scores = np.where(np.tri(len(ids), dtype=bool), q[0] @ k[0].T / q.shape[2] ** 0.5, -np.inf)
    middle = x + solution.join_heads(solution.attention(q, k, v)) @ layer["output"].T
    ffn_input = solution.rms_norm(middle, layer["ffn_norm"], config["eps"])
    blocks = layer["up"].reshape(-1, 32)[:64]
    steps = blocks / solution.quantize(blocks, 4)[1][:, None]
    blocks = blocks[(np.abs(steps % 1 - 0.5) > 1e-3).all(axis=1)][:8]
    rows = solution.join_heads(k)
    in_layer = {
        "softmax": (scores,),
        "rms_norm": (x, layer["attention_norm"], config["eps"]),
        "rope": (raw_q, positions, config["theta"]),
        "attention": (q, k, v),
        "ffn": (ffn_input[-3:], layer["gate"], layer["up"], layer["down"]),
        "block": (x, layer, config),
        "cached_block": (x[-3:], layer, config, k[:, :-3], v[:, :-3]),
        "quantize": (blocks, 4),
        "tiled_attention": (q, k, v, 3),
        "paged_cache": (np.zeros((4, 3, rows.shape[1]), np.float32), [], [2, 0, 3, 1], 0, rows),
    }
    cases = {name: Case(REAL, arguments, True) for name, arguments in in_layer.items()}

    logits = solution.forward(ids, weights, config)
    target, draft = solution.softmax(logits[-3:]), solution.softmax(logits[-3:-1] / 2)
    drafted = [ids[-2], int(np.argsort(-draft[1])[20])]
    at_the_end = {
        "forward": (ids, weights, config),
        "sample_probabilities": (logits[-1], 0.8, 40, 0.9),
        "sample": (solution.sample_probabilities(logits[-1], 0.8, 40, 0.9), 0.6),
        "accept_draft": (drafted, draft, target, numbers(0.5, 0.9)),
    }
    about = f'SmolLM2 after "{PROMPT}"'
    cases |= {name: Case(about, arguments, True) for name, arguments in at_the_end.items()}

    shallow = weights | {"layers": weights["layers"][:2]}  # the whole model would take seconds
    loop = Case(
        "the first two layers of SmolLM2", (ids[:1], shallow, config, 2, Script(ids[1:])), True
    )
    return cases | {"generate": loop, "cached_generate": loop}
