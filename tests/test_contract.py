"""The flags, JSON keys, seeded draws, links and lessons that commit 86e9fb0 released keep working.

That release's own code wrote the record, which does not change when our code does.
"""

import base64
import json
import sys
from pathlib import Path

import pytest

from pages import PAGES
from tests.driving import get
from tokenwalk import cli
from ui.state.link import RUN_KEYS, SHARED_KEYS
from ui.state.options import Option

RELEASE = json.loads((Path(__file__).parent / "contract/86e9fb0.json").read_text("utf-8"))


def test_commands_and_flags():
    (parsers,) = [a.choices for a in cli._parser()._actions if a.dest == "command"]
    for command, flags in RELEASE["commands"].items():
        actions = {flag: a for a in parsers[command]._actions for flag in a.option_strings}
        for flag, choices in flags.items():
            assert set(choices) <= set(actions[flag].choices or ()), (command, flag)


@pytest.mark.slow
@pytest.mark.parametrize("case", RELEASE["draws"], ids=lambda case: " ".join(case["words"][4:]))
def test_json_keys_and_the_tokens_that_a_seed_draws(command, case):
    status, out, _ = command(*case["words"], "--json")
    assert status == 0
    result = json.loads(out)
    assert result["generated_ids"] == case["ids"]
    assert set(RELEASE["json"]["trace"]) <= result.keys()
    assert set(RELEASE["json"]["next"]) <= result["next"][0].keys()


def test_the_json_keys_of_size(capsys):
    assert cli.main(["size", "Llama-3.1-8B", "--json"]) == 0
    assert set(RELEASE["json"]["size"]) <= json.loads(capsys.readouterr().out).keys()


def test_pages_their_folds_and_the_names_of_their_options():
    for path, folds in RELEASE["folds"].items():
        assert set(folds) <= {fold.name for fold in PAGES[path].folds}, path
    modules = [x for name, x in sys.modules.items() if name.startswith("ui.")]
    of_the_site = [x for module in modules for x in vars(module).values() if isinstance(x, Option)]
    of_pages = [option for page in PAGES.values() for option in page.options]
    declared = {"view", *SHARED_KEYS, *(option.name for option in (*of_the_site, *of_pages))}
    written_by_exports = {"file", "saved_with"}  # test_lesson_files.py opens a saved run
    undeclared = {*RELEASE["shared"], *RELEASE["options"]} - declared - written_by_exports
    assert undeclared == set()


def test_no_page_declares_an_option_under_a_name_that_the_run_takes():
    assert [(x.path, y.name) for x in PAGES.values() for y in x.options if y.name in RUN_KEYS] == []


@pytest.mark.slow
@pytest.mark.parametrize("path", RELEASE["links"])
def test_links_that_the_release_wrote_open_whole(screens, path):
    for link in RELEASE["links"][path]:
        screen = screens(path, **link)
        assert screen.messages == [], link
        if "context" in link and path in ("cost", "optimize"):  # it is now spelled as a workload
            link = dict(link, output_tokens="0")
            link["input_tokens"] = link.pop("context")
        assert link.items() <= screen.params.items()


@pytest.mark.slow
def test_routes(server):
    """Streamlit answers any other path with its own page. test_every_view.py opens the pages."""
    for name in ("main.js", "plotly.min.js"):
        with get(f"{server.url}/tokenwalk-assets/{name}") as response:
            assert (response.status, response.headers.get_content_type()) == (
                200,
                "text/javascript",
            )
    assert server.wait_for_engine().health().keys() >= {"engine", "requests"}


@pytest.mark.parametrize("fingerprint", RELEASE["lessons"])
def test_answers_to_each_released_lesson_are_still_marked(screens, fingerprint):
    title, questions = RELEASE["lessons"][fingerprint]
    content = {"lesson": title, "fingerprint": fingerprint, "student": "A", "answers": {}}
    file = json.dumps({"format": "tokenwalk-answers", "version": 1, **content})
    screen = screens(
        "lessons", open="marking", class_files=base64.b64encode(file.encode()).decode()
    )
    marks = screen.table("class")
    assert (marks["lesson"], marks["of"]) == ((title,), (questions,))
