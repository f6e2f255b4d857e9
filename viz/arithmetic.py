"""Worked arithmetic that holds on a calculator, because it calculates with the printed numbers.

score = (printed(17.8834, 3) / 8).rounded(4)
score.line                     # "17.883 ÷ 8 = 2.2354"
score.exp().rounded(4).line    # "e^2.2354 = 9.3502"
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import reduce
from operator import add

from inference.base.errors import InputError
from viz.numbers import fixed

_CALCULATOR = Context(prec=400, rounding=ROUND_HALF_UP)  # room for any float, written out
_SUM, _PRODUCT, _SINGLE = range(3)  # how tightly an expression binds


@dataclass(frozen=True)
class Printed:
    """A number or an expression as it is written, with exactly the value of what is written."""

    text: str
    value: Decimal
    origin: str = ""  # the expression that this number is the rounded result of
    binding: int = _SINGLE

    def __float__(self) -> float:
        return float(self.value)

    def __add__(self, other: "Printed | float") -> "Printed":
        return self._with("+", other, _SUM, Decimal.__add__)

    def __sub__(self, other: "Printed | float") -> "Printed":
        return self._with("−", other, _SUM, Decimal.__sub__)

    def __mul__(self, other: "Printed | float") -> "Printed":
        return self._with("×", other, _PRODUCT, Decimal.__mul__)

    def __truediv__(self, other: "Printed | float") -> "Printed":
        return self._with("÷", other, _PRODUCT, Decimal.__truediv__)

    def exp(self) -> "Printed":
        return Printed(f"e^{self._as_operand(_SINGLE)}", self.value.exp())

    def sqrt(self) -> "Printed":
        return Printed(f"√{self._as_operand(_SINGLE)}", self.value.sqrt())

    def through(self, name: str, function: Callable[[float], float]) -> "Printed":
        return Printed(f"{name}({self.text})", Decimal(function(float(self))))

    def rounded(self, places: int) -> "Printed":
        value = _CALCULATOR.quantize(self.value, Decimal(1).scaleb(-places))
        return Printed(f"{value:z,f}".replace("-", "−"), value, self.text)

    def significant(self, count: int) -> "Printed":
        """Rounded to at least `count` significant digits. A tiny number gets an exponent."""
        places = max(0, count - 1 - self.value.adjusted()) if self.value else 0
        if places <= count + 3:
            return self.rounded(places)
        text = f"{self.value:.{count - 1}e}"
        return Printed(text.replace("-", "−"), Decimal(text), self.text)

    @property
    def places(self) -> int:
        return len(self.text.partition(".")[2])

    @property
    def line(self) -> str:
        return f"{self.origin} = {self.text}" if self.origin else self.text

    def _as_operand(self, binding: int) -> str:
        is_bare = self.binding >= binding and not self.text.startswith("−")
        return self.text if is_bare else f"({self.text})"

    def _with(
        self,
        sign: str,
        other: "Printed | float",
        binding: int,
        operation: Callable[[Decimal, Decimal], Decimal],
    ) -> "Printed":
        right = other if isinstance(other, Printed) else constant(other)
        left = self.text if self.binding >= binding else f"({self.text})"
        text = f"{left} {sign} {right._as_operand(binding + 1)}"
        return Printed(text, operation(self.value, right.value), binding=binding)


def printed(value: float, places: int) -> Printed:
    return _read(fixed(value, places))


def significant(value: float, count: int) -> Printed:
    return _read(_read(repr(float(value))).significant(count).text)


def constant(value: float) -> Printed:
    """A setting of the model, such as 8 or 0.1666667, without trailing zeros."""
    return _read(f"{value:.7g}".replace("-", "−"))


def total(terms: Iterable[Printed]) -> Printed:
    return reduce(add, terms)


def _read(text: str) -> Printed:
    value = Decimal(text.replace(",", "").replace("−", "-"))
    if not math.isfinite(value):
        raise InputError(f"The model computed {text} here, so there is no arithmetic to show.")
    return Printed(text, value)
