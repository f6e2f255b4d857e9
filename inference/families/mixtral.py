"""Mixtral: Mistral with a mixture of experts for each FFN."""

from typing import Any

from inference.families import mistral, parts
from inference.model.transformer import Transformer

check = mistral.check


def build(checkpoint: Any) -> Transformer:
    config, rope = checkpoint.config, parts.rope(checkpoint)
    blocks = (
        parts.block(
            layer,
            parts.attention(layer.self_attn, rope, config.sliding_window),
            parts.experts(layer.mlp.gate, layer.mlp.experts, config.hidden_act),
        )
        for layer in checkpoint.model.layers
    )
    return parts.transformer(checkpoint, blocks)
