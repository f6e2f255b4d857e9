import base64
import json
from pathlib import Path

import numpy as np
import pytest

from inference.exercises.cases import LAYER, PROMPT
from inference.exercises.catalogue import HINTS, NAMES
from pages.build.source import EXAMPLE
from tests.driving import Server, downloaded, until
from tests.support import SMOL, close
from tokenwalk.api import Model


def upload(change=lambda content: None):
    content = json.loads(EXAMPLE.read_text("utf-8")) | {"student": "<b>Zoë</b>"}
    change(content)
    return base64.b64encode(json.dumps(content).encode()).decode()


def test_it_opens_on_a_labelled_mistake_beside_the_models_own_tensor(screens, bench):
    screen, walk = screens("build"), Model(bench, SMOL).run(PROMPT)
    assert screen.finding.startswith("rope fails. Neighbouring dimensions")
    assert "Recorded example" in screen.all("whose")[0].text
    got, right, difference = (np.array(x.data[0].z) for x in screen.figures.values())
    close(right, walk[f"layers.{LAYER}.q_rope"][0], 1e-3)
    close(difference, got - right, 1e-5)
    assert not difference[0].any()  # as the guide says
    assert difference[1:].any(axis=1).all()
    wrong_text, right_text = (
        line.children[1].text for line in screen.all("engine-texts")[0].children
    )
    assert wrong_text != right_text == walk.generate(12, temperature=0).text


def test_every_task_opens_and_hints_come_one_at_a_time(screens):
    for name in NAMES:
        assert not screens("build", exercise=name, view="result", open="message.commands").messages
        screen = screens("build", exercise=name, view="task").click("Show a hint")
        assert screen.all("hints")[0].text == HINTS[name][0]
    screen = screen.click("Another hint")
    assert screen.all("hints")[0].text == "".join(HINTS[name])
    assert "Another hint" not in screen.reply.screen.text


def test_saved_results_are_shown_as_reported(screens):
    screen = screens("build", results_file=upload()).follow({"exercise": "attention"})
    assert "as <b>Zoë</b> reported" in screen.all("whose")[0].text
    assert "KV heads are tiled" in screen.finding
    assert "Recorded example" in screen.click("Close these results").all("whose")[0].text
    assert "not here" in screens("build", results="0123").messages[0]


@pytest.mark.parametrize(
    "change",
    [
        lambda x: x.update(exercises=[]),
        lambda x: x["exercises"].append(x["exercises"][0]),
        lambda x: x["exercises"][0].update(name="other"),
        lambda x: x["exercises"][0].update(worth="1"),
        lambda x: x["exercises"][2]["picture"]["got"][0].pop(),
        lambda x: x["exercises"][2]["texts"].update(got=[1]),
    ],
)
def test_a_damaged_file_is_refused(screens, change):
    screen = screens("build", results_file=upload(change))
    assert len(screen.messages) == 1
    assert "Recorded example" in screen.all("whose")[0].text


def test_no_upload_or_link_runs_code(screens, tmp_path):
    file, trace = tmp_path / "engine.py", tmp_path / "ran"
    file.write_text(f"open({str(trace)!r}, 'w')")
    code = base64.b64encode(file.read_bytes()).decode()
    screen = screens("build", results_file=code, results=file, exercise=file)
    assert "This page runs no code" in screen.messages[0]
    assert not trace.exists()


def test_the_marking_table_reads_results_as_reported(screens):
    file = upload(lambda x: x["exercises"][0].update(worth=2.5))
    marks = screens("lessons", open="marking", class_files=file).table("class")
    row = {column: values[0] for column, values in marks.items()}
    assert (row["student"], row["right"], row["of"]) == ("<b>Zoë</b>", 3.5, 17.5)
    assert (row["softmax"], row["rope"]) == ("passed", "failed")
    assert row["note"].startswith("reported by the student")


@pytest.mark.large
def test_the_page_follows_the_file_that_was_named(bench, tab, tmp_path):
    file = tmp_path / "engine.py"
    with Server() as server:
        tab.url = server.url
        file.write_bytes(
            Path(downloaded(tab.open("build"), "Download the starter file")).read_bytes()
        )
    with Server("--exercise", str(file)) as server:
        tab.url = server.url
        assert tab.open("build").text(".finding") == "softmax is not started."
        body = "return np.exp(x) / np.exp(x).sum(-1, keepdims=True)"
        file.write_text(file.read_text().replace("    raise NotImplementedError", f"    {body}", 1))
        until(lambda: "maximum is not subtracted" in tab.text(".finding"))
        assert "young woman" in tab.text(".engine-texts")
    assert not server.survivors
