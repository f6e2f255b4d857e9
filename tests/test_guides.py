"""Every card of every guide, on real and tiny models, and the files that they are read from."""

import json
import re
from urllib.parse import parse_qsl

import pytest

from pages import PAGES
from tests.support import BARKING, CHAT, GPT2, SMOL, mostly_large
from tests.tiny_models import FAMILIES
from ui import WEB
from ui.guides.terms import Glossary
from ui.state.link import RUN_KEYS
from ui.state.texts.guides import load_guides
from viz.markup import Go, el, go

GUIDES = load_guides()


def classes(node):
    return node.attributes.get("class", "").split()


def press(screen, kind):
    """The card's button of this class, or with this key."""
    nodes = screen.all("guide-card")[0].descendants()
    own = [n for n in nodes if kind in (*classes(n), n.attributes.get("data-keys"))]
    buttons = [n.attributes for n in own if "data-go" in n.attributes]
    return screen.go(Go(**json.loads(buttons[0]["data-go"]))) if buttons else None


def check_card(screen):
    (card,) = screen.all("guide-card")
    target, where = card.attributes["data-target"], (screen.path, card.text[:70])
    assert screen.has_part(target), where
    assert not screen.all("elsewhere"), where
    assert not screen.messages, where
    assert not re.search(r"\bnan\b|\bNone\b|\]\(", card.text), where
    undefined = [n.text for n in screen.all("term") if "aria-description" not in n.attributes]
    assert undefined == [], where


def run_of(screen):
    return {name: value for name, value in screen.params.items() if name in RUN_KEYS}


def walk_through(screens, path, do_tasks, **run):
    """Every card and its button in order, and then the way to another page."""
    screen = first = screens(path, **run)
    for count in range(1, 7):
        check_card(screen)
        assert screen.all("counter")[0].text.startswith(f"Guide · {count} of"), path
        assert run_of(screen) == run_of(first), (path, count)
        if do_tasks and (after := press(screen, "task")) and after.path == path:
            check_card(screen := after)
            assert screen.all("then"), (path, count, "the card does not say what happened")
        if not (following := press(screen, "PageDown")):
            break
        screen = following
    assert count >= 3, path
    assert not following, path
    assert run_of(screen.go(go("glossary"))) == run_of(first), path


OWN_RUNS = {
    "prompt": {"prompt": BARKING, "ids": "30.378", "seed": 7, "zero_heads": "0.1"},
    "chat": {"messages": CHAT, "ids": "55.4015", "top_k": 40},
}
CHANGE_THE_RUN = ("attention", "residual", "logits", "sampler", "generate", "chat", "experiments")


@pytest.mark.slow
@pytest.mark.parametrize("kind", OWN_RUNS)
@pytest.mark.parametrize(
    "path", mostly_large(PAGES, *CHANGE_THE_RUN), ids=lambda x: x or "overview"
)
def test_every_button_of_a_guide_leaves_the_visitors_run_as_it_was(screens, tiny, path, kind):
    walk_through(screens, path, True, model=tiny, **OWN_RUNS[kind])


@pytest.mark.slow
@pytest.mark.parametrize("name", mostly_large([SMOL, GPT2], SMOL), ids=["smollm2", "gpt2"])
@pytest.mark.parametrize("path", PAGES, ids=lambda path: path or "overview")
def test_every_card_opens_and_its_task_has_a_result(screens, short_measurements, path, name):
    walk_through(screens, path, do_tasks=name == SMOL, model=name)


@pytest.mark.slow
@pytest.mark.parametrize("path", mostly_large(PAGES, "rope"), ids=lambda path: path or "overview")
def test_every_card_opens_on_every_family(screens, short_measurements, family, path):
    """On the runs of test_pages.py, whose answers are there already."""
    for at, kind in enumerate(FAMILIES):
        focus = {"layer": 2, "head": 5} if at % 2 == 0 else {"layer": 1}
        walk_through(screens, path, False, model=family(kind), prompt=BARKING, ids="5.6", **focus)


def test_every_page_has_a_guide_and_no_file_has_a_mistake():
    assert (GUIDES.cards.keys(), GUIDES.problems) == (PAGES.keys(), ())


def test_every_term_is_defined_once_in_one_sentence():
    files = (WEB.parents[1] / "lessons/glossary").glob("*.md")
    names = [x.lower() for f in files for x in re.findall(r"^## (.+)", f.read_text("utf-8"), re.M)]
    assert sorted(names) == sorted({term.name.lower() for term in GUIDES.terms.values()})
    for term in GUIDES.terms.values():
        assert term.definition.endswith((".", ".”")), term.name
        assert not re.search(r"[a-z)]\. [A-Z]", term.definition), term.name
        assert all(GUIDES.terms[form.lower()] is term for form in term.forms), term.name


@pytest.mark.slow
def test_every_term_links_to_a_view_that_opens(screens, short_measurements):
    for link in sorted({term.see for term in GUIDES.terms.values()}):
        path, _, query = link.removeprefix("/").partition("?")
        assert screens(path, **dict(parse_qsl(query))).messages == [], link


def test_a_teachers_files_translate_a_guide_and_a_mistake_names_its_line(tmp_path):
    (tmp_path / "guides").mkdir()
    files = {
        "ffn": "version: 1\n## Warum?\nTarget: picture\nErste Zeile,\nzweite.\n\nNoch ein Absatz.",
        "labels": "version: 1\n## next\nWeiter",
        "rope": "version: 1\n\n## No target\nText.",
        "cache": "version: 2\n## Newer",
    }
    for name, text in files.items():
        (tmp_path / f"guides/{name}.md").write_text(text)
    guides = load_guides(str(tmp_path))
    assert guides.cards["ffn"][0].paragraphs == ("Erste Zeile, zweite.", "Noch ein Absatz.")
    assert (guides.labels["next"], guides.labels["back"]) == ("Weiter", GUIDES.labels["back"])
    assert guides.cards["rope"] == GUIDES.cards["rope"]
    assert "cache.md" in guides.problems[0]
    assert "Update Tokenwalk" in guides.problems[0]
    assert "rope.md was left out: line 3" in guides.problems[1]


def test_a_term_is_marked_once_and_never_in_a_users_token():
    sentence = el("p", el("bdi", "FFN"), " An FFN is an ffn, but no FFNx. A key stays as it is.")
    marked = Glossary(GUIDES.terms).marked(sentence)
    assert marked.text == sentence.text
    assert [n.text for n in marked.descendants() if "data-term" in n.attributes] == ["FFN"]
