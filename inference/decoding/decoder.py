"""Prefill and decode: the two ways in which everything calls the model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from inference.base import progress
from inference.base.arrays import Array, shared_prefix, to_numpy
from inference.base.scheduling import turn
from inference.run.edits import Edits

if TYPE_CHECKING:
    from inference.model.trace import Trace
    from inference.model.transformer import Transformer

CHUNK = 256  # tokens at a time, so that a long prompt shows progress and can be stopped


class Decoder:
    """Runs the model on a growing text. It changes its trace, so nobody else may hold that."""

    def __init__(self, trace: Trace, use_cache: bool = True) -> None:
        self.trace = trace
        self.use_cache = use_cache and not trace.edits.no_mask  # else new tokens change old rows
        self.positions: list[int] = []  # tokens that went through the model, pass by pass

    @staticmethod
    def fresh(model: Transformer, edits: Edits, use_cache: bool = True) -> Decoder:
        from inference.model.trace import Trace

        return Decoder(Trace.empty(model, edits), use_cache)

    def next_logits(self, ids: Sequence[int]) -> Array:
        """`ids` is the whole text so far. Only its last token's logits are sampled from."""
        self.read(ids)
        return to_numpy(self.trace.logits())  # [vocab]

    def last_logits(self, ids: Sequence[int], count: int) -> Array:
        """The logits after each of the text's last `count` tokens, from one pass."""
        if count == 1:
            return self.next_logits(ids)[None]
        self.read(ids, count)
        return to_numpy(self.trace.model.logits(self.trace.stream(-1)[-count:]))  # [count, vocab]

    def read(self, ids: Sequence[int], least: int = 1) -> None:
        """Compute the tokens that the cache does not hold, and at least so many of the last."""
        turn().claim(len(ids))  # of memory, when the engine is shared
        known = min(shared_prefix(self.trace.ids, ids), len(ids) - least) if self.use_cache else 0
        self.roll_back(known)
        self.trace.reserve(len(ids))
        if known == len(ids) - 1:
            self.decode(ids[-1])
        else:
            self.prefill(ids[known:])

    def prefill(self, ids: Sequence[int]) -> None:
        """Many tokens together, so that each weight is read once for all. It fills the cache."""
        size = len(ids) if self.trace.edits.no_mask else CHUNK
        self.positions.append(0)
        for start in range(0, len(ids), size):
            if start:
                progress.report("Running the model", start / len(ids))
            chunk = ids[start : start + size]
            turn().feed(self.trace, chunk)
            self.positions[-1] += len(chunk)

    def decode(self, token: int) -> None:
        """One token. It reads the stored keys and values, and adds its own."""
        turn().feed(self.trace, [token])
        self.positions.append(1)

    def roll_back(self, length: int) -> None:
        """Keep the rows of the first `length` tokens. The next pass writes over the others."""
        if length < len(self.trace.ids):
            self.trace.truncate(length)
