"""The small server: its scheduler against hand-worked cases, its text against transformers'."""

import random
import subprocess
import sys
from dataclasses import replace
from itertools import product

import pytest
import torch

from inference import Edits, InputError, Run
from inference.analyses.serving import can_share, measured, recorded, served
from inference.analyses.stopwatch import Stopwatch
from inference.serving.batched_model import BatchedModel
from inference.serving.requests import BATCHINGS, MEMORIES, Policy, Request, Work
from inference.serving.schedule import replay
from inference.serving.scheduler import serve
from inference.sizing.loaded import pass_work
from tests.driving import ROOT
from tests.support import close
from tests.tiny_models import FAMILIES

PREFIX = tuple(range(100, 109))
REQUESTS = (
    Request((*PREFIX, 11, 12), 9),
    Request((*PREFIX, 13), 4),
    Request((*PREFIX, 11, 12), 7, arrival=1),
    Request((14,), 5, arrival=2),
)
TIGHT = Policy(block_size=4, pool_size=28)


def replayed(policy, *shapes):
    """Each shape is (prompt length, reply length, arrival). No two prompts begin alike."""
    requests = [Request((i,) * n, limit, at) for i, (n, limit, at) in enumerate(shapes)]
    return replay(requests, [[99] * request.limit for request in requests], policy)


def theirs(reference, model, request):
    ids = torch.tensor([request.prompt])
    settings = {"do_sample": False, "max_new_tokens": request.limit, "pad_token_id": 0}
    text = reference(model).generate(ids, attention_mask=torch.ones_like(ids), **settings)
    return tuple(text[0, ids.shape[1] :].tolist())


@pytest.mark.parametrize(
    ("batching", "passes", "waited", "why"),
    [
        ("single", 11, [0, 6, 7], "full"),
        ("static", 9, [0, 0, 5], "static"),
        ("continuous", 6, [0, 0, 1], "full"),
    ],
)
def test_who_waits_and_why(batching, passes, waited, why):
    schedule = replayed(Policy(batching, batch_limit=2), (3, 6, 0), (3, 2, 0), (3, 3, 1))
    assert (len(schedule.passes), schedule.waited) == (passes, waited)
    assert schedule.waits(2) == {why: waited[2]}


def test_reserving_wastes_what_paging_saves():
    shapes = [(2, 7, 0), (2, 1, 0)]  # the first fills 2 to 8 slots, the second 2
    reserved, paged = (replayed(Policy(memory=m, block_size=2), *shapes) for m in MEMORIES[:2])
    assert (reserved.slots(0), paged.slots(0)) == ((16, 4), (4, 4))
    assert (reserved.waste, paged.waste) == pytest.approx((1 - 37 / 64, 1 - 37 / 40))


def test_the_newest_request_is_preempted_and_computed_again():
    schedule = replayed(Policy(block_size=2, pool_size=8), (4, 3, 0), (4, 2, 0))
    assert schedule.preemptions == [(1, 1)]
    again = schedule.work(1, 3)
    assert (again.start, len(again.ids), again.is_prefill) == (0, 5, True)


def test_a_shared_prefix_is_stored_and_computed_once():
    replies = [[99] * request.limit for request in REQUESTS]
    first, second = replay(REQUESTS, replies, replace(TIGHT, pool_size=99)).passes[0].batch
    assert (first.table, second.table, second.start) == ((0, 1, 2), (0, 1, 3), 8)


def test_a_request_that_can_never_fit_is_refused():
    with pytest.raises(InputError, match="may need 12 slots, but the pool has only 8"):
        replayed(Policy(pool_size=8), (10, 3, 0))


@pytest.mark.parametrize("seed", range(4))
def test_every_request_reads_its_own_text_under_random_settings(seed):
    """A pretend model stores in each slot the text up to there, and reads it back."""
    chance = random.Random(seed)
    for _ in range(100):
        prompts = [tuple(chance.choices((0, 1), (9, 1), k=chance.randint(1, 12))) for _ in range(6)]
        requests = [Request(x, chance.randint(1, 8), chance.randint(0, 9)) for x in prompts]
        sizes = (chance.randint(1, 6), chance.randint(1, 5), chance.randint(19, 50))
        chunk = chance.choice([None, 1, 3])
        policy = Policy(chance.choice(BATCHINGS), chance.choice(MEMORIES), *sizes, chunk)
        slots = {}

        def model(batch, size=policy.block_size, slots=slots, prompts=prompts, most=policy.places):
            assert len(batch) <= most
            for work in batch:
                text = prompts[work.request] + (0,) * 8
                assert work.ids == text[work.start : work.end]
                for at in range(work.end):
                    slot = (work.table[at // size], at % size)
                    if at >= work.start:
                        slots[slot] = text[: at + 1]
                    assert slots[slot] == text[: at + 1]
            return [0] * len(batch)

        assert serve(requests, policy, model)[1] == [(0,) * each.limit for each in requests]


@pytest.mark.slow
@pytest.mark.parametrize("kind", FAMILIES)
def test_each_reply_equals_transformers_under_every_policy(open_run, reference, family, kind):
    walk = open_run(family(kind))
    wanted = tuple(theirs(reference, family(kind), request) for request in REQUESTS)
    memories = MEMORIES if can_share(walk.info) else MEMORIES[:2]
    ways = list(product(BATCHINGS, memories, (None, 3)))
    preempted = set()
    for batching, memory, chunk in ways if kind == "llama" else ways[-4:]:
        policy = replace(TIGHT, batching=batching, memory=memory, chunk=chunk)
        schedule = served(walk, REQUESTS, policy)
        assert schedule.replies == wanted, policy
        assert schedule == replay(REQUESTS, wanted, policy, walk.info.stop_ids)
        preempted |= {memory} if schedule.preemptions else set()
    assert memories[-1] in preempted


@pytest.mark.slow
def test_the_real_models_replies_equal_transformers(open_run, reference, model):
    walk = open_run(model)
    found = recorded(walk, (("Name a fruit.", 8), ("What is 2 + 2?", 6), ("Say hi.", 5)))
    wanted = tuple(theirs(reference, model, request) for request in found.requests)
    assert tuple(tuple(token.id for token in reply) for reply in found.replies) == wanted
    policies = (Policy(block_size=2, pool_size=pool, chunk=16) for pool in range(40, 99, 2))
    tight = next(s for policy in policies if (s := found.replay(policy, 0)).preemptions)
    assert served(walk, tight.requests, tight.policy).replies == wanted


@pytest.mark.slow
def test_attention_reads_through_the_block_table(open_run, expected, tiny):
    model, ids = BatchedModel(open_run(tiny).model, TIGHT), (*PREFIX, 11)
    model.logits([Work(0, ids[:-1], 0, (5, 0, 3), True, True)])
    right, wrong = (
        model.logits([Work(0, ids[-1:], 9, table, False, True)])[0]
        for table in ((5, 0, 3), (5, 1, 3))
    )
    close(right, expected(tiny, ids).logits[0, -1], 1e-4)
    assert (right - wrong).abs().max() > 0.01


@pytest.mark.slow
def test_edits_reach_the_server_and_linear_layers_refuse_to_share(open_run, tiny, family):
    edited = open_run(tiny, edits=Edits(scaled=((0, "ffn", 5.0),)))
    alone = measured(edited, Stopwatch(edited), REQUESTS, None).replies
    replies = served(edited, REQUESTS, TIGHT).replies
    assert tuple(tuple(token.id for token in reply) for reply in alone) == replies
    assert replies != served(edited.bench.open(Run(tiny)), REQUESTS, TIGHT).replies
    with pytest.raises(InputError, match="cannot share prefixes"):
        served(open_run(family("qwen3_5_text")), REQUESTS, TIGHT)


@pytest.mark.slow
def test_requests_in_one_pass_share_the_weights_but_not_the_arithmetic(open_run, tiny):
    info = open_run(tiny).info
    one, other, both = (pass_work(info, *x) for x in ([(9, 12)], [(1, 5)], [(9, 12), (1, 5)]))
    assert both.flops == one.flops + other.flops
    assert both.bytes == one.bytes + 5 * info.kv_bytes_per_token


@pytest.mark.slow
def test_replaying_needs_no_torch():
    program = "import sys, inference.analyses.serving; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", program], cwd=ROOT, check=True)
