"""One pass of the real model for a whole batch, on a paged KV cache."""

from collections.abc import Sequence

import torch
from torch import Tensor

from inference.base.errors import InputError
from inference.model.batch import Text, joined, spans
from inference.model.cache import KVCache
from inference.model.positions import Positions
from inference.model.tap import Tap
from inference.model.transformer import Transformer
from inference.serving.paged_cache import PagedLayerCache, slots_of
from inference.serving.requests import Policy, Work


class BatchedModel:
    def __init__(self, model: Transformer, policy: Policy, tap: Tap | None = None) -> None:
        if policy.memory == "shared" and len(model.cached_layers) < len(model.blocks):
            raise InputError(
                "This model cannot share prefixes: its linear layers keep one state per request,"
                " and blocks do not hold that state."
            )
        self.model, self.block_size, self.tap = model, policy.block_size, tap or Tap()
        n_slots = policy.n_blocks * policy.block_size
        self.pools = {  # by layer: [K or V, kv_head, slot, d_head]
            layer: model.embeddings.new_zeros(2, attention.n_kv_heads, n_slots, attention.d_head)
            for layer, attention in model.cached_layers.items()
        }
        self.caches: dict[int, KVCache] = {}  # by request

    @torch.inference_mode()
    def logits(self, batch: Sequence[Work]) -> Tensor:
        """All requests' new tokens are laid end to end, so each matrix is read once for all."""
        texts = [self.text(work) for work in batch]
        whole = joined(texts)
        stream = self.model.forward(whole.ids, whole.positions, whole.cache, whole.tap)
        return self.model.logits(
            stream[[span.stop - 1 for span in spans(texts)]]
        )  # [request, vocab]

    def text(self, work: Work) -> Text:
        """Each request reads the pool through its own block table."""
        if work.start == 0:  # new, or starting again after a preemption
            self.caches[work.request] = self.model.empty_cache()
        cache = self.caches.setdefault(work.request, self.model.empty_cache())
        slots = slots_of(work, self.block_size, self.model.device)
        for layer, pool in self.pools.items():  # a linear layer has none, and keeps its state
            cache.layers[layer] = PagedLayerCache(pool=pool, slots=slots)
        positions = Positions.after(work.start, len(work.ids), self.model.device)
        return Text(work.ids, positions, cache, self.tap)
