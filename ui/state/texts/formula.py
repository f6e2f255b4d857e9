"""A teacher's own answer: a number, or arithmetic on the names that a lesson can use."""

import math
import re
from collections.abc import Callable

from simpleeval import InvalidExpression, simple_eval

from inference import InputError
from inference.base.errors import quoted
from inference.base.reading import parse_number

LONGEST = 200  # characters
FUNCTIONS: dict[str, Callable[..., float]] = {
    "sqrt": math.sqrt,
    "exp": math.exp,
    "log": math.log,
    "log2": math.log2,
}
FUNCTIONS |= {"ceil": math.ceil, "floor": math.floor, "min": min, "max": max}
_NAME = re.compile(r"\{(\w+)\}")
_NUMBER = re.compile(r"(?<![\w.])(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?")
_ALLOWED = re.compile(rf"(?:\{{\w+\}}|{'|'.join(FUNCTIONS)}|[-+*/%().,\de ])+", re.ASCII)
_SIGNS = str.maketrans({"×": "*", "÷": "/", "−": "-", "^": "**"})


def is_formula(text: str) -> bool:
    """Rather than the name of something that can be computed."""
    return not re.fullmatch(r"[A-Za-z_]\w*|", text)


def names_in(formula: str) -> list[str]:
    return _NAME.findall(formula)


def evaluate(formula: str, value_of: Callable[[str], float]) -> float:
    """Every number becomes a float, so that no power can grow without limit."""
    if re.fullmatch(r"[-−]?[\d.,]+[kM]?", formula):
        return parse_number(formula, "The answer", is_large=True)
    text = formula.translate(_SIGNS)
    if len(text) > LONGEST or not _ALLOWED.fullmatch(text):
        raise InputError(
            f"{quoted(formula)} is no arithmetic. It may have up to {LONGEST} characters: numbers,"
            f" names in braces, + - * / // % **, and {', '.join(FUNCTIONS)}."
        )
    names = {name: float(value_of(name)) for name in names_in(text)}
    functions = {name: _in_floats(function) for name, function in FUNCTIONS.items()}
    try:
        expression = _NAME.sub(r" \1 ", _NUMBER.sub(lambda x: repr(float(x[0])), text))
        value = simple_eval(expression, names=names, functions=functions)
    except (InvalidExpression, SyntaxError, ArithmeticError, TypeError, ValueError):
        value = None
    if not isinstance(value, float) or not math.isfinite(value):
        raise InputError(f"{quoted(formula)} gives no number.")
    return value


def _in_floats(function: Callable[..., float]) -> Callable[..., float]:
    return lambda *numbers: float(function(*numbers))
