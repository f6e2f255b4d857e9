"""The kinds of option that a page can declare. Each reads a parameter of the link, or says why not.

BATCH = Integer("batch", "Users", default=1, low=1, high=4096, lasting=True)
KEY = Index("key", "key")

visit.read(BATCH)
visit.read(KEY.below(len(visit.tokens), default=visit.position))  # what depends on the run
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Generic, Self, TypeVar

from inference.base.errors import InputError, quoted
from inference.base.reading import parse_integer, parse_number, parse_share, without_words

T = TypeVar("T")
N = TypeVar("N", int, float)


@dataclass(frozen=True)
class Option(Generic[T]):
    """To add a kind, give it a `parse` that raises InputError."""

    name: str  # in the link
    label: str  # on its control, and in a refusal
    default: T
    _: KW_ONLY
    lasting: bool = False  # outlives a new text or model, which drops what points into the old one
    shared: bool = False  # goes along to another page that declares it too
    per_view: bool = False  # a click on another view's tab drops it
    needs_server: bool = False  # a published site does not offer it

    def parse(self, text: str) -> T:
        raise NotImplementedError

    def is_given(self, text: str | None) -> bool:
        """An emptied field asks for the default."""
        return bool(text and text.strip())

    def format(self, value: T) -> str:
        """As a field shows it. `parse` reads that back."""
        return str(value)

    def allows(self, value: T) -> bool:
        """False for a default that only means that nothing is chosen."""
        return True

    def with_default(self, default: T) -> Self:
        return replace(self, default=default)


@dataclass(frozen=True)
class Text(Option[str]):
    default: str = ""
    may_be_empty: bool = field(default=False, kw_only=True)

    def is_given(self, text: str | None) -> bool:
        return text is not None if self.may_be_empty else bool(text)

    def parse(self, text: str) -> str:
        return text


@dataclass(frozen=True)
class File(Text):
    """A file that was just chosen, in base64. `Visit.read_file` gives its text."""

    may_be_empty: bool = field(default=True, kw_only=True)


@dataclass(frozen=True)
class Flag(Option[bool]):
    default: bool = False

    def parse(self, text: str) -> bool:
        return text.strip().lower() not in ("0", "false")


@dataclass(frozen=True)
class Choice(Option[str]):
    default: str = ""  # may be none of the choices, to mean that nothing is chosen
    choices: Mapping[str, str] = field(default_factory=dict)  # in the link: on screen

    def parse(self, text: str) -> str:
        if text in self.choices:
            return text
        known = ", ".join(self.choices)
        raise InputError(f"{self.label} must be one of {known}; {quoted(text)} is not.")

    def format(self, value: str) -> str:
        return self.choices.get(value, value)

    def among(self, choices: Iterable[object], default: str | None = None) -> Self:
        """With the choices that this run allows. Without a default, the first of them is that."""
        titles = choices if isinstance(choices, Mapping) else self.choices
        allowed = {key: titles.get(key, key) for key in map(str, choices)}
        first = self.default if self.default in allowed else next(iter(allowed))
        return replace(self, choices=allowed, default=first if default is None else default)


@dataclass(frozen=True)
class Numeric(Option[N]):
    low: N
    high: N
    unit: str = ""  # it and the label's words may be typed beside the number: "32 users"

    def parse(self, text: str) -> N:
        value = self.number(text)
        if not self.allows(value):
            raise InputError(self._out_of_range(value))
        return value

    def allows(self, value: N) -> bool:
        return self.low <= value <= self.high

    def number(self, text: str) -> N:
        """As typed, whether it is in range or not."""
        return self._number(without_words(text, f"{self.label} {self.unit}"))

    def format(self, value: N) -> str:
        return f"{value:,.12g}"

    def between(self, low: N, high: N, default: N | None = None) -> Self:
        """With the range that this run allows."""
        default = min(max(self.default, low), high) if default is None else default
        return replace(self, low=low, high=high, default=default)

    def _number(self, text: str) -> N:
        raise NotImplementedError

    def _out_of_range(self, value: N) -> str:
        low, high, given = (self.format(x) for x in (self.low, self.high, value))
        return f"{self.label} must be from {low} to {high}, not {given}."


@dataclass(frozen=True)
class Integer(Numeric[int]):
    def format(self, value: int) -> str:
        return f"{value:,}"

    def as_choice(self, values: Iterable[int]) -> Choice:
        """For a menu or a row of buttons."""
        return Choice(self.name, self.label).among(values)

    def _number(self, text: str) -> int:
        return parse_integer(text, self.label)


@dataclass(frozen=True)
class Index(Integer):
    """One of several things, counted from 0. Its label is the word for one: "Layer"."""

    default: int = 0
    low: int = 0
    high: int = 10**9

    def below(self, count: int, default: int | None = None) -> Self:
        return self.between(0, count - 1, default)

    def _out_of_range(self, value: int) -> str:
        thing = self.label[0].lower() + self.label[1:]
        return f"There is no {thing} {value:,}: it runs from {self.low:,} to {self.high:,}."


@dataclass(frozen=True)
class Number(Numeric[float]):
    def _number(self, text: str) -> float:
        return parse_number(text, self.label, is_large=1000 <= self.high < math.inf)


@dataclass(frozen=True)
class Share(Numeric[float]):
    """From 0 to 1, shown as a percentage. 0.15, 15% and 15 mean the same."""

    low: float = 0.0
    high: float = 1.0

    def format(self, value: float) -> str:
        return f"{value * 100:.10g}%"

    def _number(self, text: str) -> float:
        share = parse_share(text, self.label)
        return share / 100 if share > 1 and "%" not in text else share


def declared_in(names: Mapping[str, object]) -> tuple[Option[Any], ...]:
    """The options of a module. It ends with `OPTIONS = declared_in(globals())`."""
    return tuple(value for value in names.values() if isinstance(value, Option))
