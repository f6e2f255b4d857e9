"""How a pass for some texts runs: as a CUDA graph, with slots, or as the readable batch."""

import logging
import threading
from collections.abc import Sequence
from dataclasses import replace

import torch

from inference.backends.slots import SlotPool
from inference.backends.static_step import Capture, StaticStep, cuda_graph
from inference.base.errors import first_line
from inference.base.picture_id import PictureId
from inference.base.scheduling import uninterrupted
from inference.model.batch import Text, batch_cache, joined
from inference.model.delta import DeltaAttention
from inference.model.positions import Positions
from inference.model.transformer import Recorded, Transformer

MOST_SLOTS = 64
FEWEST_KEYS = 64  # lengths are rounded up to this, times a power of two
LONGEST = 192  # tokens, without a graph: beyond it, reading the keys outweighs the calls saved
BUDGET = 192 * 2**20  # bytes of slots; on CUDA it is a share of the device's memory
GPU_SHARE = 1 / 16


class Batcher:
    """It belongs to one model, and holds that model's slots and graphs."""

    def __init__(self, device: torch.device) -> None:
        is_cuda = device.type == "cuda"
        self.capture: Capture | None = cuda_graph if is_cuda else None
        self.fault = ""  # why graphs were given up
        self.budget = int(GPU_SHARE * torch.cuda.mem_get_info(device)[1]) if is_cuda else BUDGET
        self._pool: SlotPool | None = None
        self._steps: dict[tuple[int, int], StaticStep] = {}  # by slots and keys
        self._lock = threading.Lock()

    def record(self, model: Transformer, texts: Sequence[Text]) -> list[Recorded]:
        decoding = [text for text in texts if self._suits_a_slot(text)]
        is_graph = bool(self.capture) and len(decoding) == len(texts) and all(map(_is_plain, texts))
        if is_graph or len(decoding) > 1:
            with self._lock, uninterrupted():
                if found := self._with_slots(model, texts, decoding, is_graph):
                    return [found[id(text)] for text in texts]
        return model.record_joined(joined(texts), texts)

    def clear(self) -> None:
        self._pool, self._steps = None, {}

    def _suits_a_slot(self, text: Text) -> bool:
        known = text.positions.n_keys - 1
        return len(text.ids) == 1 and known > 0 and (known < LONGEST or bool(self.capture))

    def _with_slots(
        self, model: Transformer, texts: Sequence[Text], decoding: list[Text], is_graph: bool
    ) -> dict[int, Recorded]:
        """By the `id` of each text. It is empty if the budget has no slot of this length."""
        longest = max(text.positions.n_keys for text in decoding)
        n_slots, n_keys = _rounded_up(len(decoding), 1), _rounded_up(longest, FEWEST_KEYS)
        if (pool := self._pool_for(model, decoding[0], n_slots, n_keys)) is None:
            return {}
        order = slotted = pool.assign_slots(decoding[: pool.n_slots])
        step = is_graph and n_slots <= pool.n_slots and self._graph(model, slotted, n_slots, n_keys)
        if step:
            results = step.replay(slotted)
        else:
            others = [text for text in texts if all(text is not x for x in slotted)]
            batch, order = joined([*slotted, *others]), [*slotted, *others]
            positions = Positions(torch.cat([text.positions.rows for text in slotted]), longest)
            in_slots = Text(batch.ids[: len(slotted)], positions, pool.cache(positions), batch.tap)
            batch = replace(batch, cache=batch_cache([in_slots, *others]))
            results = model.record_joined(batch, order)
        pool.copy_back(slotted)
        return dict(zip(map(id, order), results, strict=True))

    def _pool_for(
        self, model: Transformer, like: Text, n_slots: int, n_keys: int
    ) -> SlotPool | None:
        """It has fewer slots than were asked for if the budget allows no more."""
        assert like.cache.slab is not None
        slot_bytes = like.cache.slab[:, :, :, 0].nbytes * n_keys + like.cache.state_bytes
        n_slots = min(n_slots, MOST_SLOTS, self.budget // slot_bytes)
        if n_slots == 0:
            return None
        if self._pool is None or self._pool.n_slots < n_slots or self._pool.n_keys < n_keys:
            self.clear()  # graphs point into the old pool
            mixers = enumerate(block.attention for block in model.blocks)
            states = {i: x.empty_state() for i, x in mixers if isinstance(x, DeltaAttention)}
            self._pool = SlotPool(like.cache, states, n_slots, n_keys)
        return self._pool

    def _graph(
        self, model: Transformer, slotted: list[Text], n_slots: int, n_keys: int
    ) -> StaticStep | None:
        assert self.capture and self._pool  # noqa: PT018
        if (n_slots, n_keys) not in self._steps:
            step = StaticStep(self._pool, n_slots, n_keys, model.device)
            try:
                step.capture(model, self.capture, slotted)
            except torch.OutOfMemoryError:
                raise
            except RuntimeError as error:
                self.capture, self._steps = None, {}
                self.fault = (
                    f"A CUDA graph of the decode step could not be used ({first_line(error)}), so"
                    " the model launches its kernels one by one. That is slower, and gives the"
                    " same results."
                )
                logging.getLogger("tokenwalk").warning(self.fault)
                step.refill(slotted)
                return None
            self._steps[n_slots, n_keys] = step
        return self._steps[n_slots, n_keys]


def _is_plain(text: Text) -> bool:
    """A graph holds no edits, and looks every token up in the table."""
    return not (text.tap.edits or text.positions.first or isinstance(text.ids[0], PictureId))


def _rounded_up(count: int, least: int) -> int:
    return max(least, 1 << (count - 1).bit_length())
