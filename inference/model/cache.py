"""The KV cache: each layer's keys and values, one row a token. Rows are never rewritten."""

from dataclasses import dataclass, field
from typing import Protocol

from torch import Tensor


class Rows:
    """A tensor [..., token, width] that grows along its token axis."""

    def __init__(self, start: Tensor | None = None) -> None:
        self._buffer = start
        self.length = 0 if start is None else start.shape[-2]

    @property
    def filled(self) -> Tensor:
        assert self._buffer is not None, "no rows yet"
        return self._buffer[..., : self.length, :]

    @property
    def reserved_bytes(self) -> int:
        return 0 if self._buffer is None else self._buffer.untyped_storage().nbytes()

    def append(self, rows: Tensor) -> Tensor:
        length = self.length + rows.shape[-2]
        if self._buffer is None or length > self._buffer.shape[-2]:
            spare = 32  # room for the next steps, so that most of them copy nothing
            larger = rows.new_empty(*rows.shape[:-2], length + spare, rows.shape[-1])
            if self.length:
                larger[..., : self.length, :] = self.filled
            self._buffer = larger
        self._buffer[..., self.length : length, :] = rows
        self.length = length
        return self.filled

    def first(self, n: int) -> "Rows":
        """The first n rows, shared. They have no spare room, so growing them makes a copy."""
        return Rows(self.filled[..., :n, :])


class Past(Protocol):
    def extend(self, k: Tensor, v: Tensor) -> tuple[Tensor, Tensor]:
        """Take the new keys and values; give back all that attention may read."""


@dataclass
class LayerCache:
    keys: Rows = field(default_factory=Rows)  # [kv_head, token, d_head]
    values: Rows = field(default_factory=Rows)  # [kv_head, token, d_head]

    def extend(self, k: Tensor, v: Tensor) -> tuple[Tensor, Tensor]:
        """Store the new tokens' keys and values, and return those of all tokens so far."""
        return self.keys.append(k), self.values.append(v)


@dataclass
class KVCache:
    layers: list[LayerCache]

    @property
    def length(self) -> int:
        return self.layers[0].keys.length

    @property
    def nbytes(self) -> int:
        """Bytes of the filled entries, read off the tensors."""
        if not self.length:
            return 0
        return sum(layer.keys.filled.nbytes + layer.values.filled.nbytes for layer in self.layers)

    def first(self, n: int) -> "KVCache":
        return KVCache([LayerCache(c.keys.first(n), c.values.first(n)) for c in self.layers])
