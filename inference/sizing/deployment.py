"""A model on one or several devices: what each holds, and the least time that a pass can take."""

import math
from dataclasses import dataclass, replace

from inference.sizing.devices import Cost, Device
from inference.sizing.size import Size
from inference.sizing.work import (
    ACTIVATION_BYTES,
    EXPERTS,
    FULL,
    LINEAR,
    PROJECTIONS,
    Pass,
    work_of,
)

PARALLELISMS = ("tensor", "pipeline", "expert")
ALLOWANCE = 0.1  # of a device's memory, for activations, buffers and the runtime
MOST_DEVICES = 1024
LINK = "Interconnect"


@dataclass(frozen=True)
class Part:
    """One part of a pass, on the device that has the most of it to do."""

    name: str
    bytes: float
    flops: float
    seconds: float
    limit: str  # "memory", "arithmetic" or "link"


def on_device(name: str, work: Cost, device: Device) -> Part:
    return Part(name, work.bytes, work.flops, device.seconds(work), device.limit(work))


@dataclass(frozen=True)
class Step:
    parts: tuple[Part, ...]
    tokens: float  # that it makes (decode) or takes in (prefill), over the whole batch

    @property
    def seconds(self) -> float:
        return sum(part.seconds for part in self.parts)

    @property
    def tokens_per_second(self) -> float:
        return self.tokens / self.seconds

    @property
    def bottleneck(self) -> Part:
        return max(self.parts, key=lambda part: part.seconds)


@dataclass(frozen=True)
class Memory:
    """Bytes on the fullest device."""

    weights: float
    cache: float
    state: float
    allowance: float

    @property
    def total(self) -> float:
        return self.weights + self.cache + self.state + self.allowance


@dataclass(frozen=True)
class Deployment:
    """All times are lower bounds, and so all speeds are upper bounds."""

    size: Size
    device: Device
    context: int
    batch: int = 1
    weight_bits: int = 16
    cache_bits: int = 16
    n_devices: int = 1
    parallelism: str = "tensor"
    allowance: float = ALLOWANCE

    def share(self, pieces: int) -> float:
        """The largest share that one device gets of so many pieces, which cannot be cut further."""
        return math.ceil(pieces / self.n_devices) / pieces

    @property
    def heads(self) -> tuple[int, int, int]:
        """Query heads, KV heads, and the heads of linear attention."""
        layers = list(zip(self.size.layers, self.size.shape.layers, strict=True))
        cached = next((shape for kept, shape in layers if kept.values_per_token), layers[0][1])
        linear = next((shape.heads for kept, shape in layers if kept.state_bytes), 1)
        return cached.heads, cached.kv_heads, linear

    @property
    def cache_copies(self) -> float:
        """With more devices than KV heads, several devices keep the same head."""
        return max(1, self.n_devices / self.heads[1]) if self.parallelism == "tensor" else 1

    @property
    def group(self) -> int:
        """The sequences that a device works on at once. Only tensor parallelism takes all."""
        is_dealt = self.parallelism != "tensor"
        return math.ceil(self.batch / self.n_devices) if is_dealt else self.batch

    @property
    def memory(self) -> Memory:
        size, layers, (heads, kv_heads, linear) = self.size, self.size.shape.layers, self.heads
        projections, experts = sum(x.projections for x in layers), sum(x.experts for x in layers)
        if self.parallelism == "tensor":
            rest = (size.parameters - projections) / self.n_devices
            held = projections * self.share(heads) + rest
            caches, states = self.batch * self.share(kv_heads), self.batch * self.share(linear)
        elif self.parallelism == "pipeline":
            in_layers = projections + experts + sum(x.ffn for x in layers)
            ends = size.parameters - in_layers  # embeddings on the first device, head on the last
            ends = ends if self.n_devices == 1 else max(size.shape.head, ends - size.shape.head)
            held = in_layers * self.share(len(layers)) + ends
            caches = states = self.batch * self.share(len(layers))
        else:
            held = size.parameters - experts + experts * self.share(size.shape.n_experts or 1)
            caches = states = self.group
        cache = size.sequence_bytes(self.context, self.cache_bits) - size.state_bytes
        return Memory(
            held * self.weight_bits / 8,
            caches * cache,
            states * size.state_bytes,
            self.allowance * self.device.memory,
        )

    @property
    def fits(self) -> bool:
        return self.memory.total <= self.device.memory

    @property
    def largest_batch(self) -> int:
        """With the allowance kept free. For the weights alone, replace the allowance with 0."""
        one = replace(self, batch=1).memory
        room = self.device.memory - one.weights - one.allowance
        per_device = max(0, math.floor(room / (one.cache + one.state)))
        return per_device * (self.n_devices if self.parallelism == "expert" else 1)

    @property
    def splits_evenly(self) -> bool:
        """Servers split a layer only between a number of devices that divides its heads."""
        return self.parallelism != "tensor" or self.heads[0] % self.n_devices == 0

    @property
    def fewest_devices(self) -> int | None:
        """None if no number is enough, because what every device must copy is too large."""
        pieces = {"tensor": self.heads[0], "pipeline": len(self.size.layers)}
        most = pieces.get(self.parallelism, max(self.batch, self.size.shape.n_experts))
        tried = (replace(self, n_devices=n) for n in range(1, min(most, MOST_DEVICES) + 1))
        return next((each.n_devices for each in tried if each.splits_evenly and each.fits), None)

    @property
    def decode_pass(self) -> Pass:
        return Pass(self.batch, 1, self.context, self.weight_bits, self.cache_bits)

    @property
    def prefill_pass(self) -> Pass:
        return replace(self.decode_pass, new=self.context, is_prefill=True)

    @property
    def decode(self) -> Step:
        """One new token for every sequence."""
        return Step(self.parts(self.decode_pass), self.batch)

    @property
    def prefill(self) -> Step:
        """One prompt as long as the context. Its seconds are the time to first token."""
        alone = replace(self, batch=1)
        return Step(alone.parts(alone.prefill_pass), self.context)

    def parts(self, one: Pass) -> tuple[Part, ...]:
        """In a pipeline, a group visits the devices in turn, which takes as long as on one."""
        work = work_of(self.size, replace(one, batch=self.group))
        if self.parallelism == "tensor":
            work = {name: self._slice(name, whole) for name, whole in work.items()}
        elif self.parallelism == "expert" and EXPERTS in work:
            read = self.size.shape.experts_read(one.batch * one.new)
            work[EXPERTS] = work_of(self.size, one)[EXPERTS].times(1 / min(read, self.n_devices))
        parts = [on_device(name, each, self.device) for name, each in work.items()]
        if sent := self.bytes_sent(self.group * one.new):
            parts.append(Part(LINK, sent, 0, sent / self.device.link, "link"))
        return tuple(parts)

    def _slice(self, name: str, whole: Cost) -> Cost:
        heads, kv_heads, linear = map(self.share, self.heads)
        if name == FULL:
            return Cost(whole.bytes * kv_heads, whole.flops * heads)
        return whole.times({PROJECTIONS: heads, LINEAR: linear}.get(name, 1 / self.n_devices))

    @property
    def exchanges(self) -> int:
        """How often in a pass a token waits for the interconnect."""
        if self.n_devices == 1 or self.parallelism == "pipeline":
            return min(self.n_devices, len(self.size.layers)) - 1
        layers = self.size.shape.layers
        return 2 * sum(self.parallelism == "tensor" or layer.experts > 0 for layer in layers)

    def bytes_sent(self, tokens: int) -> float:
        """What one device sends for so many tokens. In a pipeline: all hand-overs together."""
        shape, elsewhere = self.size.shape, (self.n_devices - 1) / self.n_devices
        vectors = {  # per token and exchange
            "tensor": 2 * elsewhere,  # an all-reduce goes round twice: to add up, and to hand out
            "pipeline": 1,
            "expert": shape.n_chosen * elsewhere,
        }[self.parallelism]
        return self.exchanges * tokens * vectors * shape.d_model * ACTIVATION_BYTES

    @property
    def bytes_per_step(self) -> int:
        """What all devices together move in their own memory, for one token of every sequence."""
        whole = work_of(self.size, self.decode_pass)
        if self.parallelism == "tensor":
            copied = whole.get(FULL, Cost()).bytes * (self.cache_copies - 1)
            return round(sum(work.bytes for work in whole.values()) + copied)
        total, (each, larger) = 0.0, divmod(self.batch, self.n_devices)
        for batch, n_groups in ((each + 1, larger), (each, self.n_devices - larger)):
            work = work_of(self.size, replace(self.decode_pass, batch=batch))
            if self.parallelism == "expert":  # each expert is read once, for all groups
                work.pop(EXPERTS, None)
            total += n_groups * sum(part.bytes for part in work.values())
        return round(total + whole.get(EXPERTS, Cost()).bytes * (self.parallelism == "expert"))

    def price_per_million(self, step: Step, price_per_hour: float) -> float:
        """Of tokens, at a price for one device. The devices are taken to be always busy."""
        return self.n_devices * price_per_hour / 3600 / step.tokens_per_second * 1e6
