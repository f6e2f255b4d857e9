"""Whether a model has the parts that a run's edits name."""

from inference.base.errors import InputError
from inference.model.info import ModelInfo
from inference.run.edits import Edits, Patch


def check_edits(edits: Edits, info: ModelInfo) -> None:
    layers = info.layers
    parts: list[tuple[int, int | str]] = [*edits.zeroed_heads, *(x[:2] for x in edits.scaled)]
    parts += [(edits.patch.layer, edits.patch.head)] if edits.patch else []
    for layer, part in parts:
        head = part if isinstance(part, int) else 0
        if not (0 <= layer < len(layers) and 0 <= head < layers[layer].n_heads):
            raise InputError(
                f"There is no {'head ' * (head == part)}{layer}.{part}: this model has layers 0"
                f" to {len(layers) - 1} and heads 0 to {info.n_heads - 1}."
            )
    for layer, _, *experts in edits.rerouted:
        if layer >= len(layers) or max(experts) >= layers[layer].n_experts:
            raise InputError(f"There is no expert {max(experts)} in layer {layer}.")
    if edits.patch:
        _check_patch(edits.patch, info)


def _check_patch(patch: Patch, info: ModelInfo) -> None:
    if not patch.token < len(patch.source) <= info.window or max(patch.source) >= info.vocab_size:
        raise InputError(f"The second prompt has no usable token at position {patch.token}.")
    if patch.tap in ("k", "v") and (
        info.layers[patch.layer].linear or patch.head >= info.n_kv_heads
    ):
        raise InputError(f"Layer {patch.layer} has no KV head {patch.head} to patch.")
