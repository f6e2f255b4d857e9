"""Quantized weights, against the gguf package and transformers, and the memory that they take."""

import copy
import gc
import json
import weakref

import gguf
import numpy as np
import pytest
import torch

from inference import Edits, InputError, Run, Workbench
from inference.analyses.quantization import bytes_at, shapes, stored_bytes
from inference.analyses.quantized_quality import (
    FIXED_TEXT,
    before_and_after,
    every_matrix,
    every_width,
)
from inference.base.arrays import softmax
from inference.model.linear import Linear
from inference.model.quantization import matrices_of, rounded
from inference.run.weight_formats import WEIGHT_BITS, matrix_bytes
from inference.session.quantized_models import QuantizedModels
from tests.support import SMOL, close
from tests.tiny_models import FAMILIES
from tokenwalk import cli


def by_gguf(matrix, name):
    """The values and the bytes. A row's last block is filled up with zeros."""
    kind, columns = gguf.GGMLQuantizationType[name.upper()], matrix.shape[1]
    stored = gguf.quantize(np.pad(matrix.numpy(), ((0, 0), (0, -columns % 32))), kind)
    return torch.from_numpy(gguf.dequantize(stored, kind)[:, :columns].copy()), stored.nbytes


def quantized(bench, model, weights):
    return bench.open(Run(model, edits=Edits(weights=weights)))


@pytest.mark.parametrize("name", ["q8_0", "q5_0", "q4_0"])
@pytest.mark.parametrize("columns", [64, 50])
def test_values_and_bytes_equal_those_of_gguf(name, columns):
    matrix = torch.randn(600, columns, generator=torch.Generator().manual_seed(0))
    matrix[:300] = matrix[:300].bfloat16().float()  # with few digits, many fall on a half
    matrix[0], matrix[1, :2], matrix[2, :2] = 0, torch.tensor([9, -9]), torch.tensor([-9, 9])
    matrix[3] *= 1e-6
    matrix[4, :32] = torch.tensor([127, *(np.arange(31) - 15.5)])
    values, size = by_gguf(matrix, name)
    assert torch.equal(rounded(matrix, WEIGHT_BITS[name]), values)
    assert matrix_bytes(*matrix.shape, WEIGHT_BITS[name]) == size


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "size", "top", "probability", "divergence"),
    [("q8_0", 112_803_840, " window", 0.0909, 0.0037), ("q4_0", 59_719_680, " edge", 0.2182, 0.52)],
)
def test_smollm2_gives_the_figures_of_a_trial_with_gguf(
    bench, name, size, top, probability, divergence
):
    walk, exact = quantized(bench, SMOL, name), bench.open(Run())
    p, q = (softmax(each.next_logits(each.ids)) for each in (exact, walk))
    assert (stored_bytes(walk), walk.tokenizer.token(int(q.argmax())).text) == (size, top)
    close(q.max(), probability, 1e-4)
    assert (p * np.log(p / q)).sum() == pytest.approx(divergence, rel=0.02)


@pytest.mark.parametrize("kind", ["llama", "gpt2", "gemma3_text"])
def test_the_model_equals_transformers_on_weights_from_gguf(bench, family, reference, kind):
    theirs, size = copy.deepcopy(reference(family(kind))), 0
    for name, weight in theirs.named_parameters():
        if weight.dim() == 2 and (".layers." in name or ".h." in name):
            matrix = weight.data.T if kind == "gpt2" else weight.data
            values, stored = by_gguf(matrix.contiguous(), "q4_0")
            matrix.copy_(values)
            size += stored
    walk = quantized(bench, family(kind), "q4_0")
    close(walk.next_logits(walk.ids), theirs(torch.tensor([walk.ids])).logits[0, -1], 2e-4)
    assert stored_bytes(walk) == size

    text = torch.tensor([walk.tokenizer.encode(FIXED_TEXT)])
    before, after = before_and_after(walk, 4)
    for ours, model in ((before, reference(family(kind))), (after, theirs)):
        wanted = float(model(text, labels=text).loss.exp())
        assert ours.quality.perplexity == pytest.approx(wanted, rel=1e-3)


@pytest.mark.parametrize("kind", FAMILIES)
def test_every_family_rounds_all_matrices_but_routers_and_counts_them(bench, family, kind):
    walk, size = quantized(bench, family(kind), "q4_0"), 0
    exact = bench.open(Run(family(kind))).model
    for before, after in zip(exact.blocks, walk.model.blocks, strict=True):
        for (_, old), (_, new) in zip(matrices_of(before), matrices_of(after), strict=True):
            values, stored = by_gguf(old.weight, "q4_0")
            assert torch.equal(new.weight, values)
            size += stored
        if hasattr(before.ffn, "router"):
            assert after.ffn.router is before.ffn.router
    assert stored_bytes(walk) == size == bytes_at(shapes(walk), 4)
    assert (walk.model.embeddings, walk.model.unembedding) == (exact.embeddings, exact.unembedding)


@pytest.mark.parametrize("kind", ["gpt2", "qwen3_5_moe_text"])
def test_the_sweeps_agree_with_whole_quantized_models(bench, family, kind):
    walk = bench.open(Run(family(kind), edits=Edits(zeroed_heads=((1, 1),), weights="int2")))
    swept = every_width(walk)
    for bits, version in zip((16, 3), before_and_after(walk, 3), strict=True):
        assert swept[bits].top.token == version.quality.top.token
        for measure in ("divergence", "text_divergence", "perplexity"):
            wanted = getattr(version.quality, measure)
            assert getattr(swept[bits], measure) == pytest.approx(wanted, rel=1e-3, abs=1e-5)
    alone = every_matrix(walk, 3)
    assert alone.keys() == {shape.kind for shape in shapes(walk)}
    assert len({each.text_divergence for each in alone.values()} - {0}) == len(alone)


def test_the_plain_backend_stays_plain_and_agrees(bench, tiny):
    plain = quantized(Workbench("cpu", backend="plain"), tiny, "q4_0")
    assert {type(x) for block in plain.model.blocks for _, x in matrices_of(block)} == {Linear}
    close(plain.next_logits(plain.ids), quantized(bench, tiny, "q4_0").next_logits(plain.ids), 1e-4)


def test_many_widths_stay_within_the_budget_and_never_share_a_trace(tiny):
    bench = Workbench("cpu")
    exact = bench.open(Run(tiny)).trace.logits()
    held = quantized(bench, tiny, "q8_0").model
    budget = 2 * bench._quantized.nbytes
    bench._quantized, copies, seen = QuantizedModels(budget), [], {}
    for name in [*WEIGHT_BITS] * 2:
        walk = quantized(bench, tiny, name)
        logits = walk.trace.logits()
        assert torch.equal(seen.setdefault(name, logits), logits)
        copies.append(weakref.ref(walk.afresh().model))
        held = walk.model if name == "q8_0" and len(copies) == 1 else held
        assert bench._quantized.nbytes <= budget
    assert copies[len(WEIGHT_BITS)]() is held  # still in use, so it was not made a second time
    del walk, held
    gc.collect()
    assert sum(each() is not None for each in copies) == 2
    assert len({float(logits[0]) for logits in (exact, *seen.values())}) == 1 + len(WEIGHT_BITS)
    assert torch.equal(bench.open(Run(tiny)).afresh().trace.logits(), exact)


def test_a_copy_that_will_not_fit_and_an_unknown_format_are_refused(tiny, monkeypatch):
    bench = Workbench("cpu")
    bench.loaded(tiny)
    monkeypatch.setattr("inference.loading.memory.free_bytes", lambda _: 1000)
    with pytest.raises(InputError, match=r"q4_0 copy of .* will not fit"):
        _ = quantized(bench, tiny, "q4_0").model
    with pytest.raises(InputError, match='q4_0, int3, int2; "q4_k" is not'):
        Edits(weights="q4_k")


def test_a_tokenizer_and_quantized_copies_stay_exactly_as_long_as_their_model(tiny, family):
    bench = Workbench("cpu")
    bench._tokenizers._budget = bench._models._budget = 0  # only the newest stays
    walk = quantized(bench, tiny, "q4_0")
    own, model = weakref.ref(walk.tokenizer), weakref.ref(walk.trace.model)
    del walk
    bench.tokenizer(SMOL)
    assert bench.tokenizer(tiny) is own() is not None
    bench.loaded(family("gpt2"))
    gc.collect()
    assert (own(), model()) == (None, None)


def test_trace_reports_the_bytes(tiny, capsys):
    assert cli.main(["trace", "Hi", "--model", tiny, "--weights", "q8_0", "--json"]) == 0
    rows_by_blocks = (48 + 16 + 16) * 2 + 36 * 2 + (50 + 50) * 2 + 36 * 2
    assert json.loads(capsys.readouterr().out)["quantized_bytes"] == 3 * rows_by_blocks * 34
