"""What an architecture weighs, and what a device could do with it. All calculated."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class LayerMemory:
    """What one layer keeps for each sequence."""

    values_per_token: int = 0  # K and V together, or the latent that stands for them
    window: int | None = None  # a sliding window keeps only so many tokens
    state_bytes: int = 0  # a linear-attention layer keeps a float32 state of fixed size instead
    latent: bool = False


@dataclass(frozen=True)
class Size:
    model_type: str
    parameters: int
    active_parameters: int  # for one token, embeddings included
    window: int | None
    layers: tuple[LayerMemory, ...]
    architecture: str  # the class name
    fields: tuple[tuple[str, str], ...]  # of the config as it was written, each value as JSON
    parts: tuple[tuple[str, str, int], ...]  # (part, kind of matrix, parameters)
    matrices: tuple[
        tuple[str, int, int], ...
    ]  # in the layers: (kind, count, rows + columns of all)

    @property
    def kv_bytes_per_token(self) -> int:
        """At 16 bits a value, while no sliding window is full."""
        return 2 * sum(layer.values_per_token for layer in self.layers)

    @property
    def state_bytes(self) -> int:
        return sum(layer.state_bytes for layer in self.layers)

    def weight_bytes(self, bits: int) -> int:
        return self.parameters * bits // 8

    def sequence_bytes(self, context: int, bits: int) -> int:
        """The KV cache and any fixed state of one sequence."""
        kept = (min(context, x.window or context) * x.values_per_token for x in self.layers)
        return sum(kept) * bits // 8 + self.state_bytes


@dataclass(frozen=True)
class Device:
    memory: float  # bytes
    bandwidth: float  # bytes a second
    flops: float  # dense 16-bit FLOP a second


DEVICES = {  # the makers' figures
    "H100 SXM": Device(80e9, 3.35e12, 989e12),
    "H200": Device(141e9, 4.8e12, 989e12),
    "A100 80 GB": Device(80e9, 2.039e12, 312e12),
    "RTX 4090": Device(24e9, 1.008e12, 165e12),
    "L4": Device(24e9, 0.3e12, 121e12),
}


@dataclass(frozen=True)
class Serving:
    """A model on a device. Speeds are upper bounds, in tokens a second over the whole batch."""

    size: Size
    device: Device
    context: int
    batch: int
    weight_bits: int = 16
    cache_bits: int = 16

    @property
    def weight_bytes(self) -> int:
        return self.size.weight_bytes(self.weight_bits)

    @property
    def sequence_bytes(self) -> int:
        return self.size.sequence_bytes(self.context, self.cache_bits)

    @property
    def largest_batch(self) -> int:
        return max(0, math.floor((self.device.memory - self.weight_bytes) / self.sequence_bytes))

    @property
    def bytes_per_step(self) -> int:
        """A step reads the active weights once, and every sequence's cache."""
        active = self.size.active_parameters * self.weight_bits // 8
        return active + self.batch * self.sequence_bytes

    @property
    def bandwidth_limited(self) -> float:
        return self.batch * self.device.bandwidth / self.bytes_per_step

    @property
    def compute_limited(self) -> float:
        """A token takes a multiplication and an addition for each active parameter."""
        return self.device.flops / (2 * self.size.active_parameters)
