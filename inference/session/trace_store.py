"""Traces kept for reuse. A new text computes only what follows the longest known prefix."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from inference.base import progress
from inference.base.arrays import shared_prefix
from inference.base.bounded_cache import BoundedCache
from inference.base.scheduling import turn
from inference.decoding.decoder import CHUNK, Decoder
from inference.run.edits import Edits

if TYPE_CHECKING:
    from torch import Tensor

    from inference.model.trace import Trace
    from inference.model.transformer import Transformer


class TraceStore:
    def __init__(self, budget: int) -> None:
        self._traces: BoundedCache[Trace, Trace] = BoundedCache(budget, lambda trace: trace.nbytes)
        self._growing: dict[Trace, tuple[int, ...]] = {}  # each with the text it is growing into
        self._decoders: list[Decoder] = []  # those at work
        self._positions_done = 0

    @property
    def positions_computed(self) -> int:
        return self._positions_done + sum(sum(each.positions) for each in self._decoders)

    def trace(self, model: Transformer, edits: Edits, ids: tuple[int, ...]) -> Trace:
        return self._covering(model, edits, ids).first(len(ids))

    def next_logits(self, model: Transformer, edits: Edits, ids: tuple[int, ...]) -> Tensor:
        return self._covering(model, edits, ids).logits(len(ids) - 1)

    def raise_budget(self, budget: int) -> None:
        self._traces.raise_budget(budget)

    def keep_only(self, models: Sequence[Transformer]) -> None:
        """A trace holds on to its model, so it has to go when the model does."""
        for trace, _ in self._traces.items():
            if not any(trace.model is model for model in models):
                self._traces.drop(trace)

    def _covering(self, model: Transformer, edits: Edits, ids: tuple[int, ...]) -> Trace:
        """A trace that begins with these ids. It may hold more, and may grow later."""
        turn().claim(len(ids))
        trace, known = self._nearest(model, edits, ids)
        while trace in self._growing and known > len(trace.ids):  # another question is at it
            self._await_more(trace, known)
            trace, known = self._nearest(model, edits, ids)
        self._traces.get(trace)  # marks it as used
        if trace in self._growing:
            trace = trace.finished_part()
        if known == len(ids):
            return trace
        if known < len(trace.ids):  # a branch: the stored trace stays as it is
            trace = trace.first(known)
        self._grow(trace, ids)
        return trace

    def _nearest(self, model: Transformer, edits: Edits, ids: tuple[int, ...]) -> tuple[Trace, int]:
        """The trace that shares most with this text, or soon will, and how many tokens that is."""
        from inference.model.trace import Trace

        texts = {trace: trace.ids for trace, _ in self._traces.items()} | self._growing
        shared = {
            trace: shared_prefix(text, ids)
            for trace, text in texts.items()
            # Without a mask every row depends on the whole text, so only an equal text will do.
            if text[:1] == ids[:1]
            and trace.model is model
            and trace.edits == edits
            and (text == ids or not edits.no_mask)
        }
        best = max(shared, key=lambda t: (shared[t], -len(texts[t])), default=None)
        if best is None or (best in self._growing and shared[best] < min(len(ids), CHUNK) / 2):
            shared = {trace: n for trace, n in shared.items() if trace not in self._growing}
            best = max(shared, key=lambda t: shared[t], default=None)  # no wait for so little
        return (best, shared[best]) if best else (Trace.empty(model, edits), 0)

    def _await_more(self, trace: Trace, wanted: int) -> None:
        had = len(trace.ids)
        progress.report("Running the model", had / wanted)
        turn().wait(lambda: len(trace.ids) > had or trace not in self._growing)

    def _grow(self, trace: Trace, ids: tuple[int, ...]) -> None:
        self._decoders.append(decoder := Decoder(trace))
        self._growing[trace] = ids
        self._traces.drop(trace)
        try:
            progress.report("Running the model")
            decoder.read(ids)
            self._traces.put(trace, trace)
        except BaseException:  # stopped or failed: what is finished can serve the next try
            if trace.ids:
                part = trace.finished_part()
                self._traces.put(part, part)
            raise
        finally:
            del self._growing[trace]
            self._decoders.remove(decoder)
            self._positions_done += sum(decoder.positions)
