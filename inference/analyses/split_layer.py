"""Tensor parallelism on the real model: a layer's slices, beside what the whole layer recorded."""

from dataclasses import dataclass

from inference.base import progress
from inference.base.arrays import Array, to_numpy
from inference.base.errors import InputError
from inference.model.info import ModelInfo
from inference.run.edits import Edits
from inference.session.workbench import Walk

MOST_SLICES = 9


@dataclass(frozen=True)
class Partials:
    held: tuple[str, ...]  # [device]: which heads or neurons
    results: Array  # [device, d_model]
    total: Array  # [d_model]
    recorded: Array  # [d_model]


@dataclass(frozen=True)
class SplitLayer:
    attention: Partials
    ffn: Partials


def even_splits(info: ModelInfo) -> list[int]:
    """Numbers of devices that get equally many heads, and whole KV heads or one copy each."""
    if info.head_norm == "all heads":  # its norm would need an exchange of its own
        return []
    counts = (n for n in range(2, MOST_SLICES + 1) if info.n_heads % n == 0)
    return [n for n in counts if info.n_kv_heads % n == 0 or n % info.n_kv_heads == 0]


def split_layer(walk: Walk, layer: int, position: int, n_devices: int) -> SplitLayer:
    """For one token, without the run's edits. The slices take turns on the one real device."""
    import torch

    from inference.model import tensor_parallel as split
    from inference.model.attention import Attention
    from inference.model.cache import LayerCache
    from inference.model.experts import Experts
    from inference.model.positions import Positions
    from inference.model.tap import Tap

    walk, info = walk.but(edits=Edits()), walk.info
    block, length = walk.model.blocks[layer], position + 1
    if not isinstance(block.attention, Attention) or n_devices not in even_splits(info):
        raise InputError(f"Layer {layer} cannot be split by heads between {n_devices} devices.")
    names = ("attn_in", "attn_result", "ffn_in", "ffn_result")
    seen = walk.trace.replay(layer, range(length), names)
    positions = Positions.after(0, length, walk.model.device)
    mixed, transformed, heads, neurons = [], [], [], []
    for device in progress.counted(range(n_devices), "Computing each slice"):
        attention = split.attention_slice(block.attention, device, n_devices)
        mixed.append(attention(seen["attn_in"], positions, LayerCache(), Tap())[-1])
        if isinstance(block.ffn, Experts):
            out = split.experts_slice(block.ffn, device, n_devices)(seen["ffn_in"][-1:], Tap())
        else:
            out = split.ffn_slice(block.ffn, device, n_devices)(seen["ffn_in"][-1:], Tap())
        transformed.append(out[-1])
        heads.append(_span("head", split.share(info.n_heads, device, n_devices)))
        neurons.append(_span("neuron", split.share(info.layers[layer].d_ffn, device, n_devices)))

    def partials(held: list[str], results: list[torch.Tensor], name: str) -> Partials:
        tensors = torch.stack(results), split.all_reduce(results), seen[name][-1]
        return Partials(tuple(held), *map(to_numpy, tensors))

    return SplitLayer(
        partials(heads, mixed, "attn_result"), partials(neurons, transformed, "ffn_result")
    )


def _span(noun: str, own: slice) -> str:
    last = own.stop - 1
    return f"{noun} {last}" if own.start == last else f"{noun}s {own.start}–{last}"
