"""One pass that tries all heads of a layer: a copy of a few tokens for each head, end to end."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from inference.model.cache import KVCache, LayerCache
from inference.model.positions import Positions, causal_mask
from inference.model.tap import Tap
from inference.model.trace import Trace


@torch.inference_mode()
def each_head_off(trace: Trace, layer: int, rows: Sequence[int]) -> Tensor:
    """[head, d_model]: the last row's final stream, when that head is off for these rows.

    The layers before `layer` are not run again, and all other rows stay as the trace has them.
    """
    model, n_heads = trace.model, trace.model.cached_layers[layer].n_heads
    heads, at = (torch.tensor(x, device=model.device) for x in (range(n_heads), rows))
    copy = heads.repeat_interleave(len(rows))  # [token]: whose copy each token belongs to
    positions = _Copies(at.repeat(n_heads), len(trace.ids), trace.edits.first_position, copy=copy)
    is_off = (heads[:, None] == copy)[..., None]  # [head, token, 1]
    edits, name = model.tap(trace.edits, ()).edits, f"layers.{layer}.head_out"
    edited = edits.get(name, lambda x: x)
    tap = Tap(edits={**edits, name: lambda x: edited(x).masked_fill(is_off, 0)})
    stream = trace.stream(layer)[positions.rows]  # [token, d_model]
    cache = KVCache([_Beside(past.keys, past.values) for past in trace.cache.layers])
    stream = model.run_layers(stream, positions, cache, tap, start=layer)
    return stream[len(rows) - 1 :: len(rows)]


@dataclass(frozen=True, kw_only=True)
class _Copies(Positions):
    copy: Tensor

    def mask(self, window: int | None) -> Tensor:
        return self.once(window, lambda: self._mask(window))

    def _mask(self, window: int | None) -> Tensor:
        """A token reads the rows of its own copy in place of the stored ones."""
        stored = causal_mask(self.rows, self.n_keys, window)  # [query, key]
        new = stored[:, self.rows].masked_fill(self.copy[:, None] != self.copy, -torch.inf)
        return torch.cat([stored.index_fill(1, self.rows, -torch.inf), new], dim=1)


class _Beside(LayerCache):
    """The new rows follow the stored ones, and are not kept."""

    def extend(self, k: Tensor, v: Tensor) -> tuple[Tensor, Tensor]:
        return torch.cat([self.keys.filled, k], dim=1), torch.cat([self.values.filled, v], dim=1)
