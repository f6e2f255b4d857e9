"""Probes that size a large model for a GPU. All are bounds, whichever model is open.

The hardware's figures are those that the questions state, so a mark never changes with a table.
"""

from dataclasses import replace

from inference.analyses.probes.registry import Focus, Value, register
from inference.session.workbench import Walk
from inference.sizing.deployment import Deployment, price_per_million
from inference.sizing.devices import Device
from inference.sizing.size import Size
from inference.sizing.weights import FFN, HEAD, IN_LAYERS, Weights
from inference.sizing.work import FULL

CONTEXT = 8192  # tokens
H100 = Device(81_559 * 2**20, 3.35e12, 989e12, 450e9)  # its memory is what the device reports
_PARTS = {FFN: "ffn", HEAD: "head", FULL: "attention"}


def _size(walk: Walk, name: str = "Llama-3.1-8B") -> Size:
    from inference.analyses.cost import size_of_model

    return size_of_model(walk, name)


def _sequences_in(memory: float, size: Size) -> int:
    return int((memory - size.weight_bytes(Weights())) // size.sequence_bytes(CONTEXT, 16))


@register("number", unit="GiB")
def llama_sequence_gib(walk: Walk, _: Focus) -> Value:
    return _size(walk).sequence_bytes(CONTEXT, 16) / 2**30


@register("number")
def llama_largest_batch(walk: Walk, _: Focus) -> Value:
    """In 80 billion bytes. A real H100 has more: see `llama_batch_on_h100`."""
    return _sequences_in(80e9, _size(walk))


@register("number")
def llama_batch_on_h100(walk: Walk, _: Focus) -> Value:
    return _sequences_in(H100.memory, _size(walk))


@register("number")
def llama_tokens_per_second(walk: Walk, _: Focus) -> Value:
    size = _size(walk)
    return H100.bandwidth / (size.weight_bytes(Weights()) + size.sequence_bytes(CONTEXT, 16))


def _on_h100(walk: Walk, name: str, context: int, batch: int, n_devices: int = 1) -> Deployment:
    return Deployment(_size(walk, name), H100, context, batch, n_devices=n_devices, allowance=0.1)


def _llama_70b(walk: Walk) -> Deployment:
    """For 32 users, on the fewest H100s that hold it."""
    plan = _on_h100(walk, "Llama-3.1-70B", CONTEXT, 32)
    return replace(plan, n_devices=plan.fewest_devices or 1)


@register("number")
def llama_70b_gpus(walk: Walk, _: Focus) -> Value:
    return _llama_70b(walk).n_devices


@register("number", unit="$")
def llama_70b_dollars_per_million(walk: Walk, _: Focus) -> Value:
    """Of output tokens, at $2 per GPU and hour."""
    plan = _llama_70b(walk)
    return price_per_million(plan.decode.tokens_per_second, 2.0 * plan.n_devices)


def _small_qwen(walk: Walk) -> Deployment:
    return _on_h100(walk, "Qwen3.5-0.8B", CONTEXT, 1)


def _large_qwen(walk: Walk) -> Deployment:
    return _on_h100(walk, "Qwen3.5-27B", 32_000, 32, n_devices=2)


def _bottleneck(plan: Deployment) -> str:
    return _PARTS.get(plan.decode.bottleneck.name, "other")


@register("choice", *_PARTS.values(), "other")
def small_qwen_bottleneck(walk: Walk, _: Focus) -> Value:
    return _bottleneck(_small_qwen(walk))


@register("number", unit="%")
def small_qwen_weights_share(walk: Walk, _: Focus) -> Value:
    step = _small_qwen(walk).decode
    return 100 * sum(x.seconds for x in step.parts if x.name in (*IN_LAYERS, HEAD)) / step.seconds


@register("number", unit="×")
def small_qwen_weights_gain(walk: Walk, _: Focus) -> Value:
    plan = _small_qwen(walk)
    return plan.decode.seconds / replace(plan, weights=Weights.uniform(4)).decode.seconds


@register("choice", *_PARTS.values(), "other")
def large_qwen_bottleneck(walk: Walk, _: Focus) -> Value:
    return _bottleneck(_large_qwen(walk))


@register("number", unit="×")
def large_qwen_cache_gain(walk: Walk, _: Focus) -> Value:
    plan = _large_qwen(walk)
    return plan.decode.seconds / replace(plan, cache_bits=4).decode.seconds


@register("number", unit="%")
def large_qwen_cache_share(walk: Walk, _: Focus) -> Value:
    step = _large_qwen(walk).decode
    return 100 * sum(x.seconds for x in step.parts if x.name == FULL) / step.seconds
