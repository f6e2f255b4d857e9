"""Trees of elements as the JSON that ui/web/patch.js reads."""

import json
from functools import partial
from typing import Any

from viz.markup import Node


def to_json(message: object) -> str:
    write = partial(json.dumps, default=_plain, separators=(",", ":"))
    try:
        return write(message, allow_nan=False)
    except ValueError:  # JSON has no infinity, and a browser would refuse the whole screen
        return write(json.loads(write(message), parse_constant=lambda _: None))


def _plain(value: Any) -> Any:
    if isinstance(value, Node):
        return [value.tag, value.attributes, value.children]
    return value.to_json(validate=False)  # a figure: as text, it is quick to compare
