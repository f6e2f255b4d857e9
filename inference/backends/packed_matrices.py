"""A matrix, stored in whichever way multiplies fastest. Every way keeps its values exactly.

Decoding is limited by reading the weights. Most models are published with 16 bits a weight, and
widening those to float32 only appends zeros. Such a matrix stays in 16 bits, and is widened as it
is read. Activations, products and sums are float32 in every case.

The packed forms use operators that are private to torch, so each must first pass a trial.
"""

import math
from collections.abc import Sequence
from functools import cache
from itertools import accumulate, pairwise
from typing import ClassVar

import torch
from torch import Tensor

from inference.backends import kernels
from inference.model.linear import Linear


class OneDnnLinear(Linear):
    """The matrix as it came. One call multiplies and adds the bias, with oneDNN if that works."""

    def __call__(self, x: Tensor) -> Tensor:
        return kernels.linear(x, self.weight, self.bias)


class PackedLinear(Linear):
    """Only a page that shows the weights has them unpacked."""

    bytes_spared = 0  # against float32

    def __init__(self, weight: Tensor, bias: Tensor | None, keep_plain: bool = False) -> None:
        self._bias, self._d_out = bias, len(weight)
        self._plain = weight if keep_plain else None
        self._pack(weight)

    @property
    def weight(self) -> Tensor:
        return self.unpacked() if self._plain is None else self._plain

    @property
    def bias(self) -> Tensor | None:
        return self._bias

    @property
    def d_out(self) -> int:
        return self._d_out

    def unpacked(self) -> Tensor:
        raise NotImplementedError

    def _pack(self, weight: Tensor) -> None:
        raise NotImplementedError


class Reordered(PackedLinear):
    """In the order in which oneDNN reads it."""

    def _pack(self, weight: Tensor) -> None:
        self._packed: Tensor = torch.ops.mkldnn._reorder_linear_weight(weight, 32)

    def __call__(self, x: Tensor) -> Tensor:
        return kernels.onednn_linear(x, self._packed, self._bias)

    def unpacked(self) -> Tensor:
        return self._packed.to_dense()


class Float16(PackedLinear):
    """In float16, times a power of two that brings the smallest values into its range."""

    def _pack(self, weight: Tensor) -> None:
        scale = _scale(weight)
        self._packed = torch.ops.quantized.linear_prepack_fp16(weight * scale, self._bias)
        self._unscale = weight.new_tensor(1 / scale)
        self._multiply = torch.ops.quantized.linear_dynamic_fp16.default
        self.bytes_spared = 2 * weight.numel()

    def __call__(self, x: Tensor) -> Tensor:
        # Otherwise torch searches the packed matrix for overrides, which ends in a C++ exception
        # on every call and makes a decode step a quarter slower.
        with torch._C.DisableTorchFunction():
            out: Tensor = self._multiply(x * self._unscale, self._packed)
        return out

    def unpacked(self) -> Tensor:
        scaled: Tensor = torch.ops.quantized.linear_unpack_fp16(self._packed)[0]
        return scaled * self._unscale

    @staticmethod
    def holds(weight: Tensor) -> bool:
        scale = _scale(weight)
        pieces = (weight[at : at + 256] * scale for at in range(0, len(weight), 256))
        return all(torch.equal(piece.half().float(), piece) for piece in pieces)


def packed_linear(weight: Tensor, bias: Tensor | None, keep_plain: bool = False) -> Linear:
    if weight.is_cpu and weight.dtype == torch.float32:
        if _works(Float16) and Float16.holds(weight):
            return Float16(weight, bias, keep_plain)
        if _works(Reordered):
            return Reordered(weight, bias, keep_plain)
    return OneDnnLinear(weight, bias)


class RowsOf(Linear):
    """Some rows of a matrix that is stored, and usually multiplied, as a whole."""

    _last_unpacked: ClassVar[tuple[Linear, Tensor] | None] = None

    def __init__(self, whole: Linear, rows: slice, has_bias: bool) -> None:
        self.whole, self._rows, self._has_bias = whole, rows, has_bias
        self.bytes_spared = getattr(whole, "bytes_spared", 0) * self.d_out // whole.d_out

    def __call__(self, x: Tensor) -> Tensor:
        return self.whole(x)[..., self._rows]

    @property
    def weight(self) -> Tensor:
        """The parts of a matrix are usually asked for in a row, and it is unpacked only once."""
        if not isinstance(self.whole, PackedLinear):
            return self.whole.weight[self._rows]
        known = RowsOf._last_unpacked
        if known is None or known[0] is not self.whole:
            known = RowsOf._last_unpacked = (self.whole, self.whole.weight)
        return known[1][self._rows]

    @property
    def bias(self) -> Tensor | None:
        bias = self.whole.bias
        return bias[self._rows] if self._has_bias and bias is not None else None

    @property
    def d_out(self) -> int:
        return int(self._rows.stop - self._rows.start)


def packed_together(matrices: Sequence[Linear]) -> list[Linear]:
    """Matrices that read the same input, stacked so that one product serves them all."""
    weights = [x.weight for x in matrices]
    biases = [weights[0].new_zeros(x.d_out) if x.bias is None else x.bias for x in matrices]
    has_bias = any(x.bias is not None for x in matrices)
    whole = packed_linear(torch.cat(weights), torch.cat(biases) if has_bias else None)
    if isinstance(whole, Reordered) and all(map(Float16.holds, weights)):  # with a scale each
        return [packed_linear(x.weight, x.bias) for x in matrices]
    edges = pairwise(accumulate((x.d_out for x in matrices), initial=0))
    each = zip(matrices, edges, strict=True)
    return [RowsOf(whole, slice(*edge), x.bias is not None) for x, edge in each]


def joined_matrix(*matrices: Linear | None) -> Linear | None:
    """The whole that `packed_together` made of these, unless one has been replaced since."""
    wholes = [x.whole for x in matrices if isinstance(x, RowsOf)]
    return wholes[0] if len(wholes) == len(matrices) else None


def _scale(weight: Tensor) -> float:
    low, high = weight.aminmax()
    exponent = math.frexp(max(-float(low), float(high)))[1]
    return math.ldexp(1, min(16 - exponent, 24))  # float16 ends just below 2^16


@cache
def _works(kind: type[PackedLinear]) -> bool:
    if torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"):
        return False
    weight = torch.tensor([[3.0, -(2.0**-36), 0.0], [0.5, 255 / 128, -1.0]], device="cpu")
    x = weight + 2.0**-20  # needs more digits than float16 has
    try:
        matrix = kind(weight, weight[:, 0].clone())
        error = (matrix(x) - (x @ weight.T + weight[:, 0])).abs().max()
        return torch.equal(matrix.unpacked(), weight) and bool(error < 2e-6)
    except (AttributeError, RuntimeError):
        return False
