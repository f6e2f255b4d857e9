"""Tokenwalk: step through a real language model, from the prompt to the next token."""

import importlib
import sys
from pathlib import Path
from types import ModuleType

_FOR_NOTEBOOKS = {
    "inference": [f"analyses.{name}" for name in ("attention", "heads", "logits", "residual")],
    "viz": ["atlas", "charts"],
}

# A wheel carries the app under tokenwalk/_app, which keeps common names such as `inference` and
# `ui` out of site-packages. In a checkout the same folders stand beside this one.
_HERE = Path(__file__).resolve().parent
APP_FOLDER = _HERE / "_app" if (_HERE / "_app").is_dir() else _HERE.parent
if str(APP_FOLDER) not in sys.path:
    sys.path.insert(0, str(APP_FOLDER))


def __getattr__(name: str) -> ModuleType:
    """`from tokenwalk import inference, viz`, for notebooks."""
    if name not in _FOR_NOTEBOOKS:
        raise AttributeError(f"module 'tokenwalk' has no attribute {name!r}")
    for part in _FOR_NOTEBOOKS[name]:
        importlib.import_module(f"{name}.{part}")
    return sys.modules[name]
