"""Count parameters and cache entries on a model built without memory (torch's meta device)."""

import json
import re
from collections import Counter
from dataclasses import replace
from typing import Any

import torch
import transformers

from inference.base.errors import InputError, first_line
from inference.base.reading import compact_json
from inference.base.scheduling import turn
from inference.loading.config import text_config, text_fields
from inference.loading.memory import BUILDING, without_weights
from inference.sizing.notes import notes
from inference.sizing.size import LayerMemory, LayerShape, Shape, Size

Heads = tuple[int, int, int, int]  # query heads, KV heads, and the size of a key and of a value

_EXPERTS = ("num_local_experts", "n_routed_experts", "num_experts", "moe_num_experts")
_CHOSEN = ("num_experts_per_tok", "top_k_experts", "moe_topk", "moe_k")
_PARTS = {
    "Norms": r"norm|\bln_",
    "Head": r"lm_head|embed_out",
    "Embedding": r"embed|\bwte|\bwpe",
    "Attention": r"attn|attention",
}
_GATES = r"gate_proj|gate_up_proj|\bw3\b|input_linear"
_FUSED_QKV = ("c_attn", "qkv_proj", "query_key_value", "Wqkv")


def count(config_text: str) -> Size:
    config, written = text_config(config_text), json.loads(config_text)
    fields = text_fields(written)
    model = _language_model(config)
    total = sum(parameter.numel() for parameter in model.parameters())  # tied weights count once
    layers = _decoder_layers(model, config)
    read = [_read_layer(layer, index, config) for index, layer in enumerate(layers)]
    shape = _shape(model, config, tuple(shape for _, shape in read))
    routed = sum(layer.experts for layer in shape.layers)
    idle = routed * (shape.n_experts - shape.n_chosen) // (shape.n_experts or 1)
    named = written.get("architectures")
    return Size(
        architecture=str(named[0]) if isinstance(named, list) and named else type(model).__name__,
        fields=tuple((name, compact_json(value)) for name, value in fields.items()),
        parts=_parts(model),
        matrices=_matrices(layers),
        model_type=config.model_type,
        parameters=total,
        active_parameters=total - idle,
        window=getattr(config, "max_position_embeddings", None),
        layers=tuple(memory for memory, _ in read),
        shape=shape,
        notes=tuple(notes(written, fields, config, _has_unsized_indexer(layers))),
    )


def _language_model(config: Any) -> Any:
    kind = type(config)
    is_decoder = not config.is_encoder_decoder
    is_decoder &= kind not in transformers.MODEL_FOR_MASKED_LM_MAPPING
    if is_decoder and kind in transformers.MODEL_FOR_CAUSAL_LM_MAPPING:
        return without_weights(config)
    is_text_part = "_text" in config.model_type and hasattr(kind, "use_cache")
    if is_decoder and is_text_part and kind in transformers.MODEL_MAPPING:
        return _body_and_head(config)
    raise InputError(f"{config.model_type} is not a decoder-only language model.")


def _body_and_head(config: Any) -> Any:
    """In some multimodal models, the output head is not part of the text model's class."""
    try:
        with turn().exclusively(BUILDING), torch.device("meta"):
            auto: Any = transformers.AutoModel
            model = auto.from_config(config, trust_remote_code=False)
            if not getattr(config, "tie_word_embeddings", False):
                model.lm_head = torch.nn.Linear(config.hidden_size, config.vocab_size, bias=False)
    except Exception as error:  # whatever this architecture makes of sizes that do not fit
        raise InputError(f"No model can be built from this config: {first_line(error)}") from None
    return model


def _parts(model: Any) -> tuple[tuple[str, str, int], ...]:
    counts: Counter[tuple[str, str]] = Counter()
    for name, parameter in model.named_parameters():
        part = next((part for part, pattern in _PARTS.items() if re.search(pattern, name)), "FFN")
        kind = name.removesuffix(".weight").removesuffix(".bias").rpartition(".")[2]
        counts[part, kind] += parameter.numel()
    return tuple((part, kind, n) for (part, kind), n in counts.items())


def _matrices(layers: Any) -> tuple[tuple[str, int, int], ...]:
    edges: dict[str, list[int]] = {}
    for name, module in layers.named_modules():
        if isinstance(module, torch.nn.Linear | transformers.Conv1D):
            edges.setdefault(name.partition(".")[2], []).append(sum(module.weight.shape))
    return tuple((kind, len(each), sum(each)) for kind, each in edges.items())


def _decoder_layers(model: Any, config: Any) -> Any:
    for module in model.modules():
        if isinstance(module, torch.nn.ModuleList) and len(module) == config.num_hidden_layers:
            return module
    raise InputError(f"The layers of {config.model_type} are laid out in a way we cannot size.")


def _shape(model: Any, config: Any, layers: tuple[LayerShape, ...]) -> Shape:
    n_experts = chosen = 0
    if any(layer.experts for layer in layers):
        n_experts, chosen = _first(config, _EXPERTS), _first(config, _CHOSEN)
        if not 0 < chosen <= n_experts:
            raise InputError("The config does not say how many of how many experts a token uses.")
    gated = any(re.search(_GATES, name) for name, _ in model.named_parameters())
    rope = bool(getattr(config, "rope_parameters", None))
    return Shape(config.hidden_size, config.vocab_size, layers, n_experts, chosen, gated, rope)


def _first(config: Any, names: tuple[str, ...]) -> int:
    return next(
        (value for name in names if type(value := getattr(config, name, 0)) is int and value), 0
    )


def _read_layer(layer: Any, index: int, config: Any) -> tuple[LayerMemory, LayerShape]:
    n_experts, counts = _first(config, _EXPERTS), [0, 0, 0]
    for name, parameter in layer.named_parameters():
        is_stacked = parameter.dim() == 3 and len(parameter) == n_experts
        if re.search(_PARTS["Attention"], name) and not re.search(_PARTS["Norms"], name):
            counts[0] += parameter.numel()
        else:  # shared experts are always used, so they count as FFN
            counts[2 if ".experts." in f".{name}" or is_stacked else 1] += parameter.numel()
    memory, heads = _memory(layer, index, config)
    shape = LayerShape(counts[0], counts[1], counts[2], *heads)
    if memory.latent:
        top_k = _first(config, ("index_topk",)) or None
        shape = replace(shape, d_latent=_first(config, ("kv_lora_rank",)), top_k=top_k)
    if keys := next(filter(None, map(_index_keys, _indexers(layer))), 0):
        memory = replace(memory, values_per_token=memory.values_per_token + keys)
        shape = replace(shape, d_index=keys, index_heads=_first(config, ("index_n_heads",)))
    return memory, shape


def _memory(layer: Any, index: int, config: Any) -> tuple[LayerMemory, Heads]:
    """Read what a layer caches off the widths of its own matrices."""
    window, heads = _window(index, config), config.num_attention_heads
    has_state = any(hasattr(part, "A_log") for part in layer.modules())
    for part in layer.modules():
        d_head = _first(part, ("head_dim", "head_size")) or _first(config, ("head_dim",))
        d_head = d_head or config.hidden_size // heads
        if getattr(part, "is_kv_shared_layer", False):  # reads an earlier layer's cache
            return LayerMemory(), (heads, 1, d_head, d_head)
        if hasattr(part, "kv_a_proj_with_mqa"):
            latent = LayerMemory(_width(part.kv_a_proj_with_mqa), latent=True)
            d_key = _first(part, ("qk_head_dim",)) or d_head
            return latent, (heads, 1, d_key, _first(part, ("v_head_dim",)) or d_head)
        if has_state and hasattr(part, "num_v_heads"):  # the gated delta rule
            state = LayerMemory(0, None, 4 * part.num_v_heads * part.head_k_dim * part.head_v_dim)
            return state, (part.num_v_heads, part.num_k_heads, part.head_k_dim, part.head_v_dim)
        if has_state:  # a state-space layer, unless the delta rule is still to come
            continue
        if hasattr(part, "k_proj"):
            keys, values = _width(part.k_proj), _width(getattr(part, "v_proj", None) or part.k_proj)
            kv_heads = max(1, keys // d_head)
            return LayerMemory(keys + values, window), (heads, kv_heads, d_head, values // kv_heads)
        for name in _FUSED_QKV:
            if hasattr(part, name):
                both = _width(getattr(part, name)) - heads * d_head
                kv_heads = max(1, both // (2 * d_head))
                return LayerMemory(both, window), (heads, kv_heads, d_head, d_head)
    raise InputError(f"Layer {index} of {config.model_type} keeps a memory that we cannot size.")


def _indexers(module: Any) -> list[Any]:
    return [part for part in module.modules() if type(part).__name__.endswith("Indexer")]


def _index_keys(indexer: Any) -> int:
    """The numbers that it caches per token; 0 if it pools its keys in a way of its own."""
    matrix = getattr(indexer, "wk", None) or getattr(indexer, "k_proj", None)
    return _width(matrix) if matrix else 0


def _has_unsized_indexer(layers: Any) -> bool:
    return not all(map(_index_keys, _indexers(layers)))


def _width(matrix: Any) -> int:
    return int(getattr(matrix, "nf", None) or matrix.out_features)  # GPT-2's own class says nf


def _window(index: int, config: Any) -> int | None:
    kinds, sliding = getattr(config, "layer_types", None), getattr(config, "sliding_window", None)
    if kinds is None:
        return sliding
    chunk = getattr(config, "attention_chunk_size", None)
    return {"sliding_attention": sliding, "chunked_attention": chunk}.get(kinds[index])
