"""A matrix, stored in whichever way multiplies fastest. Every way keeps its values exactly.

Decoding is limited by reading the weights. Most models are published with 16 bits a weight, and
widening those to float32 only appends zeros. Such a matrix stays in 16 bits, and is widened as it
is read. Activations, products and sums are float32 in every case.

The packed forms use operators that are private to torch, so each must first pass a trial.
"""

import math
from functools import cache

import torch
from torch import Tensor

from inference.model import kernels


class Product:
    """`x @ weight.T + bias`, on the matrix as it came."""

    value_bytes = 4

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        self._weight, self.bias = weight, bias

    def __call__(self, x: Tensor) -> Tensor:
        return kernels.linear(x, self._weight, self.bias)

    def weight(self) -> Tensor:
        return self._weight


class Reordered(Product):
    """In the order in which oneDNN reads it."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__(torch.ops.mkldnn._reorder_linear_weight(weight, 32), bias)

    def __call__(self, x: Tensor) -> Tensor:
        return kernels.onednn_linear(x, self._weight, self.bias)

    def weight(self) -> Tensor:
        return self._weight.to_dense()


class Narrow(Product):
    """In float16, times a power of two that brings the smallest values into its range."""

    value_bytes = 2

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        self.scale, self.bias = _scale(weight), bias
        self.packed = torch.ops.quantized.linear_prepack_fp16(weight * self.scale, bias)
        self._unscale = weight.new_tensor(1 / self.scale)
        self._multiply = torch.ops.quantized.linear_dynamic_fp16.default

    def __call__(self, x: Tensor) -> Tensor:
        out: Tensor = self._multiply(x * self._unscale, self.packed)
        return out

    def weight(self) -> Tensor:
        scaled: Tensor = torch.ops.quantized.linear_unpack_fp16(self.packed)[0]
        return scaled * self._unscale

    @staticmethod
    def holds(weight: Tensor) -> bool:
        scale = _scale(weight)
        pieces = (weight[at : at + 256] * scale for at in range(0, len(weight), 256))
        return all(torch.equal(piece.half().float(), piece) for piece in pieces)


def fastest(weight: Tensor, bias: Tensor | None) -> Product:
    if not weight.is_cpu or weight.dtype != torch.float32:
        return Product(weight, bias)
    if _works(Narrow) and Narrow.holds(weight):
        return Narrow(weight, bias)
    return (Reordered if _works(Reordered) else Product)(weight, bias)


def _scale(weight: Tensor) -> float:
    low, high = weight.aminmax()
    exponent = math.frexp(max(-float(low), float(high)))[1]
    return math.ldexp(1, min(16 - exponent, 24))  # float16 ends just below 2^16


@cache
def _works(kind: type[Product]) -> bool:
    if torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"):
        return False
    weight = torch.tensor([[3.0, -(2.0**-36), 0.0], [0.5, 255 / 128, -1.0]], device="cpu")
    x = weight + 2.0**-20  # needs more digits than float16 has
    try:
        product = kind(weight, weight[:, 0].clone())
        error = (product(x) - (x @ weight.T + weight[:, 0])).abs().max()
        return torch.equal(product.weight(), weight) and bool(error < 2e-6)
    except (AttributeError, RuntimeError):
        return False
