"""Copies of loaded models with rounded weights. The model as it was loaded never changes."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from inference.base import progress
from inference.base.bounded_cache import BoundedCache
from inference.base.errors import InputError
from inference.base.scheduling import turn
from inference.base.units import decimal_bytes
from inference.run.weight_formats import WEIGHT_BITS

if TYPE_CHECKING:
    from inference.loading.checkpoint import Loaded
    from inference.model.transformer import Transformer

Key = tuple[str, str]  # the model's name, and the format of its weights


class QuantizedModels:
    """A copy holds its rounded values as floats, and shares all else with the original."""

    def __init__(self, budget: int) -> None:
        self._kept: BoundedCache[Key, tuple[Transformer, int]] = BoundedCache(
            budget, lambda kept: kept[1]
        )
        # A copy that was dropped while a question still uses it is taken back, not made twice.
        self._in_use: WeakValueDictionary[Key, Transformer] = WeakValueDictionary()

    @property
    def nbytes(self) -> int:
        return self._kept.nbytes

    @property
    def models(self) -> list[Transformer]:
        return [model for _, (model, _) in self._kept.items()]

    def get(self, key: Key, loaded: Loaded, let_go: Callable[[], None]) -> Transformer:
        """`let_go` is called when copies may have been dropped, to free what points to them."""
        if known := self._kept.get(key):
            return known[0]
        with turn().exclusively("loading a model"):  # so that each sees the memory really left
            if known := self._kept.get(key):
                return known[0]
            model, size = self._in_use.get(key), _copy_bytes(loaded)
            self._kept.evict_for(size)
            if model:
                self._kept.put(key, (model, size))
            let_go()
            if not model:
                model = self._in_use[key] = _quantized(loaded, key[1], size)
                self._kept.put(key, (model, size))
            return model

    def raise_budget(self, budget: int) -> None:
        self._kept.raise_budget(budget)

    def keep_only(self, names: Collection[str]) -> None:
        """A copy holds on to its original's embeddings, so it has to go when that does."""
        for key in list(self._in_use):
            if key[0] not in names:
                self._kept.drop(key)
                self._in_use.pop(key, None)


def _copy_bytes(loaded: Loaded) -> int:
    model = loaded.model
    tables = model.embeddings.nbytes * (1 if loaded.info.tied else 2)
    return loaded.nbytes - tables


def _quantized(loaded: Loaded, weights: str, size: int) -> Transformer:
    from inference.backends.fast_model import fast_block
    from inference.loading.memory import MARGIN, free_bytes, hand_back_memory
    from inference.model.quantization import quantized_block

    hand_back_memory()
    if size * MARGIN > (free := free_bytes(loaded.model.device)):
        raise InputError(
            f"The {weights} copy of {loaded.info.name} will not fit. Tokenwalk holds the rounded"
            f" weights as floats, which takes {decimal_bytes(size)}, and {decimal_bytes(free)}"
            " are free."
        )
    blocks = []
    for block in progress.counted(loaded.model.blocks, f"Quantizing the weights to {weights}"):
        plain = quantized_block(block, WEIGHT_BITS[weights])
        blocks.append(fast_block(plain) if loaded.info.backend == "fast" else plain)
    return replace(loaded.model, blocks=tuple(blocks))
