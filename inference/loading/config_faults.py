"""Which field of a config is at fault. A library's own error seldom says."""

import copy
import json
import re
from collections.abc import Iterator
from typing import Any

from inference.base.errors import InputError

_SIZES = (
    "num_key_value_heads",
    "head_dim",
    "intermediate_size",
    "moe_intermediate_size",
    "n_inner",
    "max_position_embeddings",
    "num_experts_per_tok",
    "linear_num_key_heads",
    "linear_num_value_heads",
    "linear_key_head_dim",
    "linear_value_head_dim",
    "linear_conv_kernel_dim",
    "query_pre_attn_scalar",
    "logits_scaling",
)
_EPSILONS = ("rms_norm_eps", "layer_norm_eps", "layer_norm_epsilon")
_MULTIPLES = (
    ("num_attention_heads", "num_key_value_heads"),
    ("linear_num_value_heads", "linear_num_key_heads"),
)
_TYPES = {
    "int": "a whole number",
    "float": "a number with a decimal point",
    "bool": "true or false",
    "str": "text",
}


def refusal(kind: Any, fields: dict[str, Any], error: Exception) -> InputError:
    """For a config that this class of `transformers` does not accept."""
    said = " ".join(str(error).split())
    if (named := re.search(r"[Ff]ield '(\w+)'", said)) and named[1] in fields:
        wanted = re.search(r"expected (\w+)", said)
        hint = f" It must be {_TYPES[wanted[1]]}." if wanted and wanted[1] in _TYPES else ""
        return InputError(f"The config's {_shown(named[1], fields[named[1]])} is not valid.{hint}")
    suspects = [_shown(x, fields[x]) for x in list(fields)[:200] if _works_without(kind, fields, x)]
    if len(suspects) > 1:
        return InputError(f"The config's {' and '.join(suspects)} do not fit together.")
    if suspects:
        lacking = re.search(r"Missing required keys.*\{(.*?)\}", said)
        hint = f" It lacks {lacking[1]}." if lacking else ""
        return InputError(f"The config's {suspects[0]} is not valid.{hint}")
    return InputError(f"The config is not valid: {said[:300]}")


def check_runnable(config: Any) -> None:
    """`transformers` accepts these faults, and then fails while it builds or runs the model."""
    for fault in _faults(config):
        raise InputError(f"The config's {fault}.")


def _faults(config: Any) -> Iterator[str]:
    def get(name: str) -> Any:
        return getattr(config, name, None)

    if isinstance(get("dtype"), int | float):
        yield f"{_shown('dtype', get('dtype'))} must be a name such as bfloat16"
    for name in _SIZES + ("sliding_window",) * hasattr(type(config), "sliding_window"):
        if get(name) is not None and not _is_positive(get(name)):
            yield f"{_shown(name, get(name))} must be a number above 0"
    for name in _EPSILONS:
        if hasattr(config, name) and not (get(name) == 0 or _is_positive(get(name))):
            yield f"{_shown(name, get(name))} must be a number of 0 or more"
    for whole, part in _MULTIPLES:
        if get(whole) and get(part) and get(whole) % get(part):
            yield f"{_shown(whole, get(whole))} must be a multiple of {_shown(part, get(part))}"
    experts = get("num_local_experts") or get("num_experts")
    if experts and (chosen := get("num_experts_per_tok") or 0) > experts:
        yield f"num_experts_per_tok = {chosen} is more than its {experts} experts"
    if type(pad := get("pad_token_id")) is int and abs(pad) >= config.vocab_size:
        yield f"pad_token_id = {pad} must be below vocab_size = {config.vocab_size}"
    if config.model_type == "gpt2" and config.n_embd % config.n_head:
        yield f"n_embd = {config.n_embd} must be a multiple of n_head = {config.n_head}"
    rope = get("rope_parameters") or {}
    for each in [rope, *(x for x in rope.values() if isinstance(x, dict))]:
        for name in ("rope_theta", "factor", "original_max_position_embeddings"):
            if each.get(name) is not None and not _is_positive(each[name]):
                yield f"{_shown(name, each[name])} in rope_parameters must be a number above 0"


def _works_without(kind: Any, fields: dict[str, Any], name: str) -> bool:
    others = {key: value for key, value in fields.items() if key != name}
    try:
        kind.from_dict(copy.deepcopy(others) | {"model_type": kind.model_type})
    except Exception:  # each config class validates in its own way
        return False
    return True


def _is_positive(value: object) -> bool:
    return isinstance(value, int | float) and 0 < value < float("inf")


def _shown(name: str, value: object) -> str:
    text = json.dumps(value, ensure_ascii=False, default=str)
    return f"{name} = {text if len(text) <= 80 else text[:80] + '…'}"
