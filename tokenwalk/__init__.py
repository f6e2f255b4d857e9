"""Tokenwalk: step through a real language model, from the prompt to the next token."""

import sys
from pathlib import Path

# A wheel carries the app under tokenwalk/_app, which keeps common names such as `inference` and
# `ui` out of site-packages. In a checkout the same folders stand beside this one.
_HERE = Path(__file__).resolve().parent
APP_FOLDER = _HERE / "_app" if (_HERE / "_app").is_dir() else _HERE.parent
if str(APP_FOLDER) not in sys.path:
    sys.path.insert(0, str(APP_FOLDER))
