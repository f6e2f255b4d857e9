"""The sampler page: its numbers against transformers' model, and what its controls do."""

import json

import numpy as np
import pytest

from inference import Draw, InputError, Sampling
from inference.analyses.sampling import example_field, field
from tests.support import SMOL, TOKEN, close, numbers

RAFFLE = "Mat 60, Floor 20, Chair 10, Bed 10"
VIEWS = [{}, {"example": RAFFLE, "top_k": 2, "card": 3}]


def test_sampler(page, wanted):
    screen = page("sampler", temperature=0.7, top_k=5, open="numbers.many")
    best = wanted.logits[0, TOKEN].topk(5).values
    close(
        [row["chance"] for row in screen.live["rows"]],
        wanted.logits[0, TOKEN].softmax(-1).topk(8).values,
        1e-4,
    )
    close(screen.table("sampler")["after top-k"][:6], [*(best / 0.7).softmax(-1), 0], 1e-4)
    expectation, drawn = (trace.y for trace in screen.figure("1,000").data)
    close(expectation[:5], 1000 * (best / 0.7).softmax(-1), 0.1)
    assert drawn[:5].sum() == 1000


@pytest.mark.slow
def test_a_schema_shows_what_it_removed(screens, expected, bench):
    screen = screens("sampler", open="schema", schema='{"type": "boolean"}', until=9, temperature=0)
    steps, ids = screen.table("schema-steps"), bench.tokenizer(SMOL).encode("The cat sat on the")
    chances = expected(SMOL, ids).logits[0, -1].softmax(-1)
    vocabulary = bench.tokenizer(SMOL).vocabulary
    fitting = [
        t.id for t in vocabulary if b"true".startswith(t.bytes) or b"false".startswith(t.bytes)
    ]
    assert (steps["the model's top token"][0], steps["is it allowed?"][0]) == ("·window", False)
    assert steps["tokens allowed"][0] == len(fitting)
    close(steps["probability removed"][0], 1 - chances[fitting].sum(), 1e-5)
    assert (steps["drawn"][-1], steps["tokens allowed"][-1]) == ("<|im_end|>", 1)
    best = sorted(fitting, key=lambda token: -chances[token])[:4]
    assert steps["the most likely of them"][0].split() == [
        vocabulary[token].label for token in best
    ]
    assert steps["the most likely of them"][-1] == "<|im_end|>"
    close(steps["its probability"][0], chances.max(), 1e-5)


@pytest.mark.slow
def test_banning_a_token_by_its_text(screens):
    screen = screens("sampler", biased="·window", temperature=0, open="settings")
    assert screen.params["logit_bias"] == "5700=ban"
    assert screen.follow({"until": 1}).all("generated")[0].text == "·porch"
    assert "·window" in [screen.live["labels"][row["place"]] for row in screen.live["rows"]]


@pytest.mark.parametrize(
    "text",
    [
        "Mat 60,Floor 20",
        "Mat: 60; Floor=20;",
        "Mat 75%, Floor 25 %",
        "Mat 0,6, Floor 0,2",
        "Mat 3,000,Floor 1,000",
        "Mat 60 Floor 20",
        "Floor 20\nMat 60",
    ],
)
def test_a_raffle_is_read_however_it_is_typed(text):
    found = example_field(text)
    assert found.labels == {0: "Mat", 1: "Floor"}
    close(np.exp(found.ranked[0] - found.ranked[1]), 3, 1e-5)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("Mat, Floor 20", "their tickets"), ("Mat many", 'for "Mat"'), ("Mat 0", "more than 0")],
)
def test_a_bad_raffle_names_its_fault(text, cause):
    with pytest.raises(InputError, match=cause):
        example_field(text)


def test_a_negative_position_counts_from_the_end(open_run, tiny):
    walk = open_run(tiny, draws=(Draw(5), Draw(6)), sampling=Sampling(repetition_penalty=2))
    for position in (-1, -3):
        ours, wanted = field(walk, position), field(walk, len(walk.ids) + position)
        assert (ours.step, ours.ranked.tolist()) == (wanted.step, wanted.ranked.tolist())
    with pytest.raises(InputError, match="no position -8"):
        field(walk, -8)


@pytest.mark.slow
def test_the_cards_give_the_raffles_numbers_by_hand(screens, tiny):
    def result(card, task, **more):
        screen = screens("sampler", model=tiny, example=RAFFLE, card=card, **more).click(task)
        return numbers(screen.all("then")[0].text)

    assert result(1, "Set the temperature to 0.5") == [60, 85.7]  # 3600 / 4200
    assert result(2, "Keep the top 3", temperature=0) == [4, 100, 60, 60]  # Chair and Bed tie
    assert result(3, "Set top-p to 0.5", top_k=2) == [1, 60]


@pytest.mark.slow
def test_the_cards_numbers_are_the_models(screens, expected, open_run):
    chances = expected(SMOL, open_run().ids).logits[0, -1].softmax(-1).sort(descending=True).values
    card = screens("sampler").all("guide-card")[0].text
    assert f"49,152 tokens. The most likely is ·window, with {chances[0]:.1%}" in card
    kept = int((chances.cumsum(0) < 0.5).sum()) + 1
    then = screens("sampler", card=4, top_p=0.5).all("then")[0].text
    assert f"{kept} tokens to reach {chances[:kept].sum():.1%}" in then


@pytest.mark.slow
def test_another_thousand_draws_leave_the_seed_alone(screens, tiny):
    first = screens("sampler", model=tiny, example=RAFFLE, open="many")
    second = first.click("Another 1,000")
    assert "seed" not in second.params
    landed = np.searchsorted([0.6, 0.8, 0.9], np.random.default_rng(0).random(2000)[1000:])
    assert second.figure("1,000").data[1].y.tolist() == np.bincount(landed).tolist()


@pytest.mark.slow
def test_json_that_is_cut_short_says_why_and_goes_on(screens, tiny):
    schema = {"type": "array", "items": {"type": "boolean"}, "minItems": 4, "maxItems": 4}
    start = screens("sampler", model=tiny, open="schema", schema=json.dumps(schema))
    paused = start.follow({"until": 2})
    assert "This JSON is not complete.Paused" in paused.reply.screen.text
    limited = start.follow({"max_new_tokens": 3}).click("▶ Generate with this schema")
    assert "the token limit of 3 was reached" in limited.all("ending")[0].text
    for done in (paused.click("Continue"), limited.click("Remove it and continue")):
        assert len(json.loads(done.all("formula")[0].text)) == 4
        assert "not complete" not in done.reply.screen.text
    refused = paused.follow({"schema": '{"type": "colour"}', "write_json": 1})
    assert refused.params["ids"] == paused.params["ids"]


@pytest.mark.slow
def test_extra_keys_are_pointed_out_and_can_be_forbidden(screens, tiny):
    schema = {"type": "object", "properties": {"a": {"type": "null"}}}
    screen = screens("sampler", model=tiny, open="schema", schema=json.dumps({"schema": schema}))
    assert "Extra keys are allowed" in screen.reply.screen.text
    closed = screen.click("Forbid extra keys")
    assert json.loads(closed.params["schema"]) == schema | {"additionalProperties": False}
    assert "Extra keys" not in closed.reply.screen.text


@pytest.mark.slow
def test_a_card_lights_up_the_column_that_has_its_numbers(app):
    app.open("sampler", card=3, top_k=3, temperature=0.7)
    box = app.page.locator('.chart [data-part="top-k"]').bounding_box()
    *_, after = numbers(app.text(".guide-card .then"))
    drawn = app.page.locator(".picture text", has_text=f"{after}%").bounding_box()
    assert box["x"] < drawn["x"] < box["x"] + box["width"]


@pytest.mark.slow
def test_the_sampler_redraws_with_the_button_still_down(app, expected, open_run):
    app.open("sampler")
    drawn = app.page.locator(".picture .barlayer").inner_html()
    app.hold_slider("Temperature", 0.3)
    temperature = float(app.page.get_by_role("slider", name="Temperature").input_value())
    wanted = (expected(SMOL, open_run().ids).logits[0, -1] / temperature).softmax(-1).topk(8).values
    close(app.trace("chances")["customdata"][9:18], [*wanted, 1 - wanted.sum()], 1e-4)
    assert app.page.locator(".picture .barlayer").inner_html() != drawn
    assert "temperature" not in app.params
    assert float(app.release().params["temperature"]) == temperature
    winner = app.text(".finding .generated")
    assert app.click("+ Next token").chips[-1] == winner


@pytest.mark.slow
def test_a_tie_at_the_cut_is_explained(app):
    app.open("sampler", top_k=3).click("Use a four-word example")
    assert "Chair and Bed tie, so top-k 3 keeps 4" in app.text(".finding")
