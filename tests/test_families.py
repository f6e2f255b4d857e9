"""What is special to some families: windows, states, experts, scales, adapters, memory."""

import json

import numpy as np
import pytest
import torch
import transformers

from inference import Edits, InputError, Run, Workbench
from inference.analyses.experts import picks
from inference.analyses.recordings import RecordedRouting, recorded
from inference.analyses.residual import credit
from inference.loading.checkpoint import load_reference
from inference.session.trace_store import TraceStore
from inference.session.verify import verify
from tests.conftest import missing
from tests.pages.test_experts import routers_of
from tests.support import BARKING, SMOL, Screens, close, mostly_large
from tests.tiny_models import FAMILIES, HYBRID, TINY, TINY_LLAMA
from ui.state.presets import GRANITE

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("kind", FAMILIES)
def test_verify_and_credit_on_every_family(family, open_run, kind):
    walk = open_run(family(kind), BARKING)
    assert all(check.passed for check in verify(walk))
    found = credit(walk, 6, 99)
    close(found.embedding + found.heads.sum() + found.ffns.sum() + found.biases, found.total, 1e-3)
    cap = walk.model.logit_cap
    close(cap * np.tanh(found.total / cap) if cap else found.total, found.chosen.logit, 1e-3)


@pytest.mark.parametrize("kind", mostly_large(FAMILIES, "gpt2", "gemma3_text", "qwen3_5_moe_text"))
def test_bfloat16_on_every_family(family, open_run, kind):
    walk = open_run(family(kind), BARKING)
    small = Workbench("cpu", dtype="bfloat16")
    halved = small.open(walk.run)
    assert halved.info.kv_bytes_per_token * 2 == walk.info.kv_bytes_per_token
    assert torch.cosine_similarity(halved.trace.logits(1), walk.trace.logits(1), dim=0) > 0.9
    for path, view in [("", None), ("ffn", None), ("residual", "credit"), ("embeddings", None)]:
        assert not Screens(small)(path, model=family(kind), view=view).messages


@pytest.mark.parametrize("kind", ["mistral", "qwen3_5_text"])
def test_stepping_back_and_branching_with_windows_and_states(family, open_run, expected, kind):
    model, store = open_run(family(kind)).model, TraceStore(10**8)
    whole = tuple(range(10, 22))
    for ids in (whole[:9], whole, whole[:7], (*whole[:7], 5, 6), (*whole, 3), (*whole[:1], 8)):
        trace = store.trace(model, Edits(), ids)
        close(trace.logits(), expected(family(kind), ids).logits[0, -1], 1e-3)
        close(trace.replay(0, [len(ids) - 1])["resid_post"][0], trace.stream(1)[-1], 1e-4)
    assert store.positions_computed == 12 + 2 + 1 + 1


def test_a_window_of_4_at_position_9_sees_keys_6_to_9(screens, family):
    focus = {"model": family("mistral"), "prompt": " a" * 11, "token": 9}
    screen = screens("attention", open="numbers", **focus)
    row = np.array(screen.figure("each query").data[0].z)[9]
    assert np.flatnonzero(~np.isnan(row)).tolist() == [6, 7, 8, 9]
    assert screen.table("attention-row")["position"] == (6, 7, 8, 9)
    power, total, share = screen.sum("Its share")
    close([power / total, share], np.nanmax(row), 1e-3)
    cache = screens("cache", **focus).reply.screen.text
    assert cache.count("outside the window") == 4  # of the rows 2 to 10 on show
    assert f"sliding windows: {3 * 4 * 2 * 2 * 8 * 4:,}" in cache


def test_a_linear_layer_shows_transformers_own_state(screens, family, expected, open_run):
    model = family("qwen3_5_text")
    ids = open_run(model, BARKING).ids
    cache = expected(model, ids[:6]).past_key_values
    screen = screens("attention", model=model, prompt=BARKING, layer=2, head=7, token=5)
    close(
        screen.figure("The state").data[0].z, cache.get_recurrent_state(2, state_idx=0)[0, 7], 1e-4
    )
    assert screen.click("Go to layer 1, which has full attention").figure("each query")
    sizes = screens("cache", model=model, prompt=BARKING, layer=2)
    assert sizes.figure("Bytes in").data[0].y[5] == cache.layers[1].keys.nbytes * 2
    assert f"hold {2 * 8 * 6 * 10 * 4:,} bytes" in sizes.reply.screen.text


@pytest.mark.parametrize("kind", ["qwen3_5", "qwen3_5_moe"])
def test_the_text_model_inside_a_full_checkpoint(bench, open_run, tmp_path, kind):
    vision = {
        "depth": 1,
        "hidden_size": 16,
        "num_heads": 2,
        "intermediate_size": 8,
        "out_hidden_size": 36,
    }
    text = json.loads(json.dumps(TINY | TINY_LLAMA | HYBRID | FAMILIES[f"{kind}_text"]))
    config = transformers.AutoConfig.for_model(kind, text_config=text, vision_config=vision)
    full = transformers.AutoModelForImageTextToText.from_config(
        config, experts_implementation="eager"
    )
    for parameter in full.requires_grad_(False).parameters():
        parameter += 0.25 * torch.randn(parameter.shape, generator=torch.Generator().manual_seed(0))
    full.save_pretrained(tmp_path)
    bench.tokenizer(SMOL).wrapped.save_pretrained(tmp_path)
    walk = open_run(str(tmp_path), BARKING)
    close(walk.trace.logits(), full(torch.tensor([walk.ids])).logits[0, -1], 1e-3)


@pytest.mark.parametrize(
    ("kind", "flags"),
    [
        ("llama", (False, True, False, None, [0, 1, 2])),
        ("gpt2", (False, True, False, None, [])),
        ("gpt_neox", (True, True, False, None, [0, 1, 2])),
        ("olmo2", (False, False, True, "all heads", [0, 1, 2])),
        ("gemma3_text", (False, True, True, "each head", [0, 1, 2])),
        ("smollm3", (False, True, False, None, [0, 2])),
    ],
)
def test_pages_can_tell_how_a_block_differs(family, open_run, kind, flags):
    x = open_run(family(kind)).info
    assert (x.parallel, x.norm_before, x.norm_after, x.head_norm, x.rope_layers) == flags


def test_a_model_that_will_not_fit_is_refused_with_the_figures(monkeypatch, bench):
    monkeypatch.setattr("inference.loading.checkpoint.free_bytes", lambda _: 400_000_000)
    figures = (
        "need 538 MB in float32, and 400 MB are free.*--dtype bfloat16 it needs 269 MB, which fits"
    )
    with pytest.raises(InputError, match=figures):
        Workbench("cpu").loaded(SMOL)


@pytest.mark.parametrize(
    ("kind", "option"),
    [
        ("gemma3_text", {"attn_logit_softcapping": 5.0}),
        ("gemma3_text", {"use_bidirectional_attention": True}),
        ("gpt_neox", {"hidden_act": "mish"}),
        ("smollm3", {"no_rope_layers": [0, 0, 0]}),
        ("gpt2", {"add_cross_attention": True}),
        ("qwen3_5_text", {"layer_types": ["linear_attention"] * 3}),
    ],
)
def test_an_option_we_lack_is_refused_by_name(tmp_path, open_run, kind, option):
    fields = {"model_type": kind} | TINY | {"num_key_value_heads": 2} | FAMILIES[kind] | option
    (tmp_path / "config.json").write_text(json.dumps(fields))
    with pytest.raises(InputError, match=next(iter(option))):
        _ = open_run(str(tmp_path)).info


@pytest.mark.large
def test_granite_on_its_real_weights(monkeypatch):
    bench, kept = Workbench("cpu"), []
    try:
        kept.append(load_reference(bench.files(GRANITE), torch.device("cpu")))
    except InputError as error:
        missing(str(error))
    monkeypatch.setattr(
        "inference.loading.checkpoint._read", lambda *_, **__: kept[0]
    )  # one copy in memory
    monkeypatch.setattr("inference.loading.checkpoint.free_bytes", lambda _: 10**10)
    walk = bench.open(Run(GRANITE, BARKING))
    scores, logits = routers_of(kept[0], walk.ids)
    assert picks(walk).tolist() == scores.topk(8).indices.tolist()
    close(walk.model.logits(walk.trace.stream(-1)), logits, 1e-3)
    assert all(check.passed for check in verify(walk))
    recording = recorded(RecordedRouting)
    assert recording.chosen.tolist() == scores.topk(8).indices.tolist()
    close(recording.scores, scores.softmax(-1), 1e-4)

    screens = Screens(bench)
    assert "48.2%" in screens("", model=GRANITE).finding
    asked = screens("chat", model=GRANITE, temperature=0, open="tools").click(
        "Use the weather tool"
    )
    assert (
        'Calls get_weather with {"city":"Lisbon"}'
        in asked.click("▶ Let it reply").all("turn")[-1].text
    )
