"""How a model's weights are stored: the bits that each part takes, scales included."""

from collections.abc import Mapping
from dataclasses import dataclass

from inference.run.weight_formats import BLOCK, block_bytes

PROJECTIONS, FFN, EXPERTS, HEAD = "Projections", "FFN", "Experts", "Output head"
EMBEDDINGS = "Embeddings"  # and the little else that lies outside the layers and the head
IN_LAYERS = (PROJECTIONS, FFN, EXPERTS)


@dataclass(frozen=True)
class Format:
    """A way to store one matrix."""

    bits: float  # per weight, with its share of the scales
    arithmetic: int = 16  # the bits in which it is multiplied. Most formats are widened first


FORMATS = {
    "bf16": Format(16),
    "fp8": Format(8 + 32 / 128**2, arithmetic=8),  # a float32 scale for 128 × 128 weights
    "int4": Format(4 + (16 + 4) / 128),  # a float16 scale and a zero point for 128, as in AWQ
    "mxfp4": Format(4 + 8 / 32),  # an 8-bit exponent for 32
    "q8_0": Format(8 * block_bytes(8) / BLOCK),
    "q4_0": Format(8 * block_bytes(4) / BLOCK),
}


@dataclass(frozen=True)
class Weights:
    """A part may mix quantized matrices with norms and routers, so its bits are an average."""

    name: str = "bf16"
    nominal_bits: int = 16  # of a quantized weight, without its scale
    parts: tuple[tuple[str, Format], ...] = ()  # a part that is missing keeps 16 bits

    def of(self, part: str) -> Format:
        return dict(self.parts).get(part, FORMATS["bf16"])

    @classmethod
    def uniform(cls, bits: int) -> "Weights":
        """Every parameter in so many bits, without scales. No published model is this small."""
        parts = tuple((part, Format(bits)) for part in (*IN_LAYERS, HEAD, EMBEDDINGS))
        return cls() if bits == 16 else cls(f"{bits}-bit", bits, parts)

    @classmethod
    def quantized(cls, name: str, shares: Mapping[str, float]) -> "Weights":
        """`shares` says how much of each part lies in matrices that can be quantized."""
        bits, arithmetic = FORMATS[name].bits, FORMATS[name].arithmetic
        parts = tuple(
            (part, Format(share * bits + (1 - share) * 16, arithmetic))
            for part, share in shares.items()
        )
        return cls() if bits == 16 else cls(name, int(bits), parts)
