"""A view that is reached by clicks, keys and typing equals its link opened fresh, on every page."""

import random
import re

import pytest

from pages import PAGES
from tests.driving import Tab
from tests.support import mostly_large

pytestmark = pytest.mark.slow

STEPS = 6
TYPED = ("3", "The dog bit the cat", "0.5", "<b>猫</b>")
KEYS = ("n", "n", "u", "]", "[", ",")
CONTROLS = """() => [...document.querySelectorAll(`.screen > main [data-go], .prompt [data-go],
    main input[type=text], main input[type=range], main select, main textarea`)].filter((x) => {
  const action = JSON.parse(x.dataset.go ?? x.dataset.also ?? "{}")
  const leaves = action.allow || "page" in action || "model" in (action.params ?? {})
  const isLong = /play|sweep|prepare|again/.test(Object.keys(action.params ?? {}))
  return !leaves && !isLong && !x.disabled && x.checkVisibility() && !x.closest("[inert]")
})"""
ON_SCREEN = """() => {
  const all = (selector) => [...document.querySelectorAll(`.screen ${selector}`)]
  return {
    text: all(":is(.prompt, .title, .body, .question-card)").map((x) => x.innerText).join("\\n"),
    drawn: all("svg text").map((x) => x.textContent),
    charts: all("figure.chart").map((x) => JSON.stringify(x.plot?.data)),
    fields: all("main :is(input, select, textarea)").map((x) => [x.name, x.value]),
  }
}"""


@pytest.fixture(scope="module")
def tabs(browser, tiny_server):
    """On a tiny model, since any action may be drawn and none of them may take long."""
    used, fresh = (Tab(browser, tiny_server.url) for _ in range(2))
    yield used, fresh
    used.page.close()
    fresh.page.close()


def act(tab, chance):
    """One action, with no wait for the answer. It returns what it did."""
    kind = chance.random()
    if kind < 0.2:
        tab.page.evaluate("document.activeElement.blur()")
        tab.page.keyboard.press(key := chance.choice(KEYS))
        return key
    handles = tab.page.evaluate_handle(CONTROLS).get_properties().values()
    control = chance.choice([handle.as_element() for handle in handles])
    what = control.evaluate("x => [x.type, x.name || x.textContent.slice(0, 30)]")
    if what[0] in ("text", "textarea"):
        control.fill(chance.choice(TYPED))
        control.press("Enter")
        tab.page.evaluate("document.activeElement.blur()")
    elif what[0] in ("range", "select-one"):
        control.press(chance.choice(["ArrowDown", "ArrowUp"]))
    else:
        control.dispatch_event("click")
    return what


def comparable(tab, is_measured):
    """What is measured afresh for each visitor is compared without its figures."""
    shown = tab.page.evaluate(ON_SCREEN)
    if is_measured:
        return {"fields": shown["fields"], "title": tab.text("h1")}
    return shown


@pytest.mark.parametrize(
    "path", mostly_large(PAGES, "attention", "sampler"), ids=lambda path: path or "overview"
)
def test_random_use_shows_what_the_link_shows(tabs, path):
    (used, fresh), chance, done = tabs, random.Random(path), []
    used.open(path)
    for _ in range(2):
        for _ in range(STEPS):
            done.append(act(used, chance))
            if chance.random() < 0.3:  # now and then the next action does not wait
                used.page.evaluate("document.activeElement.blur()")
                used.page.keyboard.press("]")
            used.settled()
        stored = used.page.evaluate("JSON.stringify(localStorage)")
        fresh.page.goto(f"{fresh.url}/_stcore/health")
        fresh.page.evaluate("x => Object.assign(localStorage, JSON.parse(x))", stored)
        fresh.page.goto(used.page.evaluate("location.href"))
        is_measured = bool(
            re.search("Measured (on|here)|was disturbed", fresh.settled().text(".body"))
        )
        ours, wanted = comparable(used, is_measured), comparable(fresh, is_measured)
        if used.messages:  # refused text stays in its field, and a notice takes some of the room
            ours, wanted = (comparable(used.go(path, **used.params), is_measured), wanted)
        assert ours == wanted, (done, used.params)
    assert used.errors == fresh.errors == []
