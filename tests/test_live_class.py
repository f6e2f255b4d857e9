"""A whole class in real browsers: one teacher and three students, one of them on a phone."""

import csv
import re
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from tests.driving import Server, Tab, downloaded, free_port, until

pytestmark = pytest.mark.slow

JOIN, TEACHER = "K7PQ-M2XD", "only-for-me"
NAMES = ("Ann", "=1+1 <b>Bo</b>", "Zoë")
LESSON = """# Counting
version: 2

## Pieces
open: /tokens?prompt=The+cat+sat
ask: How many tokens are there?
answer: token_count

## Reading ahead
open: /attention?prompt=The+cat+sat
ask: Can one of these {n_tokens} tokens read a later one?
- [ ] Yes
- [x] No
why: The mask hides later tokens.
"""


def press(tab, name):
    tab.page.get_by_role("button", name=name, exact=True).click()


def shows(tab, selector, text):
    expect(tab.page.locator(selector)).to_contain_text(text, timeout=60_000)


def comes_to(tab, path, **params):
    def is_there():
        page = tab.page.evaluate("location.pathname")
        return page == f"/{path}" and params.items() <= tab.params.items()

    tab.settled()
    until(is_there)
    return tab.settled()


def asks_the_room(tab, request):
    """What the page's own code would send, whichever buttons the page shows."""
    tab.page.evaluate(
        """async (request) => (
            await import(new URL("tokenwalk-assets/room_socket.js", document.baseURI))
        ).send(request)""",
        request,
    )
    return tab.text(".toast")


def test_a_class_from_joining_to_the_marks(browser, tiny, tmp_path):
    (tmp_path / "counting.md").write_text(LESSON)
    port = free_port()

    def serve():
        codes = ("--classroom", "--join-code", JOIN, "--teacher-code", TEACHER)
        more = ("--host", "127.0.0.1", "--model", tiny, "--lessons", str(tmp_path))
        return Server(*codes, *more, port=port, TOKENWALK_DATA=str(tmp_path / "data"))

    with ExitStack() as stack:
        with serve() as first:
            teacher, ann, bo = (Tab(browser, first.url) for _ in range(3))
            phone = Tab(browser, first.url, (390, 844), has_touch=True, is_mobile=True)
            students = (ann, bo, phone)
            for tab in (teacher, *students):
                stack.callback(tab.page.close)
            invite_and_join(teacher, students)
            follow(teacher, students)
            vote_twice(teacher, students)
            hand_in(teacher, students)
            ask_a_typed_question(teacher, phone)
        shows(ann, ".room-bar", "cannot be reached")
        with serve() as second:
            go_on_after_the_restart(teacher, students)
            mark_and_delete(teacher, students)
        assert [tab.errors for tab in (teacher, *students)] == [[]] * 4
    assert f"/?teacher={TEACHER}" in first.output
    assert "Traceback" not in first.output + second.output


def invite_and_join(teacher, students):
    teacher.open("attention", teacher=TEACHER, prompt="Start here", layer=1, invite=1)
    assert TEACHER not in teacher.page.url + teacher.page.content()
    assert all(TEACHER not in url for url in teacher.requests[1:])
    shows(teacher, ".room-bar", "0 students here")
    for student, name in zip(students, NAMES, strict=True):
        student.page.goto(student.url)
        student.page.get_by_label("Type the join code").fill(JOIN)
        student.page.keyboard.press("Enter")
        comes_to(student, "attention", prompt="Start here", layer="1")
        student.page.get_by_label("Your name, for the teacher").fill(name)
        student.page.keyboard.press("Enter")
    shows(teacher, ".room-bar", "3 students here")
    teacher.click("Close")

    ann = students[0]
    for button in ("Invite", "Follow me", "Students"):
        assert ann.page.get_by_role("button", name=button, exact=True).count() == 0
    assert "Only the teacher can invite" in ann.go("tokens", invite="1").messages[0]
    assert "Only the teacher" in ann.go("lessons", open="marking").text("[data-fold=marking]")
    assert asks_the_room(ann, {"do": "lead", "page": "ffn"}) == "Only the teacher can do that."


def follow(teacher, students):
    ann, bo, phone = students
    ann.go("embeddings", prompt="My own work")
    press(teacher, "Follow me")
    teacher.go("logits", prompt="Look at this", token="1")
    for student in students:
        comes_to(student, "logits", prompt="Look at this", token="1")
        assert student.text(".finding") == teacher.text(".finding")
    assert any(url.endswith("/tokenwalk-lead") for url in bo.requests)
    bo.type_prompt("Bo wanders off")
    phone.page.get_by_role("button", name="Edit", exact=True).tap()
    phone.page.get_by_label("Prompt", exact=True).fill("Half a sent")
    teacher.go("ffn", layer="0")
    comes_to(ann, "ffn", layer="0")
    shows(teacher, ".room-bar", "3 students here, 1 following")
    assert bo.params["prompt"] == "Bo wanders off"
    assert phone.page.get_by_label("Prompt", exact=True).input_value() == "Half a sent"
    phone.type_prompt("Half a sentence")
    press(ann, "Back to my work")
    comes_to(ann, "embeddings", prompt="My own work")
    for student in students:
        press(student, "Follow the teacher")
        comes_to(student, "ffn", prompt="Look at this")
    teacher.go("rope")
    comes_to(bo, "rope").hold_slider("Shift all", 0.9)  # a drag is posted, to the page on screen
    assert int(bo.release().params["shift"]) > 150
    assert bo.text("h1") == teacher.text("h1")
    press(bo, "Follow the teacher")


def vote_twice(teacher, students):
    ann, bo, phone = students
    teacher.go("attention", prompt="The cat sat", token=None, lesson="counting", lesson_step="1")
    press(teacher, "Vote on this question")
    for choices, shares, onward in (
        (("Yes", "Yes", "No"), ["67% 2", "33% 1"], "Discuss and vote again"),
        (("No", "Yes", "No"), ["67% 2", "33% 1", "33% 1", "67% 2"], "Show the answer"),
    ):
        for student, choice in zip(students, choices, strict=True):
            shows(student, ".vote h2", "Can one of these 3 tokens read a later one?")
            student.page.locator(".ballot:enabled", has_text=choice).click()
            shows(student, ".vote", "Your vote is in")
            assert student.page.locator(".ballot:enabled").count() == 0
        shows(teacher, ".turnout", "3of 3 have voted")
        assert teacher.page.locator(".distribution").count() == 0
        teacher.page.keyboard.press("PageDown")  # a clicker
        expect(teacher.page.locator(".share")).to_have_text(shares)
        assert not re.search("Ann|Zoë|mask hides", teacher.text(".vote") + phone.text(".vote"))
        teacher.page.locator(".vote").get_by_role("button", name=onward).click()
    shows(teacher, ".vote", "The answer is No. 33% were right at first, and 67% after")
    shows(bo, ".vote", "Not quite.")
    shows(phone, ".vote", "Right. The answer is No.The mask hides later tokens.")
    assert phone.page.evaluate("document.querySelector('.vote').scrollWidth") <= 390
    press(teacher, "End the vote")
    shows(ann, ".lesson h2", "Right")  # the vote is the lesson's answer too


def hand_in(teacher, students):
    ann, bo, phone = students
    for student, count in ((ann, "3"), (phone, "4")):
        student.click("‹ Back").page.get_by_label("Your answer").fill(count)
        student.press("Enter")
    for student in students:
        press(student, "Hand in")
        shows(student, ".room-bar", "Handed in")
    press(teacher, "Students")
    rows = teacher.page.locator(".roster tbody tr")
    expect(rows.locator("th")).to_have_text([NAMES[1], "Ann", "Zoë"])  # who is behind comes first
    expect(rows.locator(".how-far")).to_have_text(["1 of 2", "2 of 2", "2 of 2"])
    shows(teacher, ".roster", "2. Reading ahead")
    press(teacher, "Close")
    assert "no action" in asks_the_room(bo, {"do": "read the answers"})


def ask_a_typed_question(teacher, phone):
    press(teacher, "Ask a question")
    teacher.page.get_by_label("Question", exact=True).fill("Was that <i>clear</i>?")
    press(teacher, "Open the vote")
    phone.page.locator(".vote").get_by_label("Your answer").fill("<b>mostly</b>")
    press(phone, "Vote")
    shows(teacher, ".turnout", "1of 3")


def go_on_after_the_restart(teacher, students):
    """Nobody reloads, apart from Bo, who comes by the bare address."""
    ann, bo, phone = students
    ann.page.locator(".vote").get_by_label("Your answer").fill("<B>Mostly</B>")
    press(ann, "Vote")
    shows(phone, ".vote:visible", "Your vote is in")
    shows(teacher, ".turnout:visible", "2of")
    press(teacher, "Show the votes")
    shows(teacher, ".vote h2", "Was that <i>clear</i>?")
    expect(teacher.page.locator(".distribution li")).to_have_text(["<B>Mostly</B>100% 2"])
    press(teacher, "End the vote")
    press(teacher, "Follow me")
    shows(bo, ".room-bar", "You are in the class")
    bo.page.goto(bo.url)
    comes_to(bo, "attention", prompt="Start here")


def mark_and_delete(teacher, students):
    teacher.page.reload()
    press(teacher.settled(), "Students")
    press(teacher, "Open the marked table")
    rows = teacher.page.locator("[data-fold=marking] tbody tr")
    expect(rows).to_have_count(3, timeout=60_000)
    with open(downloaded(teacher.settled(), "Download CSV"), encoding="utf-8-sig") as file:
        marks = [(x["student"], x["right"], x["step 1"], x["step 2"]) for x in csv.DictReader(file)]
    assert marks == [
        (f"'{NAMES[1]}", "0", "", "wrong: Yes"),
        ("Ann", "2", "right: 3", "right: No"),
        ("Zoë", "1", "wrong: 4", "right: No"),
    ]
    teacher.page.on("dialog", lambda dialog: dialog.accept())
    press(teacher, "Students")
    press(teacher, "Delete Ann")
    expect(rows).to_have_count(2, timeout=60_000)  # the table follows by itself
    shows(students[0], ".room-bar", "Hand in")
    press(teacher, "Delete all names and answers")
    expect(rows).to_have_count(0, timeout=60_000)
    assert "Zoë" not in teacher.text(".roster")
