"""Read the plain facts about a model off its parts."""

from dataclasses import fields, is_dataclass
from typing import Any

from inference.model.attention import Attention
from inference.model.block import Block
from inference.model.experts import Experts
from inference.model.ffn import FeedForward
from inference.model.info import LayerInfo, ModelInfo
from inference.model.linear import Linear
from inference.model.norm import NoNorm, Norm, NormAcrossHeads
from inference.model.transformer import Transformer


def describe(
    name: str,
    base: str | None,
    model: Transformer,
    checkpoint: Any,
    tokenizer_eos: int | None = None,
) -> ModelInfo:
    attention = next(b.attention for b in model.blocks if isinstance(b.attention, Attention))
    first, layers = model.blocks[0], tuple(map(_layer, model.blocks))
    ffn = _one_ffn(first)
    vocab_size, d_model = model.embeddings.shape
    stop = checkpoint.generation_config.eos_token_id
    if stop is None:
        stop = checkpoint.config.eos_token_id
    stop_ids = [stop] if isinstance(stop, int) else list(stop or [])
    if tokenizer_eos is not None and tokenizer_eos not in stop_ids:  # chats end with this one
        stop_ids.append(tokenizer_eos)
    return ModelInfo(
        name=name,
        base=base,
        family=checkpoint.config.model_type,
        device=model.device.type,
        n_layers=len(model.blocks),
        n_heads=attention.n_heads,
        n_kv_heads=attention.n_kv_heads,
        d_model=d_model,
        d_head=attention.d_head,
        vocab_size=vocab_size,
        window=checkpoint.config.max_position_embeddings,
        parameters=sum(parameter.numel() for parameter in checkpoint.parameters()),
        value_bytes=model.embeddings.element_size(),
        norm="LayerNorm" if model.final_norm.subtracts_mean else "RMSNorm",
        activation=ffn.activation.name,
        gated=ffn.content is not None,
        rope=any(layer.rope for layer in layers),
        tied=checkpoint.get_output_embeddings().weight is checkpoint.get_input_embeddings().weight,
        stop_ids=tuple(i for i in stop_ids if 0 <= i < vocab_size),
        embedding_scale=model.embedding_scale,
        layers=layers,
        backend="plain",
        parallel=first.parallel,
        norm_before=not isinstance(first.attention_norm, NoNorm),
        norm_after=isinstance(first.after_attention, Norm),
        head_norm=_head_norm(attention),
    )


def _head_norm(attention: Attention) -> str | None:
    if not attention.head_norms:
        return None
    return "all heads" if isinstance(attention.head_norms[0], NormAcrossHeads) else "each head"


def _layer(block: Block) -> LayerInfo:
    mixer, ffn = block.attention, _one_ffn(block)
    routed = block.ffn if isinstance(block.ffn, Experts) else None
    n_chosen = routed.n_chosen if routed else 0
    return LayerInfo(
        linear=not isinstance(mixer, Attention),
        n_heads=mixer.n_heads,
        window=mixer.window if isinstance(mixer, Attention) else None,
        state_bytes=0 if isinstance(mixer, Attention) else mixer.empty_state().matrix.nbytes,
        d_ffn=ffn.expand.d_out,
        n_experts=len(routed.experts) if routed else 0,
        n_chosen=n_chosen,
        expert_parameters=_matrices(ffn) if routed else 0,
        active_matrices=_matrices(block) + n_chosen * _matrices(ffn),
        rope=isinstance(mixer, Attention) and mixer.rope is not None,
    )


def _one_ffn(block: Block) -> FeedForward:
    return block.ffn.experts[0] if isinstance(block.ffn, Experts) else block.ffn


def _matrices(part: object) -> int:
    """Parameters of all matrices in a part. Routed experts, held in a tuple, are passed over."""
    if isinstance(part, Linear):
        return part.weight.numel()
    return sum(_matrices(getattr(part, f.name)) for f in fields(part)) if is_dataclass(part) else 0
