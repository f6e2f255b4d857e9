"""The forward pass on fused layers. An edit, or a tap that looks inside, gets the readable one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from inference.fast import relay
from inference.fast.layer import FusedLayer
from inference.fast.parts import whole_head_turns
from inference.model.cache import KVCache
from inference.model.positions import Places
from inference.model.tap import Tap
from inference.model.transformer import Ids, Transformer


@dataclass(frozen=True)
class FusedTransformer(Transformer):
    layers: tuple[FusedLayer, ...] = ()

    @torch.inference_mode()
    def forward(self, ids: Ids, cache: KVCache, tap: Tap, first: int = 0) -> Tensor:
        if tap.edits or (tap.keep and tap.room is None):
            return super().forward(ids, cache, tap, first)
        start, total, table = cache.length, cache.length + len(ids), self.embeddings
        if tap.room is None:  # every depth is the same tensor, so each layer overwrites its input
            streams = table.new_empty(len(ids), table.shape[1]).expand(len(self.layers) + 1, -1, -1)
        else:
            streams = tap.recorded["streams"] = tap.room
        stores = []
        for past, attention in zip(cache.layers, self.cached_layers.values(), strict=True):
            shape = (attention.n_kv_heads, len(ids), attention.d_head)
            stores.append((past.keys.reserve(table, shape), past.values.reserve(table, shape)))
        runners = [
            self._through(ids[leg], start + leg.start, first, streams[:, leg], stores)
            for leg in relay.legs(len(ids))
        ]
        relay.run(runners, len(self.layers), len(ids))
        for each in cache.all_rows():
            each.length = total
        cache.length = total
        return streams[-1]

    def _through(
        self,
        ids: Ids,
        start: int,
        first: int,
        streams: Tensor,
        stores: Sequence[tuple[Tensor, Tensor]],
    ) -> Iterator[None]:
        """The tokens from row `start` on, through all layers. It pauses before each attends."""
        rows = torch.arange(start, start + len(ids), device=self.device)
        places, at = Places(rows, start + len(ids), first), streams.unbind()
        at[0].copy_(self.embed(ids, rows + first, Tap()))
        for depth, (layer, (keys, values)) in enumerate(zip(self.layers, stores, strict=True)):
            attention = self.cached_layers[depth]
            assert attention.rope
            cos, sin = whole_head_turns(places, attention.rope)
            q = layer.store(at[depth], cos, sin, keys, values, start)
            yield
            layer.finish(at[depth], q, keys, values, places.mask(attention.window), at[depth + 1])
