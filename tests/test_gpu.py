"""On a real GPU, against the CPU and against `transformers`. Without one, these are skipped.

They need no download and no browser.
"""

import dataclasses
import pickle
import random

import numpy as np
import pytest
import torch
import transformers

from inference import Edits, InputError, Run, Sampling, Workbench
from inference.analyses import stopwatch
from inference.analyses.generation import next_draws
from inference.analyses.kernels import FUSED, GRAPH, PLAIN, ladder
from inference.analyses.logits import likeliest
from inference.engine import Engine
from inference.loading.memory import free_bytes
from inference.model.trace import Trace, feed_together
from inference.session.verify import verify
from tests.support import BARKING, GPUS, RUN_PAGES, Screens, close, open_everything
from tests.tiny_models import FAMILIES

pytestmark = [pytest.mark.slow, pytest.mark.skipif("cuda" not in GPUS, reason="no CUDA device")]


@pytest.fixture(scope="module")
def gpu():
    return Workbench("cuda")


@pytest.fixture(scope="module")
def cpu():
    return Workbench("cpu", backend="plain")


def differences(ours, wanted, where):
    """Where two answers part, by more than rounding."""
    if dataclasses.is_dataclass(ours):
        fields = {field.name for field in dataclasses.fields(ours)} - {"device", "rank"}
        for name in fields:
            yield from differences(getattr(ours, name), getattr(wanted, name), f"{where}.{name}")
    elif isinstance(ours, dict) and ours.keys() == wanted.keys():
        for key in ours:
            yield from differences(ours[key], wanted[key], where)
    elif isinstance(ours, tuple | list) and len(ours) == len(wanted):
        for pair in zip(ours, wanted, strict=True):
            yield from differences(*pair, where)
    elif isinstance(ours, float | np.floating | np.ndarray):
        a, b = np.asarray(ours, float), np.asarray(wanted, float)
        size = np.abs(b[np.isfinite(b)]).max(initial=1)
        if a.shape != b.shape or not np.allclose(a, b, 0, 1e-3 * size, equal_nan=True):
            yield where
    elif ours != wanted:
        yield where


@pytest.mark.parametrize("kind", FAMILIES)
def test_verify_passes(gpu, offline_family, kind):
    walk = gpu.open(Run(offline_family(kind)))
    assert walk.info.device == "cuda"
    assert [check for check in verify(walk) if not check.passed] == []


@pytest.mark.parametrize("kind", FAMILIES)
def test_graphs_equal_transformers_over_joins_leaves_and_bucket_edges(gpu, offline_family, kind):
    model, chance = gpu.open(Run(offline_family(kind))).model, random.Random(kind)
    traces = [Trace.empty(model, Edits()) for _ in range(5)]
    for length, trace in zip((1, 5, 58, 60, 70), traces, strict=True):
        trace.feed(chance.sample(range(200), length))
    for _ in range(25):
        present = chance.sample(traces, chance.choice([1, 1, 2, 3, 5]))
        feed_together([(trace, [chance.randrange(200)]) for trace in present])
    assert model.fault == ""
    assert len(model.batcher._steps) > 1
    theirs = transformers.AutoModelForCausalLM.from_pretrained(
        offline_family(kind), attn_implementation="eager"
    )
    for trace in traces:
        wanted = theirs(torch.tensor([trace.ids])).logits[0, -1].detach()
        close(trace.logits().cpu(), wanted, 2e-3)


def test_a_seed_draws_what_it_draws_on_the_cpu(gpu, cpu, offline_family):
    run = Run(offline_family("llama"), sampling=Sampling(seed=4, top_k=5))
    assert next_draws(gpu.open(run), 20) == next_draws(cpu.open(run), 20)


def test_each_rung_of_the_ladder_is_measured(gpu, offline_family):
    walk = gpu.open(Run(offline_family("llama")))
    found = ladder(walk, stopwatch.Stopwatch(walk))
    assert list(found.rungs) == [PLAIN, FUSED, GRAPH]
    assert found.rungs[FUSED].n_kernels < found.rungs[PLAIN].n_kernels
    assert any(call.kernels for call in found.rungs[PLAIN].calls)


@pytest.mark.parametrize("kind", ["llama", "gpt2", "gemma3_text", "qwen3_5_moe_text"])
def test_every_page_gets_what_it_gets_on_the_cpu(gpu, offline_family, kind):
    def answer(question, run, *arguments):
        ours = question(gpu.open(run), *arguments)
        if question is not stopwatch.measure:
            wanted = question(cpu.open(run), *arguments)
            found.update(differences(ours, wanted, question.__name__))
        return pickle.dumps(ours)

    screens, found, cpu = Screens(gpu), set(), Workbench("cpu")
    screens.site.engine.answer = answer
    run = {"model": offline_family(kind), "prompt": BARKING, "layer": 1}
    for path in RUN_PAGES:
        assert list(open_everything(screens, path, **run, until=2, top_k=5))
    assert found == set()


@pytest.mark.parametrize("kind", ["llama", "granitemoe", "qwen3_5_moe_text"])
def test_every_page_opens_in_bfloat16(offline_family, kind):
    screens = Screens(Workbench("cuda", dtype="bfloat16"))
    for path in RUN_PAGES:
        assert list(open_everything(screens, path, model=offline_family(kind), until=2, layer=1))


def test_memory_that_torch_holds_for_reuse_counts_as_free(monkeypatch):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (0, 0))
    torch.empty(2**28, dtype=torch.uint8, device="cuda")
    assert free_bytes(torch.device("cuda")) >= 2**28


def allow_megabytes_more(_, megabytes):
    torch.cuda.empty_cache()
    allowed = torch.cuda.memory_reserved() + megabytes * 2**20
    torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.mem_get_info()[1])


def read_past_the_end(walk):
    return walk.model.embeddings[torch.tensor([10**6], device="cuda")].sum().item()


def fill_a_gigabyte(_):
    return torch.ones(2**30, dtype=torch.uint8, device="cuda").numel()


def test_the_engine_outlasts_a_full_gpu_and_a_fault_in_a_kernel(cpu, offline_family):
    def assert_answers(prompt):
        run = Run(offline_family("llama"), prompt)
        assert (
            engine.ask(likeliest, run, -1, 1)[0].token == likeliest(cpu.open(run), -1, 1)[0].token
        )

    engine, run = Engine("cuda"), Run(offline_family("llama"))
    try:
        assert_answers(BARKING)
        first = engine.pid
        engine.ask(allow_megabytes_more, run, 200)
        with pytest.raises(InputError, match="ran out of memory"):
            engine.ask(fill_a_gigabyte, run)
        assert_answers("The cat sat on the")
        assert engine.pid == first
        with pytest.raises(InputError, match="engine stopped"):
            engine.ask(read_past_the_end, run)
        assert_answers("The dog")
    finally:
        engine.close()
