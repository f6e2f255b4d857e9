"""Two exercises are about doing less. We count their work, since times depend on the machine."""

import sys
import tracemalloc
from collections import Counter
from types import CodeType, FrameType
from typing import Any

import numpy as np

from inference.base.arrays import Array
from inference.exercises import solution
from inference.exercises.cases import Script, qkv, tiny_model
from inference.exercises.compare import first_difference, fresh
from inference.exercises.submission import Function

QUERIES, KEYS, TILE = 128, 2048, 64
PROMPT, NEW = list(range(8, 16)), list(range(16, 28))
_IN_EVERY_LAYER = {"block", "cached_block", "attention", "ffn"}


def too_much_work(name: str, function: Function) -> str | None:
    if name == "tiled_attention":
        return _whole_grid(function)
    return _computed_again(function) if name == "cached_generate" else None


def _whole_grid(tiled_attention: Function) -> str | None:
    arguments, grid = qkv(1, 1, QUERIES, KEYS, 2), QUERIES * KEYS * 4
    tracemalloc.start()  # NumPy reports each array to it
    try:
        tiled_attention(*arguments, TILE)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    if peak < 0.75 * grid:
        return None
    return (
        "The result is right, but the tiles build the whole grid of scores, or much of it.\n"
        f"With {QUERIES} queries, {KEYS:,} keys and tile = {TILE}, it held {peak:,} bytes at once."
        f" The whole grid takes {grid:,} bytes, and one tile of it {QUERIES * TILE * 4:,}."
    )


def _computed_again(cached_generate: Function) -> str | None:
    """Count the tokens that enter the layers' functions. A loop may call none of them, so also
    change each token's embedding once it has been read: only a loop that reads it again notices.
    """
    weights, config = tiny_model(d_model=8, n_heads=2, n_kv_heads=1, d_head=4, vocab=28)
    right, script, numbers = Script(NEW), Script(NEW), Counter[CodeType]()
    solution.cached_generate(PROMPT, weights, config, len(NEW), right)

    def count(frame: FrameType, event: str, _: Any) -> None:
        code = frame.f_code
        if event == "call" and code.co_name in _IN_EVERY_LAYER and code.co_argcount:
            numbers[code] += np.size(frame.f_locals[code.co_varnames[0]])

    def choose(logits: Array) -> int:
        weights["embedding"][PROMPT + NEW[: len(script.seen)]] *= -1.5
        return script(logits)

    sys.setprofile(count)
    try:
        cached_generate(fresh(PROMPT), weights, config, len(NEW), choose)
    finally:
        sys.setprofile(None)
    needed, verdict = len(PROMPT) + len(NEW) - 1, "The ids are right, but the cache saves no work"
    sent = max(numbers.values(), default=0) // 8 // len(weights["layers"])
    if sent > 2 * (needed + 1):
        return (
            f"{verdict}: earlier tokens are computed again.\nFor a prompt of {len(PROMPT)} tokens"
            f" and {len(NEW)} new ones, each layer computed {sent} tokens. A cache needs {needed}."
        )
    seen, wanted = ({"": np.array(each.seen[: len(NEW)])} for each in (script, right))
    if first_difference(seen, wanted):
        return (
            f"{verdict}: earlier tokens are computed again.\nA later pass read the embeddings of"
            " earlier tokens. After the first pass, send only the newest token."
        )
    return None
