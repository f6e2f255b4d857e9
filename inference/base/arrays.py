"""Results leave the model as NumPy arrays."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from torch import Tensor

Array = NDArray[Any]


def to_numpy(tensor: Tensor) -> Array:
    return (tensor.float() if tensor.is_floating_point() else tensor).cpu().numpy()


def to_host(*tensors: Tensor | None) -> list[Any]:
    """All of a request's results in one copy, since each copy makes the host wait for a GPU.

    A tensor with no axes arrives as a plain number, and None stays None. Whole numbers travel as
    float32, which holds them exactly up to 16 million.
    """
    import torch

    flat = [x.flatten().float() for x in tensors if x is not None]
    parcel, start = to_numpy(torch.cat(flat)) if flat else np.empty(0), 0
    arrived: list[Any] = []
    for tensor in tensors:
        if tensor is None:
            arrived.append(None)
            continue
        array = parcel[start : start + tensor.numel()].reshape(tensor.shape)
        if not tensor.is_floating_point():
            array = array.astype(bool if tensor.dtype == torch.bool else np.int64)
        arrived.append(array if array.ndim else array.item())
        start += tensor.numel()
    return arrived


def to_host_by_name(**tensors: Tensor | None) -> dict[str, Any]:
    return dict(zip(tensors, to_host(*tensors.values()), strict=True))


def precise(tensor: Tensor) -> Tensor:
    """In float64, except on Apple's GPUs, which have none."""
    return tensor.float() if tensor.is_mps else tensor.double()


def softmax(scores: Array) -> Array:
    """Turn scores into shares that add up to 1. Subtracting the best avoids overflow."""
    powers: Array = np.exp(scores - scores.max(axis=-1, keepdims=True).astype(np.float64))
    powers /= powers.sum(axis=-1, keepdims=True)
    return powers


def largest(values: Array, count: int) -> list[int]:
    """Indices of the `count` largest values, largest first."""
    count = min(count, len(values))
    chosen = np.sort(np.argpartition(-values, count - 1)[:count])
    return [int(i) for i in chosen[np.argsort(-values[chosen], kind="stable")]]


def shared_prefix(a: Sequence[object], b: Sequence[object]) -> int:
    """How many items two sequences have in common at their start."""
    if a == b[: len(a)]:  # the usual case, and much quicker than the search
        return len(a)
    pairs = enumerate(zip(a, b, strict=False))
    return next((i for i, (x, y) in pairs if x != y), min(len(a), len(b)))


def window(centre: int, total: int, size: int) -> range:
    """At most `size` consecutive indices out of `total`, mostly before `centre`."""
    stop = min(total, max(centre + 1 + size // 4, size))
    return range(max(0, stop - size), stop)
