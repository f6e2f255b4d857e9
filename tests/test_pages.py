"""Every page on every kind of model and text, and what pages do with their options."""

import base64
import html
import importlib
import inspect
import json
import re

import plotly.graph_objects as go
import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from inference import Workbench
from inference.analyses.logits import logits_at
from inference.analyses.rounding import damage
from inference.analyses.timing import pass_cost
from pages import PAGES
from tests.support import (
    AWKWARD,
    BARKING,
    FAMILIES,
    GPT2,
    SMOL,
    Screens,
    close,
    numbers,
    open_everything,
)
from ui.source import source_of

pytestmark = pytest.mark.slow

CHAT = json.dumps([{"role": "user", "content": "What is gravity?"}])


@pytest.mark.parametrize("kind", FAMILIES)
def test_every_page_opens_on_every_family(screens, family, kind):
    model = family(kind)
    for path in PAGES.keys() - {"beyond", "cost", "lessons"}:
        assert list(open_everything(screens, path, model=model, prompt=BARKING, ids="5.6", layer=1))
        if PAGES[path].pickers:
            assert list(
                open_everything(
                    screens, path, model=model, prompt=BARKING, ids="5.6", layer=2, head=5
                )
            )


@pytest.mark.parametrize(
    "path", [path for path in PAGES if path not in ("beyond", "timing", "lessons")]
)
def test_every_page_opens_on_awkward_runs(screens, tiny, path):
    runs = [
        {"prompt": "A"},
        {"prompt": "猫🙂\n" * 20, "ids": "5.49159", "token": 0},
        {"messages": CHAT, "ids": "7"},
    ]
    for run in runs:
        assert list(open_everything(screens, path, model=tiny, **run))


@pytest.mark.parametrize(
    "path",
    [path for path in PAGES if path not in ("timing", "cost", "beyond", "lessons", "experiments")],
)
def test_every_page_opens_on_the_real_models(screens, model, path):
    wrong = r"RMSNorm|SiLU|\b576\b|49,152 tokens" if model == GPT2 else r"LayerNorm|GELU|\b768 num"
    for screen in open_everything(screens, path, model=model, ids="290.262"):
        prose = " ".join(n.text for n in screen.nodes if n.tag in ("p", "h2", "dt"))
        assert not re.search(wrong, prose)


@pytest.mark.parametrize("prompt", ["the the the", "1 2 1"])
def test_repeated_tokens_keep_their_own_rows(screens, open_run, prompt):
    n = len(open_run(SMOL, prompt).ids)
    figure = screens("attention", prompt=prompt).figure("each query")
    assert (
        list(figure.layout.xaxis.tickvals) == list(figure.layout.yaxis.tickvals) == list(range(n))
    )
    bars = screens("logits", prompt=prompt, open="positions").figure("surprising")
    assert list(bars.data[0].x) == list(range(1, n))


def test_markup_stays_text_in_charts_tables_and_csv(screens, open_run):
    labels = [token.label for token in open_run(SMOL, AWKWARD).tokens]
    screen = screens("logits", prompt=AWKWARD, open="positions")
    ticks = screen.figure("surprising").layout.xaxis.ticktext
    assert [html.unescape(tick) for tick in ticks] == labels[1:]
    assert not any("<" in tick for tick in ticks)
    assert list(screen.table("predictions")["token"]) == labels
    tables = screens("tokens", prompt="=1+1", open="numbers").all("table")
    assert "0,'=," in tables[0].attributes["table"]["csv"]


def test_a_600_token_prompt_is_windowed_labelled_and_small(screens, expected, open_run):
    prompt = " ".join(["The dog that we met today was barking"] * 75)
    screen = screens("attention", prompt=prompt, token=400, open="text")
    assert screen.size < 5_000_000
    assert "keys summed in 50s" in screen.reply.screen.text
    weights = expected(SMOL, open_run(SMOL, prompt).ids).attentions[11][0, 8]
    heatmap = screen.figure("each query").data[0]
    for row, cells in zip(heatmap.z, heatmap.customdata, strict=True):
        shown = [
            (z, weights[query, key])
            for z, (query, key) in zip(row, cells, strict=True)
            if key <= query
        ]
        close(*zip(*shown, strict=True), 1e-4)
    assert [400, int(weights[400].argmax())] in [list(c) for row in heatmap.customdata for c in row]
    close(screen.figure("whole text").data[0].z, weights.reshape(200, 3, 200, 3).amax((1, 3)), 1e-4)


def test_the_code_shown_is_the_code_that_runs():
    attention = importlib.import_module("inference.model.attention")
    assert source_of("model.attention:attend") == inspect.getsource(attention.attend).rstrip()


def test_forcing_the_runner_up_keeps_the_old_branch(screens):
    first = screens("generate", until=4, temperature=0, token=6)
    second = first.click("Force the runner-up")
    old, new = (screen.params["ids"].split(".") for screen in (first, second))
    assert (new[0], len(new)) == (old[0], 4)
    assert new[1] != old[1]
    assert second.params["other"] == first.params["ids"]
    assert "They share 1 token." in second.reply.screen.text
    assert second.follow({"open": "numbers"}).table("draws")["random number"][1] is None
    assert second.click("Step back").params["ids"].split(".") == new[:3]


def test_each_stop_reason_is_one_click_away(screens, model):
    start = screens("generate", model=model, open="stopping")
    for button, reason in {
        "A stop token": "a stop token was drawn",
        "A stop string": "holds a stop string",
        "The token limit": "after 6 tokens: the limit",
        "A full context window": "after 6 tokens: the context window is full",
    }.items():
        assert reason in start.click(button).finding


def test_a_schema_shows_what_it_removed(screens, expected, bench):
    screen = screens("sampler", open="schema", schema='{"type": "boolean"}', until=9, temperature=0)
    steps, ids = screen.table("schema-steps"), bench.tokenizer(SMOL).encode("The cat sat on the")
    chances = expected(SMOL, ids).logits[0, -1].softmax(-1)
    vocabulary = bench.tokenizer(SMOL).vocabulary
    fitting = [
        t.id for t in vocabulary if b"true".startswith(t.bytes) or b"false".startswith(t.bytes)
    ]
    assert (steps["the model wanted"][0], steps["allowed"][0]) == ("·window", False)
    assert steps["tokens allowed"][0] == len(fitting)
    close(steps["removed"][0], 1 - chances[fitting].sum(), 1e-5)
    assert (steps["drawn"][-1], steps["tokens allowed"][-1]) == ("<|im_end|>", 1)
    best = sorted(fitting, key=lambda token: -chances[token])[:4]
    assert steps["the best of them"][0].split() == [vocabulary[token].label for token in best]
    assert steps["the best of them"][-1] == "<|im_end|>"
    close(steps["with"][0], chances.max(), 1e-5)


def test_whole_rows_of_logits_come_by_position(open_run, tiny, expected):
    walk = open_run(tiny, " a b c" * 30)
    positions, rows = zip(*logits_at(walk, range(3, 80)), strict=True)
    assert positions == tuple(range(3, 80))
    close(rows, expected(tiny, walk.ids).logits[0, 3:80], 1e-3)


def test_banning_a_token_by_its_text(screens):
    screen = screens("sampler", biased="·window", temperature=0, open="settings")
    assert screen.params["logit_bias"] == "5700=ban"
    assert screen.follow({"until": 1}).all("generated")[0].text == "·porch"
    assert "·window" in [screen.live["labels"][row["place"]] for row in screen.live["rows"]]


def test_chat_turns_can_be_added_edited_and_deleted(screens):
    def contents(screen):
        return [message["content"] for message in json.loads(screen.params["messages"])]

    preview = screens("chat", prompt="What is gravity?")
    assert numbers(preview.finding) == [4, 30, 34]
    two = screens("chat", messages=CHAT, ids="504.2", max_new_tokens=1, say_user="Why?")
    assert contents(two) == ["What is gravity?", "The", "Why?"]
    assert contents(two.follow({"turn1": "A pull."})) == ["What is gravity?", "A pull.", "Why?"]
    assert contents(two.follow({"drop": 0})) == ["The", "Why?"]
    file = base64.b64encode(CHAT.encode("utf-16")).decode()
    assert contents(two.follow({"messages_file": file})) == ["What is gravity?"]


def test_a_model_without_a_template_gets_an_explanation(screens):
    assert "gpt2 has no chat template" in screens("chat", model=GPT2).reply.screen.text
    screen = screens("", model=GPT2, messages=CHAT)
    assert "no chat template" in screen.messages[0]
    assert screen.click("Use the last message as raw text").params["prompt"] == "What is gravity?"


def test_prefix_reuse_is_counted(screens):
    edited = screens("cache", view="reuse", edited="The cat sat by the door")
    assert numbers(edited.finding)[:3] == [3, 6, 3]
    assert numbers(edited.finding)[3] < 1e-3
    kept, total, computed, _ = numbers(
        screens("cache", view="reuse", messages=CHAT, ids="504.2").finding
    )
    assert (kept, kept + computed) == (36, total)


def test_switching_the_cache_off(screens):
    screen = screens("cache", view="off").click("A 4-token prompt")
    assert screen.finding.startswith("The same 20 tokens from 23 positions against 270")
    assert (screen.figure("computed: Without").data[0].z > 0).sum() == 270
    assert (screen.figure("computed: With the").data[0].z > 0).sum() == 23


def test_fewer_bits_do_more_damage_and_rotation_less(open_run):
    text = (
        "The harbour was quiet that morning, and the fishermen sat mending their nets while gulls"
        " circled above the grey water, waiting for the first boats to return."
    )
    found = {(d.bits, d.rotation): d.divergence for d in damage(open_run(SMOL, text), ())}
    assert found[8, False] < 0.002 < 0.02 < found[4, False] < found[3, False] < found[2, False]
    assert all(found[bits, True] < found[bits, False] for bits in (4, 3, 2))


@pytest.mark.parametrize("view", ["request", "lengths", "batches", "stages", "roofline"])
def test_timing_views_draw_what_they_measured(screens, tiny, view):
    screen = screens("timing", model=tiny, view=view)
    assert not screen.messages
    for figure in screen.figures.values():
        go.Figure(figure.to_plotly_json())
        assert all(min(trace.x) > 0 for trace in figure.data)


def test_calculated_flops_equal_torchs_count(open_run, reference, tiny):

    with FlopCounterMode(display=False) as counter:
        reference(tiny)(torch.arange(40)[None], logits_to_keep=1)
    assert pass_cost(open_run(tiny), 40, 40)[0] == pytest.approx(
        counter.get_total_flops(), rel=1e-3
    )


def test_sizing_llama_for_a_gpu(screens):
    screen = screens("cost")
    weights = 2 * 8_030_261_248
    assert screen.sum("A sequence of 8,192") == [1.0]
    assert screen.sum("Largest batch") == [(80e9 - weights) // 2**30] == [59]
    assert screen.sum("Limit by bandwidth") == [round(3.35e12 / (weights + 2**30))]
    typed = screen.follow({"gpu": "Typed in below", "gb": "24", "kv_bits": "8"})
    assert typed.sum("Largest batch") == [(24e9 - weights) // 2**29]


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"prompt": ""}, "The prompt is empty"),
        ({"prompt": " word" * 3000}, "3,000 tokens long; the limit is 2,048"),
        ({"prompt": " word" * 1500, "model": GPT2}, "the context window holds 1,024"),
        ({"prompt": "x" * 1_100_000}, "the limit is 1 MB"),
        ({"layer": 999}, "There is no layer 999"),
        ({"head": "two"}, "whole number"),
        ({"token": -1}, "There is no token -1"),
        ({"temperature": -1}, "Temperature must be 0 or more"),
        ({"temperature": "NaN"}, "finite number"),
        ({"top_p": 1.5}, "between 0 and 1"),
        ({"logit_bias": "99999=1"}, "no token id 99999"),
        ({"schema": "{"}, "not JSON"),
        ({"messages": "[1]"}, "Message 0"),
        ({"ids": "99999"}, "no token id 99999"),
        ({"zero_heads": "99.0"}, "no head 99.0"),
        ({"force": "99999"}, "no token id 99999"),
        ({"example": "Mat"}, "words with their tickets"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_input_gets_one_message_and_keeps_the_prompt(screens, params, cause):
    screen = screens("sampler", **{"prompt": "My own words", **params})
    assert len(screen.messages) == 1
    assert cause in screen.messages[0]
    editor = next(n for n in screen.nodes if n.attributes.get("aria-label") == "Prompt")
    assert (
        editor.attributes["value"]
        == screen.params["prompt"]
        == params.get("prompt", "My own words")
    )
    assert not screens("sampler").messages


def test_a_missing_gpu_is_said_and_the_app_goes_on(tiny, monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    screen = Screens(Workbench("cuda", cpu_fallback=True))("", model=tiny)
    assert "no CUDA device" in screen.all("notices")[0].text
    assert screen.all("flow")
