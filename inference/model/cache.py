"""The KV cache: each layer's keys and values, one row a token. Rows are never rewritten."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from torch import Tensor

SPARE = 32  # rows of room for the next steps, so that most of them copy nothing


class Rows:
    """A tensor [..., token, width] that grows along its token axis."""

    def __init__(self, start: Tensor | None = None) -> None:
        self._buffer = start
        self.length = 0 if start is None else start.shape[-2]

    @property
    def filled(self) -> Tensor:
        assert self._buffer is not None, "no rows yet"
        return self._buffer.narrow(-2, 0, self.length)

    @property
    def reserved_bytes(self) -> int:
        return 0 if self._buffer is None else self._buffer.untyped_storage().nbytes()

    def append(self, rows: Tensor) -> Tensor:
        count = rows.shape[-2]
        self.reserve(rows, rows.shape).narrow(-2, self.length, count).copy_(rows)
        self.length += count
        return self.filled

    def reserve(self, like: Tensor, shape: Sequence[int]) -> Tensor:
        """The whole tensor, once it has room for new rows of this shape."""
        *others, count, width = shape
        if not self.has_room(self.length + count):
            self.move_to(like.new_empty(*others, self.length + count + SPARE, width))
        assert self._buffer is not None
        return self._buffer

    def spare(self, count: int) -> Tensor:
        """Where the next rows will go, if room has been made for them."""
        assert self._buffer is not None
        return self._buffer.narrow(-2, self.length, count)

    def has_room(self, total: int) -> bool:
        return self._buffer is not None and total <= self._buffer.shape[-2]

    def move_to(self, larger: Tensor) -> None:
        if self.length:
            larger[..., : self.length, :] = self.filled
        self._buffer = larger

    def first(self, n: int) -> "Rows":
        """The first n rows, shared. They have no spare room, so growing them makes a copy."""
        return Rows(self.filled[..., :n, :]) if self.length else Rows()


@dataclass(frozen=True)
class State:
    """What a linear-attention layer keeps instead. Its size does not depend on the text."""

    matrix: Tensor  # [head, d_key, d_value]
    recent: Tensor  # [token, channel]: the last few inputs of its convolution


@dataclass
class LayerCache:
    keys: Rows = field(default_factory=Rows)  # [kv_head, token, d_head]
    values: Rows = field(default_factory=Rows)  # [kv_head, token, d_head]
    state: State | None = None

    def extend(self, k: Tensor, v: Tensor) -> tuple[Tensor, Tensor]:
        """Store the new tokens' keys and values, and return those of all tokens so far."""
        return self.keys.append(k), self.values.append(v)


@dataclass
class KVCache:
    layers: list[LayerCache]
    length: int = 0  # tokens
    slab: Tensor | None = None  # [layer, K or V, kv_head, token, d_head] once room is reserved

    @property
    def nbytes(self) -> int:
        """Bytes of the filled K and V entries, read off the tensors."""
        return sum(rows.filled.nbytes for rows in self.all_rows() if rows.length)

    @property
    def state_bytes(self) -> int:
        return sum(layer.state.matrix.nbytes for layer in self.layers if layer.state)

    def move_to(self, slab: Tensor, layers: Sequence[int]) -> None:
        """Keep these layers' rows in one tensor, where a batch can reach them all at once."""
        for layer, (keys, values) in zip(layers, slab, strict=True):
            self.layers[layer].keys.move_to(keys)
            self.layers[layer].values.move_to(values)
        self.slab = slab

    def all_rows(self) -> list[Rows]:
        return [rows for layer in self.layers for rows in (layer.keys, layer.values)]

    def first(self, n: int) -> "KVCache":
        """Rows can be cropped. A state cannot forget its last tokens, so it is left out."""
        whole = n == self.length
        layers = [
            LayerCache(layer.keys.first(n), layer.values.first(n), layer.state if whole else None)
            for layer in self.layers
        ]
        return KVCache(layers, n)
