"""A decode step with fixed shapes and addresses, which CUDA can record once and then replay.

Launching a kernel takes the host longer than most kernels of a small model take the GPU. A CUDA
graph launches all of a step's kernels with one call. The step is the ordinary forward pass: only
its ids and positions come from a tensor that is filled anew each time.
"""

from collections.abc import Callable, Sequence
from typing import cast

import torch

from inference.backends.slots import SlotPool
from inference.model.batch import Ids, Text
from inference.model.positions import Positions
from inference.model.tap import Tap
from inference.model.transformer import RECORDED, Recorded, Transformer

Step = Callable[[], Recorded]
Capture = Callable[[Step], Step]  # from a step, to something that replays it


class StaticStep:
    """For one size of batch and one length. Slots beyond the texts compute a padding token."""

    def __init__(self, pool: SlotPool, n_slots: int, n_keys: int, device: torch.device) -> None:
        self._pool, self._n_keys = pool, n_keys
        self._inputs = torch.zeros(2, n_slots, dtype=torch.long, device=device)  # ids, then rows
        self._replay: Step | None = None

    def load(self, texts: Sequence[Text]) -> None:
        padding = [0] * (self._inputs.shape[1] - len(texts))
        ids, rows = [x.ids[0] for x in texts], [x.positions.n_keys - 1 for x in texts]
        self._inputs.copy_(torch.tensor([ids + padding, rows + padding], device="cpu"))

    def run(self, model: Transformer) -> Recorded:
        """Kernel by kernel. Nothing in here reads a value back from the device."""
        ids, rows = self._inputs
        positions = Positions(rows, self._n_keys)
        text = Text(cast(Ids, ids), positions, self._pool.cache(positions), Tap(RECORDED))
        streams, picks = model.recorded_pass(text)
        return Recorded(streams, picks, model.logits(streams[-1]))

    def capture(self, model: Transformer, capture: Capture, texts: Sequence[Text]) -> None:
        """It is captured on padding and checked on the texts, so a frozen input would show."""
        replay = capture(lambda: self.run(model))
        self.load(texts)
        self.refill(texts)  # every run advances the states of linear layers
        eager = self.run(model)
        self.refill(texts)
        replayed = replay()
        self.refill(texts)
        if not _agree(eager, replayed, len(texts)):
            raise RuntimeError("its results differ from those of the step that it recorded")
        self._replay = replay

    def replay(self, texts: Sequence[Text]) -> list[Recorded]:
        assert self._replay is not None
        self.load(texts)
        out = self._replay()  # the next replay writes over these tensors
        picks = None if out.picks is None else out.picks.clone()
        whole = Recorded(out.streams.clone(), picks, out.logits)
        return [whole.of_text(slot, slice(slot, slot + 1)) for slot in range(len(texts))]

    def refill(self, texts: Sequence[Text]) -> None:
        for slot, text in enumerate(texts):
            self._pool.fill(slot, text)


def _agree(eager: Recorded, replayed: Recorded, n: int) -> bool:
    """The kernels are the same, but a library may choose to add in another order."""
    assert eager.logits is not None and replayed.logits is not None  # noqa: PT018
    tolerance = max(1e-3, 4 * torch.finfo(eager.streams.dtype).eps)
    pairs = (
        (eager.logits[:n], replayed.logits[:n]),
        (eager.streams[:, :n], replayed.streams[:, :n]),
    )
    finite = ((a.float().nan_to_num(0, 0, 0), b.float().nan_to_num(0, 0, 0)) for a, b in pairs)
    return all(bool((a - b).abs().max() <= tolerance * a.abs().max()) for a, b in finite)


def cuda_graph(step: Step) -> Step:
    graph, side = torch.cuda.CUDAGraph(), torch.cuda.Stream()  # type: ignore[no-untyped-call]
    side.wait_stream(torch.cuda.current_stream())
    try:
        with torch.cuda.stream(side):  # this also restores the stream after a failed capture
            step()  # libraries set themselves up in their first call, which a graph must not hold
            # Another thread may be loading a model meanwhile.
            with torch.cuda.graph(graph, stream=side, capture_error_mode="thread_local"):
                outputs = step()
    finally:
        torch.cuda.current_stream().wait_stream(side)

    def replay() -> Recorded:
        graph.replay()
        return outputs

    return replay
