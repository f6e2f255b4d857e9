"""What the real model writes with one function swapped in, so that a mistake can be read."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from inference.base.arrays import Array
from inference.exercises import solution
from inference.exercises.arrays import ModelArrays
from inference.exercises.cases import PROMPT
from inference.exercises.submission import OURS, Function

COUNT = 12  # tokens
TEMPERATURE, TOP_K, TOP_P, SEED = 0.8, 40, 0.9, 1
SAMPLED = ("sample_probabilities", "sample", "accept_draft")  # the others take the top token
UNCACHED = ("block", "forward", "generate")
MATRICES = ("query", "key", "value", "output", "gate", "up", "down")


def kind_of_text(name: str) -> str:
    """An exercise whose text is the same as this one's, when both are right."""
    if name in ("accept_draft", "quantize"):
        return name
    return "sample" if name in SAMPLED else "cached_generate"


def write(name: str, function: Function, model: ModelArrays, new: list[int]) -> None:
    """Add each token to `new` as it comes, so that an exception leaves the text so far."""
    randoms, weights = np.random.default_rng(SEED), model.weights
    if name == "quantize":
        weights = weights | {"layers": [_rounded(layer, function) for layer in weights["layers"]]}

    def choose(logits: Array) -> int:
        if name not in SAMPLED:
            new.append(int(np.argmax(logits)))
            return new[-1]
        chances = solution.sample_probabilities(logits, TEMPERATURE, TOP_K, TOP_P)
        if name == "accept_draft":  # the drafter is the same model at a higher temperature
            draft = OURS["sample_probabilities"](logits, 3.0, TOP_K, 1.0)
            guess, target = OURS["sample"](draft, randoms.random()), np.stack([chances, chances])
            accepted, rest = function([guess], draft[None], target, randoms.random(1))
            chances = 1.0 * (np.arange(len(logits)) == guess) if accepted else rest
        new.append(_token(solution.sample(np.asarray(chances), randoms.random()), len(logits)))
        return new[-1]

    with _swapped(*_place(name, function)):
        loop = solution.generate if name in UNCACHED else solution.cached_generate
        returned = loop(model.encode(PROMPT), weights, dict(model.config), COUNT, choose)
        new[:] = [_token(token, len(weights["embedding"])) for token in returned][: 4 * COUNT]


def _token(token: Any, vocab: int) -> int:
    if not 0 <= int(token) < vocab:
        raise ValueError(f"there is no token id {token}")
    return int(token)


def _place(name: str, function: Function) -> tuple[str, Function]:
    """Which of our functions gives way, and to what."""

    def through_pages(x: Array) -> Any:
        """Store all rows but the last, then the last, as a prefill and a decode step would."""
        rows, count = solution.join_heads(x), x.shape[1] // 4 + 2
        pool, free = np.zeros((count, 4, rows.shape[1]), np.float32), list(range(count))[::-1]
        table: list[int] = []
        function(pool, table, free, 0, rows[:-1])
        read = np.asarray(function(pool, table, free, len(rows) - 1, rows[-1:]), np.float32)
        return solution.split_heads(read, {"d_head": x.shape[2]})

    if name == "paged_cache":
        return "attention", lambda q, k, v: OURS["attention"](q, *map(through_pages, (k, v)))
    if name == "tiled_attention":
        return "attention", lambda q, k, v: _narrowed(function(q, k, v, 4))
    return name, lambda *arguments: _narrowed(function(*arguments))


def _narrowed(value: Any) -> Any:
    """Float64 would spread through the model, and make it several times slower."""
    if isinstance(value, tuple):
        return tuple(map(_narrowed, value))
    is_float = isinstance(value, np.ndarray) and value.dtype.kind == "f"
    return value.astype(np.float32, copy=False) if is_float else value


def _rounded(layer: dict[str, Array], quantize: Function) -> dict[str, Array]:
    def rounded(matrix: Array) -> Any:
        integers, scales = quantize(matrix.reshape(-1, 32), 8)
        return np.multiply(integers, np.reshape(scales, (-1, 1)), dtype=np.float32)

    return layer | {name: rounded(layer[name]).reshape(layer[name].shape) for name in MATRICES}


@contextmanager
def _swapped(name: str, function: Function) -> Iterator[None]:
    setattr(solution, name, function)
    try:
        yield
    finally:
        setattr(solution, name, OURS[name])
