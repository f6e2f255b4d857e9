"""Checks on what a caller hands in."""

import operator
import os
from collections.abc import Iterable

from PIL.Image import Image

from inference import InputError
from inference.analyses.indices import checked_index
from inference.base.errors import quoted
from inference.pictures.tiles import open_picture, picture_of, read_picture
from inference.run.pictures import Picture

PictureSource = str | os.PathLike[str] | bytes | Image


def whole_number(value: int, what: str, least: int | None = None) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise InputError(f"{what} must be a whole number, not {quoted(value)}.") from None
    if least is not None and number < least:
        raise InputError(f"{what} must be {least} or more, not {number}.")
    return number


def index_in(index: int, count: int, what: str) -> int:
    return checked_index(whole_number(index, f"The {what}"), count, what)


def pictures(given: Iterable[PictureSource] | PictureSource | None) -> tuple[Picture, ...]:
    if isinstance(given, Iterable) and not isinstance(given, str | bytes):
        return tuple(map(_picture, given))
    return () if given is None else (_picture(given),)


def _picture(source: object) -> Picture:
    if isinstance(source, Image):
        return picture_of(source)
    if isinstance(source, bytes):
        return read_picture(source)
    if isinstance(source, str | os.PathLike):
        return open_picture(os.fspath(source))
    raise InputError(f"A picture is a file, its bytes or a Pillow image, not {quoted(source)}.")
