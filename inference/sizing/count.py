"""Count parameters and cache entries on a model built without memory (torch's meta device)."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import torch
import transformers

from inference.base.errors import InputError, first_line
from inference.base.reading import compact_json, parse_json
from inference.base.scheduling import turn
from inference.loading.config import text_config, text_fields
from inference.loading.hub import QUANTIZATION_FILE
from inference.loading.memory import BUILDING, without_weights
from inference.sizing.layers import (
    ATTENTION,
    EXPERT_COUNTS,
    NORMS,
    first,
    has_unsized_indexer,
    read_layer,
)
from inference.sizing.notes import PREDICTING, notes
from inference.sizing.quantization_config import Matrix, published_cache_bits, published_weights
from inference.sizing.size import LayerShape, Shape, Size
from inference.sizing.weights import EXPERTS, HEAD, IN_LAYERS

_CHOSEN = ("num_experts_per_tok", "top_k_experts", "moe_topk", "moe_k")
_PARTS = {
    "Norms": NORMS,
    "Head": r"lm_head|embed_out",
    "Embedding": r"embed|\bwte|\bwpe",
    "Attention": ATTENTION,
}
_GATES = r"gate_proj|gate_up_proj|\bw3\b|input_linear"
_ROUTERS = r"router|(^|\.)(shared_expert_)?gate$"  # small and sensitive, so never quantized


def count(config_text: str, quantization_text: str | None = None) -> Size:
    """`quantization_text` is that of the hf_quant_config.json beside the config, if any."""
    whole, written = text_config(config_text), json.loads(config_text)
    fields, model = text_fields(written), _language_model(whole)
    total = sum(parameter.numel() for parameter in model.parameters())  # tied weights count once
    layers = _decoder_layers(model, whole)
    configs = whole.per_layer_config if whole.is_heterogeneous else [whole] * len(layers)
    config = configs[0]
    read = [read_layer(layer, index, configs[index]) for index, layer in enumerate(layers)]
    shape = _shape(model, config, tuple(shape for _, shape, _ in read))
    routed = sum(layer.experts for layer in shape.layers)
    idle = routed * (shape.n_experts - shape.n_chosen) // (shape.n_experts or 1)
    named = written.get("architectures")
    size = Size(
        architecture=str(named[0]) if isinstance(named, list) and named else type(model).__name__,
        fields=tuple((name, compact_json(value)) for name, value in fields.items()),
        parts=_parts(model),
        matrices=_matrices(layers),
        model_type=config.model_type,
        parameters=total,
        active_parameters=total - idle,
        window=getattr(config, "max_position_embeddings", None),
        layers=tuple(memory for memory, _, _ in read),
        shape=shape,
        notes=tuple(notes(written, fields, config, has_unsized_indexer(layers))),
        has_mtp=any(fields.get(key) for key in PREDICTING),
    )
    given = written | fields
    settings = given.get("quantization_config") or given.get("quantization")
    if quantization_text is not None:
        settings = parse_json(quantization_text, QUANTIZATION_FILE)
    matrices = [x for i, layer in enumerate(layers) for x in _quantizable(layer, i, read[i][2])]
    return _as_published(size, matrices, settings)


def _quantizable(layer: Any, index: int, parts: dict[str, str]) -> Iterator[Matrix]:
    for name, parameter in layer.named_parameters():
        owner, _, own_name = name.rpartition(".")
        is_linear = isinstance(layer.get_submodule(owner), torch.nn.Linear | transformers.Conv1D)
        is_stack = parts[name] == EXPERTS and parameter.dim() == 3
        if is_stack or (is_linear and own_name == "weight" and not re.search(_ROUTERS, owner)):
            yield Matrix(
                f"layers.{index}.{owner}", parts[name], parameter.numel(), parameter.shape[-1]
            )


def _as_published(size: Size, matrices: list[Matrix], settings: object) -> Size:
    totals, shape = size.parameters_by_part, size.shape
    shares = tuple(
        (part, sum(x.parameters for x in matrices if x.part == part) / totals[part])
        for part in IN_LAYERS
        if totals[part]
    )
    size = replace(size, quantizable=shares, cache_bits=published_cache_bits(settings))
    head = Matrix("lm_head", HEAD, shape.head, shape.d_model)
    try:
        return replace(size, published=published_weights(settings, [*matrices, head], totals))
    except InputError as error:  # the parameters are still right, and a format can be chosen
        return replace(size, unknown_format=str(error))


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
        n_experts, chosen = first(config, EXPERT_COUNTS), first(config, _CHOSEN)
        if not 0 < chosen <= n_experts:
            raise InputError("The config does not say how many of how many experts a token uses.")
    gated = any(re.search(_GATES, name) for name, _ in model.named_parameters())
    rope = bool(getattr(config, "rope_parameters", None))
    return Shape(config.hidden_size, config.vocab_size, layers, n_experts, chosen, gated, rope)
