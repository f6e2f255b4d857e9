"""A smaller KV cache: round each vector to a few bits a value."""

from functools import cache

import torch
from torch import Tensor


def round_vectors(x: Tensor, bits: int) -> Tensor:
    """Snap each value to one of 2^bits even levels between its vector's lowest and highest."""
    low = x.amin(dim=-1, keepdim=True)  # stored with the vector
    step = (x.amax(dim=-1, keepdim=True) - low) / (2**bits - 1)  # stored with the vector
    levels = ((x - low) / step.clamp(min=1e-30)).round()  # whole numbers of `bits` bits
    rounded: Tensor = low + levels * step
    return rounded


def round_rotated(x: Tensor, bits: int) -> Tensor:
    """Turn first, so that a few huge values are spread over all dimensions; turn back after."""
    rotation = random_rotation(x.shape[-1], x.device)  # [d_head, d_head]
    return (round_vectors(x.float() @ rotation, bits) @ rotation.T).type_as(x)


@cache
def random_rotation(size: int, device: torch.device) -> Tensor:
    """The same on every machine and device: it is drawn on the CPU from a fixed seed."""
    noise = torch.randn(size, size, generator=torch.Generator().manual_seed(0), device="cpu")
    q, r = torch.linalg.qr(noise)
    rotation: Tensor = (q * r.diagonal().sign()).to(device)
    return rotation
