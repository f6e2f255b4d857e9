"""Read what one layer keeps and computes off its own modules. An unknown kind is refused."""

import re
from dataclasses import replace
from typing import Any

from inference.base.errors import InputError
from inference.sizing.size import CONVOLUTION, LINEAR, MAMBA, LayerMemory, LayerShape
from inference.sizing.weights import EXPERTS, FFN, PROJECTIONS

EXPERT_COUNTS = ("num_local_experts", "n_routed_experts", "num_experts", "moe_num_experts")
NORMS, ATTENTION = r"norm|\bln_", r"attn|attention"
_FUSED_QKV = ("c_attn", "qkv_proj", "query_key_value", "Wqkv")
# What a layer of each type in `layer_types` must hold: (a KV cache, a recurrent state).
_TYPES = {
    **dict.fromkeys(("full_attention", "indexed_attention"), (True, False)),
    **dict.fromkeys(("sliding_attention", "chunked_attention"), (True, False)),
    **dict.fromkeys(("linear_attention", "conv"), (False, True)),
    **dict.fromkeys(("moe", "mlp"), (False, False)),
    "hybrid": (True, True),
}

Heads = tuple[int, int, int, int]  # query heads, KV heads, and the size of a key and of a value
Mixer = tuple[Any, LayerMemory, Heads]  # a module that mixes tokens, and what it keeps


def read_layer(
    layer: Any, index: int, config: Any
) -> tuple[LayerMemory, LayerShape, dict[str, str]]:
    """The last says which part of a pass each of the layer's parameters belongs to."""
    attention, recurrent = _mixers(layer, index, config)
    mixers = [mixer for mixer in (attention, recurrent) if mixer]
    mixing = {id(x) for module, _, _ in mixers for x in module.parameters()}
    n_experts, parts = first(config, EXPERT_COUNTS), {}
    counts = dict.fromkeys((PROJECTIONS, FFN, EXPERTS), 0)
    for name, parameter in layer.named_parameters():
        is_stacked = parameter.dim() == 3 and len(parameter) == n_experts
        if (id(parameter) in mixing or re.search(ATTENTION, name)) and not re.search(NORMS, name):
            parts[name] = PROJECTIONS
        else:  # shared experts are always used, so they count as FFN
            parts[name] = EXPERTS if ".experts." in f".{name}" or is_stacked else FFN
        counts[parts[name]] += parameter.numel()
    _, memory, heads = mixers[0] if mixers else (None, LayerMemory(), (0, 0, 0, 0))
    if attention and recurrent:
        memory = replace(memory, state_bytes=recurrent[1].state_bytes, rule=recurrent[1].rule)
    shape = LayerShape(counts[PROJECTIONS], counts[FFN], counts[EXPERTS], *heads)
    if memory.latent:
        top_k = first(config, ("index_topk",)) or None
        shape = replace(shape, d_latent=first(config, ("kv_lora_rank",)), top_k=top_k)
    if keys := next(filter(None, map(_index_keys, _indexers(layer))), 0):
        memory = replace(memory, values_per_token=memory.values_per_token + keys)
        shape = replace(shape, d_index=keys, index_heads=first(config, ("index_n_heads",)))
    return memory, shape, parts


def first(holder: Any, names: tuple[str, ...]) -> int:
    """The first of these attributes that is a whole number above 0."""
    values = (getattr(holder, name, 0) for name in names)
    return next((value for value in values if type(value) is int and value), 0)


def has_unsized_indexer(layers: Any) -> bool:
    return not all(map(_index_keys, _indexers(layers)))


def _mixers(layer: Any, index: int, config: Any) -> tuple[Mixer | None, Mixer | None]:
    """The layer's attention and its recurrent part, which must be those that its type names."""
    types = getattr(config, "layer_types", None)
    kind = types[index] if types and index < len(types) else None
    recurrent = next(filter(None, map(_recurrent, layer.modules())), None)
    inside = set(recurrent[0].modules()) if recurrent else set()
    others = [part for part in layer.modules() if part not in inside]
    window = _window(kind, config)
    attention = next(filter(None, (_attention(part, window, config) for part in others)), None)
    found = (attention is not None, recurrent is not None)
    strange = [x for x in others if hasattr(x, "A_log") or "CrossAtt" in type(x).__name__]
    if strange or not (found == _TYPES.get(kind) if kind else any(found)):
        name = kind if kind and kind not in _TYPES else type([*strange, layer][0]).__name__
        raise InputError(
            f"Layer {index} of {config.model_type} is of a kind that we cannot size: {name}."
        )
    return attention, recurrent


def _recurrent(part: Any) -> Mixer | None:
    """A state is kept in float32, and the last few tokens of a convolution in 16 bits."""
    name, fades = type(part).__name__, hasattr(part, "A_log")
    if fades and hasattr(part, "num_v_heads"):  # the gated delta rule
        heads = (part.num_v_heads, part.num_k_heads, part.head_k_dim, part.head_v_dim)
    elif hasattr(getattr(part, "forget_gate", None), "A_log"):  # the same, fading by dimension
        heads = (part.num_heads, part.num_heads, part.head_dim, part.head_dim)
    elif name == "MiniMaxLightningAttention":
        heads = (part.num_attention_heads, part.num_attention_heads, part.head_dim, part.head_dim)
    elif fades and hasattr(part, "ssm_state_size"):
        n_heads = first(part, ("num_heads", "intermediate_size"))
        state = LayerMemory(0, None, 4 * part.intermediate_size * part.ssm_state_size, rule=MAMBA)
        return part, state, (n_heads, n_heads, 0, 0)
    elif name.startswith("Lfm2") and name.endswith("ShortConv"):
        width = part.conv.in_channels
        state = LayerMemory(0, None, 2 * width * part.conv.kernel_size[0], rule=CONVOLUTION)
        return part, state, (width, width, 0, 0)
    else:
        return None
    return part, LayerMemory(0, None, 4 * heads[0] * heads[2] * heads[3], rule=LINEAR), heads


def _attention(part: Any, window: int | None, config: Any) -> Mixer | None:
    heads = first(config, ("num_attention_heads",))
    if not heads:
        return None
    d_head = first(part, ("head_dim", "head_size")) or first(config, ("head_dim",))
    d_head = d_head or config.hidden_size // heads
    if getattr(part, "is_kv_shared_layer", False):  # reads an earlier layer's cache
        return part, LayerMemory(), (heads, 1, d_head, d_head)
    if hasattr(part, "kv_a_proj_with_mqa"):
        latent = LayerMemory(_width(part.kv_a_proj_with_mqa), latent=True)
        d_key = first(part, ("qk_head_dim",)) or d_head
        return part, latent, (heads, 1, d_key, first(part, ("v_head_dim",)) or d_head)
    if hasattr(part, "k_proj"):
        keys, values = _width(part.k_proj), _width(getattr(part, "v_proj", None) or part.k_proj)
        kv_heads = max(1, keys // d_head)
        memory = LayerMemory(keys + values, window)
        return part, memory, (heads, kv_heads, d_head, values // kv_heads)
    for name in _FUSED_QKV:
        if hasattr(part, name):
            both = _width(getattr(part, name)) - heads * d_head
            kv_heads = max(1, both // (2 * d_head))
            return part, LayerMemory(both, window), (heads, kv_heads, d_head, d_head)
    return None


def _indexers(module: Any) -> list[Any]:
    return [part for part in module.modules() if type(part).__name__.endswith("Indexer")]


def _index_keys(indexer: Any) -> int:
    """The numbers that it caches per token; 0 if it pools its keys in a way of its own."""
    matrix = getattr(indexer, "wk", None) or getattr(indexer, "k_proj", None)
    return _width(matrix) if matrix else 0


def _width(matrix: Any) -> int:
    return int(getattr(matrix, "nf", None) or matrix.out_features)  # GPT-2's own class says nf


def _window(kind: str | None, config: Any) -> int | None:
    sliding = getattr(config, "sliding_window", None)
    chunk = getattr(config, "attention_chunk_size", None)
    return {None: sliding, "sliding_attention": sliding, "chunked_attention": chunk}.get(kind)
