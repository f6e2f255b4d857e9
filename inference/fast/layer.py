"""A whole Llama-style layer in two calls, for a pass that no tap looks into.

Between two matrix products Python finds the processor's caches cold, and the small operations cost
more to start than to do. TorchScript runs them without Python and without its lock. It is
deprecated, so it is optional: where it fails, the same methods run as they are written.
"""

import logging
import warnings
from typing import cast

import torch
from torch import Tensor
from torch.nn import functional

from inference.fast.parts import (
    FastAttention,
    FastFeedForward,
    FastNorm,
    Stacked,
    rms_normed,
    turn_whole_heads,
)
from inference.fast.products import Narrow, Product
from inference.model.block import Block
from inference.model.norm import Scale


class FusedLayer(torch.nn.Module):
    """It shares the block's matrices. Undoing their scales is left to a gain or an addition."""

    def __init__(self, block: Block) -> None:
        super().__init__()
        attention, norms = block.attention, (block.attention_norm, block.ffn_norm)
        assert isinstance(attention, FastAttention)
        qkv, output, expand, project = cast(list[Narrow], _products(block))
        (self.attention_floor, attention_gain), (self.ffn_floor, ffn_gain) = (
            cast(FastNorm, norm).constants for norm in norms
        )
        self.attention_gain, self.ffn_gain = attention_gain / qkv.scale, ffn_gain / expand.scale
        self.qkv, self.output = qkv.packed, output.packed
        self.expand, self.project = expand.packed, project.packed
        self.output_factor, self.project_factor = 1 / output.scale, 1 / project.scale
        self.n_heads, self.n_kv_heads = attention.n_heads, attention.n_kv_heads
        self.d_head, self.scale = attention.d_head, float(attention.scale)

    @torch.jit.export
    def store(
        self, stream: Tensor, cos: Tensor, sin: Tensor, keys: Tensor, values: Tensor, start: int
    ) -> Tensor:
        """Write these tokens' keys and values from row `start` on, and return their queries."""
        n = stream.size(0)
        normed = rms_normed(stream, self.attention_floor, self.attention_gain)
        heads = torch.ops.quantized.linear_dynamic_fp16(normed, self.qkv)
        heads = heads.view(n, -1, self.d_head).transpose(0, 1)  # queries, keys, values
        both, v = heads.split_with_sizes([self.n_heads + self.n_kv_heads, self.n_kv_heads])
        q, k = turn_whole_heads(both, cos, sin).split_with_sizes([self.n_heads, self.n_kv_heads])
        keys.narrow(1, start, n).copy_(k)
        values.narrow(1, start, n).copy_(v)
        return q  # [head, token, d_head]

    @torch.jit.export
    def finish(
        self, stream: Tensor, q: Tensor, keys: Tensor, values: Tensor, mask: Tensor, out: Tensor
    ) -> None:
        """Attend, run the FFN, and write the stream that leaves the layer to `out`."""
        k, v = keys.narrow(1, 0, mask.size(1)), values.narrow(1, 0, mask.size(1))
        heads = functional.scaled_dot_product_attention(
            q[None], k[None], v[None], mask, scale=self.scale, enable_gqa=True
        )[0]
        read = heads.transpose(0, 1).flatten(1)
        added = torch.ops.quantized.linear_dynamic_fp16(read, self.output)
        stream = torch.add(stream, added, alpha=self.output_factor, out=added)
        normed = rms_normed(stream, self.ffn_floor, self.ffn_gain)
        gate, content = torch.ops.quantized.linear_dynamic_fp16(normed, self.expand).chunk(2, -1)
        neurons = functional.silu(gate, inplace=True) * content
        added = torch.ops.quantized.linear_dynamic_fp16(neurons, self.project)
        torch.add(stream, added, alpha=self.project_factor, out=out)


def can_fuse(block: Block) -> bool:
    attention, norms = block.attention, (block.attention_norm, block.ffn_norm)
    if not isinstance(attention, FastAttention) or not isinstance(block.ffn, FastFeedForward):
        return False
    _, output, _, project = products = _products(block)
    return (
        all(isinstance(product, Narrow) for product in products)
        and all(x is None for x in (attention.gate, output.bias, project.bias))
        and all(norm.bias is None and not norm.subtracts_mean for norm in norms)
        and block.after_attention == block.after_ffn == Scale()
    )


def fused(block: Block) -> FusedLayer:
    layer = FusedLayer(block)
    try:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            return cast(FusedLayer, torch.jit.script(layer))
    except Exception:  # its compiler raises many kinds
        logging.getLogger(__name__).debug("TorchScript is not available", exc_info=True)
        return layer


def _products(block: Block) -> list[Product]:
    attention, ffn = cast(FastAttention, block.attention), cast(FastFeedForward, block.ffn)
    matrices = (attention.query, attention.output, ffn.expand, ffn.project)
    return [cast(Stacked, matrix).stack.product for matrix in matrices]
