"""A demonstration gives the visitor's run back, and a replaced text can be brought back."""

import json
import random

import pytest

from tests.support import BARKING, CHAT
from tests.test_javascript import in_node
from ui.state import actions, presets
from ui.state.demonstration import END, KEEP, demo, own_params
from ui.state.link import SHARED_KEYS, params_after
from viz.markup import Go, go

EXAMPLE = actions.show_example(presets.FRANCE) | go(temperature=2)


@pytest.fixture
def mine(screens, tiny):
    return screens("logits", model=tiny, prompt=BARKING, ids="30", token=2, top_k=5)


@pytest.mark.parametrize("way_out", [END, go("ffn")], ids=["its button", "another page"])
def test_the_run_and_the_focus_come_back(mine, way_out):
    shown = mine.go(EXAMPLE).go(demo(go(zero_heads="0.1"))).click("+ Next token")
    assert shown.params["prompt"] == presets.FRANCE.text
    assert "This is a demonstration" in shown.all("notices")[0].text
    assert shown.go(way_out).params == mine.params


def test_a_demonstration_can_be_kept(mine):
    kept = mine.go(EXAMPLE).click("Keep this").go(go("ffn"))
    assert (kept.params["prompt"], kept.params["temperature"]) == (presets.FRANCE.text, "2")
    assert own_params(kept.params) == {}


def test_a_new_prompt_gets_the_visitors_own_settings(mine):
    typed = mine.go(EXAMPLE).go(actions.use_prompt("Hello")).params
    assert (typed["prompt"], typed["top_k"], typed.get("temperature")) == ("Hello", "5", None)
    assert own_params(typed) == {}


def test_a_demonstration_that_hides_nothing_ends_at_once(mine):
    assert mine.go(demo(go(layer=1))).params == mine.params | {"layer": "1"}


@pytest.mark.slow
def test_the_browser_and_the_server_work_out_the_same_links():
    clicks = [
        EXAMPLE,
        END,
        KEEP,
        demo(go(batch=3)),
        go(view="a", edited="b"),
        go("ffn"),
        go("rope"),
    ]
    clicks += [actions.use_prompt("Hi"), go("ffn", head=2), Go({}, "ffn", fresh=True), go(seed=1)]
    chance, lasting = random.Random(0), ["view", "batch"]
    page, params, cases, wanted = "rope", {"v": "1", "prompt": "Mine", "ids": "3"}, [], []
    for click in chance.choices(clicks, k=500):
        view = {"page": page, "params": params, "sharedKeys": SHARED_KEYS, "lasting": lasting}
        cases.append([json.loads(click.as_json()), view])
        params = params_after(params, click, click.page in (None, page), lasting)
        wanted.append(params)
        page = click.page or page
    assert in_node("link.js", "({ paramsAfter }, x) => paramsAfter(...x)", cases) == wanted


@pytest.mark.slow
def test_one_click_brings_a_replaced_text_back_with_its_run(tiny_app):
    app = tiny_app
    mine = app.open("tokens", prompt="My own words", ids="30").params
    offer = app.page.locator(".replaced")
    for example in (presets.FRANCE, presets.CODE):
        app.page.get_by_text("Examples", exact=True).click()
        app.page.locator(".menu button", has_text=example.purpose).last.click()
        assert app.settled().params["prompt"] == example.text
    app.page.reload()
    assert "My own words" in offer.inner_text()
    assert app.settled().click("Bring it back").params == mine
    app.type_prompt("My other words")
    assert offer.count() == 0

    turns = [*json.loads(CHAT), {"role": "assistant", "content": "A force."}]
    chat = app.open("chat", messages=json.dumps(turns), open="raw").params
    app.click("Replace the chat with the raw text")
    assert "Your chat “A force.” was replaced" in offer.inner_text()
    assert app.click("Bring it back").params == chat


def test_no_example_button_or_glossary_link_keeps_the_run(screens, tiny):
    """A button may replace the text for good only if its words say so."""
    folds = {"generate": "stopping", "chat": "tools"}
    for path in ("tokens", "attention", "logits", "chat", "generate", "multimodal", "glossary"):
        screen = screens(path, model=tiny, prompt=BARKING, open=folds.get(path))
        areas = [*screen.all("tries"), *screen.all("folds"), *screen.all("picture")]
        for button in (n for area in areas for n in area.descendants()):
            action = json.loads(button.attributes.get("data-go", '{"params": {}}'))
            given = [action["params"].get(name) for name in ("prompt", "messages", "pictures")]
            if any(text and BARKING not in text for text in given) and "demo" not in action:
                assert button.text.startswith("Use "), (path, button.text)
