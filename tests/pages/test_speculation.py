"""The speculation page."""

import numpy as np
import pytest
import torch

from pages.speculation.setting import EXAMPLES
from tests.pages.test_quantization import rows_of
from tests.support import GPT2, SMOL, close, numbers
from tests.tiny_models import tiny_model

pytestmark = pytest.mark.slow

VIEWS = [{}, {"view": "speed", "text": "own"}]


def test_it_opens_on_a_labelled_example_whose_numbers_are_the_models(screens, bench, reference):
    screen = screens("speculation", open="numbers")
    assert screen.params["prompt"] == "The cat sat on the"
    assert screen.click("Use this example").params["prompt"] == EXAMPLES["wins"]
    assert screen.finding.startswith("On the example, 6 passes of the model made 24 tokens.")
    assert (len(screen.all("accepted")), len(screen.all("rejected"))) == (18, 1)

    text = EXAMPLES["wins"] + " took the early train to work and read a book. On"
    ids, tokenizer = bench.tokenizer(SMOL).encode(text), bench.tokenizer(SMOL)
    p = reference(SMOL)(torch.tensor([ids])).logits[0, -1].softmax(-1)
    guess, replacement = (float(p[tokenizer.encode(x)[0]]) for x in (" Tuesday", " Thursday"))
    (panel,) = screen.all("guess-verdict")
    assert "Why ·Tuesday was rejected" in panel.text
    assert numbers(screen.all("odds")[0].text) == pytest.approx([guess, 1, guess], rel=5e-3)
    assert f"·Thursday ({replacement / (1 - guess):.1%})" in panel.text
    before, new, dropped, after = numbers(screen.all("guess-legend")[0].text)[1:]
    assert (before + new - dropped, new, dropped, after) == (after, 5, 2, len(ids))
    assert [n.text for n in screen.nodes if n.tag == "mark"] == [". On Tuesday,"]


def test_every_verdict_follows_from_its_numbers_with_a_model_as_drafter(screens, tiny, family):
    screen = screens("speculation", model=tiny, draft=family("gpt2"), temperature=4, open="numbers")
    table = screen.table("guesses")
    assert set(table["verdict"]) == {"accepted", "rejected", "dropped"}
    for p, q, random, verdict in zip(
        *(table[x] for x in ("p", "q", "random", "verdict")), strict=True
    ):
        assert verdict == ("dropped" if p is None else "accepted" if random < p / q else "rejected")
    assert numbers(screen.finding) == [6, 6 + table["verdict"].count("accepted")]
    following = screen.follow({"guess": 0}).click("›")
    p, q, ratio = numbers(following.all("odds")[0].text)
    assert ratio == pytest.approx(p / q, rel=5e-3)
    assert not screen.follow({"view": "same"}).messages


def test_playing_shows_one_more_pass_each_time(screens):
    screen, seen = screens("speculation").click("▶ Play"), []
    while screen.reply.next_step:
        seen.append(numbers(screen.finding))
        screen = screen.go(screen.reply.next_step[0])
    assert [*seen, numbers(screen.finding)] == [[1, 5], [2, 10], [3, 13], [4, 14], [5, 19], [6, 24]]


def test_the_formula_is_beside_a_text_that_wins_and_one_that_loses(screens):
    screen = screens("speculation", view="speed")
    assert "3.36 tokens per pass" in screen.finding
    assert "1.12× the speed" in screen.follow({"cost": "0.5"}).finding
    assert "5.00 tokens per pass" in screen.follow({"acceptance": "100%"}).finding
    assert float(rows_of(screen)[2][2]) > 3
    assert float(rows_of(screen.click("A text that misleads lookup"))[2][2]) < 1.2
    assert "No guess was accepted" in screens("speculation", text="loses").finding


def test_a_thousand_draws_and_the_greedy_text_are_the_targets_own(screens):
    screen = screens("speculation", view="same")
    accepted, redrawn, expected, _ = (trace.x for trace in screen.figure("How often").data)
    assert (accepted + redrawn).sum() == 1000
    assert min(accepted.sum(), redrawn.sum()) > 200
    assert (np.abs(accepted + redrawn - expected) <= 4 * np.sqrt(expected) + 1).all()
    q, p, count, _ = numbers(screen.finding)
    close([q, 10 * p, count], [100, expected[0], accepted[0] + redrawn[0]], 0.51)
    assert "the same, token for token" in screen.reply.screen.text


def test_an_own_text_is_used_if_it_gives_lookup_something_to_copy(screens, tiny):
    assert not screens("speculation", model=tiny, prompt="a b a b a").all("example")
    standing_in = screens("speculation", model=tiny, prompt="Hello")
    assert "makes no guess on your text" in standing_in.all("picture")[0].text
    for view in ("passes", "speed", "same"):
        own = screens("speculation", model=tiny, prompt="Hello", text="own", view=view)
        assert (own.all("example"), own.messages) == ([], [])


def test_a_drafter_that_cannot_be_used_is_refused_with_a_way_back(screens, bench, tiny, tmp_path):
    other = tiny_model(tmp_path, bench.tokenizer(GPT2).wrapped, "llama")
    screen = screens("speculation", model=tiny, draft=other)
    assert "its vocabulary is different" in screen.messages[0]
    assert not screen.click("Draft by prompt lookup").messages
    unknown = screens("speculation", model=tiny, draft="someone/never-opened")
    assert "Look up never-opened" in unknown.reply.screen.text
