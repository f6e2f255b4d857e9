"""On a phone, a guide's card and the part that it explains are on screen together."""

import pytest

from pages import PAGES
from tests.driving import Server, Tab
from tests.support import mostly_large

pytestmark = pytest.mark.slow

PHONE = {"size": (390, 844), "has_touch": True, "is_mobile": True}
ENOUGH = 250  # pixels of a part that is taller than the room above the card


@pytest.fixture(scope="module")
def phone(browser, tiny_server):
    tab = Tab(browser, tiny_server.url, **PHONE).open("glossary")
    yield tab
    tab.page.close()
    assert tab.errors == []


def faults(tab):
    card = tab.page.locator(".guide-card")
    lit = tab.page.locator(f"[data-part~={card.get_attribute('data-target')}]:visible").all()
    part = min((x.bounding_box() for x in lit), key=lambda box: box["y"])
    words, footer = (x.bounding_box() for x in (card, tab.page.locator("footer")))
    is_above = 0 <= part["y"] <= words["y"] - min(part["height"], ENOUGH)
    is_below = words["y"] + words["height"] <= part["y"] <= footer["y"] - part["height"]
    seen = {
        "part": is_above or (is_below and words["y"] >= 0),
        "part, sideways": -1 <= part["x"] <= 390 - min(part["width"], ENOUGH),
        "card": words["y"] + words["height"] <= footer["y"] + 1,
    }
    return [(tab.text(".guide-card h2"), what) for what, is_seen in seen.items() if not is_seen]


@pytest.mark.parametrize("path", mostly_large(PAGES, "embeddings", "logits"))
def test_each_card_is_on_screen_with_its_lit_part(phone, path):
    found = faults(phone.go(path))
    while (label := phone.text(".guide-card [data-keys=PageDown]")) != "Next page ›":
        found += faults(phone.click(label))
    assert found == []


def test_a_field_has_room_for_its_sentence(phone):
    box = phone.go("embeddings", view="contexts").page.get_by_label("First example sentence")
    assert box.evaluate("box => box.scrollWidth <= box.clientWidth")


def test_the_softmax_grid_has_its_numbers_at_ten_tokens(phone):
    phone.go("attention", prompt="The old dog that we met here today was barking", step="softmax")
    numbers = phone.chart("each query").locator(".textpoint text").all_text_contents()
    assert len([text for text in numbers if text]) == 55


@pytest.mark.large
def test_a_student_who_follows_the_teacher_sees_both(browser, tiny):
    codes = ("--classroom", "--join-code", "K7PQ-M2XD", "--teacher-code", "only-for-me")
    with Server(*codes, "--host", "127.0.0.1", "--model", tiny) as server:
        teacher = Tab(browser, server.url).open("qkv", teacher="only-for-me")
        student = Tab(browser, server.url, **PHONE).open("", join="K7PQ-M2XD")
        teacher.click("Follow me")
        for card in range(1, 4):
            student.page.get_by_text(f"Guide · {card} of").wait_for()
            student.page.get_by_role("heading", name=PAGES["qkv"].question).wait_for()
            assert faults(student.settled()) == []
            teacher.click("Next ›")
        teacher.page.close()
        student.page.close()
