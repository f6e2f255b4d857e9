"""What a check finds. It comes from another process or from a file, so it is read with care."""

import math
from dataclasses import asdict, dataclass
from typing import Any

from inference.base.errors import InputError
from inference.exercises.catalogue import NAMES

PASSED, FAILED, NOT_STARTED = "passed", "failed", "not started"
MOST_ROWS, MOST_COLUMNS = 8, 64
Grid = list[list[float | None]]  # None stands for a number that is not finite


@dataclass(frozen=True)
class Picture:
    """A part of the learner's tensor and of the right one, around their first difference."""

    about: str
    axes: list[str]  # what the rows and the columns are
    start: list[int]  # the first row and column
    got: Grid
    expected: Grid


@dataclass(frozen=True)
class Texts:
    """What the model writes with the learner's function in it, and with ours."""

    prompt: str
    got: list[str]  # token by token
    expected: list[str]
    problem: str = ""  # why `got` ends early


@dataclass(frozen=True)
class Result:
    name: str
    status: str
    message: str  # its first line stands alone
    worth: float = 1  # points
    picture: Picture | None = None
    texts: Texts | None = None

    @property
    def points(self) -> float:
        return self.worth if self.status == PASSED else 0

    def summary(self) -> dict[str, Any]:
        said = {"name": self.name, "status": self.status, "message": self.message}
        return said | {"points": self.points, "worth": self.worth}

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)


def read_result(content: Any) -> Result:
    """The reverse of `Result.as_dict`."""
    try:
        picture, texts = content.get("picture"), content.get("texts")
        result = Result(
            *(content[key] for key in ("name", "status", "message", "worth")),
            picture=None if picture is None else Picture(**picture),
            texts=None if texts is None else Texts(**texts),
        )  # type: ignore[misc]
        if _is_sound(result):
            return result
    except (AttributeError, KeyError, TypeError, OverflowError):
        pass
    raise InputError("The results are damaged. Write them again with tokenwalk check --results.")


def _is_sound(result: Result) -> bool:
    picture, texts = result.picture, result.texts
    return (
        result.name in NAMES
        and result.status in (PASSED, FAILED, NOT_STARTED)
        and isinstance(result.message, str)
        and 0 <= result.worth < 1e100
        and (picture is None or _is_picture(picture))
        and (
            texts is None
            or all(
                _holds(x, str) for x in ([texts.prompt, texts.problem], texts.got, texts.expected)
            )
        )
    )


def _is_picture(picture: Picture) -> bool:
    rows = [*picture.got, *picture.expected]
    return (
        isinstance(picture.about, str)
        and _holds(picture.axes, str)
        and _holds(picture.start, int)
        and len(picture.axes) == len(picture.start) == 2
        and all(0 <= at < 10**9 for at in picture.start)
        and 0 < len(picture.got) == len(picture.expected) <= MOST_ROWS
        and all(isinstance(row, list) and 0 < len(row) == len(rows[0]) for row in rows)
        and len(rows[0]) <= MOST_COLUMNS
        and all(x is None or math.isfinite(x) for row in rows for x in row)
    )


def _holds(items: object, kind: type) -> bool:
    return isinstance(items, list) and all(isinstance(item, kind) for item in items)
