"""`tokenwalk exercise` and `tokenwalk check`, with their real child process."""

import csv
import inspect
import io
import json
import runpy
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import psutil
import pytest

from inference.exercises import process, solution
from inference.exercises.catalogue import NAMES
from pages.build.source import EXAMPLE
from tests.driving import ROOT, until
from tests.support import SMOL, close
from tokenwalk import cli
from tokenwalk.api import Model
from ui.state.exercise_results import read_report

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("bench")]
SAMPLES = Path(__file__).parent / "samples"
EXAMPLE_FILE = SAMPLES / "engine-example.py"


def checked(capsys, *words):
    status = cli.main(["check", *map(str, words), "--json"])
    return status, {x["name"]: x for x in json.loads(capsys.readouterr().out)["exercises"]}


def test_a_finished_starter_passes_and_writes_the_text_of_trace(
    bench, tmp_path, capsys, monkeypatch
):
    folder = tmp_path / "my wörk"
    assert cli.main(["exercise", str(folder)]) == 0
    file, guard = folder / "engine.py", 'if __name__ == "__main__":'
    file.write_text(
        file.read_text().replace(guard, f"{inspect.getsource(solution)}\n{guard}"), "utf-8"
    )
    finished = file.read_bytes()
    assert cli.main(["exercise", str(folder)]) == 2
    assert "exists already" in capsys.readouterr().err
    assert file.read_bytes() == finished

    status, results = checked(capsys, file)
    assert (status, [x["status"] for x in results.values()]) == (0, ["passed"] * len(NAMES))
    assert [path.name for path in folder.iterdir()] == ["engine.py"]

    walk = Model(bench, SMOL).run("Once upon a time")
    for temperature in (0, 0.8):
        options = f"--temperature {temperature} --seed 3 --max-new-tokens 16".split()
        monkeypatch.setattr(sys, "argv", [str(file), "Once upon a time", *options])
        runpy.run_path(str(file), run_name="__main__")
        wanted = walk.generate(16, temperature=temperature, seed=3).text
        assert capsys.readouterr().out == f"Once upon a time{wanted}\n"


@pytest.mark.large
def test_a_solution_in_another_style_passes_on_the_real_model(capsys):
    assert checked(capsys, SAMPLES / "engine-loops.py")[0] == 0


def test_json_junit_points_and_a_helper_module(tmp_path, capsys):
    (tmp_path / "helpers.py").write_text(
        EXAMPLE_FILE.read_text()
        .replace("np.tile(x, (len(q) // len(k), 1, 1))", "x.repeat(len(q) // len(k), 0)")
        .replace(" - x.max(axis=-1, keepdims=True)", "")
    )
    (tmp_path / "random.py").write_text("raise SystemExit")
    file, xml = tmp_path / "engine.py", tmp_path / "out.xml"
    source = (
        "import os\nfrom helpers import *\nos.write(1, b'{')\ndef ffn(*_): raise OSError('<é\\0>')"
    )
    file.write_text(source, "utf-16")
    choice = "softmax=2,attention=3.5,ffn,block"
    status, results = checked(capsys, file, "--junit", xml, "--exercises", choice)
    assert status == 1
    assert {name: (x["status"], x["points"]) for name, x in results.items()} == {
        "softmax": ("failed", 0),
        "attention": ("passed", 3.5),
        "ffn": ("failed", 0),
        "block": ("not started", 0),
    }
    suite = ElementTree.parse(xml).find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "skipped")] == ["4", "2", "1"]
    failures = [failure.get("message") for failure in suite.iter("failure")]
    assert "maximum is not subtracted" in failures[0]
    assert failures[1] == "The code in line 4 raises OSError: <é\\x00>"


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("while True: pass", "time limit of 4 seconds, in line 3"),
        pytest.param(
            "keep = [b'x' * 10**7 for _ in range(200)]", "memory limit", marks=pytest.mark.large
        ),
        pytest.param("__import__('os')._exit(7)", "ended (status 7)", marks=pytest.mark.large),
        pytest.param("input()", "line 3 raises EOFError", marks=pytest.mark.large),
    ],
)
def test_code_that_never_returns_fails_its_own_exercise(tmp_path, capsys, monkeypatch, body, words):
    monkeypatch.setattr(process, "MOST_BYTES", 13 * 10**8)
    file, before = tmp_path / "engine.py", set(psutil.Process().children())
    file.write_text(
        f"\ndef softmax(x):\n    {body}\n"
        + EXAMPLE_FILE.read_text().replace("def softmax", "def unused")
    )
    _, results = checked(capsys, file, "--exercises", "softmax,rms_norm")
    assert words in results["softmax"]["message"]
    assert [x["status"] for x in results.values()] == ["failed", "passed"]
    assert set(psutil.Process().children()) <= before


def test_a_folder_of_hand_ins_is_run_only_after_a_yes(tmp_path, capsys, monkeypatch):
    folder, table, trace = tmp_path / "class", tmp_path / "marks.csv", tmp_path / "ran"
    (folder / "Zoë_123_assignsubmission_file").mkdir(parents=True)
    (folder / "nothing").mkdir()
    text = f"{EXAMPLE_FILE.read_text()}\nopen({str(trace)!r}, 'w').close()"
    (folder / "Zoë_123_assignsubmission_file/engine.py").write_text(text)
    (folder / "=sum.py").write_text("def softmax(x):\n    return (x\n")
    words = ["check", str(folder), "--csv", str(table), "--exercises", "softmax=2,rope"]
    monkeypatch.setattr(sys, "stdin", io.StringIO(""))
    assert cli.main(words) == 2
    assert "Nothing was run" in capsys.readouterr().err
    assert not trace.exists()
    monkeypatch.setattr(sys, "stdin", io.StringIO("y\n"))
    assert cli.main(words) == 0
    rows = list(csv.reader(table.read_text("utf-8-sig").splitlines()))
    assert [row[:5] for row in rows] == [
        ["student", "points", "of", "softmax", "rope"],
        ["'=sum", "0", "3", "failed", "not started"],
        ["nothing", "", "3", "", ""],
        ["Zoë_123_assignsubmission_file", "2", "3", "passed", "failed"],
    ]
    assert rows[1][5].startswith("Python cannot read line 2")
    assert trace.exists()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["check", "missing.py"], "Cannot read missing.py"),
        (["check", EXAMPLE_FILE, "--junit", EXAMPLE_FILE], "could overwrite code"),
        (["check", EXAMPLE_FILE, "--csv", "x.csv"], "--csv is for a folder"),
        (["check", SAMPLES, "--watch"], "--watch is for a file"),
        (["exercise", EXAMPLE_FILE], "Cannot write"),
        (["serve", "--exercise", EXAMPLE_FILE, "--classroom"], "your own computer"),
        (["serve", "--exercise", "missing.py"], "Cannot read missing.py"),
    ],
)
def test_bad_input_is_refused_in_a_line(capsys, words, cause):
    assert cli.main(list(map(str, words))) == 2
    assert cause in capsys.readouterr().err


@pytest.mark.large
def test_watch_answers_each_save_and_leaves_no_process(tmp_path):
    file = tmp_path / "engine.py"
    file.write_text("")
    words = [sys.executable, "-m", "tokenwalk", "check", file, "--watch", "--json"]
    with psutil.Popen(words, cwd=ROOT, stdout=subprocess.PIPE) as watching:
        try:
            assert json.loads(watching.stdout.readline())["points"] == 0
            file.write_text(EXAMPLE_FILE.read_text())
            assert json.loads(watching.stdout.readline())["points"] == 2
            children = until(watching.children)
        finally:
            watching.kill()
    until(lambda: not any(x.is_running() and x.status() != "zombie" for x in children))


@pytest.mark.large
def test_the_pages_example_is_what_the_check_writes_today(tmp_path):
    assert cli.main(["check", str(EXAMPLE_FILE), "--results", str(tmp_path / "r.json")]) == 1
    fresh, kept = (
        read_report(x.read_text("utf-8")).results for x in (tmp_path / "r.json", EXAMPLE)
    )
    for a, b in zip(fresh, kept, strict=True):
        assert (a.message, a.texts, bool(a.picture)) == (b.message, b.texts, bool(b.picture))
        if a.picture:
            close([a.picture.got, a.picture.expected], [b.picture.got, b.picture.expected], 1e-2)
