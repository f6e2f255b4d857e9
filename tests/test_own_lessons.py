"""A teacher's own material: lessons of version 3, points, slides, pictures and languages."""

import base64
import json
import re

import pytest
from PIL import Image

from inference import InputError
from pages import PAGES
from tests.driving import Tab, downloaded
from tests.support import SMOL
from tests.test_lesson_files import LESSONS
from ui.lessons.answers import Answer, answers_file
from ui.state.texts.catalogue import load_texts
from ui.state.texts.formula import evaluate
from ui.state.texts.lesson_files import step_text
from ui.state.texts.lesson_parser import parse_lesson
from ui.state.texts.library import Library

OWN = r"""# Mine
version: 3

## A formula
open: /qkv?prompt=One+two+three
The cache holds $\frac{k}{\sqrt{d}}$ for <b>each</b> of {n_layers} layers, at $2 or $3.

- keys
- and **values**

```python
## no step
answer: {no_fact}
```
ask: How many vectors are stored for this text?
answer: 2 * {n_layers} * {n_kv_heads} * {n_tokens}
points: 2

## A number
open: /tokens
ask: How many bits has a byte?
answer: 8

## Several
open: /tokens
ask: What is stored?
- [x] Keys
- [ ] Queries
why: Each is used once.
- [x] `values`
points: 3

## Written
open: /tokens
ask: Why?
answer: written
points: 4
"""
ONE_STEP = "# T\nversion: 3\n## S\nopen: /\n"


def parse(text):
    return parse_lesson(text, "Mine", set(PAGES))


def card(screen):
    return screen.all("lesson")[0].children[2]


@pytest.fixture
def at(screens):
    def step(index, **more):
        path = parse(OWN).steps[index].path
        link = {"lesson": "uploaded", "lesson_text": OWN, "lesson_step": index}
        return screens(path, prompt="One two three", **link, **more)

    return step


@pytest.mark.parametrize(
    ("formula", "wanted"),
    [("1,024", 1024), ("2 ^ 3 × {a}", 24), ("sqrt({a} * 12) // 4", 1), ("max(1e3, -.5)", 1000)],
)
def test_arithmetic(formula, wanted):
    assert evaluate(formula, {"a": 3}.get) == wanted


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("ask: ?\nanswer: __import__('os')", "no arithmetic"),
        ("ask: ?\nanswer: (1).real", "no arithmetic"),
        ("ask: ?\nanswer: 9 ** 9 ** 9", "gives no number"),
        ("ask: ?\nanswer: 1 / 0", "gives no number"),
        ("ask: ?\nanswer: 2 * {next_token}", "is no number"),
        ("ask: ?\nanswer: 2\npoints: -1", "0 to 1,000 points"),
        ("try: Press me", "Write 'try:' as"),
        ("$x^1^2$", "no LaTeX that we can draw"),
        ("```\nnever closed", "line 5 has no closing"),
        ("{nothing}", "nothing that can be computed"),
    ],
)
def test_a_mistake_is_named_with_its_line(lines, cause):
    with pytest.raises(InputError, match=rf"Mine, line \d+: .*{re.escape(cause)}"):
        parse(ONE_STEP + lines)


def test_a_copied_step_opens_alone_and_after_another_lesson():
    copied = step_text("qkv", {"prompt": "a & b"})
    assert parse(copied).steps[0].params == {"prompt": "a & b"}
    for version in "123":
        lesson = parse(ONE_STEP.replace("3", version) + "Text.\n" + copied + copied)
        assert (lesson.version, len(lesson.steps), lesson.steps[0].text) == (version, 3, "Text.")


@pytest.mark.slow
def test_markdown_becomes_nodes_and_html_stays_text(at):
    words = card(at(0))
    tags = [node.tag for node in words.descendants()]
    assert {"math", "mfrac", "msqrt", "ul", "pre"} <= set(tags)
    assert tags.count("b") == 1
    assert "for <b>each</b> of 30 layers, at $2 or $3." in words.text
    assert "## no step\nanswer: {no_fact}" in words.text


@pytest.mark.slow
def test_maths_carries_no_address(screens):
    text = ONE_STEP + r"$\href{javascript:alert(1)}{x} \style{color:red}{y}$ [a](https://b.example)"
    screen = screens("", lesson="uploaded", lesson_text=text, lesson_step=0)
    assert not [x for x in card(screen).descendants() if {"href", "style"} & x.attributes.keys()]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("index", "right", "wrong"),
    [(0, "540", "180"), (1, "8", "9"), (2, "ac", "a"), (2, "ac", "abc")],
)
def test_an_own_answer_is_marked(at, index, right, wrong):
    assert card(at(index, given=right)).text.startswith("Right")
    assert card(at(index, given=wrong)).text.startswith("Not quite")


@pytest.mark.slow
def test_an_open_question_shows_no_tokens_no_definitions_and_keeps_the_arrow_key(at):
    screen = at(0)
    assert (screen.all("chip"), screen.all("plain")[0].text) == ([], "One two three")
    assert not [x for x in card(screen).descendants() if "aria-description" in x.attributes]

    def keys(screen):
        return " ".join(x.attributes.get("data-keys", "") for x in screen.nodes)

    assert "ArrowRight" not in keys(screen)
    assert "ArrowRight" in keys(at(0, present=1))


@pytest.mark.slow
def test_the_teacher_reads_a_written_answer_whole_and_gives_it_points(screens):
    run, essay = {"model": SMOL, "prompt": "One two three"}, "Because. " * 200
    answers = dict(enumerate(map(Answer, ("540", "9", "ac", essay), (run, run, {}, {}))))
    file = base64.b64encode(answers_file(parse(OWN), "Zoë", answers).encode()).decode()
    screen = screens("lessons", lesson_text=OWN, class_files=file, open="marking")

    def points(screen):
        return [screen.table("class")[x][0] for x in ("points", "of points", "still to read")]

    assert (points(screen), screen.all("written")[0].children[1].text) == ([5, 10, 1], essay)
    field = next(x for x in screen.nodes if x.attributes.get("name") == "points")
    which = json.loads(field.attributes["data-also"])["params"]
    given = screen.follow(which | {"points": "2.5"})
    assert points(given) == [7.5, 10, 0]
    refused = given.follow(which | {"points": "5"})
    assert (points(refused), "0 to 4 points" in refused.messages[0]) == ([7.5, 10, 0], True)


def test_every_chapter_has_a_translation_with_the_same_marks():
    chinese = load_texts(None, PAGES)["zh-Hans"].library
    assert chinese.problems == ()
    for name in chinese.chapters("course"):
        theirs, ours = chinese.lessons[name], LESSONS[name]
        assert theirs.title != ours.title
        assert theirs.fingerprint == ours.fingerprint
        assert [x.correct for x in theirs.steps] == [x.correct for x in ours.steps]
    assert chinese.lessons["tour"].title == LESSONS["tour"].title


def test_a_translation_that_does_not_fit_is_left_out(tmp_path):
    (folder := tmp_path / "languages" / "pt").mkdir(parents=True)
    (folder / "course-1-model.md").write_text(ONE_STEP)
    texts = load_texts(str(tmp_path), PAGES)["pt"]
    assert (texts.name, "5 steps" in texts.library.problems[0]) == ("pt", True)
    assert texts.library.lessons["course-1-model"].original is None


@pytest.mark.slow
def test_a_language_is_labelled_and_remembered_and_keeps_the_answers(screens):
    screen = screens("", language="zh-Hans").click("开始课程")
    assert "no native speaker has checked" in card(screen).text
    screen = screen.follow({"lesson_step": 4}).click("相同")
    assert card(screen).text.startswith("正确")
    assert card(screen.click("English")).text.startswith("Right")
    assert screens("lessons", screen.personal).params["language"] == "zh-Hans"


@pytest.mark.slow
def test_answers_to_the_released_course_keep_their_marks(screens):
    released = Library(LESSONS, set(PAGES)).released
    for name in (x for x in released if x.startswith("released-course")):
        lesson = released[name]
        answers = {at: Answer(step.correct, {}) for at, step in lesson.questions.items()}
        file = base64.b64encode(answers_file(lesson, "", answers).encode()).decode()
        count = len(answers)
        assert (
            f"{count} of {count} right"
            in screens("lessons", answers_file=file).all("sheet")[0].text
        )
    old_link = screens("rope", lesson="course-4-positions", lesson_step=1)
    assert (old_link.messages, card(old_link).text[:10]) == ([], "RoPE turns")


@pytest.mark.slow
def test_ticked_boxes_are_sent_and_maths_is_drawn(app):
    app.open("qkv", lesson="uploaded", lesson_text=OWN, lesson_step="0")
    fraction = app.page.locator("mfrac")
    assert fraction.evaluate("x => x instanceof MathMLElement && x.clientHeight > 12")
    app.go("tokens", lesson_step="2")
    for choice in ("Keys", "values"):
        app.page.locator(".lesson").get_by_label(choice).check()
    assert app.click("Check").text(".lesson h2") == "Right"


@pytest.mark.slow
@pytest.mark.parametrize("path", ["qkv", "serving"])
def test_a_view_is_saved_with_its_title(app, path):
    app.open(path, open="export")
    picture = Image.open(downloaded(app, "Save this view")).convert("L")
    assert picture.width == 3 * (app.page.locator(".picture").evaluate("x => x.offsetWidth") + 48)
    title, body = (picture.crop((0, y, picture.width, y + 150)) for y in (40, picture.height // 2))
    assert title.getextrema()[0] < 100 < title.getextrema()[1]
    assert len(body.getcolors()) > 50


@pytest.mark.slow
def test_slides_work_offline_and_print_one_to_a_page(app, browser, tmp_path):
    app.open("lessons", lesson="uploaded", lesson_text=OWN).click("Export as slides")
    file = downloaded(app, "Download slides.html", role="link").rename(tmp_path / "slides.html")
    tab = Tab(browser, offline=True)
    tab.page.goto(file.as_uri())
    count = tab.settled().page.locator(".screen").count()
    assert (count, tab.errors) == (1 + 4 + 3, [])
    assert "540" in tab.page.locator(".screen").nth(2).inner_text()
    assert "540" not in tab.page.locator(".screen").nth(1).inner_text()
    assert len(re.findall(rb"/Type /Page\b", tab.page.pdf(prefer_css_page_size=True))) == count
    tab.page.close()
