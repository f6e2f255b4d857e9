"""Where tensors are made, and when they cross to the host, as far as a CPU can show it.

Torch's meta device stands in for a GPU. Its tensors have no values, so anything that would wait for
a GPU raises. As the default device, it also exposes any tensor that is made without naming one.
"""

import functools
import pickle
from collections import deque

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode

from inference import Edits, Run, Workbench
from inference.backends.fast_model import packed, take_apart
from inference.base.arrays import to_host
from inference.families import family_of
from inference.loading.checkpoint import load_reference
from inference.loading.device import pick_device
from inference.model.trace import Trace, feed_together
from tests.support import BARKING, RUN_PAGES, Screens, open_everything
from tests.tiny_models import FAMILIES

pytestmark = pytest.mark.slow

COPIES = ("cpu", "__float__", "__bool__", "allclose")


class Recording(TorchFunctionMode):
    """Keeps what each copy gave, and refuses to read a tensor that has not been copied."""

    def __init__(self):
        super().__init__()
        self.copies = deque()

    def __torch_function__(self, function, types, arguments=(), options=None):
        name = getattr(function, "__name__", "")
        if name in ("numpy", "__array__"):
            assert arguments[0] is self.copies[-1], "a GPU's tensor would have to cross first"
        result = function(*arguments, **(options or {}))
        if name in COPIES:
            self.copies.append(result)
        return result


def on_meta(bench, name):
    checkpoint = load_reference(bench.files(name), pick_device("cpu")).to("meta")
    return packed(*take_apart(family_of(checkpoint.config.model_type).build(checkpoint)))


@pytest.mark.parametrize("kind", ["gpt2", "qwen3_5_moe_text"])
def test_no_page_implies_a_device_or_reads_a_tensor_before_it_has_crossed(family, kind):
    def answer(question, run, *arguments):
        with torch.device("meta"), Recording():
            return pickle.dumps(question(bench.open(run), *arguments))

    bench = Workbench("cpu")
    bench.open(Run(family(kind))).trace.logits()
    screens = Screens(bench)
    screens.site.engine.answer = functools.cache(answer)
    edits = {"cache_bits": 4, "cache_rotation": 1, "patch": "v:1.0.1:5.6", "zero_heads": "1.1"}
    for path in RUN_PAGES:
        run = {"model": family(kind), "prompt": BARKING, "until": 2, "layer": 1} | edits
        assert list(open_everything(screens, path, **run))


@pytest.mark.parametrize("kind", FAMILIES)
def test_passes_run_on_a_device_whose_values_the_host_cannot_read(bench, family, kind, monkeypatch):
    model = on_meta(bench, family(kind))
    edits = Edits(((1, 1),), cache_bits=4, cache_rotation=True)
    one, two = Trace.empty(model, Edits()), Trace.empty(model, edits)
    one.feed([1, 2, 3])
    for ids in ([4, 5], [6], [7]):
        feed_together([(one, [8]), (two, ids)])
    model.batcher.capture = lambda step: step
    monkeypatch.setattr("inference.backends.static_step._agree", lambda *_: True)  # it reads values
    feed_together([(one, [9]), (one.first(4), [9]), (one.first(2), [9])])
    assert list(model.batcher._steps) == [(4, 64)]
    results = [one.logits(), two.logits(0), *two.replay(1, [0, 1]).values()]
    assert {tensor.device.type for tensor in results} == {"meta"}


def test_one_copy_brings_tensors_of_every_kind_and_shape():
    grid, ids = torch.arange(6.0).reshape(2, 3).T, torch.tensor([[0, 262_143]])
    sent = (grid.bfloat16(), None, ids, grid > 2, -torch.tensor(torch.inf), ids[0, 1], grid[:0])
    with Recording() as recording:
        floats, nothing, whole, flags, number, count, empty = to_host(*sent)
    assert len(recording.copies) == 1
    assert (floats.dtype, floats.tolist()) == (np.float32, [[0, 3], [1, 4], [2, 5]])
    assert (whole.dtype, whole.tolist()) == (np.int64, [[0, 262_143]])
    assert (flags.dtype, flags[0].tolist()) == (bool, [False, True])
    assert (nothing, number, count, type(count)) == (None, -np.inf, 262_143, int)
    assert empty.shape == (0, 2)
