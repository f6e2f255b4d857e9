"""Declared views and options: typed numbers, and what happens to a value that is refused."""

import json
import re
from pathlib import Path

import pytest

from inference import InputError
from inference.base.reading import parse_answer
from pages import PAGES
from tests.test_javascript import in_node
from ui.state.common_options import COMMON_OPTIONS, LAYER
from ui.state.options import Choice, Integer, Number, Numeric, Share
from ui.state.page_visit import Visit

NUMBERS = json.loads((Path(__file__).parent / "cases/numbers.json").read_text("utf-8"))
DECLARED = [option for page in PAGES.values() for option in page.options]


@pytest.mark.parametrize("case", NUMBERS, ids=lambda case: ascii(case["typed"]))
def test_numbers_as_students_type_them(case):
    if case["number"] is None:
        with pytest.raises(InputError, match="The answer"):
            parse_answer(case["typed"], case["unit"], case["question"])
    else:
        assert parse_answer(case["typed"], case["unit"], case["question"]) == case["number"]


@pytest.mark.slow
def test_a_published_site_reads_the_same_numbers():
    read = "({ answerIn }, x) => answerIn(x.typed, x.unit, x.question)"
    found = in_node("numbers.js", read, NUMBERS)
    assert [case | {"number": x} for case, x in zip(NUMBERS, found, strict=True)] == NUMBERS


@pytest.mark.parametrize(
    ("option", "typed", "value"),
    [
        (Integer("context", "Context", 1, 1, 10**6, "tokens"), "128k", 128_000),
        (Integer("context", "Context", 1, 1, 10**6, "tokens"), "4,096 tokens", 4096),
        (Number("gb_per_s", "Bandwidth, GB/s", 1, 1, 10**6), "1,792.5", 1792.5),
        (Share("spare", "Spare memory", 0.1), "15", 0.15),
        (Share("spare", "Spare memory", 0.1), "0.15", 0.15),
        (Share("spare", "Spare memory", 0.1), "0.5%", 0.005),
        (LAYER, "layer 18", 18),
    ],
)
def test_a_field_reads_what_people_type(option, typed, value):
    assert option.parse(typed) == value


def test_every_field_reads_back_what_it_shows():
    for option in (x for x in DECLARED if isinstance(x, Numeric)):
        for value in filter(option.allows, (option.default, option.low, option.high)):
            assert option.parse(option.format(value)) == pytest.approx(value), option


def test_every_refusal_uses_the_words_on_screen():
    checked = (*DECLARED, *COMMON_OPTIONS)
    for option in (x for x in checked if isinstance(x, Numeric | Choice)):
        with pytest.raises(InputError, match=re.escape(option.label)) as refused:
            option.parse("oops")
        assert "_" not in str(refused.value).partition(" must ")[0], option


def test_no_page_gives_a_name_two_meanings():
    for path, page in PAGES.items():
        for names in ([x.name for x in page.options], [x.name for x in page.views]):
            assert len(set(names)) == len(names), path


@pytest.mark.parametrize("path", PAGES)
def test_a_page_reads_only_options_that_it_declares(screens, tiny, path, monkeypatch):
    read, has = set(), Visit.has
    monkeypatch.setattr(Visit, "has", lambda visit, x: read.add(x.name) or has(visit, x))
    page = PAGES[path]
    for view in [{"view": x.name} for x in page.views if not x.is_slow] or [{}] * (not page.views):
        screen = screens(path, model=tiny, **view)
        assert screen.messages == [], view
        tabs = [tab for row in screen.all("views") for tab in row.children]
        assert [tab.text for tab in tabs] == [x.title for x in page.views]
    assert read - {x.name for x in (*page.options, *COMMON_OPTIONS)} <= {"view", "card"}


@pytest.mark.parametrize(
    ("path", "name", "good", "bad", "message"),
    [
        ("qkv", "element", "3", "999", "There is no number 999"),
        ("architecture", "rank", "16", "many", "Rank must be a whole number"),
        ("sampler", "seed", "7", "-1", "The seed must be 0 or more"),
        ("sampler", "top_p", "0.9", "1.5", "Top-p must be between 0 and 1"),
        ("sampler", "repetition_penalty", "1.2", "x", "Repetition penalty must be"),
        ("generate", "max_new_tokens", "9", "lots", "Token limit must be a whole number"),
    ],
)
def test_a_refused_value_gives_way_to_the_earlier_one(
    screens, tiny, path, name, good, bad, message
):
    before = screens(path, model=tiny, open="lora", **{name: good})
    after = before.follow({name: bad, "was": f"{name}={good}"})
    assert [text[: len(message)] for text in after.messages] == [message]
    assert (after.params, after.finding) == (before.params, before.finding)


@pytest.mark.slow
def test_a_field_shows_the_value_that_the_figures_use(app):
    page = app.open("generate", open="stopping").page
    limit, stop = page.locator("input[name=max_new_tokens]"), page.locator("input[name=stop]")

    def send(box, text):
        box.fill(text)
        box.press("Enter")
        app.settled()
        return box.input_value()

    assert send(limit, "1k tokens") == "1,000"
    assert send(limit, "lots") == "1,000"
    assert 'Token limit must be a whole number, not "lots"' in page.inner_text(".notices")
    assert "max_new_tokens=1000" in page.url
    assert "was=" not in page.url

    assert send(stop, '["a", ') == '["a", '  # a text is kept, and says that it is not in use
    assert stop.get_attribute("aria-invalid") == "true"
    send(stop, '["a", "b"]')
    assert stop.get_attribute("aria-invalid") is None
