"""A model on one or several devices: what each holds, and the least time that a pass can take."""

import math
from dataclasses import dataclass, replace

from inference.sizing.devices import Cost, Device
from inference.sizing.size import Size
from inference.sizing.weights import EMBEDDINGS, EXPERTS, HEAD, PROJECTIONS, Weights
from inference.sizing.work import ACTIVATION_BYTES, FULL, RECURRENT, Pass, work_of

PARALLELISMS = ("tensor", "pipeline", "expert")
ALLOWANCE = 0.1  # of a device's memory, for activations, buffers and the runtime
MOST_DEVICES, MOST_USERS, MOST_TOKENS = 1024, 10**6, 10**8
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
    context: int  # the tokens of one sequence when it is finished
    batch: int = 1
    weights: Weights = Weights()  # noqa: RUF009 - it is frozen
    cache_bits: int = 16
    n_devices: int = 1
    parallelism: str = "tensor"
    allowance: float = ALLOWANCE
    output_tokens: int = 0  # so many of the context are generated, and the rest are the prompt

    @property
    def input_tokens(self) -> int:
        return self.context - self.output_tokens

    def share(self, pieces: int) -> float:
        """The largest share that one device gets of so many pieces, which cannot be cut further."""
        return math.ceil(pieces / self.n_devices) / pieces

    @property
    def heads(self) -> tuple[int, int, int]:
        """Query heads, KV heads, and the heads of a recurrent layer."""
        layers = list(self.size.kinds_of_layer)
        cached = next((shape for kept, shape in layers if kept.values_per_token), layers[0][1])
        linear = next((shape.heads for kept, shape in layers if kept.state_bytes), 1)
        return cached.heads, cached.kv_heads, linear

    @property
    def cache_share(self) -> float:
        """Of a KV cache, what one device keeps under tensor parallelism. A head cannot be cut."""
        kept = [
            (n * min(self.context, memory.window or self.context) * memory.values_per_token, shape)
            for (memory, shape), n in self.size.kinds_of_layer.items()
            if memory.values_per_token
        ]
        whole = sum(values for values, _ in kept)
        return sum(values * self.share(x.kv_heads) for values, x in kept) / whole if whole else 0

    @property
    def cache_copies(self) -> float:
        """With more devices than KV heads, several devices keep the same head."""
        return max(1, self.n_devices * self.cache_share) if self.parallelism == "tensor" else 1

    @property
    def group(self) -> int:
        """The sequences that a device works on at once. Only tensor parallelism takes all."""
        is_dealt = self.parallelism != "tensor"
        return math.ceil(self.batch / self.n_devices) if is_dealt else self.batch

    @property
    def memory(self) -> Memory:
        size, n_layers, (heads, _, linear) = self.size, len(self.size.layers), self.heads
        parts = size.bytes_by_part(self.weights)
        whole = sum(parts.values())
        if self.parallelism == "tensor":
            rest = (whole - parts[PROJECTIONS]) / self.n_devices
            held = parts[PROJECTIONS] * self.share(heads) + rest
            caches, states = self.batch * self.cache_share, self.batch * self.share(linear)
        elif self.parallelism == "pipeline":
            ends = parts[EMBEDDINGS], parts[HEAD]  # on the first device, and on the last
            held = (whole - sum(ends)) * self.share(n_layers)
            held += sum(ends) if self.n_devices == 1 else max(ends)
            caches = states = self.batch * self.share(n_layers)
        else:
            held = whole - parts[EXPERTS] * (1 - self.share(size.shape.n_experts or 1))
            caches = states = self.group
        cache = size.sequence_bytes(self.context, self.cache_bits) - size.state_bytes
        return Memory(
            held,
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
    def uneven_split(self) -> str | None:
        """Servers give each device equally many heads, and equally many KV heads or copies."""
        n = self.n_devices
        for memory, layer in self.size.kinds_of_layer if self.parallelism == "tensor" else ():
            if layer.heads % n:
                return f"{layer.heads:,} heads"
            if memory.values_per_token and layer.kv_heads % n and n % layer.kv_heads:
                return f"{layer.kv_heads:,} KV heads"
        return None

    @property
    def fewest_devices(self) -> int | None:
        """None if no number is enough, because what every device must copy is too large."""
        pieces = {"tensor": self.heads[0], "pipeline": len(self.size.layers)}
        most = pieces.get(self.parallelism, max(self.batch, self.size.shape.n_experts))
        tried = (replace(self, n_devices=n) for n in range(1, min(most, MOST_DEVICES) + 1))
        return next((each.n_devices for each in tried if not each.uneven_split and each.fits), None)

    @property
    def decode_pass(self) -> Pass:
        """An average one: half of the output has been generated."""
        return Pass(self.batch, 1, self.context - self.output_tokens // 2, 16, self.cache_bits)

    @property
    def prefill_pass(self) -> Pass:
        length = self.input_tokens
        return replace(self.decode_pass, new=length, context=length, is_prefill=True)

    @property
    def decode(self) -> Step:
        """One new token for every sequence."""
        return Step(self.parts(self.decode_pass), self.batch)

    @property
    def prefill(self) -> Step:
        """One prompt. Its seconds are the time to first token."""
        alone = replace(self, batch=1)
        return Step(alone.parts(alone.prefill_pass), self.input_tokens)

    @property
    def prompts_at_once(self) -> int:
        """Only tensor parallelism puts all devices to work on one prompt."""
        return 1 if self.parallelism == "tensor" else self.n_devices

    @property
    def busy_prefill(self) -> Step:
        """Enough prompts to keep all devices busy."""
        busy = replace(self, batch=self.prompts_at_once)
        return Step(busy.parts(busy.prefill_pass), busy.batch * self.input_tokens)

    def work(self, one: Pass) -> dict[str, Cost]:
        """Of all devices together, with each part's weights as they are stored."""
        return {
            name: Cost(work.bytes * self.weights.of(name).bits / one.weight_bits, work.flops)
            for name, work in work_of(self.size, one).items()
        }

    def device_for(self, part: str) -> Device:
        return self.device.multiplying_in(self.weights.of(part).arithmetic)

    def parts(self, one: Pass) -> tuple[Part, ...]:
        """In a pipeline, a group visits the devices in turn, which takes as long as on one."""
        work = self.work(replace(one, batch=self.group))
        if self.parallelism == "tensor":
            work = {name: self._slice(name, whole) for name, whole in work.items()}
        elif self.parallelism == "expert" and EXPERTS in work:
            read = self.size.shape.experts_read(one.batch * one.new)
            work[EXPERTS] = self.work(one)[EXPERTS].times(1 / min(read, self.n_devices))
        parts = [on_device(name, each, self.device_for(name)) for name, each in work.items()]
        if sent := self.bytes_sent(self.group * one.new):
            parts.append(Part(LINK, sent, 0, sent / self.device.link, "link"))
        return tuple(parts)

    def _slice(self, name: str, whole: Cost) -> Cost:
        heads, _, linear = map(self.share, self.heads)
        if name == FULL:
            return Cost(whole.bytes * self.cache_share, whole.flops * heads)
        shares = {PROJECTIONS: heads} | dict.fromkeys(RECURRENT, linear)
        return whole.times(shares.get(name, 1 / self.n_devices))

    @property
    def exchanges(self) -> int:
        """How often in a pass a token waits for the interconnect."""
        if self.n_devices == 1 or self.parallelism == "pipeline":
            return min(self.n_devices, len(self.size.layers)) - 1
        layers = self.size.shape.layers
        if self.parallelism == "expert":
            return 2 * sum(layer.experts > 0 for layer in layers)
        has_ffn = self.size.shape.has_dense_ffn
        return sum((x.heads > 0) + (x.experts > 0 or has_ffn(x)) for x in layers)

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
    def weight_bytes(self) -> int:
        """On all devices together. With expert parallelism, each has all but the experts."""
        whole = self.size.weight_bytes(self.weights)
        copied = whole - self.size.bytes_by_part(self.weights)[EXPERTS]
        return round(whole + copied * (self.n_devices - 1) * (self.parallelism == "expert"))

    @property
    def bytes_per_step(self) -> int:
        """What all devices together move in their own memory, for one token of every sequence."""
        whole = self.work(self.decode_pass)
        if self.parallelism == "tensor":
            copied = whole.get(FULL, Cost()).bytes * (self.cache_copies - 1)
            return round(sum(work.bytes for work in whole.values()) + copied)
        total, (each, larger) = 0.0, divmod(self.batch, self.n_devices)
        for batch, n_groups in ((each + 1, larger), (each, self.n_devices - larger)):
            work = self.work(replace(self.decode_pass, batch=batch))
            if self.parallelism == "expert":  # each expert is read once, for all groups
                work.pop(EXPERTS, None)
            total += n_groups * sum(part.bytes for part in work.values())
        return round(total + whole.get(EXPERTS, Cost()).bytes * (self.parallelism == "expert"))


def price_per_million(tokens_per_second: float, price_per_hour: float) -> float:
    """Of tokens, where all the devices that make them cost so much together."""
    return price_per_hour / 3600 / tokens_per_second * 1e6
