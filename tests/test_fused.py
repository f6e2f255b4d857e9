"""The fused pass and its relay, against transformers and the readable pass."""

import gc
import threading
import weakref

import pytest
import torch

from inference import Edits, Workbench, turns
from inference.decoding.passes import Passes
from inference.fast import relay
from inference.fast.fused import FusedTransformer
from inference.fast.layer import FusedLayer
from inference.model.trace import Trace
from tests.support import FAMILIES, SMOL, close

pytestmark = pytest.mark.skipif(
    torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"), reason="fused on x86 only"
)
IDS = list(range(500, 540))


@pytest.fixture(scope="module")
def narrow(make_tiny):
    """Published in 16 bits. qwen2 has biases, scaled RoPE and some sliding windows."""
    return make_tiny("qwen2", stored=torch.bfloat16, **FAMILIES["qwen2"])


@pytest.fixture(params=[1, 3], ids=["alone", "relay"])
def runners(request, monkeypatch):
    monkeypatch.setattr(relay, "SHORTEST", 2)
    monkeypatch.setattr(relay, "STINT", 20)
    before = torch.get_num_threads()
    torch.set_num_threads(request.param)
    assert len(relay.legs(17)) == request.param
    yield request.param
    assert torch.get_num_threads() == request.param
    torch.set_num_threads(before)


def fed(model, *pieces, first_position=0):
    trace = Trace.empty(model, Edits(first_position=first_position))
    for piece in pieces:
        trace.feed(piece)
    return trace


@pytest.mark.parametrize("which", ["tiny", pytest.param("smollm2", marks=pytest.mark.slow)])
def test_a_fused_pass_records_what_transformers_computes(
    open_run, expected, narrow, runners, which
):
    name = narrow if which == "tiny" else SMOL
    model, wanted = open_run(name).model, expected(name, IDS)
    assert isinstance(model.layers[0], torch.jit.ScriptModule)
    trace = fed(model, IDS[:17], IDS[17:18], IDS[18:])
    close(model.logits(trace.stream(-1)), wanted.logits[0], 1e-3)
    for layer, past in enumerate(wanted.past_key_values.layers):
        torch.testing.assert_close(
            trace.stream(layer), wanted.hidden_states[layer][0], rtol=1e-3, atol=5e-3
        )
        close(trace.keys(layer)[:, -past.keys.shape[2] :], past.keys[0], 1e-3)
        close(trace.values(layer)[:, -past.keys.shape[2] :], past.values[0], 1e-3)
    passes = Passes(model, Edits())  # which record nothing
    close(passes.prefill(IDS[:-1]), wanted.logits[0, -2], 1e-3)
    close(passes.decode(IDS[-1]), wanted.logits[0, -1], 1e-3)
    assert passes.cache.nbytes == trace.cache.nbytes


def test_a_shifted_text_and_a_branch_equal_the_readable_pass(open_run, narrow, runners):
    model = open_run(narrow).model
    trace = fed(model, IDS, first_position=9)
    before, branch = trace.streams.filled.clone(), trace.first(20)
    branch.feed(IDS[:10])
    tap = model.tap(trace.edits, range(30), ["k_rope"])
    close(branch.stream(-1), model.forward(branch.ids, model.empty_cache(), tap, 9), 1e-3)
    close(branch.keys(2), tap.recorded["layers.2.k_rope"], 1e-3)
    assert trace.streams.filled.equal(before)


def test_without_torchscript_the_same_methods_run_as_written(expected, narrow, monkeypatch):
    monkeypatch.delattr(torch.jit, "script")
    model = Workbench("cpu").loaded(narrow).model
    assert type(model.layers[0]) is FusedLayer
    close(fed(model, IDS).logits(), expected(narrow, IDS).logits[0, -1], 1e-3)


@pytest.mark.parametrize("kind", ["llama", "qwen3", "granitemoe", "gemma3_text"])
def test_layers_with_other_parts_are_not_fused(open_run, expected, make_tiny, kind):
    name = make_tiny(kind, stored=torch.bfloat16, **FAMILIES[kind])
    model = open_run(name).model
    assert not isinstance(model, FusedTransformer)
    close(fed(model, IDS).logits(), expected(name, IDS).logits[0, -1], 1e-3)


def test_a_pass_that_is_stopped_leaves_its_trace_whole(open_run, narrow, runners):
    class Stopping(turns.Turn):
        calls = 0

        def give_way(self):
            self.calls += 1
            if self.calls == 2:
                raise KeyboardInterrupt

    model = open_run(narrow).model
    trace, undo = fed(model, IDS[:10]), turns.CURRENT.set(Stopping())
    with pytest.raises(KeyboardInterrupt):
        trace.feed(range(30))
    turns.CURRENT.reset(undo)
    trace.feed(IDS[10:])
    close(trace.logits(), fed(model, IDS).logits(), 1e-3)


def test_a_runner_never_gets_ahead_of_the_tokens_before_it_and_a_failure_frees_all():
    stored, seen = [0, 0, 0], []

    def runner(index):
        for layer in range(1, 7):
            threading.Event().wait(0.01 * (index == 0))
            if (index, layer) == (0, 5):
                raise MemoryError
            stored[index] = layer
            yield
            seen.append((layer, min(stored[: index + 1]), torch.get_num_threads()))

    with pytest.raises(MemoryError):
        relay.run([runner(index) for index in range(3)], 6, 3)
    assert len(seen) >= 12
    assert all(ready >= layer and threads == 1 for layer, ready, threads in seen if layer < 5)


def test_a_dropped_model_frees_its_fused_layers_at_once(narrow):
    model = Workbench("cpu").loaded(narrow).model
    fed(model, IDS)
    gc.collect()
    gain = weakref.ref(model.layers[0].ffn_gain.untyped_storage())
    gc.disable()
    try:
        del model
        assert gain() is None
    finally:
        gc.enable()
