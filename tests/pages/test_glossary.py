"""The glossary page: its search, and its links."""

import json

import pytest

from tests.support import CHAT
from ui.state.texts.guides import load_guides
from viz.markup import Go

pytestmark = pytest.mark.slow

VIEWS = [{}, {"find": "cache"}]
TERMS = load_guides().terms


def names(screen):
    return [entry.children[0].children[0].text for entry in screen.all("entries")[0].children]


def test_every_term_is_listed_once_in_order(screens):
    assert names(screens("glossary")) == sorted({x.name for x in TERMS.values()}, key=str.lower)


def test_a_search_finds_names_first_then_definitions(screens):
    screen = screens("glossary", find=" ffn ")
    assert names(screen)[0] == "feed-forward network"
    assert "neuron" in names(screen)
    assert screen.finding.startswith(f"{len(names(screen))} of the")


def test_a_misspelt_word_gets_suggestions_and_stays_text(screens):
    assert names(screens("glossary", find="temprature"))[0] == "temperature"
    screen = screens("glossary", find="<b>.*(")
    assert (names(screen), "No term has “<b>.*(”" in screen.finding) == ([], True)


def test_an_entry_opens_its_view_even_from_a_chat(screens):
    screen = screens("glossary", find="special token", messages=CHAT)
    link = screen.all("see")[0].children[0]
    opened = screen.go(Go(**json.loads(link.attributes["data-go"])))
    assert (opened.path, opened.messages) == ("tokens", [])
    assert "<|endoftext|>" in opened.params["prompt"]
