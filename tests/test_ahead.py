"""Drawing on the device against the plain loop and the host's sampler. A CPU can run it too."""

import random
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch

from inference import Edits, InputError, Run, Sampling, Workbench
from inference.decoding import sampler
from inference.decoding.generation import generate
from inference.decoding.settings import BANNED
from inference.edits import Patch
from inference.engine import scheduler as scheduling
from inference.fast import ahead
from inference.fast.ahead import draw_ahead
from inference.fast.batch import feed_together
from inference.fast.raffle import DeviceSampler
from tests.support import BARKING, GPUS, PADDED_VOCABULARY, SMOL, close

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("device", ["cpu", *GPUS])]

FEW = Sampling(top_k=5, seed=3, repetition_penalty=1.3)  # among thousands, rounding flips near ties


@pytest.fixture
def own(device, monkeypatch):
    monkeypatch.setattr(ahead, "_is_on_gpu", lambda _: True)
    return Workbench(device)


def plainly(bench, run):
    walk = bench.open(run)
    *_, last = walk, *generate(walk, walk.next_logits)
    return last.run.draws[len(run.draws) :]


def test_the_device_s_sampler_draws_what_the_host_s_draws(device):
    chance, numbers = random.Random(0), np.random.default_rng(0)
    for _ in range(400):
        settings = Sampling(
            temperature=chance.choice([0, 5e-324, 0.3, 1, 2, 1e300]),
            top_k=chance.choice([0, 0, 1, 7, 10**30]),
            top_p=chance.choice([1, 1, 0, 0.5, 0.95]),
            min_p=chance.choice([0, 0, 0.05, 1]),
            repetition_penalty=chance.choice([1, 0.5, 2]),
            logit_bias=chance.choice([(), ((3, 9.0), (4, BANNED), (3, 0.5))]),
            temperature_last=chance.random() < 0.5,
        )
        logits = (3 * numbers.normal(size=500)).round(1).astype(np.float32)  # with many ties
        seen = chance.sample(range(500), 50)
        on_device = DeviceSampler(settings, seen, 500, torch.device(device))
        for number in (chance.random(), 0.0, chance.random()):
            adjusted = sampler.adjust(logits, seen, settings, None)
            order = sampler.rank(adjusted)
            chances = sampler.stages(adjusted[order], settings)[-1].chances
            seen.append(order[sampler.raffle(chances, number)])
            drawn = on_device.draw(torch.tensor(logits, device=device), number)
            assert drawn.tolist() == seen[-1:], settings


@pytest.mark.parametrize("kind", ["llama", "gpt2", "mistral", "qwen3_5_moe_text"])
def test_draws_and_their_trace_equal_the_plain_loop_s(bench, own, family, expected, kind):
    run = Run(family(kind), BARKING, sampling=FEW, max_new_tokens=9)
    first = draw_ahead(own.open(run), 100, lambda count: count == 4).now()
    rest = draw_ahead(own.open(replace(run, draws=first)), 100).now()
    assert (len(first), first + rest) == (4, plainly(bench, run))
    walk = own.open(replace(run, draws=first + rest))
    logits = walk.model.logits(walk.trace.stream(-1))
    close(logits.cpu(), expected(run.model, walk.ids).logits[0], 1e-3)
    assert own.traces.positions_computed == len(walk.ids)  # none of them twice
    assert [trace.ids for trace, _ in own.traces._traces.items()] == [walk.ids]


def test_every_stop_rule_holds(bench, own, tiny):
    run = Run(tiny, BARKING, sampling=FEW, max_new_tokens=12)
    third = bench.tokenizer(tiny).text([plainly(bench, run)[2].token])
    ends_at_once = replace(FEW, logit_bias=((7, 99.0),))
    rules = [{"stop_strings": (third,)}, {"window": 13}, {"sampling": ends_at_once}]
    for rule, count in zip([*rules, {"max_new_tokens": 0}], (3, 5, 1, 0), strict=True):
        draws = draw_ahead(own.open(replace(run, **rule)), 100).now()
        assert (len(draws), draws) == (count, plainly(bench, replace(run, **rule)))


def test_a_schema_is_followed_and_bad_settings_are_refused(bench, own, tiny):
    run = Run(tiny, sampling=Sampling(temperature=0, schema='{"type": "boolean"}'))
    assert draw_ahead(own.open(run), 100).now() == plainly(bench, run)
    everything = tuple((token, BANNED) for token in range(PADDED_VOCABULARY))
    for bias, why in ((everything, "Every token is banned"), (((10**6, 1.0),), "no token id")):
        with pytest.raises(InputError, match=why):
            draw_ahead(own.open(Run(tiny, sampling=Sampling(logit_bias=bias))), 3).now()


def test_the_default_model_writes_what_transformers_writes(own, reference):
    walk = own.open(Run(SMOL, sampling=Sampling(temperature=0)))
    wanted = reference(SMOL).generate(torch.tensor([walk.ids]), max_new_tokens=12, do_sample=False)
    assert [*walk.ids, *(draw.token for draw in draw_ahead(walk, 12).now())] == wanted[0].tolist()


def test_visitors_share_passes_whether_or_not_the_host_has_seen_their_tokens(
    bench, own, tiny, monkeypatch
):
    def counted(feeds, lanes):
        feed_together(feeds, lanes)
        kinds.append({type(ids) for _, ids in feeds})

    def visit(run, _):
        found[run] = draw_ahead(own.open(run), 100).now()

    monkeypatch.setattr(scheduling, "feed_together", counted)
    patch = Patch(layer=1, tap="resid_pre", token=3, head=0, source=(5, 6, 7, 8))
    edits = [Edits(), Edits(((1, 2),)), Edits(no_mask=True), Edits(patch=patch), Edits()]
    runs = [
        Run(tiny, f"{i} Word Word Word", sampling=FEW, max_new_tokens=4 + i, edits=each)
        for i, each in enumerate(edits)
    ]
    scheduler, found, kinds = scheduling.Scheduler(), {}, []
    own.loaded(tiny)
    for i, run in enumerate(runs):
        scheduler.add(f"visitor {i}", partial(visit, run))
        scheduler.step()
        scheduler.step()
    while scheduler.step():
        pass
    assert found == {run: plainly(bench, run) for run in runs}
    assert {tuple, torch.Tensor} in kinds
