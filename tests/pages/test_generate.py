"""The generate page: its numbers against transformers' model, and what its controls do."""

import pytest

from tests.support import CHAT, close, numbers

REASONS = {
    "stop_token": "a stop token was forced",
    "stop_string": "contains a stop string",
    "max_tokens": "the token limit of",
    "context_window": "the context window of",
}


def ids_of(screen):
    return screen.params["ids"].split(".")


def test_generate(page, expected, model, ids):
    screen = page("generate", until=3, top_k=4, token=None, open="numbers")
    table = screen.table("draws")
    assert table["kind"] == ("prefill", "decode", "decode", "preview", "preview")
    chances = expected(model, ids + table["id"]).logits[0].softmax(-1)[len(ids) - 1 :]
    picked = chances[range(5), list(table["id"])]
    close(table["probability"], picked, 1e-4)
    close([numbers(share.text)[0] for share in screen.all("share")], 100 * picked, 0.051)
    close(screen.figure("alternatives").data[0].x, chances[2].topk(5).values, 1e-4)
    assert numbers(screen.finding) == [5, 5, len(ids), len(ids) + 4]
    card = f"Here it is {table['token'][0]}, to which the model gives {screen.all('share')[0].text}"
    assert card in screen.all("guide-card")[0].text.replace("“", "").replace("”", "")


@pytest.mark.slow
def test_the_preview_is_what_the_run_would_draw_and_is_not_in_the_link(screens, tiny):
    start = screens("generate", model=tiny, seed=3)
    assert (len(start.all("preview")), "ids" in start.params) == (5, False)
    kept = start.click("Keep them")
    assert kept.params == start.follow({"until": 5}).params
    assert not kept.all("preview")
    assert len(start.click("One step").all("preview")) == 4


@pytest.mark.slow
def test_forcing_the_runner_up_keeps_the_old_branch(screens):
    first = screens("generate", until=5, temperature=0, token=6)
    second = first.click("Force the runner-up")
    old, new = ids_of(first), ids_of(second)
    assert (new[0], len(new)) == (old[0], 5)
    assert new[1] != old[1]
    assert second.params["other"] == first.params["ids"]
    assert "start with 1 token in common." in second.reply.screen.text
    assert second.follow({"open": "numbers"}).table("draws")["random number"][1] is None
    assert ids_of(second.click("Step back")) == new[:4]
    back = second.click("Go back to the other branch").params
    assert (back["ids"], back["drawn"]) == (first.params["ids"], first.params["drawn"])


@pytest.mark.slow
def test_a_refused_token_leaves_the_output_as_it_was(screens, tiny):
    screen = screens("generate", model=tiny, schema='{"type": "boolean"}', until=9, token=5)
    for change, cause in [
        ({"instead": 504, "at_step": 0}, "does not allow The"),
        ({"instead": 99999, "at_step": 0}, "no token id 99999"),
        ({"instead": 504, "at_step": 50}, "no step 50"),
    ]:
        refused = screen.follow(change)
        assert cause in refused.messages[0]
        assert refused.params == screen.params


@pytest.mark.slow
def test_branches_carry_the_seeds_that_drew_them(screens, tiny):
    first = screens("generate", model=tiny, until=6, seed=1, token=6)
    assert "the same random numbers" in first.click("Force the runner-up").reply.screen.text
    text = first.follow({"seed": 7}).click("Force the runner-up").reply.screen.text
    assert "Beforedrawn with seed 1" in text
    assert "Nowdrawn with seed 1, then 7" in text
    assert "the same random numbers" not in text


@pytest.mark.slow
def test_each_row_of_seeds_is_what_that_seed_draws(screens, tiny):
    def rows(screen):
        return [node.text for node in screen.all("inline") if node.text.startswith("Seed ")]

    start = screens("generate", model=tiny, open="seeds")
    chosen = start.click("Seed 2")
    assert rows(chosen) == rows(start)
    drawn = chosen.follow({"open": "numbers"}).table("draws")
    assert (rows(chosen)[2], set(drawn["seed"])) == ("Seed 2" + "".join(drawn["token"]), {2})


@pytest.mark.slow
def test_each_stop_reason_is_one_click_away_and_keeps_the_text(screens, tiny):
    screen = screens("generate", model=tiny, until=2)
    for reason, words in REASONS.items():
        before, screen = ids_of(screen), screen.follow({"trigger": reason})
        assert words in screen.finding
        assert ids_of(screen)[: len(before) - 1] == before[:-1]
        assert screen.all("stop-rule").index(*screen.all("ended")) == list(REASONS).index(reason)
    assert len(ids_of(screen.click("▶ Continue"))) == len(ids_of(screen)) + 24


@pytest.mark.slow
def test_a_stop_string_is_found_for_a_text_that_repeats_itself(screens, tiny):
    run = {"model": tiny, "messages": CHAT, "logit_bias": "504=100"}
    screen = screens("generate", **run, until=3, trigger="stop_string")
    assert screen.params["stop"] == f'["{"The" * 6}"]'
    silent = screens("generate", model=tiny, logit_bias="2=100", trigger="stop_string")
    assert "nothing to match" in silent.messages[0]


@pytest.mark.slow
def test_the_examples_of_stopping_stop(screens, model):
    start = screens("generate", model=model, open="stopping")
    assert "a stop token was drawn" in start.click("A stop token that is really drawn").finding
    assert "a stop string" in start.click("Count until the stop string “6, 7”").finding
