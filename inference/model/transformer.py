"""The whole model: ids in, logits out."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from inference.model.block import Block
from inference.model.cache import KVCache, LayerCache
from inference.model.edits import edits_by_tap
from inference.model.linear import Linear
from inference.model.norm import Norm
from inference.model.positions import Places, Rope, causal_mask
from inference.model.tap import Tap
from inference.run import Edits


@dataclass(frozen=True)
class Transformer:
    embeddings: Tensor  # [vocab, d_model]
    blocks: tuple[Block, ...]
    final_norm: Norm
    unembedding: Linear
    rope: Rope | None = None
    position_table: Tensor | None = None  # [window, d_model], in models without RoPE

    def forward(self, ids: Sequence[int], cache: KVCache, tap: Tap, first: int = 0) -> Tensor:
        """Send new tokens through all layers. Earlier tokens take part through the cache."""
        total = cache.length + len(ids)
        rows = torch.arange(cache.length, total, device=self.device)  # [token]
        places = self.places(rows, total, first)
        stream = self.embed(ids, rows + first, tap)  # [token, d_model]
        for layer, block in enumerate(self.blocks):
            stream = block(stream, places, cache.layers[layer], tap.in_layer(layer))
        return stream  # [token, d_model]

    def embed(self, ids: Sequence[int], positions: Tensor, tap: Tap) -> Tensor:
        """An id picks one row of the table. There is no arithmetic in that."""
        vectors = tap("embedding", self.embeddings[list(ids)])  # [token, d_model]
        if self.position_table is not None:
            vectors = vectors + tap("position_embedding", self.position_table[positions])
        return vectors

    def logits(self, stream: Tensor) -> Tensor:
        """Score every token of the vocabulary as the next one."""
        normed = self.final_norm(stream)  # [token, d_model]
        return self.unembedding(normed)  # [token, vocab]

    def places(self, rows: Tensor, n_keys: int, first: int) -> Places:
        """`first` is the position of the text's first token, normally 0."""
        turns = self.rope.turns(rows + first) if self.rope else None
        return Places(causal_mask(rows, n_keys), turns)

    def tap(self, edits: Edits, keep: Collection[str] = ()) -> Tap:
        """A tap that makes a run's edits and records the named tensors."""
        return Tap(keep, edits_by_tap(edits, len(self.blocks)))

    def empty_cache(self) -> KVCache:
        return KVCache([LayerCache() for _ in self.blocks])

    @property
    def device(self) -> torch.device:
        return self.embeddings.device
