"""Attention: the only step in which one token reads from another."""

from dataclasses import dataclass

from torch import Tensor

from inference.model.cache import LayerCache
from inference.model.linear import Linear
from inference.model.norm import Norm
from inference.model.positions import Positions, Rope, rotate
from inference.model.tap import Tap


def attend(q: Tensor, k: Tensor, v: Tensor, mask: Tensor, scale: float, tap: Tap) -> Tensor:
    """Mix the values by how well each query matches each key."""
    group = len(q) // len(k)  # this many query heads share one KV head
    k = k.repeat_interleave(group, dim=0)  # [head, key, d_head]
    v = v.repeat_interleave(group, dim=0)  # [head, key, d_head]
    scores = tap("attn_scores", q @ k.mT * scale)  # [head, query, key]
    weights = tap("attn_weights", (scores + mask).softmax(dim=-1))  # each row adds up to 1
    return weights.type_as(v) @ v  # [head, query, d_head]


@dataclass(frozen=True)
class Attention:
    query: Linear
    key: Linear
    value: Linear
    output: Linear
    d_head: int
    scale: float
    rope: Rope | None = None
    window: int | None = None  # a query sees only so many keys, its own included
    head_norms: tuple[Norm, Norm] | None = None  # for each query and each key
    gate: Linear | None = None  # scales each number of the heads' output

    def __call__(self, x: Tensor, positions: Positions, past: LayerCache, tap: Tap) -> Tensor:
        q, k, v = self.project(x, positions, tap)
        heads = past.for_each_text(self.read, (q, k, v), positions, tap)
        return self.combine(heads, x, tap)

    def project(self, x: Tensor, positions: Positions, tap: Tap) -> tuple[Tensor, Tensor, Tensor]:
        """Each token makes its query, key and value from its own vector."""
        q = self.split_heads(self.query(x))  # [head, token, d_head]
        k = self.split_heads(self.key(x))  # [kv_head, token, d_head]
        v = self.split_heads(self.value(x))  # [kv_head, token, d_head]
        if self.head_norms:
            q, k = self.head_norms[0](tap("q_raw", q)), self.head_norms[1](tap("k_raw", k))
        q, k, v = tap("q", q), tap("k", k), tap("v", v)
        if self.rope:
            cos, sin = positions.cos_sin(self.rope)  # each [token, pair]
            cos, sin = tap("cos", cos), tap("sin", sin)
            q, k = tap("q_rope", rotate(q, cos, sin)), tap("k_rope", rotate(k, cos, sin))
        return q, tap("k_stored", k), tap("v_stored", v)

    def read(
        self, q: Tensor, k: Tensor, v: Tensor, positions: Positions, past: LayerCache, tap: Tap
    ) -> Tensor:
        """The new queries meet the keys and values of all tokens so far."""
        k, v = past.extend(k, v)  # [kv_head, key, d_head]
        mask = tap("mask", positions.mask(self.window))  # [query, key]
        return attend(q, k, v, mask, self.scale, tap)

    def combine(self, heads: Tensor, x: Tensor, tap: Tap) -> Tensor:
        """One matrix turns the heads' outputs, side by side, into a vector for the stream."""
        if self.gate:
            heads = tap("head_mix", heads) * self.split_heads(self.gate(x)).sigmoid()
        heads = tap("head_out", heads)  # [head, token, d_head]
        return self.output(heads.transpose(0, 1).flatten(1))  # [token, d_model]

    def split_heads(self, x: Tensor) -> Tensor:
        """Cut each token's long vector into one piece a head."""
        return x.reshape(x.shape[0], -1, self.d_head).transpose(0, 1)  # [head, token, d_head]

    @property
    def n_heads(self) -> int:
        return self.query.d_out // self.d_head

    @property
    def n_kv_heads(self) -> int:
        return self.key.d_out // self.d_head
