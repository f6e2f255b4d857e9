"""What the link may say about a case. The cost and optimize pages share these."""

from dataclasses import dataclass
from typing import Any

from inference import InputError
from inference.analyses.cost import DEFAULT_CONTEXT, DEFAULT_GPU, DEFAULT_TOKENS
from inference.base.reading import parse_bytes
from inference.sizing.deployment import (
    ALLOWANCE,
    MOST_DEVICES,
    MOST_TOKENS,
    MOST_USERS,
    PARALLELISMS,
)
from inference.sizing.devices import DEVICES, MIB, device_name
from inference.sizing.measurement import parse_time
from inference.sizing.weights import FORMATS
from ui.state.options import Choice, File, Integer, Number, Option, Share, Text, declared_in

OWN = "Typed in below"
_H100 = DEVICES[DEFAULT_GPU]
_CASE: dict[str, Any] = {"lasting": True, "shared": True}


@dataclass(frozen=True)
class GpuName(Choice):
    def parse(self, text: str) -> str:
        return OWN if text == OWN else device_name(text)


@dataclass(frozen=True)
class Bytes(Option[float]):
    def parse(self, text: str) -> float:
        if not 1e6 <= (size := parse_bytes(text, self.label, "GB")) <= 1e15:
            raise InputError(f"{self.label} must lie between 1 MB and 1,000 TB.")
        return size

    def format(self, value: float) -> str:
        return f"{value // MIB:,.0f} MiB" if value % MIB == 0 else f"{value / 1e9:g} GB"


@dataclass(frozen=True)
class Time(Option[float]):
    """Seconds. A bare number is in milliseconds, and a default of 0 means that none is given."""

    def parse(self, text: str) -> float:
        return parse_time(text, self.label)

    def format(self, value: float) -> str:
        return f"{value * 1000:,.6g} ms" if value else ""


@dataclass(frozen=True)
class Dollars(Number):
    def parse(self, text: str) -> float:
        return super().parse(text.replace("$", ""))


_BITS = {str(bits): f"{bits} bits" for bits in (32, 16, 8, 4)}

SIZED = Text("sized", "Model", **_CASE)
CONFIG = Text("config", "Or paste a config.json", needs_server=True, **_CASE)
CONFIG_FILE = File("config_file", "The config")
# The link's `weights` belongs to the running model.
WEIGHTS = Choice("sized_weights", "Weights", "", {name: name for name in FORMATS}, **_CASE)
WEIGHT_BITS = Choice("weight_bits", "Bits per weight", "", _BITS, **_CASE)
KV_BITS = Choice("kv_bits", "KV cache", "", _BITS, **_CASE)

GPU = GpuName("gpu", "GPU", DEFAULT_GPU, {name: name for name in (*DEVICES, OWN)}, **_CASE)
MEMORY = Bytes("gb", "The device's memory", _H100.memory, **_CASE)
BANDWIDTH = Number("gb_per_s", "Bandwidth, GB/s", _H100.bandwidth / 1e9, 0.001, 1e9, **_CASE)
FLOPS = Number("tflops", "Arithmetic, TFLOP/s", _H100.flops / 1e12, 0.001, 1e9, **_CASE)
LINK = Number("link_gb_per_s", "Interconnect, GB/s", _H100.link / 1e9, 0.001, 1e9, **_CASE)
KEPT_FREE = Share("allowance", "Allowance", ALLOWANCE, **_CASE)

GPUS = Integer("gpus", "GPUs", 1, 1, MOST_DEVICES, **_CASE)
REPLICAS = Integer("replicas", "Replicas", 1, 1, MOST_DEVICES, **_CASE)
PARALLELISM = Choice(
    "parallelism", "Parallelism", "tensor", {x: x.capitalize() for x in PARALLELISMS}, **_CASE
)

USERS = Integer("batch", "Users", 1, 1, MOST_USERS, **_CASE)
TOKENS_IN = Integer(
    "input_tokens", "Tokens in", DEFAULT_CONTEXT - DEFAULT_TOKENS, 1, MOST_TOKENS, **_CASE
)
TOKENS_OUT = Integer("output_tokens", "Tokens out", DEFAULT_TOKENS, 0, MOST_TOKENS, **_CASE)
CONTEXT = Integer("context", "Context", DEFAULT_CONTEXT, 1, MOST_TOKENS, "tokens")

MEASURED = Time("measured", "Your time per token", 0, needs_server=True, **_CASE)
MEASURED_FIRST = Time("measured_first", "Your time to first token", 0, needs_server=True, **_CASE)

CASE_OPTIONS = declared_in(globals())

PRICE = Dollars("price", "Dollars per GPU and hour", 2, 0, 1e6, lasting=True)  # only an example
SLICES = Choice("slices", "The number of slices")
SERIES = Choice("series", "The published measurement", lasting=True)
OPTIONS = declared_in(globals())
