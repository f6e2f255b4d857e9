"""Files that people keep: JSON that says what it is, and in which version."""

import json
from typing import Any

from inference import InputError
from inference.base.errors import quoted
from inference.base.reading import parse_json

VERSION = 1


def write_document(kind: str, content: dict[str, Any], indent: int | None = 1) -> str:
    whole = {"format": f"tokenwalk-{kind}", "version": VERSION, **content}
    return json.dumps(whole, ensure_ascii=False, indent=indent) + "\n"


def read_document(kind: str, text: str) -> dict[str, Any]:
    content = parse_json(text, f"The {kind} file")
    if not isinstance(content, dict) or content.get("format") != f"tokenwalk-{kind}":
        raise InputError(f"This is not a Tokenwalk {kind} file.")
    if content.get("version") != VERSION:
        version = quoted(content.get("version"))
        raise InputError(
            f"The {kind} file has format version {version}. Update Tokenwalk to open it."
        )
    return content
