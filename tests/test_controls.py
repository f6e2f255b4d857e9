"""Typing, clicking and keys in a real browser, as quickly and as oddly as people do them."""

import json
from urllib.parse import parse_qsl, urlsplit

import pytest

from tests.driving import Tab
from tests.support import BARKING, GPT2

pytestmark = pytest.mark.slow


def cell_numbers(tab):
    return [x for x in tab.chart("each query").locator(".textpoint text").all_text_contents() if x]


def test_every_weight_keeps_its_number(app):
    app.open("attention", step="softmax", prompt="The cat sat on the", temperature=0)
    for _ in range(3):
        app.click("+ Next token")
    assert len(cell_numbers(app)) == 36
    for step in ("dot", "softmax", "dot"):
        app.go("attention", step=step)
    assert len(cell_numbers(app.press("[").press("]"))) == 64


def test_a_button_uses_the_text_that_was_just_typed(app):
    app.open(temperature=0).click("Edit")
    app.page.get_by_label("Prompt", exact=True).fill("The cat sat on")
    assert app.click("+ Next token").chips == ["The", "·cat", "·sat", "·on", "·the"]

    app.go("sampler", open="schema.export", ids=None).page.locator("[name=schema]").fill("{}")
    with app.page.expect_download() as download:
        app.page.get_by_role("button", name="Save the run").click()
    assert json.loads(download.value.path().read_text())["link"]["schema"] == "{}"


def test_a_double_click_acts_once_and_quick_keys_all_count(app):
    app.open().page.get_by_role("button", name="+ Next token").dblclick()
    assert len(app.settled().chips) == 6
    for key in "nnnu":
        app.page.keyboard.press(key)
    assert len(app.settled().chips) == 8


def test_keys_of_other_keyboards_and_input_methods(app):
    def send(target, **event):
        app.page.locator(target).dispatch_event("keydown", event)
        return app.settled()

    app.open()
    assert send("body", key="[", ctrlKey=True, altKey=True).params["token"] == "3"  # AltGr
    assert app.press(",").params["token"] == "2"
    app.click("Edit").page.get_by_label("Prompt", exact=True).fill("ねこ")
    for composing in ({"isComposing": True}, {"keyCode": 229}):
        assert send(".editor textarea", key="Enter", **composing).params["prompt"] != "ねこ"


def test_nothing_of_streamlit_surfaces(app):
    app.open("no-such-page", prompt="My own words")
    assert "There is no page called “no-such-page”" in app.messages[0]
    app.page.evaluate("document.addEventListener('keydown', () => (window.leaked = true))")
    app.press("c").press("r")
    assert app.page.evaluate("window.leaked") is None
    assert app.page.locator("[data-testid=stDialog]").count() == 0
    assert app.type_prompt("Still works").chips == ["Still", "·works"]


def test_a_browser_that_limits_changes_of_the_address_and_lacks_field_sizing(browser, server):
    tab = Tab(browser, server.url)
    tab.page.add_init_script("CSS.supports = (name) => name !== 'field-sizing'")
    tab.open(temperature=0).page.add_style_tag(content="* { field-sizing: fixed !important }")
    tab.page.evaluate(
        """() => { for (const name of ["pushState", "replaceState"])
            history[name] = () => { throw new DOMException("Too many", "SecurityError") } }"""
    )
    assert tab.press("n").press("n").chips[-2] == "·window"
    box = tab.click("Edit").page.get_by_label("Prompt", exact=True)
    box.fill("one\ntwo\nthree")
    assert box.bounding_box()["height"] > 60
    assert tab.errors == []
    tab.page.close()


def test_streaming_changes_the_address_only_at_its_ends(app):
    app.open().page.evaluate(
        """() => { const real = history.replaceState.bind(history); window.changes = 0
            history.replaceState = (...all) => (window.changes++, real(...all)) }"""
    )
    assert len(app.go("", until="40", temperature="0").params["ids"].split(".")) == 40
    assert app.page.evaluate("window.changes") <= 3


def test_a_menu_link_takes_the_run_to_a_new_tab(app):
    app.open("attention", prompt=BARKING, layer=3, step="dot")
    href = urlsplit(app.page.get_by_role("link", name="FFN").get_attribute("href"))
    query = dict(parse_qsl(href.query))
    assert (href.path, query["prompt"], query["layer"]) == ("/ffn", BARKING, "3")
    assert "step" not in query


def test_on_a_phone_a_new_page_starts_at_the_top_and_an_error_is_in_view(browser, server):
    tab = Tab(browser, server.url, (390, 844)).open("generate", open="stopping")
    tab.page.locator("[name=max_new_tokens]").fill("many")
    box = tab.press("Enter").page.get_by_role("alert").bounding_box()
    assert 0 <= box["y"] < 800
    assert tab.page.locator("[name=max_new_tokens]").input_value() == ""  # the value in use
    tab.page.locator(".screen").evaluate("screen => screen.scrollTop = 500")
    assert tab.click("Next →", "link").page.locator(".screen").evaluate("x => x.scrollTop") == 0
    tab.page.close()


@pytest.mark.parametrize("size", [(390, 844), (360, 640)], ids=str)
def test_on_a_phone_a_lesson_shows_its_card_and_the_part_that_it_explains(browser, server, size):
    tab = Tab(browser, server.url, size, has_touch=True, is_mobile=True)
    tab.open("lessons", lesson="course-3-qkv").click("Start")
    for _ in range(5):
        card = tab.page.locator(".lesson")
        lit = tab.page.locator(f"[data-part~={card.get_attribute('data-target')}]:visible").first
        part, words = lit.bounding_box(), card.bounding_box()
        assert 0 <= part["y"] <= words["y"] - min(part["height"], 250)
        assert words["y"] + words["height"] <= size[1]
        tab.press("PageDown")

    choices = tab.page.locator(".lesson .choice")
    choices.first.hover()  # where the last tap was
    assert len(set(choices.evaluate_all("all => all.map(x => getComputedStyle(x).border)"))) == 1
    assert tab.errors == []
    tab.page.close()


def test_a_fold_opens_while_presenting(app):
    app.open("ffn", present=1)
    assert app.page.locator(".fold:visible").count() == 0
    app.page.evaluate(
        """async () => (await import("/tokenwalk-assets/navigation.js"))
            .go({ params: { open: "code" }, reveal: "code" })"""
    )
    assert app.settled().page.locator(".fold .code").first.bounding_box()["y"] < 500


def test_a_charts_buttons_cover_none_of_its_cells(app):
    chart = app.open("attention", prompt=BARKING).chart("each query")
    chart.hover()
    cells, buttons = (chart.locator(x).first.bounding_box() for x in (".nsewdrag", ".savers"))
    assert buttons["y"] >= cells["y"] + cells["height"] - 1


def test_a_new_model_drops_what_was_made_for_the_old_one_and_says_so(app):
    app.open("cache", model=GPT2, logit_bias="50256=5", edited="The dog", view="reuse", seed=3)
    assert app.text(".settings summary") == "bias on 1 token, seed 3"
    app.page.locator("summary[title=Model]").click()
    app.page.get_by_role("button", name="SmolLM2").click()
    assert app.settled().params.keys().isdisjoint({"logit_bias", "edited", "dropped"})
    assert (app.params["view"], app.params["seed"]) == ("reuse", "3")
    assert "the logit bias, the edited prompt" in app.messages[0]
    app.page.go_back()
    assert app.settled().params["logit_bias"].startswith("50256")


def test_a_guide_by_keyboard_and_dismissed_for_good(app):
    app.open("ffn")
    card, picture = (app.page.locator(x).bounding_box() for x in (".guide-card", ".picture"))
    assert card["x"] >= picture["x"] + picture["width"]
    assert "2 of" in app.press("PageDown").text(".guide-card .counter")
    target = app.page.locator(".guide-card").get_attribute("data-target")
    lit = app.page.locator(f"[data-part~={target}]").first
    assert lit.evaluate("part => getComputedStyle(part).outlineStyle") == "solid"
    term = app.page.locator("main .term").first
    term.focus()
    assert term.get_attribute("aria-description") in app.text(".definition")
    app.click("Hide the guides").open("logits")
    assert not app.page.locator(".guide-card").is_visible()
    assert app.click("Show the guide").page.locator(".guide-card").is_visible()
