"""Taking a lesson, keeping its answers out of the link, and marking a class."""

import json

import pytest

from pages import MENU
from tests.driving import downloaded
from tests.support import SMOL, Screens
from tests.test_lesson_files import (
    ANSWERS,
    CHOICES,
    LESSON,
    LESSONS,
    RUN,
    SAMPLES,
    as_upload,
    parse,
)
from ui.host.site import Site
from ui.lessons import player
from ui.lessons.answers import SKIPPED
from ui.state.launch import Launch

pytestmark = pytest.mark.slow

# Files that commit 86e9fb0 wrote, each with its row of that commit's class table.
RELEASED = json.loads((SAMPLES / "class-marked-by-86e9fb0.json").read_text("utf-8"))


def card(screen):
    return screen.all("lesson")[0].children[2].text


def begun(screens, text, personal=None):
    listed = screens("lessons", personal, lesson_file=as_upload(text))
    return listed.go(player.start("uploaded", parse(text)))


def handed_in(screen):
    (button,) = [n.attributes for n in screen.nodes if n.attributes.get("data-do") == "save"]
    return button["data-name"], button["data-text"]


def class_table(screen, *files):
    uploads = ",".join(as_upload(file, "utf-16") for file in files)
    return screen.follow({"open": "marking", "class_files": uploads}, "lessons")


@pytest.fixture(scope="module")
def finished(screens):
    screen = begun(screens, CHOICES).click("Always").click("Next ›")
    screen = screen.follow({"given": "Because\nof <b>this</b>."}).click("Next ›")
    return screen.click("Show the answer").click("Finish").follow({"my_name": "Zoë"})


def test_a_version_1_lesson_plays_and_its_html_stays_text(screens):
    screen = begun(screens, LESSON.replace("Some", "{Some} [x]"))
    assert "{Some} [x] bold code <img src=x onerror=alert(1)>" in card(screen)
    assert "img" not in [n.tag for n in screen.nodes]
    assert "finite number" in screen.follow({"given": "three"}).messages[0]
    assert "percentage" in screen.follow({"given": "3%"}).messages[0]
    assert card(screen.follow({"prompt": "The cat sat on the", "given": "5"})).startswith("Right")


def test_each_choice_gets_its_own_explanation_and_the_first_answer_counts(screens):
    screen = begun(screens, CHOICES)
    wrong = screen.click("Always")
    assert card(wrong) == "Not quite✗ AlwaysLook at the digits.✓ Not alwaysIt is 5 here."
    assert card(screen.click("Not always")) == "Right✓ Not alwaysIt is 5 here."
    assert card(wrong.follow({"given": "b"})) == card(wrong)


@pytest.mark.parametrize("given", ["75", "75%", "75.0"])
def test_an_exact_answer_is_right(screens, given):
    screen = screens("lessons", lesson_text=CHOICES).go(player.start("uploaded", parse(CHOICES), 2))
    assert card(screen.follow({"given": given})) == "RightThe answer is 75%."


def test_the_link_holds_nothing_personal_and_a_new_tab_continues(screens, finished):
    assert not {"answers", "student", "my_name", "given"} & finished.params.keys()
    assert "Zoë" not in screens("lessons", **finished.params).reply.screen.text
    halfway = begun(screens, CHOICES).click("Always").click("Next ›")
    reopened = screens("lessons", halfway.personal).click("Continue")
    assert (reopened.params["lesson_step"], reopened.params["lesson_text"]) == (
        "1",
        CHOICES.strip(),
    )
    assert card(reopened.click("‹ Back")).startswith("Not quite")


def test_starting_the_tour_keeps_other_answers(screens, finished):
    touring = finished.go(player.start("tour", LESSONS["tour"])).follow({"given": "mat"})
    assert handed_in(screens("lessons", touring.personal, **finished.params)) == handed_in(finished)


def test_a_skipped_step_is_shown_as_skipped_and_a_written_one_is_for_the_teacher(finished):
    results = [row.children[1].text for row in finished.all("result")]
    assert results == ["wrong", "written", "skipped"]
    marked = class_table(finished, handed_in(finished)[1])
    row = {name: cells[0] for name, cells in marked.table("class").items()}
    assert row.pop("time").startswith("20")
    assert row == {
        **{"student": "Zoë", "lesson": "Choices", "model": SMOL.partition("/")[2], "note": ""},
        **{"right": 0, "skipped": 1, "of": 2, "step 1": "wrong: Always", "step 3": "skipped"},
        "step 2": "written: Because\nof <b>this</b>.",
    }
    assert "class_files" not in marked.params


def test_a_student_reopens_their_file_and_each_file_has_its_own_name(screens, finished):
    name, file = handed_in(finished)
    elsewhere = screens("lessons", lesson_text=CHOICES, answers_file=as_upload(file))
    assert handed_in(elsewhere) == (name, file)
    assert name.startswith("choices-zoë-")
    assert handed_in(finished.follow({"my_name": "Ann"}))[0].startswith("choices-ann-")
    assert "lesson file first" in screens("lessons", answers_file=as_upload(file)).messages[0]


def test_a_new_attempt_keeps_the_old_one_until_it_is_deleted(finished):
    again = finished.click("New attempt")
    assert json.loads(handed_in(again)[1])["answers"] == {}
    old = again.click("All lessons").click("ChoicesAnother set of answers, by Zoë.")
    assert handed_in(old) == handed_in(finished)
    assert "Another set" not in old.click("Delete these answers").reply.screen.text


def test_old_links_open_whole_and_overwrite_nothing(screens):
    def opened(file, personal):
        link = {"answers": json.dumps(file["answers"]), "student": file["student"]}
        return screens("lessons", personal, lesson="tour", **link)

    first, second = (each["file"] for each in RELEASED[:2])
    mine = opened(first, None)
    theirs = opened(second, mine.personal)
    assert not {"answers", "student"} & {*mine.params, *theirs.params}
    for file, screen in ((first, mine), (second, theirs)):
        assert (
            json.loads(handed_in(screens("lessons", theirs.personal, **screen.params))[1]) == file
        )


def test_an_old_links_answers_wait_for_a_lesson_that_is_missing(screens):
    answers = json.loads(ANSWERS)["answers"]
    early = screens("lessons", lesson="uploaded", answers=json.dumps(answers))
    assert ("not on this server" in early.messages[0], "answers" in early.params) == (True, False)
    assert json.loads(handed_in(early.follow({"lesson_text": LESSON}))[1])["answers"] == answers


@pytest.mark.parametrize("case", RELEASED, ids=lambda case: case["file"]["student"])
def test_answers_to_the_released_lessons_keep_their_marks(screens, case):
    table = class_table(screens("lessons"), json.dumps(case["file"])).table("class")
    then = {k: "skipped" if x == f"wrong: {SKIPPED}" else x for k, x in case["marks"].items()}
    assert {name: table[name][0] for name in then} == then | {"note": ""}


def test_a_class_is_marked_under_several_lesson_files_and_bad_files_are_named(screens, finished):
    both = finished.follow({"lesson_file": as_upload(LESSON)})
    damaged = [
        ANSWERS.replace('"version": 1', '"version": 2'),
        ANSWERS[:50],
        ANSWERS.replace('"fingerprint": "', '"fingerprint": "x'),
        RUN,
    ]
    screen = class_table(class_table(both, ANSWERS, *damaged), handed_in(finished)[1])
    table = screen.table("class")
    first = [table[column][0] for column in ("student", "right", "of", "step 1", "step 2")]
    assert first == ["=1+1 <b>é</b>", 1, 2, "right: 3", "wrong: yes"]
    causes = ("in step 2", "Update Tokenwalk", "not JSON", "have changed", "not a Tokenwalk", "")
    assert all(cause in note for cause, note in zip(causes, table["note"], strict=True))
    assert table["lesson"][-1] == "Choices"
    assert "\n'=1+1" in screen.all("table")[0].attributes["table"]["csv"]
    assert not screen.click("Clear the table").all("table")


def test_a_stray_file_in_the_folder_is_named_on_the_page(bench, tmp_path):
    (tmp_path / "notes.txt").write_text("Buy chalk")
    screens = Screens(bench)
    launch = Launch((SMOL,), lessons=str(tmp_path))
    screens.site = Site(MENU, screens.site.engine, launch)
    (message,) = screens("lessons").messages
    assert message.startswith("notes.txt was left out")
    assert screens("tokens").messages == []


def test_the_lessons_page_opens_on_the_course(screens):
    screen = screens("lessons")
    assert len(screen.all("chapter")) + len(screen.all("offer")) == len(LESSONS)
    assert screen.click("Start the course").params["lesson"] == "course-1-model"


def test_the_tour_by_keyboard(app):
    app.open("", lesson="tour", lesson_step=0)
    for typed in ("window", "3", None, "cat", None, "10", "86"):
        if typed:
            app.page.keyboard.type(typed)
            app.press("Enter")
        if typed == "3":
            app.page.reload()
            assert "Not quite" in app.settled().text(".lesson")
        app.press("Enter" if typed else "ArrowRight")
    for key in ("Tab", "Tab", "Enter", "Enter"):
        app.press(key)
    assert "done 8 of the 8 steps" in app.text(".finding")
    app.page.get_by_label("Your name").fill("=A student")
    app.press("Enter")
    assert "student" not in app.page.url
    file = downloaded(app, "Download my answers")
    app.click("For teachers: mark a class").page.locator("[name=class_files]").set_input_files(
        [file, file]
    )
    app.page.locator("tbody tr").nth(1).wait_for()
    assert "right: window" in app.text("tbody tr")
