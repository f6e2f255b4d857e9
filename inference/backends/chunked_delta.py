"""Linear attention on a prompt, many tokens at a time, with the results of `delta_rule`.

Within a chunk, what a token writes depends linearly on what the tokens before it wrote. So one
triangular system gives all of the writes, and matrix products give the rest.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from inference.backends.slots import SlotLayer
from inference.model.cache import LayerCache
from inference.model.delta import DeltaAttention, delta_rule
from inference.model.positions import Positions
from inference.model.tap import Tap

CHUNK = 64  # tokens


def chunked_delta_rule(
    q: Tensor, k: Tensor, v: Tensor, keep: Tensor, write: Tensor, state: Tensor
) -> tuple[Tensor, Tensor]:
    read = []
    for start in range(0, q.shape[1], CHUNK):
        chunk = (x[:, start : start + CHUNK].float() for x in (q, k, v, keep, write))
        heads, state = _one_chunk(*chunk, state)  # type: ignore[call-arg]
        read.append(heads)
    return torch.cat(read, dim=1), state  # [head, token, d_value]


def _one_chunk(
    q: Tensor, k: Tensor, v: Tensor, keep: Tensor, write: Tensor, state: Tensor
) -> tuple[Tensor, Tensor]:
    order = torch.arange(q.shape[1], device=q.device)
    keep, write = keep[..., None], write[..., None]  # [head, token, 1]
    of_state = keep.cumprod(dim=1)  # how much of the incoming state is left at each token
    is_later = order[:, None] > order
    of_write = torch.where(is_later, keep, 1.0).cumprod(dim=1).tril()  # [head, token, writer]
    written = torch.linalg.solve_triangular(  # [head, token, d_value]
        write * of_write * (k @ k.mT),
        write * (v - of_state * (k @ state)),
        upper=False,
        unitriangular=True,
    )
    heads = of_state * (q @ state) + (of_write * (q @ k.mT)) @ written
    return heads, of_state[:, -1:] * state + (k * of_write[:, -1, :, None]).mT @ written


@dataclass(frozen=True)
class ChunkedDeltaAttention(DeltaAttention):
    def read(
        self, qkv: Tensor, fade: Tensor, write: Tensor, at: Positions, past: LayerCache, tap: Tap
    ) -> Tensor:
        """In slots, each token is another text's. All their heads take one step side by side."""
        if not isinstance(past, SlotLayer):
            return super().read(qkv, fade, write, at, past, tap)
        matrices, recent = past.stored  # [slot, head, d_key, d_value], [slot, span - 1, channel]
        spans = torch.cat([recent, qkv[:, None]], dim=1)
        recent.copy_(spans[:, 1:])
        by_head = self.prepare(spans.mT, fade, write, tap)  # each [head, slot, ...]
        q, k, v, keep, write = (x.transpose(0, 1).flatten(0, 1)[:, None] for x in by_head)
        heads, after = delta_rule(q, k, v, keep, write, matrices.flatten(0, 1))
        matrices.copy_(after.view_as(matrices))
        return heads.reshape(len(qkv), self.n_heads, -1).transpose(0, 1)  # [head, slot, d_value]

    def update(
        self, q: Tensor, k: Tensor, v: Tensor, keep: Tensor, write: Tensor, state: Tensor
    ) -> tuple[Tensor, Tensor]:
        rule = delta_rule if q.shape[1] == 1 else chunked_delta_rule
        return rule(q, k, v, keep, write, state)
