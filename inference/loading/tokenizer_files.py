"""An adapter may bring only a part of a tokenizer. The rest then comes from its base model."""

import json
import shutil
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from inference.base.errors import ModelError, first_line
from inference.text.tokenizer import PROCESSOR_TEMPLATE, processor_template

CONFIG, TEMPLATE = "tokenizer_config.json", "chat_template.jinja"
NAMES = (
    CONFIG,
    "special_tokens_map.json",
    "added_tokens.json",
    TEMPLATE,
    PROCESSOR_TEMPLATE,
    "tokenizer.json",
)

Files = Mapping[str, Path]  # by name


def template(files: Files) -> Any:
    """The chat template, which has a file of its own or stands in the tokenizer's config."""
    try:
        if TEMPLATE in files:
            return files[TEMPLATE].read_text("utf-8")
    except (OSError, ValueError) as error:
        raise ModelError(f"{TEMPLATE} cannot be read: {first_line(error)}") from None
    return _config(files).get("chat_template") or processor_template(files.get(PROCESSOR_TEMPLATE))


def combined(name: str, base: Files, own: Files) -> Path:
    """A temporary folder with the adapter's files, and the base's for those that it lacks."""
    folder = Path(_folder(name).name)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(mode=0o700)
    files = dict(own if "tokenizer.json" in own else {**base, **own})
    config = _config(files if CONFIG in files else base)
    config["chat_template"] = template(own) or template(base)
    for file in files.keys() - {CONFIG, TEMPLATE, PROCESSOR_TEMPLATE}:
        shutil.copyfile(files[file], folder / file)
    (folder / CONFIG).write_text(json.dumps(config))
    return folder


def _config(files: Files) -> dict[str, Any]:
    try:
        return dict(json.loads(files[CONFIG].read_bytes())) if CONFIG in files else {}
    except (OSError, ValueError, TypeError) as error:
        raise ModelError(f"{CONFIG} cannot be read: {first_line(error)}") from None


@cache
def _folder(name: str) -> TemporaryDirectory[str]:
    """One per adapter, removed when the process ends."""
    return TemporaryDirectory(prefix="tokenwalk-")
