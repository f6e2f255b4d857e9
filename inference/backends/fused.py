"""A block's parts with fewer kernels. Where a tap looks inside one, the readable code runs."""

from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional

from inference.backends import kernels
from inference.backends.packed_matrices import joined_matrix
from inference.backends.slots import SlotLayer
from inference.model.attention import Attention
from inference.model.cache import LayerCache
from inference.model.ffn import FeedForward
from inference.model.norm import Norm
from inference.model.positions import Positions, Rope
from inference.model.tap import Tap

IN_PROJECTION = ("q_raw", "k_raw", "q", "k", "cos", "sin", "q_rope", "k_rope")


class FusedNorm(Norm):
    """One kernel on a GPU, where the readable norm launches six."""

    def __call__(self, x: Tensor) -> Tensor:
        if x.dtype != self.gain.dtype:
            return self._in_float32(x.float()).type_as(x)
        if self.subtracts_mean:
            return functional.layer_norm(x, self.gain.shape, self.gain, self.bias, self.epsilon)
        normed = torch.rms_norm(x, self.gain.shape, self.gain, self.epsilon)
        return normed if self.bias is None else normed + self.bias

    @cached_property
    def _in_float32(self) -> "FusedNorm":
        bias = None if self.bias is None else self.bias.float()
        return replace(self, gain=self.gain.float(), bias=bias)


@dataclass(frozen=True)
class FusedAttention(Attention):
    def project(self, x: Tensor, positions: Positions, tap: Tap) -> tuple[Tensor, Tensor, Tensor]:
        """Q, K and V come from one product, and RoPE turns Q and K together."""
        matrix = joined_matrix(self.query, self.key, self.value)
        if matrix is None or tap.watches(*IN_PROJECTION):
            return super().project(x, positions, tap)
        n_heads, n_kv_heads = self.n_heads, self.n_kv_heads
        qk, v = self.split_heads(matrix(x)).split_with_sizes([n_heads + n_kv_heads, n_kv_heads])
        if self.head_norms:
            qk = torch.cat([self.head_norms[0](qk[:n_heads]), self.head_norms[1](qk[n_heads:])])
        v = tap("v", v)
        if self.rope:
            qk = _rotate(qk, self.rope, positions)
        q, k = qk.split_with_sizes([n_heads, n_kv_heads])
        return q, tap("k_stored", k), tap("v_stored", v)

    def read(
        self, q: Tensor, k: Tensor, v: Tensor, positions: Positions, past: LayerCache, tap: Tap
    ) -> Tensor:
        """It never holds the grid of scores."""
        if tap.watches("attn_scores", "attn_weights"):
            return super().read(q, k, v, positions, past, tap)
        k, v = past.extend(k, v)
        if isinstance(past, SlotLayer):
            mask = positions.once(("slots", self.window), lambda: self._slot_mask(positions, q))
            return kernels.attend_in_slots(q, k, v, mask, self.scale)
        sees_all_before = self.window is None or positions.n_keys <= self.window
        if positions.are_last and sees_all_before and not tap.watches("mask"):
            return kernels.attend_causally(q, k, v, self.scale, lambda: positions.mask(None))
        return kernels.attend_masked(q, k, v, self.scale, tap("mask", positions.mask(self.window)))

    def _slot_mask(self, positions: Positions, like: Tensor) -> Tensor:
        """It also hides the rows of a slot that its text has not reached."""
        return positions.mask(self.window)[:, None, None].type_as(like)  # [slot, 1, 1, key]


def _rotate(vectors: Tensor, rope: Rope, positions: Positions) -> Tensor:
    """`rotate` in three kernels: each number times a cosine, plus its partner times a sine."""

    def tables() -> tuple[Tensor, Tensor]:
        cos, sin = positions.cos_sin(rope)  # each [token, pair]
        rest = cos.new_zeros(len(cos), unturned)
        return torch.cat([cos, cos, rest + 1], dim=-1), torch.cat([-sin, sin, rest], dim=-1)

    pairs = len(rope.frequencies)
    unturned = vectors.shape[-1] - 2 * pairs
    cos, sin = positions.once(("whole heads", rope), tables)  # each [token, d_head]
    x, y, rest = vectors.split_with_sizes([pairs, pairs, unturned], dim=-1)
    return torch.addcmul(vectors * cos, torch.cat([y, x, rest], dim=-1), sin).type_as(vectors)


@dataclass(frozen=True)
class FusedFeedForward(FeedForward):
    def __call__(self, x: Tensor, tap: Tap) -> Tensor:
        """Both expansions come from one product."""
        matrix = joined_matrix(self.expand, self.content)
        if matrix is None:
            return super().__call__(x, tap)
        wide, content = matrix(x).chunk(2, dim=-1)  # each [token, d_ffn]
        neurons = tap("ffn_bent", self.activation.apply(tap("ffn_pre", wide)))
        return self.project(tap("ffn_act", neurons * tap("ffn_content", content)))
