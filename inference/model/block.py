"""One layer. Every family of models uses this block."""

from dataclasses import dataclass, field

from torch import Tensor

from inference.model.attention import Attention
from inference.model.cache import LayerCache
from inference.model.delta import DeltaAttention
from inference.model.experts import Experts
from inference.model.ffn import FeedForward
from inference.model.norm import Norm, Scale
from inference.model.positions import Positions
from inference.model.tap import Tap


@dataclass(frozen=True)
class Block:
    attention_norm: Norm
    attention: Attention | DeltaAttention
    ffn_norm: Norm
    ffn: FeedForward | Experts
    # Most models add what these two compute as it is. Some scale or norm it first.
    after_attention: Norm | Scale = field(default_factory=Scale)
    after_ffn: Norm | Scale = field(default_factory=Scale)
    parallel: bool = False  # in a few models, the FFN does not wait for attention's result

    def __call__(self, stream: Tensor, positions: Positions, past: LayerCache, tap: Tap) -> Tensor:
        """Attention adds to the stream, then the FFN does. Each reads a normed copy of it."""
        stream = before = tap("resid_pre", stream)  # [token, d_model], as is everything below

        normed = tap("attn_in", self.attention_norm(stream))
        result = tap("attn_result", self.attention(normed, positions, past, tap))
        stream = tap("resid_mid", stream + tap("attn_out", self.after_attention(result)))

        normed = tap("ffn_in", self.ffn_norm(before if self.parallel else stream))
        result = tap("ffn_result", self.ffn(normed, tap))
        return tap("resid_post", stream + tap("ffn_out", self.after_ffn(result)))
