"""Every fast path against the readable one, on the same weights."""

import random
import sys

import numpy as np
import pytest
import torch

from inference import Edits, Sampling, Workbench
from inference.backends import batcher, packed_matrices
from inference.backends.chunked_delta import chunked_delta_rule
from inference.backends.partial_sort import quick_draw
from inference.decoding import sampler
from inference.families import family_of
from inference.model.delta import delta_rule, unit
from inference.model.tap import EVERYTHING
from inference.model.trace import Trace, feed_together
from tests.support import BARKING, RUN_PAGES, SMOL, Screens, close, open_everything
from tests.tiny_models import FAMILIES

EDITS = (
    Edits(),
    Edits(zeroed_heads=((1, 2),), scaled=((0, "ffn", 0.5),)),
    Edits(no_positions=True),
    Edits(first_position=7),
    Edits(scaled=((2, "layer", 0.0),)),
)


def readable(reference, name):
    """The model as its family builds it, before any part is swapped for a fast one."""
    return family_of(reference(name).config.model_type).build(reference(name))


def taught(model, ids, edits=EDITS[0]):
    """Logits at every position. With every tap watched, no fused kernel runs."""
    tap = model.tap(edits, range(len(ids)), [EVERYTHING])
    return model.logits(model.fresh_pass(ids, edits, tap))


def test_the_packed_model_equals_the_readable_one(open_run, reference):
    fast, ids = open_run(SMOL).model, list(range(300, 320))
    plain = readable(reference, SMOL)
    close(fast.logits(fast.fresh_pass(ids, Edits())), taught(plain, ids), 1e-3)
    assert fast.blocks[7].ffn.content.weight.equal(plain.blocks[7].ffn.content.weight)
    assert fast.unembedding.unpacked().equal(plain.unembedding.weight)


@pytest.mark.slow
@pytest.mark.parametrize("kind", FAMILIES)
def test_texts_that_join_and_leave_a_batch_get_what_they_get_alone(
    open_run, reference, family, monkeypatch, kind
):
    monkeypatch.setattr(batcher, "LONGEST", 12)  # so that some outgrow their slots
    model, plain = open_run(family(kind)).model, readable(reference, family(kind))
    chance = random.Random(kind)
    traces = [Trace.empty(model, edits) for edits in EDITS]
    for _ in range(14):
        present = chance.sample(traces, chance.randint(1, len(traces)))
        counts = chance.choices([1, 1, 1, 3], k=len(present))
        ids = [chance.sample(range(1000), count) for count in counts]
        feed_together(list(zip(present, ids, strict=True)))
        chance.choice(traces).feed([chance.randrange(1000)])  # and a step outside the batch
    feed_together([(trace, [5]) for trace in traces])
    for trace in traces:
        wanted = taught(plain, trace.ids, trace.edits)
        close(model.logits(trace.stream(-1)), wanted, 1e-3)
        close(trace.last_logits, wanted[-1], 1e-3)


def test_one_texts_overflow_never_reaches_another(open_run, tiny):
    model = open_run(tiny).model
    spoilt, other, late = (Trace.empty(model, Edits()) for _ in range(3))
    feed_together([(spoilt, range(9)), (other, range(12)), (late, [1, 2])])
    with torch.inference_mode():
        spoilt.cache.slab[:] = torch.nan
    feed_together([(spoilt, [1]), (other, [2])])
    feed_together([(late, [3]), (other, [4])])  # it inherits the spoilt slot
    assert spoilt.last_logits.isnan().all()
    for trace in (other, late):
        close(trace.last_logits, taught(model, trace.ids)[-1], 1e-3)


@pytest.mark.parametrize("stored", [torch.bfloat16, torch.float16, torch.float32])
def test_a_stored_matrix_keeps_every_bit_and_multiplies_in_float32(stored):
    torch.manual_seed(0)
    weight, bias, x = torch.randn(70, 33).to(stored).float(), torch.randn(70), torch.randn(5, 33)
    product = packed_matrices.packed_linear(weight, bias)
    assert product.weight.equal(weight)
    close(product(x), x.double() @ weight.double().T + bias, 1e-5)
    assert packed_matrices.Float16.holds(weight) == (stored != torch.float32)


def test_the_short_raffle_draws_what_the_full_one_draws():
    chance, shortened = np.random.default_rng(0), 0
    for _ in range(300):
        logits = (3 * chance.normal(size=5000)).round(1).astype(np.float32)  # with many ties
        settings, number = Sampling(temperature=chance.choice([0, 0.3, 1, 2])), chance.random()
        order = sampler.rank(logits)
        chances = sampler.stages(logits[order], settings)[-1].chances
        place = int(sampler.raffle(chances, number))
        assert sampler.token_at(place, logits[order], logits) == order[place]
        quick = quick_draw(logits, settings, number)
        assert quick in (None, order[place])
        shortened += quick is not None
    assert shortened > 250


@pytest.mark.parametrize("tokens", [2, 64, 150])
def test_linear_attention_in_chunks_equals_it_token_by_token(tokens):
    torch.manual_seed(0)
    q, k, v = (
        unit(torch.randn(4, tokens, 6)),
        unit(torch.randn(4, tokens, 6)),
        torch.randn(4, tokens, 9),
    )
    keep, write, state = torch.rand(4, tokens) ** 0.1, torch.rand(4, tokens), torch.randn(4, 6, 9)
    keep[0, 1] = 0  # a head may forget everything
    arguments = (q, k, v, keep, write, state)
    for ours, wanted in zip(chunked_delta_rule(*arguments), delta_rule(*arguments), strict=True):
        close(ours, wanted, 1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["llama", "qwen3_5_moe_text"])
def test_the_plain_backend_runs_every_page_without_any_fast_path(family, kind):
    def note_fast_code(frame, event, _):
        if event == "call" and ".backends." in frame.f_globals.get("__name__", ""):
            entered.add(frame.f_code.co_name)

    screens, entered = Screens(Workbench("cpu", backend="plain"), remember=True), set()
    run = {"model": family(kind), "prompt": BARKING, "until": 2, "layer": 1}
    screens("", **run)
    sys.settrace(note_fast_code)
    try:
        texts = [
            x.reply.screen.text
            for path in RUN_PAGES
            for x in open_everything(screens, path, **run)
            if path == "attention"
        ]
    finally:
        sys.settrace(None)
    assert entered <= {"bytes_spared", "<listcomp>", "<genexpr>"}  # which only counts
    assert "This is exactly the code that ran." in texts[0]


def test_the_fast_backend_says_so_and_draws_the_same_tokens(screens):
    run = {"until": 12, "seed": 3, "open": "code"}
    fast, plain = (
        screens("generate", **run),
        Screens(Workbench("cpu", backend="plain"))("generate", **run),
    )
    assert "Faster code ran" in fast.reply.screen.text
    assert fast.params["ids"] == plain.params["ids"]
