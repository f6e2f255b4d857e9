"""A trace keeps what grows linearly with the text, and replays one layer for anything else."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from inference.model.cache import KVCache, LayerCache, Rows
from inference.model.tap import EVERYTHING
from inference.model.transformer import Transformer
from inference.run import Edits


@dataclass
class Trace:
    model: Transformer
    edits: Edits
    ids: tuple[int, ...]
    cache: KVCache
    streams: list[Rows]  # what enters each layer, then what leaves the last: [token, d_model]

    @staticmethod
    def empty(model: Transformer, edits: Edits) -> "Trace":
        streams = [Rows() for _ in range(len(model.blocks) + 1)]
        return Trace(model, edits, (), model.empty_cache(), streams)

    def feed(self, ids: Sequence[int]) -> None:
        """Compute more tokens. The rows of the earlier ones stay as they are."""
        tap = self.model.tap(self.edits, ["resid_pre"])
        last = self.model.forward(ids, self.cache, tap, self.edits.first_position)
        for rows, stream in zip(self.streams, [*tap.recorded.values(), last], strict=True):
            rows.append(stream)
        self.ids += tuple(ids)

    def first(self, n: int) -> "Trace":
        """The trace of the first n tokens. Later tokens never touched their rows."""
        if n == 0:
            return Trace.empty(self.model, self.edits)
        streams = [rows.first(n) for rows in self.streams]
        return Trace(self.model, self.edits, self.ids[:n], self.cache.first(n), streams)

    def stream(self, depth: int) -> Tensor:
        """The stream after `depth` layers; -1 is after all of them."""
        return self.streams[depth].filled  # [token, d_model]

    def keys(self, layer: int) -> Tensor:
        return self.cache.layers[layer].keys.filled  # [kv_head, token, d_head]

    def values(self, layer: int) -> Tensor:
        return self.cache.layers[layer].values.filled  # [kv_head, token, d_head]

    def logits(self, position: int = -1) -> Tensor:
        return self.model.logits(self.stream(-1)[position][None])[0]  # [vocab]

    def replay(
        self, layer: int, rows: Sequence[int], keep: Collection[str] = (EVERYTHING,)
    ) -> dict[str, Tensor]:
        """Run one layer again for some tokens, against the stored keys, and record its taps."""
        index = torch.tensor(list(rows), device=self.model.device)
        places = self.model.places(index, len(self.ids), self.edits.first_position)
        tap = self.model.tap(self.edits, keep).in_layer(layer)
        past = _Stored(self.cache.layers[layer])
        self.model.blocks[layer](self.stream(layer)[index], places, past, tap)
        return {name.removeprefix(tap.prefix): tensor for name, tensor in tap.recorded.items()}

    @property
    def nbytes(self) -> int:
        cached = [rows for layer in self.cache.layers for rows in (layer.keys, layer.values)]
        return sum(rows.reserved_bytes for rows in (*self.streams, *cached))


@dataclass(frozen=True)
class _Stored:
    """A cache that already holds the replayed tokens' keys and values."""

    cache: LayerCache

    def extend(self, k: Tensor, v: Tensor) -> tuple[Tensor, Tensor]:
        return self.cache.keys.filled, self.cache.values.filled
