"""The one description of a device, and the roofline: the least time that it needs for some work."""

from dataclasses import dataclass, replace

from inference.base.errors import InputError, quoted

MIB = 2**20
PER_MACHINE = 8  # GPUs
NETWORK = 50e9  # bytes per second that a GPU can send to another machine


@dataclass(frozen=True)
class Cost:
    bytes: float = 0  # moved between memory and the processor
    flops: float = 0

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(self.bytes + other.bytes, self.flops + other.flops)

    def times(self, factor: float) -> "Cost":
        return Cost(self.bytes * factor, self.flops * factor)


@dataclass(frozen=True)
class Device:
    memory: float  # bytes
    bandwidth: float  # bytes per second
    flops: float  # FLOP per second; for a GPU, dense and in 16 bits
    link: float = 450e9  # bytes per second that it can send to other devices
    fp8_flops: float | None = None  # None if it cannot multiply 8-bit floats
    fp4_flops: float | None = None

    def multiplying_in(self, bits: int) -> "Device":
        """At its speed for such numbers. Those that it cannot multiply, it widens first."""
        flops = {8: self.fp8_flops, 4: self.fp4_flops}.get(bits)
        return replace(self, flops=flops) if flops else self

    def seconds(self, work: Cost) -> float:
        """Work can be no quicker than moving its bytes, nor than doing its arithmetic."""
        return max(work.bytes / self.bandwidth, work.flops / self.flops)

    def limit(self, work: Cost) -> str:
        is_moving = work.bytes / self.bandwidth >= work.flops / self.flops
        return "memory" if is_moving else "arithmetic"


DEVICES = {  # memory as the device reports it; the rest are the makers' figures
    "H100 SXM": Device(81_559 * MIB, 3.35e12, 989e12, 450e9, 1979e12),
    "H200": Device(143_771 * MIB, 4.8e12, 989e12, 450e9, 1979e12),
    "B200": Device(184_320 * MIB, 7.7e12, 2250e12, 900e9, 4500e12, 9000e12),
    "A100 80 GB": Device(81_920 * MIB, 2.039e12, 312e12, 300e9),
    "RTX 4090": Device(24_564 * MIB, 1.008e12, 165e12, 32e9, 330e12),
    "L4": Device(23_034 * MIB, 0.3e12, 121e12, 32e9, 242e12),
}
LAPTOP = Device(16e9, 50e9, 500e9)  # round, illustrative figures


def device_name(typed: str) -> str:
    """The name in `DEVICES`, from any case and spacing, or from its first word, as in `h100`."""
    wanted = "".join(str(typed).lower().split())
    for name in DEVICES:
        if wanted in (name.lower().replace(" ", ""), name.lower().split()[0]):
            return name
    raise InputError(f"There is no GPU {quoted(typed)}. Choose one of: {', '.join(DEVICES)}.")
