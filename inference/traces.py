"""Traces kept for reuse. A new text computes only what follows the longest known prefix."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from inference import progress
from inference.bounded import BoundedCache
from inference.edits import Edits

if TYPE_CHECKING:
    from inference.model.trace import Trace
    from inference.model.transformer import Transformer

CHUNK = 256  # tokens a pass, so that a long prompt shows progress and can be stopped


def shared_prefix(a: Sequence[object], b: Sequence[object]) -> int:
    pairs = enumerate(zip(a, b, strict=False))
    return next((i for i, (x, y) in pairs if x != y), min(len(a), len(b)))


class TraceStore:
    def __init__(self, budget: int) -> None:
        self._traces: BoundedCache[int, Trace] = BoundedCache(budget, lambda trace: trace.nbytes)
        self.positions_computed = 0

    def trace(self, model: Transformer, edits: Edits, ids: tuple[int, ...]) -> Trace:
        from inference.model.trace import Trace

        alike = [t for _, t in self._traces.items() if t.model is model and t.edits == edits]
        if edits.no_mask:  # every row depends on the whole text, so only an equal text will do
            alike = [t for t in alike if t.ids == ids]
        chunk = len(ids) if edits.no_mask else CHUNK
        trace = max(
            alike or [Trace.empty(model, edits)],
            key=lambda t: (shared_prefix(t.ids, ids), -len(t.ids)),
        )
        known = shared_prefix(trace.ids, ids)
        if known == len(ids):
            self._traces.get(id(trace))  # marks it as used
            return trace.first(known)
        if known < len(trace.ids):  # a branch: the stored trace stays as it is
            trace = trace.first(known)
        for start in progress.counted(range(known, len(ids), chunk), "Running the model"):
            self._traces.drop(id(trace))  # a pass that fails leaves it half written
            trace.feed(ids[start : start + chunk])
            self.positions_computed += len(trace.ids) - start
            self._traces.put(id(trace), trace)
        return trace.first(len(ids))

    def keep_only(self, models: Sequence[Transformer]) -> None:
        """A trace holds on to its model, so it has to go when the model does."""
        for key, trace in self._traces.items():
            if not any(trace.model is model for model in models):
                self._traces.drop(key)
