"""A model's folder goes by its last name on a published site, as it does in a class."""

import json
import os
from collections.abc import Iterable, Iterator
from urllib.parse import quote_plus

from inference.loading.shelf import Shelf


class PrivatePaths:
    """Lessons name a folder by its path too, so it is replaced only in what is written."""

    def __init__(self, models: Iterable[str]) -> None:
        pairs = {
            pair
            for shown, real in Shelf.of(models).models.items()
            if shown != real
            for path in (real, os.path.abspath(os.path.expanduser(real)))
            if os.path.dirname(path)
            for pair in zip(_spellings(path), _spellings(shown), strict=True)
        }
        self._pairs = sorted(pairs, key=lambda pair: -len(pair[0]))

    def hide(self, content: str) -> str:
        """`content` is JSON."""
        for path, shown in self._pairs:
            content = content.replace(path, shown)
        return content


def _spellings(name: str) -> Iterator[str]:
    """In JSON, as text, as part of a link, or in JSON again: a click, a saved run, a chart."""
    for text in (name, quote_plus(name, safe="/"), quote_plus(name)):
        inner = [_escaped(text), _escaped(text, False), _escaped(text).replace("/", "\\u002f")]
        yield from map(_escaped, [text, *inner, *map(_escaped, inner)])


def _escaped(text: str, ensure_ascii: bool = True) -> str:
    return json.dumps(text, ensure_ascii=ensure_ascii)[1:-1]
