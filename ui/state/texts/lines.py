"""The syntax that lessons, guides and glossaries share: `## headings` and `name: value` lines."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from inference import InputError
from inference.base.errors import quoted

_FIELD = re.compile(r"([A-Za-z]+):\s*(.*)")
_HEADING = re.compile(r"(##+)\s+(.*)")
_FENCE = re.compile(r"`{3,}(?=[^`]*$)|~{3,}")


@dataclass(frozen=True)
class Line:
    number: int
    whole: str  # with its indentation
    level: int = 0  # of a heading: its number of #
    name: str = ""  # of a named line, as it was written
    value: str = ""  # of a named line, or a heading's words
    is_code: bool = False  # within a fence, or the fence itself

    @property
    def text(self) -> str:
        return self.whole.strip()


def read_lines(text: str, has_code: bool = False) -> Iterator[Line]:
    """With `has_code`, nothing within a fence is a heading or a named line."""
    fence, opened = "", 0
    for number, whole in enumerate(text.splitlines(), start=1):
        line = whole.strip()
        if fence:
            fence = "" if line.startswith(fence) and not line.strip(fence[0]) else fence
            yield Line(number, whole, is_code=True)
        elif has_code and (found := _FENCE.match(line)):
            fence, opened = found[0], number
            yield Line(number, whole, is_code=True)
        elif heading := _HEADING.fullmatch(line):
            yield Line(number, whole, level=len(heading[1]), value=heading[2])
        elif named := _FIELD.fullmatch(line):
            yield Line(number, whole, name=named[1], value=named[2])
        else:
            yield Line(number, whole)
    if fence:
        raise InputError(f"The code that begins in line {opened} has no closing {fence}.")


def unknown_version(version: str) -> str:
    return f"This has format version {quoted(version)}. Update Tokenwalk to open it."
