"""Results that outlive one request: recent measurements, and answers on disk."""

import gzip
import os
import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from inference import Run
from inference.analyses.logits import likeliest, spelled
from inference.analyses.outline import outline
from inference.engine import stored_answers
from inference.engine.messages import Options
from inference.engine.stored_answers import StoredAnswers
from inference.loading.hub import ModelFiles
from tests.driving import Server, get, until
from tests.support import Screens
from ui.state.page_visit import oldest_acceptable

OPTIONS = Options("cpu", 2048, "float32")


def test_a_measurement_is_shared_until_it_is_old_or_someone_wants_a_newer_one():
    now = 1e9
    for again in ("", "not a moment", "-1", f"{2 * 10**15:x}", "f" * 400):
        assert oldest_acceptable(again, now) == now - 600
    assert oldest_acceptable(f"{10**15 - 5 * 10**6:x}", now) == now - 5


@pytest.mark.slow
def test_a_measurement_is_taken_once_and_says_when(bench, tiny, monkeypatch):
    monkeypatch.setattr("inference.analyses.stopwatch.DISTURBED", 2)
    screens = Screens(bench)

    def bars(screen):
        return list(screen.figure("Time by stage: One decode").data[0].x)

    one, other = (screens("timing", model=tiny, view="stages", prompt=x) for x in ("Mine", "Yours"))
    assert bars(one) == bars(other) != bars(one.click("Measure again"))
    assert bars(one) != bars(one.follow({"no_mask": 1}))
    assert re.search(r"(computer|measurement,) at \d\d:\d\d:\d\d", other.reply.screen.text)
    assert "Mine" not in other.reply.screen.text


@pytest.fixture
def model(tiny, tmp_path):
    return str(shutil.copytree(tiny, tmp_path / "model"))


@pytest.fixture
def store(model, tmp_path):
    """Each call is another start of the app."""
    root = tmp_path / "answers"
    return lambda **changes: StoredAnswers(
        root, Run(model), ModelFiles(model), replace(OPTIONS, **changes)
    )


def stored_files(tmp_path):
    return [path for path in (tmp_path / "answers").rglob("*") if path.is_file()]


def test_a_stored_answer_is_keyed_by_all_that_it_depends_on(store, model, monkeypatch, tmp_path):
    request = (likeliest, Run(model), (4, 5))
    store().put(request, b"answer")
    assert store().get(request) == b"answer"
    assert store().get((likeliest, Run(model), (4, 6))) is None
    assert store().get((outline, Run(model), (4, 5))) is None
    for change in ({"device": "cuda"}, {"backend": "plain"}, {"dtype": "bfloat16"}):
        assert store(**change).get(request) is None
    with monkeypatch.context() as patch:
        patch.setattr(stored_answers.metadata, "version", lambda _: "another")
        assert store().get(request) is None
    with monkeypatch.context() as patch:
        code = shutil.copytree(Path(stored_answers.inference.__file__).parent, tmp_path / "code")
        patch.setattr(stored_answers.inference, "__file__", str(code / "__init__.py"))
        assert store().get(request) == b"answer"
        (code / "model" / "norm.py").write_text("# changed")
        assert store().get(request) is None
    os.utime(Path(model, "model.safetensors"), (1, 1))
    assert store().get(request) is None


def test_nothing_that_a_visitor_typed_is_stored(store, model, tmp_path):
    store().put((outline, Run(model, "My secret"), ()), b"answer")
    store().put((spelled, Run(model), ("My secret",)), b"answer")
    assert stored_files(tmp_path) == []


def test_the_store_is_bounded(store, model, tmp_path, monkeypatch):
    monkeypatch.setattr(stored_answers, "BUDGET", 50_000)
    for limit in range(1, 8):
        start = store(token_limit=limit)
        for position in range(9):
            start.put((likeliest, Run(model), (position, 5)), bytes(10_000))
    assert sum(x.stat().st_size for x in stored_files(tmp_path)) <= stored_answers.SETUPS * 50_000
    assert start.get((likeliest, Run(model), (0, 5))) == bytes(10_000)


def test_a_damaged_store_is_passed_over(store, model, tmp_path):
    request = (outline, Run(model), ())
    store().put(request, b"answer")
    (file,) = stored_files(tmp_path)
    whole = file.read_bytes()
    for damaged in (b"", whole[:-1], whole[:-1] + b"x", bytes(len(whole))):
        file.write_bytes(damaged)
        assert store().get(request) is None
    store().put(request, b"answer")
    assert store().get(request) == b"answer"
    shutil.rmtree(tmp_path / "answers")
    (tmp_path / "answers").write_text("a file in the folder's place")
    store().put(request, b"answer")
    assert store().get(request) is None


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="suspends a process")
def test_a_second_start_draws_the_opening_view_without_the_engine(tab, tiny, tmp_path):
    def start():
        return Server("--model", tiny, TOKENWALK_CACHE=str(tmp_path))

    with start() as first:
        tab.url = first.url
        before = tab.open().text(".screen")
        assert not [url for url in tab.requests if "plotly" in url]
        script = next(url for url in tab.requests if "/static/js/index" in url)
        with get(script, **{"Accept-Encoding": "gzip"}) as small, get(script) as plain:
            assert gzip.decompress(small.read()) == plain.read()
    with start() as second:
        engine = until(lambda: len(second.family()) > 2 and second.engine)
        engine.suspend()
        tab.url = second.url
        assert tab.open().text(".screen") == before
        engine.resume()
        assert tab.type_prompt("Another text").chips == ["Another", "·text"]
