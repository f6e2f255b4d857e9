"""A cached property for what belongs to one visitor, and may have to wait for the engine."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import cached_property
from typing import Any, TypeVar

T = TypeVar("T")


class own_property(cached_property[T]):
    """Python 3.11 has one lock for all instances, so visitors would wait for one another."""

    def __init__(self, func: Callable[[Any], T]) -> None:
        super().__init__(func)
        self.lock = nullcontext()
