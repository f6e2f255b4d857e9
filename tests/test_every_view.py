"""Every page in Chromium. A view is visited once in a size, and all checks run on that visit.

To check one page: pytest -n0 tests/test_every_view.py --large -k rope
"""

import pytest

from inference.run import DEFAULT_PROMPT
from pages import PAGES
from tests.driving import Tab
from tests.screen_checks import UNREADABLE, drawing_faults, scrolling_needed, violations
from tests.support import BARKING, LIVE_PAGES
from tests.test_lesson_files import LESSONS

pytestmark = pytest.mark.slow

LONG = f"{BARKING}, and unquestionably 猫 heard it. " * 4
WITH_A_PROMPT = [path for path, page in PAGES.items() if page.uses_run]
SLOW_FOLDS = {("experiments", "sweep"), ("timing", "numbers"), ("cache", "rounding")}
DEVICES = {
    "laptop": {"size": (1280, 720)},
    "projector": {"size": (1024, 768)},
    # The phone is tall, or axe would fault whichever button is half scrolled under the footer.
    "phone": {"size": (390, 5000), "color_scheme": "dark"},
}


def on(devices, paths=PAGES, **by_default):
    """All these pages on all these devices with --large, and only the named ones without it."""
    cases = [(device, path) for device in devices for path in paths]
    few = [(device, path) for device, some in by_default.items() for path in some]
    marked = [
        pytest.param(*case, marks=() if case in few else pytest.mark.large, id="-".join(case))
        for case in cases
    ]
    return pytest.mark.parametrize(("device", "path"), marked)


@pytest.fixture(scope="module")
def tabs(browser, server):
    """One for each device, which goes from page to page without loading the app again."""
    opened = {}

    def tab_on(device):
        if device not in opened:
            opened[device] = Tab(browser, server.url, **DEVICES[device]).open()
        opened[device].errors.clear()
        return opened[device]

    yield tab_on
    for tab in opened.values():
        tab.page.close()


def visit(tab, path, prompt=DEFAULT_PROMPT, **params):
    """The tab forgets its run, so that no case depends on the one before."""
    return tab.go(path, **dict.fromkeys(tab.params) | {"prompt": prompt} | params)


def folds_of(path):
    names = [fold.name for fold in PAGES[path].folds if (path, fold.name) not in SLOW_FOLDS]
    return ".".join(names if path else [*names, "export"])


@on(["laptop", "phone"], laptop=PAGES, phone=["", "attention", "sampler", "lessons"])
def test_a_page_opens_legible_accessible_and_in_view(tabs, device, path):
    tab, paths = visit(tabs(device), path, open=folds_of(path)), [*PAGES, ""]
    following = tab.page.locator("footer .next a").get_attribute("href").partition("?")[0]
    assert following == f"{tab.url}/{paths[paths.index(path) + 1]}"
    assert (tab.text("h1"), tab.messages) == (PAGES[path].question, [])
    assert len(tab.chips) == (5 if PAGES[path].uses_run else 0)
    assert drawing_faults(tab) + scrolling_needed(tab) + violations(tab) + tab.errors == []


@pytest.mark.parametrize("device", ["laptop", "phone"])
def test_generated_tokens_and_a_lesson_are_accessible(tabs, device):
    tab = visit(tabs(device), "generate", until="2", open=folds_of("generate"))
    assert drawing_faults(tab) + violations(tab) == []
    assert violations(tab.go("", lesson="tour", lesson_step="0")) + tab.errors == []


@on(DEVICES, laptop=["", "qkv", "rope", "attention", "residual", "generate", "cache"])
def test_a_long_prompt_stays_legible(tabs, device, path):
    tab = visit(tabs(device), path, LONG)
    assert drawing_faults(tab) + tab.messages + tab.errors == []


@on(["laptop"], WITH_A_PROMPT, laptop=["attention"])
def test_a_short_prompt_of_ones_own_needs_no_scrolling(tabs, device, path):
    tab = visit(tabs(device), path, BARKING)
    assert (tab.messages, len(tab.chips)) == ([], 8)
    assert drawing_faults(tab) + scrolling_needed(tab) + tab.errors == []


@on(["projector"])
def test_a_page_is_legible_on_a_small_projector(tabs, device, path):
    tab = visit(tabs(device), path)
    assert drawing_faults(tab) + tab.errors == []


# On the timing page, the place of each label depends on the machine.
@on(["laptop", "phone"], [x for x in PAGES if len(PAGES[x].views) > 1 and x != "timing"])
def test_the_other_views_of_a_page_are_legible(tabs, device, path):
    tab, page = tabs(device), PAGES[path]
    links = page.view_links if page.first_view else page.view_links[1:]
    found = {link["view"]: drawing_faults(visit(tab, path, **link)) for link in links}
    assert ({view: faults for view, faults in found.items() if faults}, tab.errors) == ({}, [])


def lit_parts(tab, card):
    target = tab.page.locator(card).get_attribute("data-target")
    return tab.page.locator(f'main [data-part~="{target}"]').count()


@pytest.mark.parametrize("path", LIVE_PAGES)
def test_cards_point_at_parts_that_the_browser_draws(tabs, path):
    """On all other pages the server draws the parts, and the tests of the cards see them."""
    tab = visit(tabs("laptop"), path)
    while tab.text("h1") == PAGES[path].question:
        assert lit_parts(tab, ".guide-card"), tab.text(".guide-card h2")
        tab.press("PageDown")
    for name, lesson in LESSONS.items():
        for at, step in enumerate(lesson.steps):
            if step.path == path and step.target:
                visit(tab, path, **step.params, lesson=name, lesson_step=str(at))
                assert lit_parts(tab, ".lesson"), (name, step.title)


def test_the_check_of_legibility_sees_both_faults(browser):
    page = browser.new_page()
    page.set_content(
        "<div class=stage-row><p>one</p><p style='margin-top:-32px'>two</p><p>clear</p>"
        "<p style='width:9px;overflow:hidden'>three</p></div><p class=finding>end</p>"
    )
    assert page.evaluate(UNREADABLE) == ["cut off: three", "overprinted: one | two"]
    page.close()
