"""A run's edits, as functions on the taps they change."""

from collections.abc import Sequence
from functools import partial

from torch import Tensor

from inference.model.rounding import round_rotated, round_vectors
from inference.model.tap import Edit
from inference.run import Edits


def edits_by_tap(edits: Edits, n_layers: int, rows: Sequence[int]) -> dict[str, Edit]:
    by_tap: dict[str, Edit] = {}
    for layer in range(n_layers):
        if heads := [head for at, head in edits.zeroed_heads if at == layer]:
            by_tap[f"layers.{layer}.head_out"] = partial(_without, heads=heads)
        swaps = [
            (rows.index(at), a, b) for i, at, a, b in edits.rerouted if i == layer and at in rows
        ]
        if swaps:
            by_tap[f"layers.{layer}.experts"] = partial(_rerouted, swaps=swaps)
        if edits.cache_bits:
            rounder = round_rotated if edits.cache_rotation else round_vectors
            for name in ("k_stored", "v_stored"):
                by_tap[f"layers.{layer}.{name}"] = partial(rounder, bits=edits.cache_bits)
    return by_tap


def _without(head_out: Tensor, heads: list[int]) -> Tensor:
    edited = head_out.clone()
    edited[heads] = 0
    return edited


def _rerouted(chosen: Tensor, swaps: list[tuple[int, int, int]]) -> Tensor:
    edited = chosen.clone()
    for row, old, new in swaps:
        if new not in edited[row]:
            edited[row, edited[row] == old] = new
    return edited
