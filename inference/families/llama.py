"""Llama and its relatives, such as SmolLM2: RMSNorm, RoPE, shared KV heads, a gated FFN."""

from typing import Any

from inference.families import parts
from inference.model.ffn import ACTIVATIONS
from inference.model.transformer import Transformer


def check(config: Any) -> None:
    parts.require("hidden_act", config.hidden_act, ACTIVATIONS)
    parts.require("rope_interleaved", getattr(config, "rope_interleaved", False), [False])
    parts.check_rope(config.rope_parameters)


def build(checkpoint: Any, window: int | None = None) -> Transformer:
    rope, activation = parts.rope(checkpoint), checkpoint.config.hidden_act
    blocks = (
        parts.block(
            x, parts.attention(x.self_attn, rope, window), parts.gated_ffn(x.mlp, activation)
        )
        for x in checkpoint.model.layers
    )
    return parts.transformer(checkpoint, blocks)
