"""The published site, from a plain file server and under a sub-path, against the live app."""

import gzip
import json
import re
import shlex
import shutil
import threading
import time
import zlib
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import pytest

from inference import InputError
from pages import MENU, PAGES
from tests.driving import Tab, downloaded
from tests.screen_checks import violations
from tests.test_built_in_lessons import COURSE
from tests.test_lesson_files import LESSONS
from tokenwalk import cli
from ui.publish import files
from ui.publish.camera import Camera
from ui.publish.publisher import publish
from ui.publish.recording import Recording
from ui.state.launch import Launch

pytestmark = pytest.mark.slow

SOURCE = "https://example.org/tokenwalk"
OWN = """# Typed answers
version: 2

## A number
open: /sampler?prompt=The+cat+sat+on+the
ask: How many bytes of KV cache does a token take?
answer: kv_bytes_per_token
within: 10%

## A token
open: /logits?prompt=The+cat+sat+on+the
ask: Which token is likeliest?
answer: next_token

## In your words
open: /tokens?prompt=The+cat+sat+on+the
ask: Why?
answer: written
"""
MEASURED = ("timing", "kernels")  # their figures differ from one measurement to the next


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def site(tiny, tiny_server, tmp_path_factory, pytestconfig):
    """Of the live server's tiny model. The course is recorded only if its test is to run."""
    root = tmp_path_factory.mktemp("www")
    (root / "typed.md").write_text(OWN)
    launch = Launch((tiny,), "cpu", lessons=str(root), source=SOURCE)
    lessons = [*(COURSE if pytestconfig.getoption("--large") else ()), "typed"]
    publish(root / "some/path", MENU, launch, None, lessons)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=root)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield root, f"http://127.0.0.1:{server.server_port}/some/path"
        server.shutdown()


@pytest.fixture
def static(browser, site):
    tab = Tab(browser, site[1])
    yield tab
    tab.page.close()
    assert tab.errors == []
    assert [x for x in tab.requests if not x.startswith((site[1], "blob:", "data:"))] == []


def shown(tab):
    """Without charts, and the list of lessons, which is longer on the site."""
    return tab.page.evaluate(
        """() => [...document.querySelectorAll(".screen > :is(.prompt, .question-card, main)")]
            .map((part) => {
                const copy = part.cloneNode(true)
                for (const x of copy.querySelectorAll("figure, .savers, .offers")) x.remove()
                return copy.textContent
            })"""
    )


def live(tab, path, params):
    """The site names a model's folder by its last name alone, and the live app by its path."""
    own = {name: x for name, x in params.items() if name != "model" or "/" in x}
    return tab.go(path, **own)


def test_every_page_opens_by_its_path_with_the_live_apps_text(static, tiny_app, tiny):
    tiny_app.open()
    for path in PAGES:
        static.open(path)
        assert (static.messages, static.page.locator("dialog").count()) == ([], 0), path
        assert path in MEASURED or shown(static) == shown(live(tiny_app, path, static.params)), path
    assert (
        Path(tiny).name in static.page.locator("[data-name='About this recording']").text_content()
    )


@pytest.mark.large
def test_the_course_reads_as_in_the_live_app_and_keeps_its_marks(static, tiny_app):
    tabs = [tab.open("lessons").click("Start the course") for tab in (static, tiny_app)]
    tabs = [tab.click("Take a quiz first") for tab in tabs]
    for name in COURSE:
        for at, step in enumerate(LESSONS[name].steps):
            assert (static.params["lesson"], static.params["lesson_step"]) == (name, str(at))
            assert step.path in MEASURED or shown(static) == shown(tiny_app), (name, at)
            if step.question:
                wrong = next((key for key in step.options if key != step.correct), "")
                for tab in tabs:
                    answer(tab, step, wrong if name == COURSE[0] and at > 1 else step.correct)
                if LESSONS[name].hides_marks:
                    continue
                assert static.text(".lesson .words") == tiny_app.text(".lesson .words"), (name, at)
            for tab in tabs:
                if step.task:
                    tab.click(step.task)
            assert step.path in MEASURED or shown(static) == shown(tiny_app), (name, at)
            for tab in tabs:
                tab.page.locator(".lesson .steps .onward").click()
                tab.settled()
    for tab in tabs:
        tab.open("lessons")
    assert static.text(".course") == tiny_app.text(".course")
    assert "2 of 9 right before the course, and 9 of 9 after it" in static.text(".finding")


def answer(tab, step, key):
    if step.options:
        tab.click(step.options[key or next(iter(step.options))])
    else:
        tab.page.get_by_label("Your answer").fill("12")
        tab.press("Enter")


def test_typed_answers_are_marked_and_can_be_handed_in(static, tiny, expected, open_run):
    walk = open_run(tiny)
    best = walk.tokenizer.token(int(expected(tiny, walk.ids).logits[0, -1].argmax())).label
    static.open("lessons", lesson="typed").click("Start")
    for typed, said in (
        ("400", "RightYou said 400. The exact answer is 384 bytes."),  # 3 × 2 × 2 × 8 × 4
        ("<b>mat", f"Not quiteYou said <b>mat. The answer is {best}."),
        ("It is <i>so</i>.", "Saved for your teacherIt is <i>so</i>.Change it"),
    ):
        static.page.get_by_label("Your answer").fill(typed)
        assert static.press("Enter").page.locator(".lesson .words").text_content() == said
        static.press("PageDown")
    static.page.reload()
    static.settled().page.get_by_label("Your name").fill("Zoë")
    assert "1 of 2 right" in static.press("Enter").text(".sheet")
    file = json.loads(downloaded(static, "Download my answers").read_text("utf-8"))
    assert (file["format"], file["student"]) == ("tokenwalk-answers", "Zoë")
    assert [given for given, _ in file["answers"].values()] == [
        "400",
        "<b>mat",
        "It is <i>so</i>.",
    ]


def test_the_sampler_stays_live_over_the_whole_vocabulary(
    static, tiny_app, tiny, expected, open_run
):
    static.open("sampler").hold_slider("Temperature", 0.3)
    link = static.release().click("Draw with the next seed").click("Draw with the next seed").params
    assert (link["seed"], 0.5 < float(link["temperature"]) < 0.7) == ("2", True)
    logits = expected(tiny, open_run(tiny).ids).logits[0, -1]
    wanted = (logits / float(link["temperature"])).softmax(0)
    shown_chance = static.page.locator("figure.sampler").evaluate("x => x.listing[1][2]")
    assert float(shown_chance) == pytest.approx(float(wanted.max()), rel=1e-3)
    assert static.text(".finding") == live(tiny_app.open(), "sampler", link).text(".finding")
    assert shown(static) == shown(static.open("sampler", **link))


def test_a_control_that_needs_the_model_says_so_and_gives_the_command(static):
    before = static.open("attention").params
    assert "needs the model" in static.page.locator("[name=prompt]").get_attribute("title")
    static.type_prompt('It\'s "$HOME" & `more`!')
    command = shlex.split(static.page.get_by_label("Command").input_value())
    assert command[:4] == ["uvx", "--from", f"git+{SOURCE}", "tokenwalk"]
    view = urlsplit(cli._parser().parse_args(command[4:]).open)
    assert (view.path, dict(parse_qsl(view.query))["prompt"]) == (
        "attention",
        'It\'s "$HOME" & `more`!',
    )
    assert not re.search("[$`!]", command[-1])
    assert (violations(static), static.click("Close").params) == ([], before)
    static.open("ffn", prompt="Never recorded")
    assert "Never+recorded" in static.page.get_by_label("Command").input_value()


def test_the_guide_presenting_and_the_back_button_work(static, tiny_app, tiny):
    for tab in (static, tiny_app):
        tab.open("qkv").press("PageDown").press("p")
    assert shown(static) == shown(tiny_app)
    assert static.params | {"model": tiny} == tiny_app.params
    static.press("Escape").press("ArrowRight").page.go_back()
    assert (static.settled().text("h1"), static.params["card"]) == (PAGES["qkv"].question, "1")


def test_the_first_page_is_under_its_budget(static, site):
    names = (urlsplit(url).path.strip("/") for url in static.open().requests if "http" in url[:4])
    fetched = [site[0] / name for name in names if (site[0] / name).is_file()]
    assert len(fetched) > 10
    assert sum(len(gzip.compress(file.read_bytes())) for file in fetched) < 1_500_000


@pytest.mark.large
def test_exploring_records_the_focus_and_the_examples(browser, tiny, site, monkeypatch):
    monkeypatch.setattr("ui.publish.recording.MOST_FILES", 80)
    monkeypatch.setattr("ui.publish.publisher.TOKENIZERS", ())
    monkeypatch.setattr(Recording, "_used", lambda _, path: path != "logits")  # it gets every turn
    assert publish(site[0] / "small", MENU, Launch((tiny,), "cpu"), 600, []) == 80
    tab = Tab(browser, site[1].replace("some/path", "small")).open("logits")
    assert tab.click("·cat").params["token"] == "1"
    tab.page.get_by_title("Examples").click()
    tab.page.get_by_role("button", name="The capital of France is a fact").click()
    assert (tab.settled().chips[1], tab.page.locator("dialog").count()) == ("·capital", 0)
    tab.page.close()


def contents(folder):
    return {x.relative_to(folder): x.read_bytes() for x in folder.rglob("*") if x.is_file()}


def test_publishing_again_removes_only_its_own_files(tmp_path, monkeypatch):
    made, site, pages = tmp_path / "made", tmp_path / "site", list(PAGES.values())
    (made / "views").mkdir(parents=True)
    (made / "views/0.bin").write_text("first")
    files.install(made, site, pages)
    (first,) = site.glob("tokenwalk-*")
    mine = [site / "CNAME", site / "sampler/notes.txt", first / "views/mine.bin"]
    for file in mine:
        file.write_text("mine")
    whole = contents(site)
    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patched.setattr("shutil.copyfile", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
        files.install(made, site, pages)
    assert all(x == whole[name] for name, x in contents(site).items() if name.name != files.LEDGER)
    assert whole.keys() <= contents(site).keys()
    files.install(made, site, pages[:2])
    assert [file.read_text() for file in mine] == ["mine"] * 3
    assert (len(list(site.rglob("0.bin"))), len(list(site.rglob("index.html")))) == (1, 2)


def test_somebody_elses_page_is_never_replaced(tmp_path, capsys):
    (tmp_path / "index.html").write_text("mine")
    assert cli.main(["publish", str(tmp_path), "--quick"]) == 2
    assert "was not written by Tokenwalk" in capsys.readouterr().err
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]
    (tmp_path / files.LEDGER).write_text('["../outside"]')
    with pytest.raises(InputError, match="was not written"):
        files.check_folder(tmp_path, PAGES.values())


@pytest.mark.parametrize(
    ("source", "published"),
    [
        ("https://me:s3cret@example.org/a@b", "https://example.org/a@b"),
        ("git+https://s3cret@example.org:8443/a.git@v1", "https://example.org:8443/a.git@v1"),
        ("https://me:s3/c@ret@example.org/a", "https://example.org/a"),
        ("https://example.org:8443/a@v1?token=s3cret", "https://example.org:8443/a@v1"),
        ("ssh://git:s3cret@example.org/a", "ssh://git@example.org/a"),
    ],
)
def test_the_source_is_published_without_its_password(source, published):
    assert Launch(source=source).home_command == f'uvx --from "git+{published}" tokenwalk serve'


def test_a_models_folder_is_published_by_its_last_name(screens, tiny, tmp_path):
    folder = str(shutil.copytree(tiny, tmp_path / "Zoë's private" / "my model"))
    camera = Camera(MENU, screens.site.engine, Launch((folder,)))
    recording = Recording(camera, tmp_path / "views", print)
    for path in ("", "architecture", "cost", "speculation", "lessons"):
        folds = ".".join(["export", *(fold.name for fold in PAGES[path].folds)])
        recording._add(path, {"open": folds}, 0, time.monotonic() + 600)
    packed = [recording.catalogue(), *(x.read_bytes() for x in (tmp_path / "views").iterdir())]
    for text in (zlib.decompress(x).decode() for x in packed):
        assert (tmp_path.name in text, "my model" in json.dumps(json.loads(text))) == (False, True)


def test_the_site_works_with_the_browsers_storage_blocked(static):
    static.page.add_init_script(
        """for (const name of ["localStorage", "sessionStorage"]) Object.defineProperty(
            window, name, { get() { throw new DOMException("Blocked", "SecurityError") } })"""
    )
    assert static.open("qkv").press("PageDown").params["card"] == "1"
    assert static.open("lessons").messages == []
