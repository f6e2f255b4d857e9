"""A family maps one architecture's config and weights onto the shared block."""

from typing import Any, Protocol

from inference.errors import ModelError, quoted
from inference.families import gpt2, llama
from inference.model.transformer import Transformer


class Family(Protocol):
    def check(self, config: Any) -> None:
        """Refuse, by name, any option that `build` would get wrong."""

    def build(self, checkpoint: Any) -> Transformer:
        """Take the weights out of a `transformers` model."""


FAMILIES: dict[str, Family] = {"gpt2": gpt2, "llama": llama}


def family_of(model_type: object) -> Family:
    if not isinstance(model_type, str) or model_type not in FAMILIES:
        raise ModelError(
            f"The architecture {quoted(model_type)} is not supported. "
            f"Tokenwalk runs these: {', '.join(FAMILIES)}."
        )
    return FAMILIES[model_type]
