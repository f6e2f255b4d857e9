"""Where tensors are made, and when they cross to the host, as far as a CPU can show it.

Torch's meta device stands in for a GPU. Its tensors have no values, so anything that would wait for
a GPU raises. Only a plain copy to the host is answered, with what the same copy gave on the CPU.
"""

import pickle
import traceback
from collections import Counter, deque

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode

from inference import Draw, Edits, Run, Sampling, Workbench
from inference.analyses import experiments, export, linear, probes, timing
from inference.analyses.sampling import constraints
from inference.arrays import to_host
from inference.families import family_of
from inference.fast.batch import feed_together
from inference.fast.experts import GroupedExperts, grouped
from inference.fast.lanes import Lanes
from inference.fast.packing import packed, take_apart
from inference.loading.checkpoint import Loaded, load_reference
from inference.loading.device import pick_device
from inference.model.tap import Tap
from inference.model.trace import Trace
from tests.support import BARKING, RUN_PAGES, SMOL, Screens, close, open_everything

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


class Replaying(TorchFunctionMode):
    """Counts the copies: those of a generation that is being timed, and those of results."""

    def __init__(self, copies):
        super().__init__()
        self.copies, self.counts = copies, Counter()

    def __torch_function__(self, function, types, arguments=(), options=None):
        if getattr(function, "__name__", "") not in COPIES:
            return function(*arguments, **(options or {}))
        assert arguments[0].is_meta
        callers = {frame.f_code.co_name for frame, _ in traceback.walk_stack(None)}
        self.counts["steps" if callers & {"timed_generation", "warm_up"} else "results"] += 1
        return self.copies.popleft()


def on_meta(bench, name):
    checkpoint = load_reference(bench.files(name), pick_device("cpu")).to("meta")
    return packed(*take_apart(family_of(checkpoint.config.model_type).build(checkpoint)))


class BothDevices:
    """Answers each question on the CPU, then again on meta, and counts its crossings there."""

    def __init__(self, name, monkeypatch):
        monkeypatch.setattr(torch.accelerator, "synchronize", lambda _: None)
        monkeypatch.setattr("inference.fast.ahead._is_on_gpu", lambda _: True)
        self.cpu, self.meta, self.counts = Workbench("cpu"), Workbench("cpu"), {}
        self.meta._models.put(name, Loaded(on_meta(self.cpu, name), self.cpu.loaded(name).info))
        self.meta._tokenizers.put(name, self.cpu.tokenizer(name))
        self.cpu.open(Run(name)).trace.logits()  # the CPU's kernels have their trials
        self.screens, self._answers = Screens(self.cpu), {}
        self.screens.site.engine.answer = self.answer

    def answer(self, question, run, *arguments):
        request = (question, run, arguments)
        if request not in self._answers:
            with torch.device("meta"), Recording() as recording:  # so no device may be implied
                answer = pickle.dumps(question(self.cpu.open(run), *arguments))
            if question.__module__ != timing.__name__:  # which times whole passes, each to its end
                with Replaying(recording.copies) as replaying:
                    question(self.meta.open(run), *arguments)
                assert not recording.copies, question
                assert replaying.counts["results"] <= 1, question
                self.counts[question.__name__] = replaying.counts
            self._answers[request] = answer
        return self._answers[request]


@pytest.mark.parametrize("kind", ["gpt2", "qwen3_5_moe_text"])
def test_every_page_s_results_cross_to_the_host_once_a_request(family, kind, monkeypatch, tmp_path):
    monkeypatch.setattr("inference.analyses.generation.SLICE", 1e9)  # meta is the slower
    monkeypatch.setattr("inference.analyses.generation.CROWDED_SLICE", 1e9)
    both = BothDevices(family(kind), monkeypatch)
    edits = {"cache_bits": 4, "cache_rotation": 1, "patch": "v:1.0.1:5.6", "zero_heads": "1.1"}
    for path in RUN_PAGES:
        run = {"model": family(kind), "prompt": BARKING, "until": 2, "layer": 1} | edits
        assert list(open_everything(both.screens, path, **run))
    for name in ("snapshot", "head", "atlas", "find_heads", "credit", "neurons", "guesses"):
        assert both.counts[name] == {"results": 1}
    for name in ("more_draws", "seeds", "outcome", "continuation"):
        assert both.counts[name] == {"results": 1}
    allowed = tuple(Draw(i, Sampling(schema="{}")) for i in both.cpu.tokenizer(SMOL).encode("[1,2"))
    both.answer(constraints, Run(family(kind), draws=allowed + (Draw(5),) * 70))
    assert both.counts["constraints"] == {"results": 1}
    short, focus = Run(family(kind), "The dog"), probes.Focus(layer=1)
    both.answer(experiments.importance, short)
    if kind != "gpt2":
        both.answer(linear.linear_head, short, 0, 1, 1)
    both.answer(export.write_layer, short, 1, str(tmp_path / "layer.safetensors"))
    for name in probes.PROBES:
        both.answer(probes.probe, short, name, focus)


@pytest.mark.parametrize("kind", ["llama", "gpt2", "gemma3_text", "qwen3_5_text", "granitemoe"])
def test_passes_run_on_a_device_whose_values_the_host_cannot_read(bench, family, kind):
    model, lanes = on_meta(bench, family(kind)), Lanes()
    rerouted = ((1, 0, 2, 3),) if kind == "granitemoe" else ()
    edits = Edits(((1, 1),), cache_bits=4, cache_rotation=True, rerouted=rerouted)
    one, two = Trace.empty(model, Edits()), Trace.empty(model, edits)
    one.feed([1, 2, 3])
    for ids in ([4, 5], [6], [7]):
        feed_together([(one, [8]), (two, ids)], lanes)
    results = [one.logits(), two.logits(0), *two.replay(1, [0, 1]).values()]
    assert {tensor.device.type for tensor in results} == {"meta"}


@pytest.mark.parametrize("kind", ["mixtral", "granitemoe", "qwen3_moe", "qwen3_5_moe_text"])
def test_a_gpu_s_grouped_experts_give_what_transformers_gives(family, expected, monkeypatch, kind):
    monkeypatch.setattr("inference.fast.packing._is_on_gpu", lambda _: True)
    model, ids = Workbench("cpu").loaded(family(kind)).model, list(range(70, 100))
    assert isinstance(model.blocks[0].ffn, GroupedExperts)
    trace = Trace.empty(model, Edits())
    for piece in (ids[:26], ids[26:27], ids[27:]):
        trace.feed(piece)
    close(model.logits(trace.stream(-1)), expected(family(kind), ids).logits[0], 1e-3)


@pytest.mark.parametrize("tokens", [1, 2, 5, 64])
def test_grouped_experts_have_room_for_any_routing(open_run, family, tokens):
    plain = open_run(family("granitemoe")).model.blocks[0].ffn
    mixture, x, weights = grouped(plain), torch.randn(tokens, 36), torch.rand(tokens, 3)
    for bias in (0, 1, 100):  # from even to all tokens on the same three
        chosen = (torch.rand(tokens, 7) + bias * torch.arange(7) / 7).topk(3).indices
        close(mixture.mix(x, chosen, weights), plain.mix(x, chosen, weights), 1e-4)
    close(mixture.expert(torch.tensor(4))(x, Tap()), plain.experts[4](x, Tap()), 0)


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
