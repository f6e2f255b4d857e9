"""A config.json from anywhere, checked before anything is built from it."""

from typing import Any

import transformers
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES

from inference.base.errors import InputError, quoted
from inference.base.reading import parse_json
from inference.loading.config_faults import refusal

CORE_SIZES = {  # name in transformers: (what people call it, the most we will build)
    "num_hidden_layers": ("layers", 1024),
    "hidden_size": ("hidden size", 2**20),
    "num_attention_heads": ("attention heads", 2**14),
    "vocab_size": ("vocabulary size", 2**26),
}
COUNTS = {"layer": 1024, "expert": 2**12, "labels": 2**16}  # things built one by one, by name
NESTS = ("text_config", "llm_config", "language_config", "thinker_config")  # hold the text model
OTHER_NAMES = {"kimi_k2": "deepseek_v3"}


def text_config(text: str) -> Any:
    """The language model's config, with transformers' defaults for the fields that it leaves out.

    The core sizes must be given, except where transformers itself drops those that are defaults.
    """
    transformers.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    outer = parse_json(text, "The config")
    if not isinstance(outer, dict) or "model_type" not in outer:
        raise InputError("The config has no model_type, so its architecture is unknown.")
    # transformers saves infinity as {"__float__": "Infinity"}.
    outer = transformers.PreTrainedConfig._decode_special_floats(outer)
    fields = text_fields(outer)
    kind = _text_class(outer, fields)
    may_leave_out = fields is not outer or kind.model_type == "gemma3_text"
    keys = (kind.attribute_map.get(name, name) for name in CORE_SIZES)
    defaults = {key: getattr(kind, key, None) for key in keys if may_leave_out}
    if isinstance(listed := fields.get("layers_block_type"), list):  # Nemotron gives no count
        defaults["num_hidden_layers"] = len(listed)
    _check_sizes(defaults | fields, kind.attribute_map)
    try:
        return kind.from_dict(fields | {"model_type": kind.model_type})
    except Exception as error:  # each config class validates in its own way
        raise refusal(kind, fields, error) from None


def text_fields(config: dict[str, Any]) -> dict[str, Any]:
    """What was written about the language model: the config itself, or the part nested in it."""
    inner = next((config[name] for name in NESTS if isinstance(config.get(name), dict)), None)
    if inner is None:
        return config
    shared = {name: config[name] for name in ("tie_word_embeddings",) if name in config}
    return text_fields(inner | {name: x for name, x in shared.items() if name not in inner})


def _text_class(outer: dict[str, Any], fields: dict[str, Any]) -> Any:
    kind = _config_class(fields if "model_type" in fields else outer)
    kind = kind.sub_configs.get("text_config", kind)  # it would ignore text fields given flat
    if kind is transformers.AutoConfig:
        raise InputError("The config's text_config has no model_type.")
    return kind


def _config_class(fields: dict[str, Any]) -> Any:
    """By its model_type or, if that is a new name for a known architecture, by its class."""
    model_type, classes = fields["model_type"], fields.get("architectures")
    names = (
        [model_type, OTHER_NAMES.get(model_type, model_type)] if isinstance(model_type, str) else []
    )
    if names and isinstance(classes, list):
        names += [name for name, x in MODEL_FOR_CAUSAL_LM_MAPPING_NAMES.items() if x in classes]
    for name in names:
        if name in transformers.CONFIG_MAPPING:
            return transformers.CONFIG_MAPPING[name]
    raise InputError(f"The architecture {quoted(model_type)} is unknown to transformers.")


def _check_sizes(fields: dict[str, Any], aliases: dict[str, str]) -> None:
    for name, (meaning, most) in CORE_SIZES.items():
        key = name if name in fields else aliases.get(name, name)
        value = fields.get(key)
        if value is None:
            raise InputError(f"The config does not give its {meaning} ({key}).")
        if type(value) is not int or value < 1:
            raise InputError(f"{key} must be a whole number above 0, not {quoted(value)}.")
        if value > most:
            raise InputError(f"{key} is {value:,}; the limit for {meaning} is {most:,}.")
    for key, value in fields.items():
        for word, most in COUNTS.items():
            is_count = word in key and key.startswith(("n_", "num_", "moe_num"))
            if is_count and type(value) is int and value > most:
                raise InputError(f"{key} is {value:,}; the limit is {most:,}.")
