"""A trace keeps what grows linearly with the text, and replays one layer for anything else."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from inference.model.batch import Ids, Text
from inference.model.cache import SPARE, KVCache, LayerCache, Rows, State
from inference.model.positions import Positions
from inference.model.tap import EVERYTHING, Tap
from inference.model.transformer import RECORDED, Recorded, Transformer
from inference.run.edits import Edits

IN_ATTENTION = {"mask", "attn_scores", "attn_weights"}


@dataclass(eq=False)
class Trace:
    model: Transformer
    edits: Edits
    ids: tuple[int, ...]
    cache: KVCache
    streams: Rows  # what enters each layer, then what leaves the last: [depth, token, d_model]
    picks: Rows  # the experts that were chosen, if any: [layer with experts, token, chosen]
    last_logits: Tensor | None = None  # [vocab], once they have been computed

    @staticmethod
    def empty(model: Transformer, edits: Edits) -> "Trace":
        return Trace(model, edits, (), model.empty_cache(), Rows(), Rows())

    @torch.inference_mode()
    def feed(self, ids: Ids) -> None:
        """Compute more tokens. The rows of the earlier ones stay as they are."""
        (recorded,) = self.model.record([self.begin(ids)])
        self.append(ids, recorded)

    def begin(self, ids: Ids) -> Text:
        """Get ready for these next tokens."""
        known, model = len(self.ids), self.model
        self.reserve(known + len(ids))
        for layer, past in enumerate(self.cache.layers):
            if past.state is None and self._is_linear(layer):  # this trace was truncated
                past.state = self._state_after(layer, known)
        positions = Positions.after(known, len(ids), model.device, self.edits.first_position)
        tap = model.tap(self.edits, range(known, known + len(ids)), RECORDED)
        return Text(ids, positions, self.cache, tap)

    @torch.inference_mode()
    def append(self, ids: Ids, recorded: Recorded) -> None:
        self.streams.append(recorded.streams)
        if recorded.picks is not None:
            self.picks.append(recorded.picks)
        self.ids += tuple(ids)
        self.last_logits = None if recorded.logits is None else recorded.logits[0]

    @torch.inference_mode()
    def reserve(self, total: int) -> None:
        """Set memory aside for so many tokens at once, so that few passes have to copy the rows."""
        is_own = self.cache.slab is not None  # or else the rows are shared with a longer trace
        if is_own and total <= self.streams.capacity:
            return
        model, layers = self.model, self.model.cached_layers
        capacity = total + max(SPARE, len(self.ids) // 4 if is_own else 0)
        attention, empty = next(iter(layers.values())), model.embeddings.new_empty
        slab = empty(len(layers), 2, attention.n_kv_heads, capacity, attention.d_head)
        self.cache.move_to(slab, list(layers))
        self.streams.move_to(empty(len(model.blocks) + 1, capacity, model.embeddings.shape[1]))
        if self.picks.length:
            self.picks = Rows(self.picks.filled.clone())

    def truncate(self, length: int) -> None:
        """Forget the later tokens, and whatever a pass that failed halfway has stored."""
        self.ids, self.last_logits = self.ids[:length], None
        for each in (self.cache, self.streams, self.picks):
            each.truncate(length)

    def first(self, n: int) -> "Trace":
        """The trace of the first n tokens. Later tokens never touched their rows."""
        if n == 0:
            return Trace.empty(self.model, self.edits)
        streams, picks = self.streams.first(n), self.picks.first(n)
        logits = self.last_logits if n == len(self.ids) else None
        cache = self.cache.first(n)
        return Trace(self.model, self.edits, self.ids[:n], cache, streams, picks, logits)

    def finished_part(self) -> "Trace":
        """Without a pass that is under way, or has failed: its states may be ahead of the ids."""
        part = self.first(len(self.ids))
        for past in part.cache.layers:
            past.state = None
        return part

    def stream(self, depth: int) -> Tensor:
        """The stream after `depth` layers; -1 is after all of them."""
        return self.streams.filled[depth]  # [token, d_model]

    def keys(self, layer: int) -> Tensor:
        return self.cache.layers[layer].keys.filled  # [kv_head, token, d_head]

    def values(self, layer: int) -> Tensor:
        return self.cache.layers[layer].values.filled  # [kv_head, token, d_head]

    def logits(self, position: int = -1) -> Tensor:
        if self.last_logits is not None and position in (-1, len(self.ids) - 1):
            return self.last_logits.clone()
        return self.model.logits(self.stream(-1)[position][None])[0]  # [vocab]

    @torch.inference_mode()
    def replay(
        self, layer: int, rows: Sequence[int], keep: Collection[str] = (EVERYTHING,)
    ) -> dict[str, Tensor]:
        """Run one layer again for some tokens, against what it had stored, and record its taps.

        A linear-attention layer goes from token to token, so its rows must be consecutive.
        """
        index = torch.tensor(list(rows), device=self.model.device)
        positions = Positions(index, len(self.ids), self.edits.first_position)
        tap = self.model.tap(self.edits, rows, keep).in_layer(layer)
        if self._is_linear(layer):
            past = LayerCache(state=self._state_after(layer, rows[0]))
        else:
            past = _Stored(self.cache.layers[layer].keys, self.cache.layers[layer].values)
        block, stream = self.model.blocks[layer], self.stream(layer)[index]
        if set(keep) <= IN_ATTENTION:  # the FFN, which is most of the work, can be left out
            block.attention(block.attention_norm(stream), positions, past, tap)
        else:
            block(stream, positions, past, tap)
        return {name.removeprefix(tap.prefix): tensor for name, tensor in tap.recorded.items()}

    @property
    def nbytes(self) -> int:
        held = (self.streams, self.picks, self.cache.layers[min(self.model.cached_layers)].keys)
        logits = 0 if self.last_logits is None else self.last_logits.nbytes
        # One layer's keys lie in the slab, and so they count all of it.
        return sum(rows.reserved_bytes for rows in held) + self.cache.state_bytes + logits

    def _is_linear(self, layer: int) -> bool:
        return layer not in self.model.cached_layers

    def _state_after(self, layer: int, n: int) -> State | None:
        """A state cannot be wound back, but it can be built again from the layer's inputs."""
        block, past = self.model.blocks[layer], LayerCache()
        if n:
            positions = Positions.after(0, n, self.model.device)
            block.attention(block.attention_norm(self.stream(layer)[:n]), positions, past, Tap())
        return past.state


@torch.inference_mode()
def feed_together(feeds: Sequence[tuple[Trace, Ids]]) -> None:
    """As `trace.feed(ids)` for each, with their next logits, in one pass of their one model."""
    texts = [trace.begin(ids) for trace, ids in feeds]
    for (trace, ids), recorded in zip(feeds, feeds[0][0].model.record(texts), strict=True):
        trace.append(ids, recorded)
        if trace.last_logits is None:
            trace.last_logits = trace.logits()


class _Stored(LayerCache):
    """A cache that already holds the replayed tokens' keys and values."""

    def extend(self, k: Tensor, v: Tensor) -> tuple[Tensor, Tensor]:
        return self.keys.filled, self.values.filled
