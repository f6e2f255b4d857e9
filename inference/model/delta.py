"""Linear attention by the gated delta rule: one matrix of fixed size in place of a KV cache."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import silu, softplus

from inference.model.cache import LayerCache, State
from inference.model.linear import Linear
from inference.model.norm import Norm
from inference.model.positions import Positions
from inference.model.tap import Tap


def delta_rule(
    q: Tensor, k: Tensor, v: Tensor, keep: Tensor, write: Tensor, state: Tensor
) -> tuple[Tensor, Tensor]:
    """Token by token: fade the state, correct what it says for this key, read it by the query."""
    read = []
    for t in range(q.shape[1]):
        key, value = k[:, t, None], v[:, t, None]  # [head, 1, d_key], [head, 1, d_value]
        state = state * keep[:, t, None, None]  # [head, d_key, d_value]
        error = value - key @ state
        state = state + key.mT * error * write[:, t, None, None]
        read.append(q[:, t, None] @ state)
    return torch.cat(read, dim=1), state  # [head, token, d_value]


@dataclass(frozen=True)
class DeltaAttention:
    query_key_value: Linear
    blend: Tensor  # [channel, span]: each number is blended over the last few tokens
    fade: Linear  # [head, d_model], with its bias
    fade_rate: Tensor  # [head]
    write: Linear  # [head, d_model]
    gate: Linear
    norm: Norm
    output: Linear
    n_key_heads: int
    d_key: int

    def __call__(self, x: Tensor, positions: Positions, past: LayerCache, tap: Tap) -> Tensor:
        projected = self.query_key_value(x), self.fade(x), self.write(x)  # each [token, width]
        heads = past.for_each_text(self.read, projected, positions, tap)  # [head, token, d_value]
        gate = silu(self.gate(x)).reshape(len(x), len(heads), -1).transpose(0, 1)
        heads = tap("head_out", self.norm(tap("head_mix", heads)).type_as(x) * gate)
        return self.output(heads.transpose(0, 1).flatten(1))  # [token, d_model]

    def read(
        self, qkv: Tensor, fade: Tensor, write: Tensor, _: Positions, past: LayerCache, tap: Tap
    ) -> Tensor:
        """Each new token changes the state, and then reads from it."""
        before = past.state or self.empty_state()
        recent = torch.cat([before.recent, qkv])  # [span - 1 + token, channel]
        spans = recent.unfold(0, self.blend.shape[1], 1)  # [token, channel, span]
        q, k, v, keep, write = self.prepare(spans, fade, write, tap)
        heads, matrix = self.update(q, k, v, keep, write, before.matrix)
        past.state = State(tap("state", matrix), recent[len(qkv) :].clone())
        return heads

    def prepare(self, spans: Tensor, fade: Tensor, write: Tensor, tap: Tap) -> tuple[Tensor, ...]:
        """Each token's query, key and value, and how much of the state it keeps and rewrites."""
        q, k, v = self.split(silu((spans * self.blend).sum(dim=-1)).float())
        q = tap("q", unit(q) * self.d_key**-0.5)  # [head, token, d_key]
        k, v = tap("k", unit(k)), tap("v", v)
        keep = tap("keep", (-self.fade_rate * softplus(fade.float())).exp().T)  # 0 to 1
        return q, k, v, keep, tap("write", write.sigmoid().T)  # [head, token], 0 to 1

    def update(
        self, q: Tensor, k: Tensor, v: Tensor, keep: Tensor, write: Tensor, state: Tensor
    ) -> tuple[Tensor, Tensor]:
        return delta_rule(q, k, v, keep, write, state)

    def split(self, mixed: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Several heads may share one query and key, each with a value of its own."""
        width, group = self.n_key_heads * self.d_key, self.n_heads // self.n_key_heads
        q, k, v = mixed.tensor_split([width, 2 * width], dim=-1)
        q, k = (x.reshape(len(x), -1, self.d_key).repeat_interleave(group, dim=1) for x in (q, k))
        v = v.reshape(len(v), self.n_heads, -1)
        return q.transpose(0, 1), k.transpose(0, 1), v.transpose(0, 1)

    def empty_state(self) -> State:
        channels, span = self.blend.shape
        matrix = self.fade_rate.new_zeros(self.n_heads, self.d_key, len(self.norm.gain))
        return State(matrix, self.blend.new_zeros(span - 1, channels))

    @property
    def n_heads(self) -> int:
        return len(self.fade_rate)


def unit(x: Tensor) -> Tensor:
    return x / ((x * x).sum(dim=-1, keepdim=True) + 1e-6).sqrt()
