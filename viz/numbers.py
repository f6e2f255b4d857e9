"""Numbers as they are written on screen."""

import math

from inference.base.units import decimal_bytes as decimal_bytes
from inference.base.units import duration as duration
from inference.base.units import memory as memory
from inference.base.units import milliseconds as milliseconds
from inference.base.units import with_unit as with_unit


def percent(share: float) -> str:
    if share == 0 or share >= 0.001:
        return f"{share:.1%}"
    return f"{share:.3%}" if share >= 1e-5 else "<0.001%"


def fixed(value: float, places: int = 3) -> str:
    return f"{value:z,.{places}f}".replace("-", "−")


def digits(value: float, count: int = 5) -> str:
    """At least `count` significant digits: enough to check on a calculator."""
    if value == 0:
        return "0"
    if not 1e-4 <= abs(value) < 1e9:
        return f"{value:.{count - 1}e}".replace("-", "−")
    return fixed(value, max(0, count - 1 - math.floor(math.log10(abs(value)))))


def operand(value: float, places: int = 3) -> str:
    """A number after an operator: in brackets if it is negative."""
    text = fixed(value, places)
    return f"({text})" if text.startswith("−") else text


def short_count(count: float) -> str:
    for size, unit in ((1e12, "T"), (1e9, "B"), (1e6, "M")):
        if count >= size:
            return f"{digits(count / size, 3)} {unit}"
    return f"{count:,.0f}"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")
