"""Our forward pass against transformers' own."""

import random

import pytest
import torch

from inference import Edits, InputError, Sampling
from inference.analyses.stopwatch import Stopwatch
from inference.analyses.timed_generation import timed_generation
from inference.backends import kernels
from inference.decoding.decoder import Decoder
from inference.decoding.generation import generate, output_text
from inference.loading.device import pick_device
from inference.model.positions import Positions
from inference.model.rounding import random_rotation, round_rotated, round_vectors
from inference.model.tap import EVERYTHING, Tap
from inference.session.trace_store import TraceStore
from inference.session.verify import verify
from tests.support import BARKING, GPT2, SMOL, close
from tests.tiny_models import FAMILIES, ROUTED, SCALED_ROPE

GREEDY = Sampling(temperature=0)


def assert_matches(walk, wanted):
    """Prefill three tokens and decode the rest, once watched and once on the fused kernel."""
    model, ids = walk.model, walk.ids
    watched, fused = model.empty_cache(), model.empty_cache()
    for start, stop in [(0, 3), *((i, i + 1) for i in range(3, len(ids)))]:
        tap = Tap(keep=["attn_weights"])
        positions = Positions.after(start, stop - start, model.device)
        for cache, each in ((watched, tap), (fused, Tap())):
            logits = model.logits(model.forward(ids[start:stop], positions, cache, each))
            close(logits, wanted.logits[0, start:stop], 1e-3)
        for ours, theirs in zip(
            tap.recorded.values(), [x for x in wanted.attentions if x is not None], strict=True
        ):
            close(ours, theirs[0, :, start:stop, :stop], 1e-4)


def test_real_models_match_transformers(open_run, expected, model):
    walk = open_run(model, BARKING)
    assert_matches(walk, expected(model, walk.ids))


LLAMA3 = {"rope_type": "llama3", "low_freq_factor": 1.0, "high_freq_factor": 4.0}
LONG_ROPE = {
    "head_dim": 6,
    "pad_token_id": 0,
    "original_max_position_embeddings": 75,
    "rope_scaling": {"type": "longrope", "short_factor": [1, 1.5, 2], "long_factor": [3, 5, 9]},
}


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        *FAMILIES.items(),
        ("qwen3_moe", ROUTED | {"norm_topk_prob": True}),
        ("llama", {"hidden_act": "gelu"}),
        ("gpt_neox", FAMILIES["gpt_neox"] | {"use_parallel_residual": False}),
        ("gpt_neox", FAMILIES["gpt_neox"] | {"attention_bias": False}),
        ("phi3", LONG_ROPE),
        (
            "llama",
            {"rope_parameters": SCALED_ROPE | {"rope_type": "yarn"}, "tie_word_embeddings": True},
        ),
        ("llama", {"rope_parameters": SCALED_ROPE | LLAMA3}),
        ("llama", {"rope_parameters": {"rope_type": "linear", "factor": 3.0, "rope_theta": 99.0}}),
        ("gpt2", {"scale_attn_by_inverse_layer_idx": True, "n_inner": 50}),
        ("gpt2", {"scale_attn_weights": False, "tie_word_embeddings": False}),
    ],
)
@pytest.mark.slow
def test_options_match_transformers(open_run, expected, make_tiny, kind, options):
    folder = make_tiny(kind, **options)
    walk = open_run(folder, BARKING)
    assert_matches(walk, expected(folder, walk.ids))


@pytest.mark.slow
def test_a_long_prompt_in_chunks_matches(open_run, reference, model):
    walk = open_run(model, " ".join([BARKING] * 70))
    wanted = reference(model)(torch.tensor([walk.ids]), logits_to_keep=1).logits[0, -1]
    close(walk.trace.logits(), wanted, 1e-3)


@pytest.mark.slow
def test_gpt2_gives_the_published_continuation(open_run):
    walk = open_run(GPT2, "I enjoy walking with my cute dog", sampling=GREEDY, max_new_tokens=18)
    *_, end = generate(walk, Decoder.fresh(walk.model, Edits()).next_logits)
    assert output_text(end) == ", but I'm not sure if I'll ever be able to walk with my dog."


def test_a_replayed_layer_equals_the_recorded_pass(open_run, model):
    walk, tap = open_run(model, BARKING), Tap(keep=[EVERYTHING])
    walk.model.fresh_pass(walk.ids, Edits(), tap)
    replayed = walk.trace.replay(5, [2, 6])
    for name in ("resid_pre", "attn_out", "resid_mid", "ffn_act", "ffn_out", "resid_post"):
        close(replayed[name], tap.recorded[f"layers.5.{name}"][[2, 6]], 1e-3)
    close(replayed["attn_weights"], tap.recorded["layers.5.attn_weights"][:, [2, 6]], 1e-4)


@pytest.mark.slow
def test_twenty_tokens_take_23_positions_with_the_cache_and_270_without(open_run):
    walk = open_run(SMOL, "The capital of France", max_new_tokens=20)
    logits = {True: [], False: []}
    cached, uncached = (
        timed_generation(walk, Stopwatch(walk), use, logits[use].append) for use in (True, False)
    )
    assert (sum(cached.positions), sum(uncached.positions)) == (23, 270)
    assert cached.tokens == uncached.tokens
    close(logits[True], logits[False], 1e-3)
    assert cached.cache_bytes == 23 * 46_080 == 23 * walk.info.kv_bytes_per_token


@pytest.mark.slow
def test_reused_prefixes_give_fresh_results_through_any_branching(open_run, expected, tiny):
    walk, store, chance = open_run(tiny), TraceStore(10**8), random.Random(0)
    texts, traces = [(5,)], []
    for _ in range(40):
        base = chance.choice(texts)
        ids = base[: chance.randint(1, len(base))] + tuple(
            chance.choices(range(9), k=chance.randint(0, 40))
        )
        texts.append(ids[:250])
        traces.append(store.trace(walk.model, Edits(), texts[-1]))
    assert store.positions_computed < sum(map(len, texts[1:]))
    for trace in traces:  # checked last: later branches must not have touched earlier rows
        close(trace.logits(), expected(tiny, trace.ids).logits[0, -1], 1e-3)


def test_rows_are_not_reused_across_edits(open_run, tiny):
    model, store = open_run(tiny).model, TraceStore(10**8)
    for edits in (Edits(), Edits(zeroed_heads=((0, 1),)), Edits(cache_bits=4), Edits()):
        store.trace(model, edits, (1, 2, 3))
    assert store.positions_computed == 9


def test_zeroing_a_head_equals_the_same_cut_in_transformers(open_run, reference):
    walk = open_run(SMOL, BARKING, edits=Edits(zeroed_heads=((13, 8),)))

    def cut(_, inputs):
        return inputs[0].index_fill(-1, torch.arange(8 * 64, 9 * 64), 0)

    with reference(SMOL).model.layers[13].self_attn.o_proj.register_forward_pre_hook(cut):
        wanted = reference(SMOL)(torch.tensor([walk.ids])).logits[0, -1]
    close(walk.trace.logits(), wanted, 1e-3)
    assert (open_run(SMOL, BARKING).trace.logits() - wanted).abs().max() > 0.01


def test_rounding_keeps_so_many_levels_within_half_a_step():
    x = torch.randn(3, 5, 64, generator=torch.Generator().manual_seed(0))
    for bits in (2, 3, 4):
        rounded = round_vectors(x, bits)
        assert max(len(row.unique()) for row in rounded.flatten(0, 1)) <= 2**bits
        step = (x.amax(-1, keepdim=True) - x.amin(-1, keepdim=True)) / (2**bits - 1)
        assert ((rounded - x).abs() <= step / 2 + 1e-6).all()
    rotation = random_rotation(64, x.device)
    close(rotation @ rotation.T, torch.eye(64), 1e-5)
    x[..., 0] = 40
    assert (round_rotated(x, 3) - x).norm() < (round_vectors(x, 3) - x).norm()
    close(round_vectors(torch.ones(1, 4), 2), torch.ones(1, 4), 0)


def test_generation_really_runs_on_the_rounded_cache(open_run, tiny):
    decoder = Decoder.fresh(open_run(tiny).model, Edits(cache_bits=2))
    decoder.prefill([1, 2, 3])
    decoder.decode(4)
    for rows in (decoder.trace.cache.layers[1].keys, decoder.trace.cache.layers[1].values):
        assert {len(row.unique()) <= 4 for row in rows.filled.flatten(0, 1)} == {True}


def test_the_fast_linear_equals_the_formula():
    x, weight, bias = torch.randn(3, 20)[:, ::2], torch.randn(7, 10), torch.randn(7)
    close(kernels.linear(x, weight, bias), x @ weight.T + bias, 1e-5)


def test_no_tensor_is_made_on_the_wrong_device(open_run, tiny):
    """With meta as the default, a tensor made without naming its device breaks the pass."""
    walk = open_run(tiny)
    wanted = walk.trace.logits()
    with torch.device("meta"):
        trace = TraceStore(0).trace(walk.model, Edits(), walk.ids)
        assert trace.replay(1, [0, 2])["attn_weights"].is_cpu
        logits = trace.logits()
    close(logits, wanted, 1e-5)


def test_auto_prefers_cuda_then_mps(monkeypatch):
    monkeypatch.setattr("inference.loading.device.FAULTS", {"cuda": "", "mps": ""})  # both work
    for cuda, mps, wanted in ((True, True, "cuda"), (False, True, "mps"), (False, False, "cpu")):
        monkeypatch.setattr(torch.cuda, "is_available", lambda there=cuda: there)
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda there=mps: there)
        assert pick_device("auto").type == wanted
    with pytest.raises(InputError, match="no CUDA device"):
        pick_device("cuda")


def test_verify_notices_a_wrong_model(make_tiny, open_run):
    walk = open_run(make_tiny())
    assert all(check.passed for check in verify(walk))
    object.__setattr__(walk.model.blocks[1].attention, "scale", 0.3)
    assert not any(check.passed for check in verify(walk))
