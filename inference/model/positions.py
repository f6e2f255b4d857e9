"""Where tokens stand: which keys a query may see, and how far RoPE turns it."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

import torch
from torch import Tensor

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Rope:
    frequencies: Tensor  # [pair]: radians a pair turns for each position
    magnitude: float = 1.0  # long-context schemes also lengthen the vectors

    def cos_sin(self, positions: Tensor) -> tuple[Tensor, Tensor]:
        angles = positions[:, None] * self.frequencies  # [token, pair]
        return angles.cos() * self.magnitude, angles.sin() * self.magnitude


def rotate(vectors: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """Read dimensions i and i + pairs as a point (x, y), and turn it about the origin."""
    pairs = cos.shape[-1]  # d_head / 2, unless the model leaves the rest of each head unturned
    x, y, rest = vectors.tensor_split([pairs, 2 * pairs], dim=-1)
    turned = torch.cat([x * cos - y * sin, x * sin + y * cos, rest], dim=-1)
    return turned.type_as(vectors)  # [head, token, d_head]


def causal_mask(rows: Tensor, n_keys: int, window: int | None = None) -> Tensor:
    """0 where a query may look (itself and earlier tokens), minus infinity elsewhere."""
    back = rows[:, None] - torch.arange(n_keys, device=rows.device)  # [query, key]
    visible = (back >= 0) & (back < (window or n_keys))  # a sliding window hides old tokens too
    return torch.zeros_like(back, dtype=torch.float32).masked_fill(~visible, -torch.inf)


@dataclass(frozen=True)
class Positions:
    """The tokens of one pass. Layers that are alike share one mask and one set of angles."""

    rows: Tensor  # [token]: where they stand in the text, counted from 0
    n_keys: int
    first: int = 0  # the position of the text's first token
    are_last: bool = False  # the rows are the text's last ones, in order
    _made: dict[Hashable, Any] = field(default_factory=dict)

    @staticmethod
    def after(known: int, count: int, device: torch.device, first: int = 0) -> "Positions":
        """Of `count` new tokens that follow `known` earlier ones."""
        rows = torch.arange(known, known + count, device=device)
        return Positions(rows, known + count, first, are_last=True)

    @property
    def numbers(self) -> Tensor:
        """[token]: the positions that the model is told."""
        return self.rows + self.first if self.first else self.rows

    def mask(self, window: int | None) -> Tensor:
        return self.once(window, lambda: causal_mask(self.rows, self.n_keys, window))

    def cos_sin(self, rope: Rope) -> tuple[Tensor, Tensor]:
        return self.once(rope, lambda: rope.cos_sin(self.numbers))

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        if key not in self._made:
            self._made[key] = make()
        return cast(T, self._made[key])
