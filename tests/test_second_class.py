"""Two classes a week apart, with new codes at each start, in real browsers."""

import csv
import re
import sqlite3
import sys
import time
from contextlib import ExitStack, closing

import pytest
from playwright.sync_api import expect

from tests.driving import ROOM, Server, Tab, downloaded, free_port, until
from tests.test_live_class import LESSON, comes_to, press, shows

pytestmark = pytest.mark.slow

WEEK = 7 * 86400
ON_HOST = (
    "import os, socket, sys; socket.gethostname = lambda: os.environ['NAME'];"
    "from tokenwalk.cli import main; sys.exit(main())"
)
STEP_1 = {"lesson": "uploaded", "lesson_text": LESSON, "lesson_step": "0", "prompt": "The cat sat"}


class Class(Server):
    def __init__(self, model, data, hostname, port):
        command = (sys.executable, "-c", ON_HOST, "serve", "--no-browser", "--port")
        words = ("--classroom", "--host", "127.0.0.1", "--model", model)
        super().__init__(*words, command=command, port=port, TOKENWALK_DATA=data, NAME=hostname)

    def __enter__(self):
        super().__enter__()
        printed = self.printed()
        self.code = re.search(r"Join code +(\S+)", printed)[1]
        self.teachers_link = re.search(r"Teacher's link +(\S+)", printed)[1]
        return self


def give_name(tab, name):
    tab.page.get_by_label("Your name, for the teacher").fill(name)
    tab.page.keyboard.press("Enter")


def answer(tab, text):
    tab.page.locator(".lesson").get_by_label("Your answer").fill(text)
    tab.press("Enter")


def hand_in(tab):
    tab.page.get_by_role("button", name="Hand in").click()
    shows(tab, ".room-bar", "Handed in")


def test_two_classes_a_week_apart_end_with_one_right_row_for_each_student(browser, tiny, tmp_path):
    port, data = free_port(), str(tmp_path)
    with ExitStack() as stack:
        teacher, ann, ben = tabs = [Tab(browser) for _ in range(3)]
        for tab in tabs:
            stack.callback(tab.page.close)
        with Class(tiny, data, "lecture-hall", port) as first:
            begin(first, teacher, ann, ben)
        with Class(tiny, data, "lecture-hall", port) as restarted:
            carry_on(restarted, teacher, ann, ben)
            for tab in tabs:
                tab.page.goto("about:blank")
        with closing(sqlite3.connect(tmp_path / "rooms.sqlite3")) as db, db:
            earlier = f"json_set(value, '$.time', json_extract(value, '$.time') - {WEEK})"
            db.execute(f"UPDATE records SET value = {earlier}")
        with Class(tiny, data, "seminar-room", free_port()) as second:
            come_back(second, teacher, ann, ben)
            mark_and_delete(teacher, tmp_path)
        assert [tab.errors for tab in tabs] == [[]] * 3
    assert "Traceback" not in first.output + restarted.output + second.output


def begin(server, teacher, ann, ben):
    teacher.page.goto(f"{server.teachers_link}&invite=1")
    teacher.settled().go("tokens", **STEP_1)
    press(teacher, "Follow me")
    for student, name in ((ann, "Ann"), (ben, "Ben")):
        student.page.goto(f"{server.url}/?join={server.code}")
        shows(student, ".lesson", "How many tokens")
        give_name(student.settled(), name)
        answer(student, "3")
    hand_in(ben)
    teacher.click("Show the answer").click("Next ›")
    shows(ben, ".lesson.asking", "a later one")
    assert any("tokenwalk-lead?layout=asking" in url for url in ben.requests)
    ben.settled().go("logits", lesson=None, lesson_step=None, lesson_text=None)
    press(teacher, "Vote on this question")
    ben.page.locator(".ballot", has_text="No").click()
    shows(teacher, ".turnout", "1of 2")


def carry_on(server, teacher, ann, ben):
    """No student reloads. Ben's vote becomes his answer, though it ends before it is revealed."""
    shows(teacher, ".room-bar .when-shut-out:visible", "new teacher's code")
    teacher.page.goto(server.teachers_link)
    for student in (ann, ben):
        student.page.get_by_label("The class has a new join code").fill(server.code)
        student.page.keyboard.press("Enter")
    shows(ben, ".vote:visible", "Your vote is in")
    shows(teacher, ".turnout", "1of 2")
    press(teacher, "End the vote")
    ben.page.wait_for_function("localStorage['tokenwalk-personal'].includes('\\\\\"1\\\\\":[')")
    assert ben.type_prompt("Still here").chips == ["Still", "·here"]
    press(teacher, "Ask a question")
    teacher.page.get_by_label("Question", exact=True).fill("Left open?")
    press(teacher, "Open the vote")
    shows(ann, ".vote", "Left open?")


def come_back(server, teacher, ann, ben):
    """The new port hides what Ben's browser has stored. Ann's new address hides her cookies too."""
    ben.page.goto(f"{server.url}/?join={server.code}")
    shows(comes_to(ben, ""), ".room-bar", "You are in the class")
    assert ben.page.locator(".vote").count() == 0
    expect(ben.page.get_by_label("Your name, for the teacher")).to_have_value("Ben")
    expiry = {x["name"]: x["expires"] for x in ben.page.context.cookies()}
    assert expiry["tokenwalk-person"] > time.time() + 50 * WEEK
    teacher.page.goto(server.teachers_link)
    ann.page.goto(f"http://{ROOM}:{server.port}/?join={server.code}")
    give_name(ann.settled(), "Ann")
    press(teacher, "Students: 1 returning")
    press(teacher, "They are the same people")
    expect(teacher.page.locator(".roster tbody th")).to_have_text(["Ann", "Ben"])
    for student in (ann, ben):
        student.go("lessons").page.locator(".offer .about", has_text="Counting").click()
    ann.settled().click("Continue").click("Yes")
    hand_in(ann)
    hand_in(ben)


def mark_and_delete(teacher, data):
    press(teacher, "Open the marked table")
    expect(teacher.page.locator("[data-fold=marking] tbody tr")).to_have_count(2, timeout=60_000)
    with open(downloaded(teacher.settled(), "Download CSV"), encoding="utf-8-sig") as file:
        marks = [(x["student"], x["step 1"], x["step 2"]) for x in csv.DictReader(file)]
    assert marks == [("Ann", "right: 3", "wrong: Yes"), ("Ben", "right: 3", "right: No")]
    teacher.page.on("dialog", lambda dialog: dialog.accept())
    press(teacher, "Students")

    def has_names():
        return any(re.search(rb'"(Ann|Ben)\\?"', x.read_bytes()) for x in data.glob("rooms*"))

    assert has_names()
    press(teacher, "Delete all names and answers")
    until(lambda: not has_names(), 20)
