"""What families share in reading a `transformers` model."""

from collections.abc import Collection
from typing import Any

from inference.errors import ModelError
from inference.model.linear import Linear


def linear(module: Any) -> Linear:
    return Linear(module.weight.data, None if module.bias is None else module.bias.data)


def require(option: str, value: object, supported: Collection[object]) -> None:
    if value not in list(supported):
        raise ModelError(f"The config option {option} = {value!r} is not supported.")
