"""Where tokens stand: which keys a query may see, and how far RoPE turns it."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Rope:
    frequencies: Tensor  # [d_head / 2]: radians a pair turns for each position
    magnitude: float = 1.0  # long-context schemes also lengthen the vectors

    def turns(self, positions: Tensor) -> tuple[Tensor, Tensor]:
        angles = positions[:, None] * self.frequencies  # [token, d_head / 2]
        return angles.cos() * self.magnitude, angles.sin() * self.magnitude


def rotate(vectors: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """Read dimensions i and i + d/2 as a point (x, y), and turn it about the origin."""
    x, y = vectors.chunk(2, dim=-1)  # each [head, token, d_head / 2]
    return torch.cat([x * cos - y * sin, x * sin + y * cos], dim=-1)  # [head, token, d_head]


def causal_mask(rows: Tensor, n_keys: int) -> Tensor:
    """0 where a query may look (itself and earlier tokens), minus infinity elsewhere."""
    keys = torch.arange(n_keys, device=rows.device)
    return torch.where(keys <= rows[:, None], 0.0, -torch.inf)  # [query, key]


@dataclass(frozen=True)
class Places:
    """What every layer needs to know about the tokens of one pass."""

    mask: Tensor  # [query, key]
    turns: tuple[Tensor, Tensor] | None  # RoPE's cos and sin, if the model has RoPE
