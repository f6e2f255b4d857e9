"""Tokenwalk: step through a real language model, from the prompt to the next token.

model = tokenwalk.load()
model.run("The cat sat on the").top(5)
"""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

from tokenwalk.imports import APP_FOLDER, Finder

if TYPE_CHECKING:
    from tokenwalk.api import InputError, Model, Walk, load, load_arrays, optimize, size

__all__ = ["APP_FOLDER", "InputError", "Model", "Walk", "load", "load_arrays", "optimize", "size"]

_CORE = {  # with the modules that are loaded along with each
    "inference": [f"analyses.{name}" for name in ("attention", "heads", "logits", "residual")],
    "viz": ["charts"],
}

sys.meta_path.insert(0, Finder())


def __getattr__(name: str) -> Any:
    """The API loads on first use, so that the command line need not wait for it."""
    if name in __all__:
        return getattr(import_module("tokenwalk.api"), name)
    if name not in _CORE:
        raise AttributeError(f"module 'tokenwalk' has no attribute {name!r}")
    for part in _CORE[name]:
        import_module(f"tokenwalk.{name}.{part}")
    return sys.modules[f"tokenwalk.{name}"]


def __dir__() -> list[str]:
    return [*__all__, *_CORE]
