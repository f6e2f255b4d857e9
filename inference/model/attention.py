"""Attention: the only step in which one token reads from another."""

from dataclasses import dataclass

from torch import Tensor

from inference.model.cache import Past
from inference.model.kernels import fused_attend
from inference.model.linear import Linear
from inference.model.positions import Places, rotate
from inference.model.tap import Tap


def attend(q: Tensor, k: Tensor, v: Tensor, mask: Tensor, scale: float, tap: Tap) -> Tensor:
    """Mix the values by how well each query matches each key."""
    group = len(q) // len(k)  # this many query heads share one KV head
    k = k.repeat_interleave(group, dim=0)  # [head, key, d_head]
    v = v.repeat_interleave(group, dim=0)  # [head, key, d_head]
    scores = tap("attn_scores", q @ k.mT * scale)  # [head, query, key]
    weights = tap("attn_weights", (scores + mask).softmax(dim=-1))  # each row adds up to 1
    return weights @ v  # [head, query, d_head]


@dataclass(frozen=True)
class Attention:
    query: Linear
    key: Linear
    value: Linear
    output: Linear
    d_head: int
    scale: float

    def __call__(self, x: Tensor, places: Places, past: Past, tap: Tap) -> Tensor:
        q = tap("q", self.split_heads(self.query(x)))  # [head, token, d_head]
        k = tap("k", self.split_heads(self.key(x)))  # [kv_head, token, d_head]
        v = tap("v", self.split_heads(self.value(x)))  # [kv_head, token, d_head]
        if places.turns is not None:
            q = tap("q_rope", rotate(q, *places.turns))
            k = tap("k_rope", rotate(k, *places.turns))
        k, v = past.extend(tap("k_stored", k), tap("v_stored", v))  # now all tokens so far

        if tap.watches("attn_scores", "attn_weights"):
            heads = attend(q, k, v, places.mask, self.scale, tap)
        else:  # the same result, without keeping a grid that nobody is looking at
            heads = fused_attend(q, k, v, places.mask, self.scale)
        heads = tap("head_out", heads)  # [head, token, d_head]
        side_by_side = heads.transpose(0, 1).flatten(1)  # [token, head * d_head]
        return self.output(side_by_side)  # [token, d_model]

    def split_heads(self, x: Tensor) -> Tensor:
        """Cut each token's long vector into one piece a head."""
        return x.reshape(len(x), -1, self.d_head).transpose(0, 1)  # [head, token, d_head]
