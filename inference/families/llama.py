"""Llama and its relatives, such as SmolLM2: RMSNorm, RoPE, shared KV heads, a gated FFN."""

from typing import Any

from inference.families.parts import linear, require
from inference.model.attention import Attention
from inference.model.block import Block
from inference.model.ffn import ACTIVATIONS, FeedForward
from inference.model.norm import Norm
from inference.model.positions import Rope
from inference.model.transformer import Transformer


def check(config: Any) -> None:
    rope = config.rope_parameters
    require("hidden_act", config.hidden_act, ACTIVATIONS)
    # The other kinds change their frequencies as the text grows, which stored keys cannot follow.
    require("rope_type", rope["rope_type"], ["default", "linear", "llama3", "yarn"])
    require("partial_rotary_factor", rope.get("partial_rotary_factor", 1), [1])
    require("rope_interleaved", getattr(config, "rope_interleaved", False), [False])


def build(checkpoint: Any) -> Transformer:
    body = checkpoint.model
    return Transformer(
        embeddings=body.embed_tokens.weight.data,
        rope=Rope(body.rotary_emb.inv_freq, body.rotary_emb.attention_scaling),
        blocks=tuple(_block(layer, checkpoint.config) for layer in body.layers),
        final_norm=_norm(body.norm),
        unembedding=linear(checkpoint.lm_head),
    )


def _block(layer: Any, config: Any) -> Block:
    attention, mlp = layer.self_attn, layer.mlp
    return Block(
        attention_norm=_norm(layer.input_layernorm),
        attention=Attention(
            query=linear(attention.q_proj),
            key=linear(attention.k_proj),
            value=linear(attention.v_proj),
            output=linear(attention.o_proj),
            d_head=attention.head_dim,
            scale=attention.head_dim**-0.5,
        ),
        ffn_norm=_norm(layer.post_attention_layernorm),
        ffn=FeedForward(
            expand=linear(mlp.gate_proj),
            activation=ACTIVATIONS[config.hidden_act],
            content=linear(mlp.up_proj),
            project=linear(mlp.down_proj),
        ),
    )


def _norm(module: Any) -> Norm:
    return Norm(module.weight.data, module.variance_epsilon)
