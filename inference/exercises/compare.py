"""Call a function on a case, and find the first number in which it differs from ours."""

import copy
import inspect
from dataclasses import dataclass
from typing import Any

import numpy as np

from inference.base.arrays import Array
from inference.exercises.cases import Case, Script
from inference.exercises.results import MOST_COLUMNS, MOST_ROWS, Grid, Picture
from inference.exercises.submission import OURS, Function

TOLERANCE = 2e-4  # of a number plus the largest in its row: float32 and float64 both stay within it
FLOOR = 1e-5
MOST_PRINTED = 48  # numbers of one input
Output = dict[str, Array]  # by a name that can stand in a sentence

_STREAM, _HEADS = ("token", "dimension"), ("head", "token", "dimension")
_LOOP = {"the new ids": ("new token",), "the logits that choose got": ("step", "token id")}
AXES: dict[str, dict[str, tuple[str, ...]]] = {  # each exercise's outputs
    "softmax": {"the result": ("row", "column")},
    "rms_norm": {"the result": _STREAM},
    "rope": {"the result": _HEADS},
    "attention": {"the result": _HEADS},
    "ffn": {"the result": _STREAM},
    "block": {"the result": _STREAM},
    "forward": {"the logits": ("token", "token id")},
    "sample_probabilities": {"the probabilities": ("token id",)},
    "sample": {"the id": ()},
    "generate": _LOOP,
    "cached_block": {"the new x": _STREAM, "the keys": _HEADS, "the values": _HEADS},
    "cached_generate": _LOOP,
    "quantize": {"the integers": ("block", "weight"), "the scales": ("block",)},
    "tiled_attention": {"the result": _HEADS},
    "accept_draft": {"the accepted count": (), "the probabilities": ("token id",)},
    "paged_cache": {
        "the result": _STREAM,
        "table": ("entry",),
        "free": ("entry",),
        "pool": ("block", "slot", "dimension"),
    },
}
_MAY_CHANGE = {"paged_cache": ("pool", "table", "free")}


class WrongFormError(Exception):
    """What was returned is not the numbers that were asked for."""


def fresh(value: Any) -> Any:
    """A copy that a function can spoil. The real weights are read-only, so they need none."""
    if isinstance(value, np.ndarray):
        return value.copy() if value.flags.writeable else value
    if isinstance(value, dict):
        return {key: fresh(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(fresh, value))
    return copy.deepcopy(value)


def parameters(name: str) -> list[str]:
    return list(inspect.signature(OURS[name]).parameters)


def changed_input(name: str, case: Case, arguments: tuple[Any, ...]) -> str | None:
    for parameter, before, after in zip(parameters(name), case.arguments, arguments, strict=True):
        if parameter not in _MAY_CHANGE.get(name, ()) and not _is_intact(before, after):
            return parameter
    return None


def _is_intact(before: Any, after: Any) -> bool:
    if isinstance(before, np.ndarray):
        return before is after or np.array_equal(before, after)
    if isinstance(before, dict):  # a new key, such as a table of angles, harms nobody
        return all(key in after and _is_intact(item, after[key]) for key, item in before.items())
    if isinstance(before, list):
        return len(before) == len(after) and all(map(_is_intact, before, after))
    return isinstance(before, Script) or bool(before == after)


def output_of(name: str, function: Function, arguments: tuple[Any, ...]) -> Output:
    returned, labels = function(*arguments), list(AXES[name])
    if returned is None:
        raise WrongFormError(f"{name} returns None. Is a return missing?")
    if name == "paged_cache":
        parts = [returned, arguments[1], arguments[2], arguments[0]]
    elif AXES[name] is _LOOP:  # choose may be called once more than is needed
        ids = _numbers(returned, labels[0])
        parts = [ids, arguments[-1].seen[: ids.size]]
    elif len(labels) == 1:
        parts = [returned]
    elif isinstance(returned, tuple | list) and len(returned) == len(labels):
        parts = list(returned)
    else:
        raise WrongFormError(f"{name} must return {len(labels)} things: {', '.join(labels)}.")
    return {label: _numbers(part, label) for label, part in zip(labels, parts, strict=True)}


def _numbers(value: Any, label: str) -> Array:
    try:
        array = np.asarray(value)
        if array.dtype.kind in "biuf":
            return array
    except (TypeError, ValueError):
        pass
    raise WrongFormError(f"Expected an array of numbers for {label}, but got {value!r:.100}.")


@dataclass(frozen=True)
class Difference:
    label: str
    index: tuple[int, ...] | None  # None if the shapes differ


def first_difference(got: Output, expected: Output) -> Difference | None:
    for label, right in expected.items():
        if got[label].shape != right.shape:
            return Difference(label, None)
        if not (close := _close(got[label], right)).all():
            return Difference(label, tuple(map(int, np.unravel_index(close.argmin(), close.shape))))
    return None


def _close(got: Array, right: Array) -> Array:
    if right.dtype.kind != "f" or not right.size:
        return np.asarray(got == right)
    largest = np.nan_to_num(np.abs(right), posinf=0).max(axis=-1, keepdims=True)
    close: Array = np.isclose(got, right, TOLERANCE, TOLERANCE * largest + FLOOR, equal_nan=True)
    return close


def describe(difference: Difference, got: Output, expected: Output) -> str:
    label, index = difference.label, difference.index
    theirs, right = got[label], expected[label]
    if index is None:
        if right.ndim <= 1 and theirs.size + right.size <= 16:
            return f"For {label}: expected {_printed(right)}, got {_printed(theirs)}."
        return f"For {label}: expected the shape {list(right.shape)}, got {list(theirs.shape)}."
    place = f"First difference in {label}, at {list(index)}" if index else f"For {label}"
    return f"{place}: expected {float(right[index]):.6g}, got {float(theirs[index]):.6g}."


def describe_input(name: str, case: Case) -> str:
    named = zip(parameters(name), case.arguments, strict=True)
    return f"Input ({case.about}): " + ", ".join(f"{key} = {_printed(x)}" for key, x in named)


def _printed(value: Any) -> str:
    if isinstance(value, Script):
        return f"<gives {list(value.ids)} in turn>"
    if isinstance(value, dict):
        return str(value) if "eps" in value else "<a dictionary>"
    if not isinstance(value, np.ndarray):
        return str(value)
    if not 0 < value.size <= MOST_PRINTED:
        return f"<an array {list(value.shape)}>"
    return f"[{', '.join(map(_printed, value))}]" if value.ndim > 1 else _flat(value)


def _flat(value: Array) -> str:
    numbers = ", ".join(f"{float(x):.6g}" for x in value.flat)
    return f"[{numbers}]" if value.ndim else numbers


def picture(name: str, case: Case, got: Output, expected: Output) -> Picture | None:
    """Around the first difference; without one, the start of the largest output."""
    difference = first_difference(got, expected)
    label = difference.label if difference else max(expected, key=lambda x: expected[x].size)
    right, axes = np.atleast_2d(expected[label]), ["", "", *AXES[name][label]]
    if (difference and difference.index is None) or not right.size:
        return None
    index = difference.index if difference else None
    if not index:
        is_sparse = axes[-1] == "token id"  # then the start of the vocabulary shows nothing
        index = (*[0] * (right.ndim - 1), int(right.reshape(-1, right.shape[-1])[0].argmax()))
        index = index if is_sparse else (0,) * right.ndim
    *outer, row, column = (0, *index)[-right.ndim :]
    row, column = row - row % MOST_ROWS, column - column % MOST_COLUMNS
    part: Any = (*outer, slice(row, row + MOST_ROWS), slice(column, column + MOST_COLUMNS))
    which = f", {axes[-3] or 'slice'} {outer[0]}" if outer else ""
    return Picture(
        f"{label.capitalize()}{which}, for {case.about}",
        axes[-2:],
        [row, column],
        _grid(np.atleast_2d(got[label])[part]),
        _grid(right[part]),
    )


def _grid(values: Array) -> Grid:
    rows = values.astype(np.float64).tolist()
    return [[float(f"{x:.5g}") if np.isfinite(x) else None for x in row] for row in rows]
