"""The step that CUDA captures, against the readable one. A traced graph stands in for CUDA's.

Like a CUDA graph, it holds only kernels and the tensors that they touched: any value that Python
computed during the capture is frozen, and reading a value back is an error.
"""

import random
from dataclasses import replace

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

from inference import Edits, Run, Sampling, Workbench
from inference.analyses.generation import next_draws
from inference.analyses.outline import outline
from inference.backends import batcher, fast_model
from inference.backends.stacked_experts import stacked
from inference.families import family_of
from inference.model.experts import Experts
from inference.model.quantization import quantized_block
from inference.model.tap import EVERYTHING
from inference.model.trace import Trace, feed_together
from inference.model.transformer import Recorded
from tests.support import close, mostly_large
from tests.tiny_models import FAMILIES

WAITS = ("_local_scalar_dense", "item", "nonzero", "is_nonzero", "equal", "lift_fresh")


class Kernels(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operator, types, arguments=(), options=None):
        assert operator.overloadpacket.__name__ not in WAITS, "a GPU would wait for the host"
        result = operator(*arguments, **(options or {}))
        self.calls.append((operator, arguments, options or {}, result))
        return result


def traced_graph(step):
    with Kernels() as kernels:
        outputs = step()

    def replay():
        def current(x):
            return now.get(id(x), x) if isinstance(x, torch.Tensor) else x

        now = {}
        for operator, arguments, options, captured in kernels.calls:
            result = operator(*tree_map(current, arguments), **tree_map(current, options))
            now.update(zip(map(id, tree_leaves(captured)), tree_leaves(result), strict=True))
        return Recorded(*map(current, vars(outputs).values()))

    return replay


@pytest.fixture
def models(reference, family, monkeypatch):
    """A family's readable model, and the fast one as a GPU gets it."""
    monkeypatch.setattr(batcher, "FEWEST_KEYS", 4)
    monkeypatch.setattr(fast_model, "_fast_experts", stacked)
    monkeypatch.setattr("inference.backends.packed_matrices._works", lambda _: False)

    def build(kind, capture=traced_graph):
        checkpoint = reference(family(kind))
        plain = family_of(checkpoint.config.model_type).build(checkpoint)
        fast = fast_model.packed(*fast_model.take_apart(plain))
        fast.batcher.capture = capture
        return plain, fast

    return build


def assert_as_taught(plain, trace):
    tap = plain.tap(trace.edits, range(len(trace.ids)), [EVERYTHING])
    last = plain.fresh_pass(trace.ids, trace.edits, tap)
    close(trace.model.logits(trace.stream(-1)), plain.logits(last), 1e-3)
    close(trace.logits(), plain.logits(last)[-1], 1e-3)
    close(trace.stream(1), tap.recorded["layers.1.resid_pre"], 1e-3)
    for layer in plain.cached_layers:
        close(trace.keys(layer), tap.recorded[f"layers.{layer}.k_stored"], 1e-3)
    for index, layer in enumerate(plain.routed_layers):
        assert trace.picks.filled[index].equal(tap.recorded[f"layers.{layer}.experts"])


@pytest.mark.parametrize("kind", mostly_large(FAMILIES, "llama", "gpt2", "qwen3_5_moe_text"))
def test_it_equals_the_readable_step_over_joins_leaves_bucket_edges_and_roll_backs(models, kind):
    plain, fast = models(kind)
    chance, traces = random.Random(kind), [Trace.empty(fast, Edits()) for _ in range(5)]
    edited, used = Trace.empty(fast, Edits(((1, 1),), first_position=3)), set()
    for count, trace in enumerate([*traces, edited], 1):
        trace.feed(chance.sample(range(1000), count))
    for step in range(22):
        present = chance.sample(traces, chance.choice([1, 1, 2, 3, 5])) + [edited] * (step % 7 == 6)
        feed_together([(trace, [chance.randrange(1000)]) for trace in present])
        used |= set(fast.batcher._steps)
        if step % 3 == 2:  # back to the same length, so that only the version tells them apart
            present[0].truncate(len(present[0].ids) - 2)
            present[0].feed(chance.sample(range(1000), 2))
            present[0].feed([7])
    assert fast.fault == ""
    assert len({slots for slots, _ in used}) >= 3
    assert len({keys for _, keys in used}) >= 2
    for trace in (*traces, edited):
        assert_as_taught(plain, trace)


def refusing(step):
    step()
    raise RuntimeError("operation not permitted when stream is capturing")


def frozen(step):
    outputs = step()
    return lambda: outputs


@pytest.mark.parametrize(("capture", "cause"), [(refusing, "not permitted"), (frozen, "differ")])
def test_a_graph_that_fails_or_differs_is_given_up_and_nothing_is_lost(models, capture, cause):
    plain, fast = models("qwen3_5_moe_text", capture)
    trace = Trace.empty(fast, Edits())
    for ids in ([1, 2, 3], [4], [5], [6]):
        trace.feed(ids)
    assert cause in fast.fault
    assert_as_taught(plain, trace)


def test_a_seed_draws_the_same_with_a_graph_and_a_page_hears_of_a_fault(open_run, tiny):
    run = Run(tiny, sampling=Sampling(seed=4, top_k=5))
    wanted = next_draws(open_run(**vars(run)), 10)
    for capture, is_said in ((traced_graph, False), (refusing, True)):
        walk = Workbench("cpu").open(run)
        walk.model.batcher.capture = capture
        assert next_draws(walk, 10) == wanted
        assert ("one by one" in outline(walk).device_fault) == is_said


def test_texts_beyond_the_budget_go_without_a_slot(models):
    plain, fast = models("llama")
    traces = [Trace.empty(fast, Edits()) for _ in range(5)]
    for trace in traces:
        trace.feed([1, 2])
    fast.batcher.budget = 3 * 4 * traces[0].cache.nbytes // 2  # three slots of four tokens
    for token in range(14):  # until not even one fits
        feed_together([(trace, [token + i]) for i, trace in enumerate(traces)])
    for trace in traces:
        assert_as_taught(plain, trace)


@pytest.mark.parametrize("tokens", [1, 9])
def test_stacked_experts_equal_the_loop_also_once_quantized(models, tokens):
    block = models("mixtral")[0].blocks[0]
    loop = Experts(block.ffn.router, block.ffn.experts * 2, 2)  # ten, so that few are gathered
    x, weights = torch.randn(tokens, 36), torch.rand(tokens, 2)
    chosen = torch.rand(tokens, 10).topk(2).indices
    for change in (lambda x: x, lambda x: quantized_block(replace(block, ffn=x), 2).ffn):
        wanted = change(loop).mix(x, chosen, weights)
        close(change(stacked(loop)).mix(x, chosen, weights), wanted, 1e-4)
