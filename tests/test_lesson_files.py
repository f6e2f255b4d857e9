"""Lessons, answers and saved runs. The samples are version 1, which every release must open."""

import base64
import json
import re
import sys
from pathlib import Path

import pytest

from inference import InputError
from inference.analyses.probes import PROBES
from pages import PAGES
from tests.support import SMOL
from ui.state.texts.lesson import FACTS
from ui.state.texts.lesson_files import load_lessons
from ui.state.texts.lesson_parser import parse_lesson
from ui.state.texts.library import Library

SAMPLES = Path(__file__).with_name("samples")
LESSON, ANSWERS, RUN, CHOICES = (
    (SAMPLES / name).read_text("utf-8")
    for name in ("lesson-v1.md", "answers-v1.json", "run-v1.json", "lesson-v2.md")
)
LESSONS = load_lessons(None, set(PAGES))


def as_upload(text, encoding="utf-8"):
    return base64.b64encode(text.encode(encoding)).decode()


def parse(text):
    return parse_lesson(text, "mine.md", set(PAGES))


def test_no_built_in_lesson_has_a_mistake_and_each_has_its_own_fingerprint():
    assert LESSONS.problems == ()
    assert len({lesson.fingerprint for lesson in LESSONS.values()}) == len(LESSONS)


def test_version_1_lessons_keep_their_fingerprints():
    lesson = parse(LESSON)
    assert lesson.fingerprint == json.loads(ANSWERS)["fingerprint"]
    assert (lesson.summary, lesson.steps[0].reveal) == ("Café <b>talk</b>.", "Three, on two lines.")
    released = Library(LESSONS, set(PAGES)).released.values()
    assert {x.fingerprint for x in released} >= {"96ee5bbdd537", "4cf0cedf45e4", "2af348c89211"}


def test_a_version_2_lesson():
    choice, written, _ = parse(CHOICES).steps
    assert (choice.text, choice.correct) == ("One paragraph, on two lines.\nAnother.", "b")
    assert choice.reasons == {"a": "Look at the digits.", "b": "It is {n_tokens} here."}
    assert (written.is_written, written.is_marked, written.notes) == (True, False, "Wait a minute.")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("ask:", "Ask:"),
        ("answer:", "ANSWER:"),
        ("open: /tokens", "Open: /Tokens"),
        ("## Choose", "### Choose"),
        ("## ", "### "),
        ("?prompt=", "?Prompt="),
        ("- yes:", "- Yes:"),
        ("version:", "Version:"),
    ],
)
def test_capitals_and_deeper_headings_mean_the_same(old, new):
    assert parse(LESSON.replace(old, new)).steps == parse(LESSON).steps


def test_a_version_1_file_that_used_such_lines_as_text_still_opens():
    lesson = parse(LESSON.replace("Some **bold**", "### A subheading\nAsk: a neighbour."))
    assert lesson.steps[0].text.startswith("### A subheading Ask: a neighbour.")
    assert lesson.fingerprint == parse(LESSON).fingerprint
    assert lesson.warning.startswith("mine.md, line 7:")


def test_answers_to_a_file_that_is_now_read_better_keep_their_lesson():
    lesson = parse(LESSON.replace("?prompt=", "?Prompt="))
    assert lesson.as_first_read.steps[0].params == {"Prompt": "The cat sat"}


@pytest.mark.parametrize(
    ("text", "old", "new", "message"),
    [
        (LESSON, "version: 1", "version: 4", "line 2: This has format version"),
        (LESSON, "version: 1", "", "line 1: A lesson needs"),
        (LESSON, "/tokens", "https://example.com/x", "line 6: There is no page"),
        (LESSON, "token_count", "__import__('os')", "line 9: .* nothing that can be computed"),
        (LESSON, "10%", "much", "line 10: within must be"),
        (LESSON, "temperature=2", "temperature=-2", "line 15: Temperature must be"),
        (LESSON, "- no:", "- maybe:", "line 14: The choices"),
        (LESSON, "answer: token_count", "answr: token_count", "line 9: After 'ask:'"),
        (LESSON, "- yes:", "- [x]", "line 18: This line needs 'version: 2'"),
        (CHOICES, "- [x]", "- [ ]", "line 5: A step needs both"),
        (CHOICES, "- [ ]", "- [x]", "line 15: .* one of them has the"),
        (CHOICES, "{n_tokens}", "{n_token}", "line 5: .*n_token.* nothing that can be computed"),
        (CHOICES, "page: shown", "page: yes", "line 20: 'page:' takes hidden or shown"),
        (CHOICES, "notes:", "why:", "line 23: 'why:' explains a choice"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_in_a_lesson_is_reported_with_its_line(text, old, new, message):
    with pytest.raises(InputError, match=message):
        parse(text.replace(old, new))


def test_a_long_file_is_not_copied_again_for_each_line():
    """No text grows while the lines are read, which is what made the time quadratic."""
    longest = 0

    def watch(frame, event, _):
        nonlocal longest
        if event == "return" and frame.f_code.co_name == "_take":
            lesson = frame.f_locals["lesson"]
            texts = [lesson.summary, *(x for s in lesson.steps for x in (s.text, s.reveal))]
            longest = max(longest, *map(len, texts), 1)

    lines = "word\n" * 300
    sys.setprofile(watch)
    try:
        lesson = parse(f"# T\nversion: 1\n{lines}## S\nopen: /\n{lines}reveal: word\n{lines}")
    finally:
        sys.setprofile(None)
    assert (longest, lesson.summary, lesson.steps[0].text) == (1, *[" ".join(["word"] * 300)] * 2)


def test_a_teachers_folder_adds_lessons_and_a_stray_file_is_left_out(tmp_path):
    (tmp_path / "Week 1.MD").write_text(LESSON, "utf-16")
    (tmp_path / "README.txt").write_text("My lessons")
    (tmp_path / "._Week 1.MD").write_bytes(bytes(9))
    (tmp_path / "folder.md").mkdir()
    lessons = load_lessons(str(tmp_path), set(PAGES))
    assert lessons.keys() == {*LESSONS, "Week 1"}
    assert [text.split()[0] for text in lessons.problems] == ["README.txt", "folder.md"]
    assert "line 1: A lesson needs" in lessons.problems[0]


def test_the_docs_list_every_probe_and_fact():
    text = (Path(__file__).parent.parent / "docs/lessons.md").read_text("utf-8")
    assert {*PROBES, *FACTS} <= set(re.findall(r"`(\w+)`", text))


@pytest.mark.slow
def test_a_copied_step_is_a_valid_step(screens):
    screen = screens("attention", prompt="a & b\n#c", layer=3, open="export", hide_sink=1)
    text = next(
        n.attributes["data-text"]
        for n in screen.nodes
        if n.text == "Copy as lesson step" and n.tag == "button"
    )
    (step,) = parse_lesson(f"# T\nversion: 1\n{text}", "x", set(PAGES)).steps
    assert (step.path, step.params["prompt"], step.params["hide_sink"]) == (
        "attention",
        "a & b\n#c",
        "1",
    )


def saved(screen, name):
    return next(
        n.attributes["data-text"] for n in screen.nodes if n.attributes.get("data-name") == name
    )


@pytest.mark.slow
def test_a_version_1_run_opens_whole_and_saves_the_same(screens):
    screen = screens("logits", run_file=as_upload(RUN, "utf-8-sig"), open="export")
    assert not screen.messages
    assert json.loads(saved(screen, "run.json")).items() >= json.loads(RUN).items()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"version": 1', '"version": 9', "Update Tokenwalk"),
        ('"link"', '"lank"', "damaged"),
        ('"top_k": "5",', '"top_k": "x",', "damaged"),
        ("}\n}", "", "not JSON"),
    ],
)
def test_a_bad_run_file_loses_nothing(screens, old, new, cause):
    screen = screens("tokens", prompt="Mine", run_file=as_upload(RUN.replace(old, new)))
    assert (cause in screen.messages[0], screen.params["prompt"]) == (True, "Mine")


@pytest.mark.slow
def test_a_changed_model_is_noticed(screens):
    screen = screens("tokens", run_file=as_upload(RUN.replace("134515008", "5")))
    assert "model has changed" in screen.messages[0]
    assert (screen.params["ids"], screen.params["model"]) == ("303.1210", SMOL)
