"""A family maps one architecture's config and weights onto the shared block."""

from typing import Any, Protocol

from inference.base.errors import ModelError, quoted
from inference.families import (
    gemma3,
    gpt2,
    gpt_neox,
    granitemoe,
    idefics3,
    llama,
    mistral,
    mixtral,
    olmo2,
    phi3,
    qwen,
    qwen3_5,
    smollm3,
)
from inference.model.transformer import Transformer


class Family(Protocol):
    def check(self, config: Any) -> None:
        """Refuse, by name, any option that `build` would get wrong."""

    def build(self, checkpoint: Any) -> Transformer:
        """Take the weights out of a `transformers` model."""


FAMILIES: dict[str, Family] = {
    **dict.fromkeys(["gemma3", "gemma3_text"], gemma3),
    "gpt2": gpt2,
    "gpt_neox": gpt_neox,
    "granitemoe": granitemoe,
    "idefics3": idefics3,
    "llama": llama,
    "mistral": mistral,
    "mixtral": mixtral,
    "olmo2": olmo2,
    "phi3": phi3,
    **dict.fromkeys(["qwen2", "qwen3", "qwen3_moe"], qwen),
    **dict.fromkeys(["qwen3_5", "qwen3_5_text", "qwen3_5_moe", "qwen3_5_moe_text"], qwen3_5),
    "smollm3": smollm3,
}


def family_of(model_type: object) -> Family:
    if not isinstance(model_type, str) or model_type not in FAMILIES:
        raise ModelError(
            f"The architecture {quoted(model_type)} is not supported. "
            f"Tokenwalk runs these values of model_type: {', '.join(FAMILIES)}."
        )
    return FAMILIES[model_type]
