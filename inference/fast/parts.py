"""Stand-ins for a model's parts. They give the same numbers with fewer, larger operations.

Decoding one token is some two thousand small operations, and starting one costs more than its
arithmetic. Where a tap looks inside a part, the readable code runs instead.
"""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import silu

from inference.fast.products import fastest
from inference.model.attention import Attention
from inference.model.ffn import FeedForward
from inference.model.linear import Linear
from inference.model.norm import Norm
from inference.model.positions import Places, Rope
from inference.model.tap import Tap


class Stack:
    """Matrices that read the same input, stacked so that one product serves all."""

    def __init__(self, *matrices: Linear) -> None:
        weights, biases = [m.weight for m in matrices], [m.bias for m in matrices]
        self.sizes = [len(weight) for weight in weights]
        self.values = sum(weight.numel() for weight in weights)
        bias = None
        if any(each is not None for each in biases):
            pairs = zip(weights, biases, strict=True)
            bias = torch.cat([w.new_zeros(len(w)) if b is None else b for w, b in pairs])
        self.product = fastest(torch.cat(weights) if len(weights) > 1 else weights[0], bias)
        self._last: tuple[Tensor, tuple[Tensor, ...]] | None = None  # an input and its outputs

    def share(self, x: Tensor, index: int) -> Tensor:
        """One matrix's output. The others' wait here until the last of them is taken."""
        if len(self.sizes) == 1:
            return self.product(x)
        last = self._last
        if last is None or last[0] is not x:
            last = (x, tuple(self.product(x).split_with_sizes(self.sizes, -1)))
        self._last = last if index < len(self.sizes) - 1 else None
        return last[1][index]


class Stacked(Linear):
    """One matrix of a stack. Only a page that shows its weights has them unpacked."""

    def __init__(self, stack: Stack, index: int = 0, plain: Tensor | None = None) -> None:
        self.stack, self._index, self._plain = stack, index, plain

    def __call__(self, x: Tensor) -> Tensor:
        return self.stack.share(x, self._index)

    @property
    def weight(self) -> Tensor:
        return self._rows(self.stack.product.weight()) if self._plain is None else self._plain

    @property
    def bias(self) -> Tensor | None:
        bias = self.stack.product.bias
        return None if bias is None else self._rows(bias)

    @property
    def d_out(self) -> int:
        return self.stack.sizes[self._index]

    def _rows(self, whole: Tensor) -> Tensor:
        return whole.split_with_sizes(self.stack.sizes)[self._index]


@dataclass(frozen=True)
class FastNorm(Norm):
    """For float32. √(mean(x²) + ε) is the hypotenuse of |x| and √(dε), over √d."""

    def __call__(self, x: Tensor) -> Tensor:
        if self.subtracts_mean:
            return torch.layer_norm(x, self.gain.shape, self.gain, self.bias, self.epsilon)
        normed = rms_normed(x, *self.constants)
        return normed if self.bias is None else normed.add_(self.bias)

    @cached_property
    def constants(self) -> tuple[Tensor, Tensor]:
        width = len(self.gain)
        return self.gain.new_tensor((width * self.epsilon) ** 0.5), self.gain * width**0.5


@dataclass(frozen=True)
class FastAttention(Attention):
    """For float32, where RoPE turns whole heads that have no norm: all of them in one go."""

    def project(self, x: Tensor, places: Places, tap: Tap) -> tuple[Tensor, Tensor, Tensor]:
        if tap.watches("q", "k", "v", "cos", "sin", "q_rope", "k_rope"):
            return super().project(x, places, tap)
        assert isinstance(self.query, Stacked)
        assert self.rope
        n_heads, n_kv_heads = self._counts
        heads = self.split_heads(self.query.stack.product(x))  # queries, keys, values
        both, v = heads.split_with_sizes([n_heads + n_kv_heads, n_kv_heads])
        turned = turn_whole_heads(both, *whole_head_turns(places, self.rope))
        q, k = turned.split_with_sizes([n_heads, n_kv_heads])
        return q, tap("k_stored", k), tap("v_stored", v)

    @cached_property
    def _counts(self) -> tuple[int, int]:
        return self.n_heads, self.n_kv_heads


@dataclass(frozen=True)
class FastFeedForward(FeedForward):
    """For a gate with SiLU. It works in place, while the neurons are in the processor's cache."""

    def __call__(self, x: Tensor, tap: Tap) -> Tensor:
        if tap.watches("ffn_pre", "ffn_bent", "ffn_content", "ffn_act"):
            return super().__call__(x, tap)
        assert self.content
        return self.project(silu(self.expand(x), inplace=True).mul_(self.content(x)))


def rms_normed(x: Tensor, floor: Tensor, gain: Tensor) -> Tensor:
    normed: Tensor = x / torch.linalg.vector_norm(x, 2, [-1], True).hypot_(floor)
    return normed.mul_(gain)


def whole_head_turns(places: Places, rope: Rope) -> tuple[Tensor, Tensor]:
    def make() -> tuple[Tensor, Tensor]:
        cos, sin = places.turns(rope)
        return torch.cat([cos, cos], dim=-1), sin  # [token, d_head] and [token, pair]

    return places.once((rope, "whole heads"), make)


def turn_whole_heads(heads: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    turned = heads * cos
    new_x, new_y = turned.chunk(2, -1)
    old_x, old_y = heads.chunk(2, -1)
    new_x.addcmul_(old_y, sin, value=-1)
    new_y.addcmul_(old_x, sin)
    return turned
