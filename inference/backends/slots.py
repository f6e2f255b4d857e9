"""A KV cache for a batch, at fixed addresses: each text that is decoding has a slot in it.

One call then attends for all texts, and a CUDA graph finds its tensors where it left them. A slot
is a copy. Each text keeps its own cache, so it may join or leave at any step.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from inference.model.batch import Text
from inference.model.cache import KVCache, LayerCache, State
from inference.model.positions import Positions

Holder = tuple[object, int]  # the version of a text's own cache, and its length


@dataclass(kw_only=True)
class SlotLayer(LayerCache):
    """One layer's part of the slots. Each slot gets one new token."""

    stored: Sequence[Tensor]  # keys and values, or the two tensors of a state; each [slot, ...]
    slots: Tensor  # [slot]: 0, 1, 2 and so on
    rows: Tensor  # [slot]: where the new token goes

    def extend(self, k: Tensor, v: Tensor) -> tuple[Tensor, Tensor]:
        keys, values = self.stored  # each [slot, kv_head, key, d_head]
        keys[self.slots, :, self.rows] = k.transpose(0, 1)
        values[self.slots, :, self.rows] = v.transpose(0, 1)
        return keys, values


class SlotPool:
    def __init__(self, like: KVCache, empty_states: dict[int, State], n_slots: int, n_keys: int):
        """`empty_states` has an entry for each linear layer."""
        assert like.slab is not None
        n_cached, _, n_kv_heads, _, d_head = like.slab.shape
        self.n_slots, self.n_keys, self._n_layers = n_slots, n_keys, len(like.layers)
        self._rows = like.slab.new_zeros(n_cached, 2, n_slots, n_kv_heads, n_keys, d_head)
        self._linear = list(empty_states)
        self._states = [  # the matrices, then the recent inputs: each [linear layer, slot, ...]
            x.new_zeros(len(empty_states), n_slots, *x.shape)
            for state in list(empty_states.values())[:1]
            for x in (state.matrix, state.recent)
        ]
        self._holders: list[Holder] = []  # by slot

    def assign_slots(self, texts: Sequence[Text]) -> list[Text]:
        """Give each text a slot, and return them in that order. Most keep the one they had."""
        arriving = {(text.cache.version, text.cache.length): text for text in texts}
        kept = [arriving.pop(holder, None) for holder in self._holders[: len(texts)]]
        kept += [None] * (len(texts) - len(kept))
        self._holders = []  # until `copy_back`, in case the pass fails
        newcomers = iter(arriving.values())
        return [text or self.fill(slot, next(newcomers)) for slot, text in enumerate(kept)]

    def fill(self, slot: int, text: Text) -> Text:
        own, length = text.cache, text.cache.length
        assert own.slab is not None
        self._rows[:, :, slot, :, :length] = own.slab[:, :, :, :length]
        self._rows[:, :, slot, :, length:] = 0  # no mask would hide another text's NaN
        if self._linear:
            states = [state for i in self._linear if (state := own.layers[i].state)]
            self._states[0][:, slot] = torch.stack([state.matrix for state in states])
            self._states[1][:, slot] = torch.stack([state.recent for state in states])
        return text

    def cache(self, positions: Positions) -> KVCache:
        """The first slots, one for each of these positions."""
        n = len(positions.rows)
        slots = torch.arange(n, device=self._rows.device)
        cached = iter(self._rows[:, :, :n, :, : positions.n_keys])
        linear = zip(*(each[:, :n] for each in self._states), strict=True)
        stored = (next(linear if i in self._linear else cached) for i in range(self._n_layers))
        return KVCache(
            [SlotLayer(stored=tuple(x), slots=slots, rows=positions.rows) for x in stored]
        )

    def copy_back(self, texts: Sequence[Text]) -> None:
        """After the pass, each text's own cache gets its new row and its new states."""
        for slot, text in enumerate(texts):
            own = text.cache
            own.append_token(self._rows[:, :, slot, :, own.length])
            states = (each[:, slot].clone() for each in self._states)
            for layer, matrix, recent in zip(self._linear, *states, strict=True):
                own.layers[layer].state = State(matrix, recent)
        self._holders = [(text.cache.version, text.cache.length) for text in texts]
