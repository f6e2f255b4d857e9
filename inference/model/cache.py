"""The KV cache: each layer's keys and values, one row a token. Later tokens change no row."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from torch import Tensor

from inference.model.positions import Positions
from inference.model.tap import Tap

SPARE = 32  # rows kept free for the next steps, so that most of them copy nothing
Read = Callable[..., Tensor]  # the step of a layer in which new tokens read earlier ones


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
    def capacity(self) -> int:
        return 0 if self._buffer is None else self._buffer.shape[-2]

    @property
    def reserved_bytes(self) -> int:
        return 0 if self._buffer is None else self._buffer.untyped_storage().nbytes()

    def append(self, rows: Tensor) -> Tensor:
        *others, count, width = rows.shape
        if self.length + count > self.capacity:
            self.move_to(rows.new_empty(*others, self.length + count + SPARE, width))
        assert self._buffer is not None
        self._buffer.narrow(-2, self.length, count).copy_(rows)
        self.length += count
        return self.filled

    def truncate(self, length: int) -> None:
        self.length = min(self.length, length)

    def move_to(self, larger: Tensor) -> None:
        if self.length:
            larger[..., : self.length, :] = self.filled
        self._buffer = larger

    def first(self, n: int) -> "Rows":
        """The first n rows, shared. They have no spare rows, so growing them makes a copy."""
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

    def for_each_text(
        self, read: Read, inputs: Sequence[Tensor], positions: Positions, tap: Tap
    ) -> Tensor:
        """This cache holds one text. The cache of a batch calls `read` for each of its texts."""
        return read(*inputs, positions, self, tap)


@dataclass
class KVCache:
    layers: list[LayerCache]
    slab: Tensor | None = None  # [layer, K or V, kv_head, token, d_head], after `move_to`
    version: object = field(default_factory=object)  # stays the same while rows are only added

    @property
    def length(self) -> int:
        """How many tokens it holds."""
        return max(layer.keys.length for layer in self.layers)

    @property
    def nbytes(self) -> int:
        """Bytes of the filled K and V entries, read off the tensors."""
        return sum(rows.filled.nbytes for rows in self._all_rows() if rows.length)

    @property
    def state_bytes(self) -> int:
        return sum(layer.state.matrix.nbytes for layer in self.layers if layer.state)

    def move_to(self, slab: Tensor, layers: Sequence[int]) -> None:
        """Keep these layers' rows in one tensor, where one copy can reach them all."""
        for layer, (keys, values) in zip(layers, slab, strict=True):
            self.layers[layer].keys.move_to(keys)
            self.layers[layer].values.move_to(values)
        self.slab = slab

    def append_token(self, rows: Tensor) -> None:
        """Store one token for all layers at once: [layer, K or V, kv_head, d_head]."""
        assert self.slab is not None
        self.slab[:, :, :, self.length] = rows
        for each in self._all_rows():
            each.length += each.capacity > 0  # a linear layer has no rows

    def truncate(self, length: int) -> None:
        """Forget the later tokens. A state cannot do that, so it is dropped."""
        self.version = object()
        for layer in self.layers:
            layer.keys.truncate(length)
            layer.values.truncate(length)
            layer.state = None

    def first(self, n: int) -> "KVCache":
        """A cache of the first n tokens that shares their rows. It has states only if n is all."""
        is_all = n == self.length
        return KVCache(
            [
                LayerCache(x.keys.first(n), x.values.first(n), x.state if is_all else None)
                for x in self.layers
            ]
        )

    def _all_rows(self) -> list[Rows]:
        return [rows for layer in self.layers for rows in (layer.keys, layer.values)]
