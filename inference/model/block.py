"""One layer. Every family of models uses this block."""

from dataclasses import dataclass

from torch import Tensor

from inference.model.attention import Attention
from inference.model.cache import Past
from inference.model.ffn import FeedForward
from inference.model.norm import Norm
from inference.model.positions import Places
from inference.model.tap import Tap


@dataclass(frozen=True)
class Block:
    attention_norm: Norm
    attention: Attention
    ffn_norm: Norm
    ffn: FeedForward

    def __call__(self, stream: Tensor, places: Places, past: Past, tap: Tap) -> Tensor:
        """Attention adds to the stream, then the FFN does. Each reads a normed copy of it."""
        stream = tap("resid_pre", stream)  # [token, d_model], as is everything below

        normed = tap("attn_in", self.attention_norm(stream))
        added = tap("attn_out", self.attention(normed, places, past, tap))
        stream = tap("resid_mid", stream + added)

        normed = tap("ffn_in", self.ffn_norm(stream))
        added = tap("ffn_out", self.ffn(normed, tap))
        return tap("resid_post", stream + added)
