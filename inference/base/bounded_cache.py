"""A cache bounded in bytes."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


class BoundedCache(Generic[K, V]):
    """Drops the least recently used entries to stay in budget. The newest always stays."""

    def __init__(self, budget: int, size_of: Callable[[V], int]) -> None:
        self._budget = budget
        self._size_of = size_of
        self._entries: OrderedDict[K, tuple[V, int]] = OrderedDict()
        self.nbytes = 0

    def get(self, key: K) -> V | None:
        if key not in self._entries:
            return None
        self._entries.move_to_end(key)
        return self._entries[key][0]

    def put(self, key: K, value: V) -> V:
        self.drop(key)
        size = self._size_of(value)
        self.evict_for(size)
        self._entries[key] = (value, size)
        self.nbytes += size
        return value

    def evict_for(self, size: int) -> None:
        """Drop entries until one of this size fits."""
        while self._entries and self.nbytes + size > self._budget:
            self.drop(next(iter(self._entries)))

    def raise_budget(self, budget: int) -> None:
        self._budget = max(self._budget, budget)

    def drop(self, key: K) -> None:
        if key in self._entries:
            self.nbytes -= self._entries.pop(key)[1]

    def items(self) -> list[tuple[K, V]]:
        return [(key, value) for key, (value, _) in self._entries.items()]
