"""What a count assumed, and what it left out, in sentences."""

from collections.abc import Iterator
from typing import Any

from inference.base.reading import compact_json

_DECIDING = (  # the fields whose defaults change a size
    *("num_hidden_layers", "hidden_size", "num_attention_heads", "num_key_value_heads", "head_dim"),
    *("intermediate_size", "vocab_size", "tie_word_embeddings", "max_position_embeddings"),
    *("num_local_experts", "n_routed_experts", "num_experts_per_tok", "moe_intermediate_size"),
    *("n_shared_experts", "first_k_dense_replace", "q_lora_rank", "kv_lora_rank", "index_head_dim"),
    *("linear_num_key_heads", "linear_num_value_heads", "linear_key_head_dim"),
    *("linear_value_head_dim", "sliding_window"),
)
_REPLACED_BY = {"intermediate_size": "moe_intermediate_size", "head_dim": "kv_lora_rank"}
PREDICTING = ("num_nextn_predict_layers", "mtp_num_hidden_layers")
_LEFT_OUT = {
    "the vision encoder": ("vision_config", "visual", "vision_tower_config"),
    "the audio encoder": ("audio_config",),
    "the speech decoder": ("talker_config",),
    "the layers that predict further tokens": PREDICTING,
}


def notes(
    written: dict[str, Any], fields: dict[str, Any], config: Any, has_unsized_indexer: bool
) -> Iterator[str]:
    """`written` is the whole file, `fields` its text model, `config` what transformers made."""
    name, thinker = fields.get("model_type"), written.get("thinker_config")
    if isinstance(name, str) and not config.model_type.startswith(name):
        yield f"{name} is sized as {config.model_type}, whose architecture it has."
    given = written | (thinker if isinstance(thinker, dict) else {}) | fields
    missing = [
        part
        for part, keys in _LEFT_OUT.items()
        if any(given.get(key) or given.get(key) == {} for key in keys)
    ]
    if not missing and written.get("model_type") != config.model_type and fields is not written:
        missing = ["everything outside the text model"]
    if missing := missing + ["the indexer's pooled keys"] * has_unsized_indexer:
        yield f"Left out: {', '.join(missing)}."
    if defaults := ", ".join(_defaults_used(fields, config)):
        yield f"Taken from the defaults of transformers: {defaults}."


def _defaults_used(fields: dict[str, Any], config: Any) -> Iterator[str]:
    """A field that follows from the others, as head_dim often does, has no default of its own."""
    aliases = config.attribute_map
    given = {aliases.get(name, name) for name in fields}
    for key in dict.fromkeys(aliases.get(name, name) for name in _DECIDING):
        default = getattr(type(config), key, None)
        is_unused = _REPLACED_BY.get(key) in fields
        if key in given or not isinstance(default, int) or is_unused:
            continue
        if getattr(config, key, None) == default:
            yield f"{key} {compact_json(default)}"
