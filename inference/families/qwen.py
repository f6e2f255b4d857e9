"""Qwen2 (biases on Q, K and V), Qwen3 (a norm on each query and key) and its mixture of experts."""

from typing import Any

from inference.families import llama, parts
from inference.model.block import Block
from inference.model.positions import Rope
from inference.model.transformer import Transformer


def check(config: Any) -> None:
    llama.check(config)
    parts.check_layer_types(config, "sliding_attention")


def build(checkpoint: Any) -> Transformer:
    rope = parts.rope(checkpoint)
    blocks = (_block(layer, rope, checkpoint.config) for layer in checkpoint.model.layers)
    return parts.transformer(checkpoint, blocks)


def _block(layer: Any, rope: Rope, config: Any) -> Block:
    attention, mlp = (
        parts.attention(layer.self_attn, rope, layer.self_attn.sliding_window),
        layer.mlp,
    )
    if not hasattr(mlp, "experts"):
        return parts.block(layer, attention, parts.gated_ffn(mlp, config.hidden_act))
    experts = parts.experts(mlp.gate, mlp.experts, config.hidden_act, config.norm_topk_prob)
    return parts.block(layer, attention, experts)
