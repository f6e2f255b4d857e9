"""A trace keeps what grows linearly with the text, and replays one layer for anything else."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from inference.edits import Edits
from inference.model.cache import KVCache, LayerCache, Rows, State
from inference.model.delta import DeltaAttention
from inference.model.positions import Places
from inference.model.tap import EVERYTHING, Tap
from inference.model.transformer import Transformer


@dataclass
class Trace:
    model: Transformer
    edits: Edits
    ids: tuple[int, ...]
    cache: KVCache
    streams: list[Rows]  # what enters each layer, then what leaves the last: [token, d_model]
    picks: list[Rows]  # the experts that each layer chose, if it has any: [token, chosen]

    @staticmethod
    def empty(model: Transformer, edits: Edits) -> "Trace":
        streams = [Rows() for _ in range(len(model.blocks) + 1)]
        return Trace(model, edits, (), model.empty_cache(), streams, [Rows() for _ in model.blocks])

    @torch.inference_mode()
    def feed(self, ids: Sequence[int]) -> None:
        """Compute more tokens. The rows of the earlier ones stay as they are."""
        known = len(self.ids)
        for layer, past in enumerate(self.cache.layers):
            if self._is_linear(layer) and past.state is None:  # this trace was cropped
                past.state = self._state_after(layer, known)
        tap = self.model.tap(self.edits, range(known, known + len(ids)), ("resid_pre", "experts"))
        last = self.model.forward(ids, self.cache, tap, self.edits.first_position)
        for layer, picks in enumerate(self.picks):
            self.streams[layer].append(tap.recorded[f"layers.{layer}.resid_pre"])
            if f"layers.{layer}.experts" in tap.recorded:
                picks.append(tap.recorded[f"layers.{layer}.experts"])
        self.streams[-1].append(last)
        self.ids += tuple(ids)

    def first(self, n: int) -> "Trace":
        """The trace of the first n tokens. Later tokens never touched their rows."""
        if n == 0:
            return Trace.empty(self.model, self.edits)
        streams, picks = ([rows.first(n) for rows in each] for each in (self.streams, self.picks))
        return Trace(self.model, self.edits, self.ids[:n], self.cache.first(n), streams, picks)

    def stream(self, depth: int) -> Tensor:
        """The stream after `depth` layers; -1 is after all of them."""
        return self.streams[depth].filled  # [token, d_model]

    def keys(self, layer: int) -> Tensor:
        return self.cache.layers[layer].keys.filled  # [kv_head, token, d_head]

    def values(self, layer: int) -> Tensor:
        return self.cache.layers[layer].values.filled  # [kv_head, token, d_head]

    def logits(self, position: int = -1) -> Tensor:
        return self.model.logits(self.stream(-1)[position][None])[0]  # [vocab]

    @torch.inference_mode()
    def replay(
        self, layer: int, rows: Sequence[int], keep: Collection[str] = (EVERYTHING,)
    ) -> dict[str, Tensor]:
        """Run one layer again for some tokens, against what it had stored, and record its taps.

        A linear-attention layer goes from token to token, so its rows must be consecutive.
        """
        index = torch.tensor(list(rows), device=self.model.device)
        places = Places(index, len(self.ids), self.edits.first_position)
        tap = self.model.tap(self.edits, rows, keep).in_layer(layer)
        if self._is_linear(layer):
            past = LayerCache(state=self._state_after(layer, rows[0]))
        else:
            past = _Stored(self.cache.layers[layer].keys, self.cache.layers[layer].values)
        self.model.blocks[layer](self.stream(layer)[index], places, past, tap)
        return {name.removeprefix(tap.prefix): tensor for name, tensor in tap.recorded.items()}

    @property
    def nbytes(self) -> int:
        held = (*self.streams, *self.picks, *self.cache.all_rows())
        return sum(rows.reserved_bytes for rows in held) + self.cache.state_bytes

    def _is_linear(self, layer: int) -> bool:
        return isinstance(self.model.blocks[layer].attention, DeltaAttention)

    def _state_after(self, layer: int, n: int) -> State | None:
        """A state cannot be wound back, but it can be built again from the layer's inputs."""
        block, past = self.model.blocks[layer], LayerCache()
        if n:
            places = Places(torch.arange(n, device=self.model.device), n)
            block.attention(block.attention_norm(self.stream(layer)[:n]), places, past, Tap())
        return past.state


class _Stored(LayerCache):
    """A cache that already holds the replayed tokens' keys and values."""

    def extend(self, k: Tensor, v: Tensor) -> tuple[Tensor, Tensor]:
        return self.keys.filled, self.values.filled
