"""On a real GPU, against the CPU and against `transformers`. Without one, these are skipped."""

import dataclasses
import pickle

import numpy as np
import pytest
import torch

from inference import InputError, Run, Workbench
from inference.analyses import cache, timing
from inference.analyses.logits import likeliest
from inference.engine import Engine
from inference.loading.memory import free_bytes
from inference.session.verify import verify
from tests.support import BARKING, GPT2, GPUS, RUN_PAGES, SMOL, Screens, close, open_everything
from tests.tiny_models import FAMILIES

pytestmark = [pytest.mark.slow, pytest.mark.skipif("cuda" not in GPUS, reason="no CUDA device")]


@pytest.fixture(scope="module")
def gpu(bench):
    return Workbench("cuda")


def is_timed(question):
    return question.__module__ == timing.__name__ or question is cache.race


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


@pytest.mark.parametrize("name", [*FAMILIES, SMOL, GPT2])
def test_verify_passes(gpu, family, name):
    walk = gpu.open(Run(family(name) if name in FAMILIES else name))
    assert walk.info.device == "cuda"
    assert [check for check in verify(walk) if not check.passed] == []


def test_a_long_text_equals_transformers_on_the_cpu(gpu, reference):
    walk = gpu.open(Run(SMOL, f" {BARKING}, at 12 cats." * 100))
    wanted = reference(SMOL)(torch.tensor([walk.ids]), logits_to_keep=50).logits[0]
    close(walk.model.logits(walk.trace.stream(-1)[-50:]).cpu(), wanted, 1e-3)


@pytest.mark.parametrize("name", [SMOL, "gpt2", "gemma3_text", "qwen3_5_moe_text"])
def test_every_page_gets_what_it_gets_on_the_cpu(bench, gpu, family, name):
    def answer(question, run, *arguments):
        ours = question(gpu.open(run), *arguments)
        if not is_timed(question):
            wanted = question(bench.open(run), *arguments)
            found.update(differences(ours, wanted, question.__name__))
        return pickle.dumps(ours)

    screens, found = Screens(gpu), set()
    screens.site.engine.answer = answer
    run = {"model": family(name) if name in FAMILIES else name, "prompt": BARKING, "layer": 1}
    for path in RUN_PAGES:
        assert list(open_everything(screens, path, **run, until=2, top_k=5))
    assert found == set()


@pytest.mark.parametrize("kind", ["llama", "granitemoe", "qwen3_5_moe_text"])
def test_every_page_opens_in_bfloat16(bench, family, kind):
    screens = Screens(Workbench("cuda", dtype="bfloat16"))
    for path in RUN_PAGES:
        assert list(open_everything(screens, path, model=family(kind), until=2, layer=1))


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


def test_the_engine_outlasts_a_full_gpu_and_a_fault_in_a_kernel(open_run):
    def favourite(prompt):
        return engine.ask(likeliest, Run(SMOL, prompt), -1, 1)[0].token

    engine = Engine("cuda")
    try:
        engine.ask(allow_megabytes_more, Run(), 100)
        with pytest.raises(InputError, match="ran out of memory"):
            favourite("Loading fails")
        engine.ask(allow_megabytes_more, Run(), 2000)
        assert favourite(BARKING) == likeliest(open_run(SMOL, BARKING), -1, 1)[0].token
        engine.ask(allow_megabytes_more, Run(), 50)
        first = engine.pid
        with pytest.raises(InputError, match="ran out of memory"):
            favourite(" a" * 2000)
        assert (favourite("The cat sat on the").text, engine.pid) == (" window", first)
        with pytest.raises(InputError, match="engine stopped"):
            engine.ask(read_past_the_end, Run())
        assert (
            favourite("One, two, three,")
            == likeliest(open_run(SMOL, "One, two, three,"), -1, 1)[0].token
        )
    finally:
        engine.close()
