"""The why page, used as a visitor would."""

import json
from urllib.parse import parse_qsl

import pytest
import torch

from inference import Edits
from inference.analyses.logits import likeliest
from tests.support import AWKWARD, BARKING, CHAT, GPT2, SMOL, close, numbers
from ui.state import actions
from ui.state.presets import LARGER
from viz.markup import Go, go

AUSTRALIA = "The largest city in Australia is"
QUESTIONS = ("answers", "words", "layers", "compare", "repeat", "train")


def action(screen, text):
    button = next(n for n in screen.nodes if "data-go" in n.attributes and n.text == text)
    return Go(**json.loads(button.attributes["data-go"]))


def test_it_opens_on_a_real_mistake_and_leaves_the_run_alone(screens, model):
    screen = screens("why", model=model)
    wrong, right = ("·Rio", "·Bras") if model == GPT2 else ("·Canberra", "·Sydney")
    assert f"The model itself prefers {wrong}" in screen.finding
    assert right in screen.finding
    assert screen.params["prompt"] == "The cat sat on the"
    assert wrong not in screen.click("Show my prompt").finding


def test_a_wrong_fact_is_followed_to_its_words_its_layers_and_a_larger_model(screens, open_run):
    screen = screens("why", prompt=AUSTRALIA, expect="Sydney")
    assert "prefers ·Canberra (21.7%) to ·Sydney (16.4%)" in screen.finding
    larger = action(screen, "Ask a larger model").params
    assert (larger["model"], larger["view"]) == (LARGER, "compare")
    assert dict(parse_qsl(larger["pinned"])) == {"v": "1", "model": SMOL, "prompt": AUSTRALIA}
    assert screen.click("Which words?").finding.startswith("Without largest, ·Canberra goes from")

    layers = screen.click("Which layers?").follow({"open": "parts"})
    close(layers.sum("Sum"), torch.tensor([0.1643 / 0.2167]).log(), 2e-3)
    close(layers.sum("Recorded"), layers.sum("Sum"), 2e-3)
    off = layers.click("Switch FFN 28 off")
    edited = open_run(SMOL, AUSTRALIA, edits=Edits(scaled=((28, "ffn", 0.0),)))
    assert f"to {likeliest(edited, -1, 1)[0].probability:.1%}" in off.finding
    assert "Control: FFN" in off.all("picture")[0].text
    assert "scale" not in off.params


def test_a_generated_answer_is_explained_from_the_end_of_the_prompt(screens, open_run):
    (often,) = open_run().tokenizer.encode(" often")
    screen = screens("why", prompt=AUSTRALIA, ids=often, expect="Sydney")
    assert screen.finding.startswith("The sampler picked ·often")


def test_the_pinned_run_outlasts_other_pages_a_new_prompt_and_an_example(screens, tiny):
    pinned = screens("why", model=tiny, prompt=BARKING, view="compare").click("Pin this run")
    elsewhere = pinned.go(go("logits")).go(actions.use_prompt(AWKWARD))
    both = elsewhere.go(go("why", view="compare"))
    assert BARKING in both.all("why-runs")[0].text
    assert AWKWARD in both.all("why-runs")[0].text
    assert "moved most" in both.finding
    assert screens("why", **both.params).finding == both.finding
    after = both.click("Two answers").click("It cannot add").click("Back to my run")
    assert (after.params["prompt"], after.params["pinned"]) == (AWKWARD, pinned.params["pinned"])


def test_a_pinned_model_starts_no_download(screens, tiny):
    screen = screens("why", model=tiny, view="compare", pinned="model=nobody/nothing&prompt=Hi")
    assert action(screen, "Look up nothing").allow == "nobody/nothing"
    assert not screen.click("Unpin").messages


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"expect": " a" * 400}, "a run holds 300"),
        ({"view": "train", "teach": " a" * 400}, "a run holds 300"),
        ({"view": "layers", "off": "9.ffn"}, "no part"),
        ({"view": "words", "word": 99}, "no word 99"),
        ({"view": "words", "change": "replace", "replacement": "a " * 400}, "holds 300"),
        ({"view": "compare", "pinned": "oops"}, "no prompt"),
        ({"view": "compare", "pinned": "prompt=a&top_k=x"}, "whole number"),
        ({"view": "compare", "pinned": "prompt=a&ids=" + "1." * 3000}, "more generated tokens"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_option_is_named_and_the_view_stays(screens, tiny, params, cause):
    screen = screens("why", model=tiny, prompt=BARKING, **params)
    assert [cause in message for message in screen.messages] == [True]
    assert screen.figures


@pytest.mark.parametrize(
    "run",
    [{"prompt": "A"}, {"messages": CHAT, "ids": "7"}, {"prompt": AWKWARD, "no_mask": 1}],
    ids=["one token", "chat", "no mask"],
)
def test_every_view_takes_an_awkward_run(screens, tiny, run):
    for view in QUESTIONS:
        screen = screens("why", model=tiny, view=view, expect=AWKWARD, **run)
        assert (screen.messages, bool(screen.figures)) == ([], True), view


def test_a_passage_of_a_long_text_opens_into_its_words(screens, tiny):
    screen = screens("why", model=tiny, view="words", prompt="one two three " * 22, word=0)
    assert sorted(screen.figure("The words").layout.yaxis.ticktext) == ["one", "two"]


def test_generate_says_that_a_text_loops_and_leads_here(screens, tiny):
    assert "repeats" not in screens("generate", model=tiny, ids="5.6.8.5.6").finding
    screen = screens("generate", model=tiny, ids=".".join(["5.6.8"] * 4))
    assert "repeats itself: the same 3 tokens, 4 times" in screen.finding
    assert len(screen.click("Why does it repeat?").figure("each round").data[1].y) == 4


def test_a_step_holds_on_a_calculator(screens, tiny):
    screen = screens("why", model=tiny, prompt=BARKING, view="train", open="gradient")
    rows = screen.table("gradient")
    for chance, hot, final, product in zip(
        *(rows[x] for x in ("probability", "one-hot", "final vector", "product")), strict=True
    ):
        close((chance - hot) * final, product, 1e-6)
    whole, count, gradient = screen.sum("Gradient")
    close([whole, count, gradient], [sum(rows["product"]), 7, whole / 7], 1e-6)
    _, before, after = numbers(screen.finding)
    assert after < before


@pytest.mark.large
def test_two_models_side_by_side(screens):
    pinned = screens("why", prompt=AUSTRALIA, expect="Sydney", view="compare").click("Pin this run")
    both = pinned.go(actions.use_model(GPT2))
    assert "Sydney has 16.4%" in both.all("why-runs")[0].text
    assert not both.messages
