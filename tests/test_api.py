"""`tokenwalk.load`, its manual and the examples."""

import json
import re
import subprocess
import sys
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import nbformat
import numpy as np
import pytest
from nbclient import NotebookClient
from safetensors.numpy import load_file
from streamlit.testing.v1 import AppTest

import tokenwalk
from inference.sizing.known import KNOWN
from tests.driving import ROOT
from tests.support import AWKWARD, BARKING, SMOL, close
from tokenwalk import InputError, cli

pytestmark = pytest.mark.slow

STAGES = "tokens embeddings qkv rope attention ffn residual logits sampler cache"


@pytest.fixture(scope="module")
def smol(bench):
    return tokenwalk.Model(bench, SMOL)


@pytest.fixture
def loaded_once(smol, monkeypatch):
    monkeypatch.setattr(tokenwalk, "load", lambda *_, **__: smol, raising=False)


def test_a_walk_has_transformers_numbers(smol, expected):
    walk = smol.run("The cat sat on the")
    wanted = expected(SMOL, walk.ids)
    assert walk.tokens == ["The", " cat", " sat", " on", " the"]
    close(walk.logits, wanted.logits[0], 1e-3)
    close(walk["layers.3.attn_weights"], wanted.attentions[3][0], 1e-4)
    close(walk.plot.attention(layer=-1, head=-1).data[0].z, wanted.attentions[29][0, 8], 1e-4)
    close(walk.plot.residual(1).data[0].y[-1], wanted.logits[0, 1].softmax(-1).max(), 1e-4)
    close(walk.plot.qkv(7, 5).data[2].y, wanted.past_key_values.layers[7].values[0, 1, -1], 1e-3)
    assert list(walk.top(5).columns) == ["id", "text", "probability"]
    assert walk.top(1).to_numpy().tolist() == [[5700, " window", pytest.approx(0.0955, abs=1e-4)]]


@pytest.mark.parametrize("kind", ["gpt2", "qwen3_5_moe_text"])
def test_tensors_and_draws_are_those_of_the_command(family, kind, tmp_path, capsys):
    file, flags = tmp_path / "run.safetensors", ["--temperature", "0.7", "--seed", "1", "--json"]
    words = ["trace", BARKING, "--model", family(kind), "--zero-head", "1.5"]
    assert cli.main([*words, "--tensors", str(file)]) == 0
    capsys.readouterr()
    assert cli.main([*words, "--max-new-tokens", "8", *flags]) == 0
    result, saved = json.loads(capsys.readouterr().out), load_file(file)
    walk = tokenwalk.load(family(kind), backend="plain").run(BARKING, zero_heads=[(-2, -1)])
    assert sorted(walk.keys()) == sorted(saved)
    for name, tensor in saved.items():
        close(walk[name], tensor, 1e-3)
    longer = walk.generate(3, temperature=0.7, seed=1).generate(5, temperature=0.7, seed=1)
    assert (longer.ids[8:], longer.text) == (result["generated_ids"], result["text"])
    assert (len(walk.ids), walk.text) == (8, "")


def test_quantized_weights_give_the_figures_of_a_trial_with_gguf(smol):
    walk = smol.run("The cat sat on the", weights="q4_0")
    assert walk.top(1).to_numpy().tolist()[0][1:] == [" edge", pytest.approx(0.2182, abs=2e-4)]
    assert walk.logits[-1].argmax() == walk.generate(1, temperature=0).ids[-1] != 5700
    assert "weights=q4_0" in walk.link()


def test_a_drafter_keeps_the_greedy_text_and_counts_as_the_command_does(tiny, family, capsys):
    model, prompt = tokenwalk.load(tiny), "a b a b a"
    walk = model.run(prompt)
    plain = walk.generate(12, temperature=0)
    assert plain.speculation is None
    for draft in ("lookup", Path(family("gpt2")), model):
        drafted = walk.generate(12, temperature=0, draft=draft, draft_tokens=3)
        assert (drafted.ids, drafted.stop_reason) == (plain.ids, None)
    assert drafted.speculation == (3, 9, 9)  # a model accepts all of its own guesses

    flags = ["--max-new-tokens", "12", "--seed", "2", "--draft", family("gpt2"), "--json"]
    assert cli.main(["trace", prompt, "--model", tiny, *flags]) == 0
    result, sampled = json.loads(capsys.readouterr().out), walk.generate(12, seed=2, draft=flags[5])
    assert sampled.ids == result["prompt_ids"] + result["generated_ids"]
    assert sampled.speculation._asdict().items() <= result.items()


@pytest.mark.parametrize("prompt", [AWKWARD, "word " * 60], ids=["markup", "long"])
def test_every_stage_has_a_figure_and_text_stays_text(smol, prompt):
    walk = smol.run(prompt)
    assert repr(walk.plot) == f"<Plots: {', '.join(STAGES.split())}>"
    for stage in STAGES.split():
        figure = getattr(walk.plot, stage)()
        assert np.isfinite(figure.data[0]["z" if figure.data[0].type == "heatmap" else "x"]).all()
        assert "<b>a" not in figure.to_json().replace("\\u003c", "<").replace("\\u003e", ">")
    assert "<b>" not in walk._repr_html_()
    assert max(len(repr(walk)), len(repr(smol))) < 110


@pytest.mark.parametrize("prompt", [BARKING, "猫 word, " * 200], ids=["short", "packed"])
def test_a_link_opens_the_same_view(smol, screens, prompt):
    walk = smol.run(prompt, zero_heads=[(13, 8)]).generate(2, seed=3)
    link = urlsplit(walk.link("ffn", layer=-1))
    screen = screens(link.path[1:], **dict(parse_qsl(link.query)))
    assert (screen.messages, len(link.query) < 2000) == ([], True)
    assert screen.params["ids"] == ".".join(map(str, walk.ids[-2:]))
    assert [screen.params[x] for x in ("prompt", "layer", "zero_heads")] == [prompt, "29", "13.8"]


def test_a_config_file_gives_the_parts_and_the_gains_of_a_hand_calculation(tmp_path):
    file = tmp_path / "config.json"
    file.write_text(json.dumps(KNOWN["Llama-3.1-8B"]))
    advice = tokenwalk.optimize(file)
    parts = advice.parts.set_index("name")
    gains = advice.remedies.set_index("remedy")["gain_of_bound"]
    ffn, cache = 32 * 3 * 4096 * 14_336 * 2, 2**30  # bytes
    weights = 2 * (8_030_261_248 - 128_256 * 4096)  # the embedding table is only looked up
    assert parts["seconds"]["FFN"] == pytest.approx(ffn / 3.35e12, rel=1e-3)
    head = 2 * 128_256 * 4096  # it keeps 16 bits, and the others have a scale for 128 weights
    rounded = head + (weights - head) * (4 + 20 / 128) / 16
    assert gains["weights"] == pytest.approx((weights + cache) / (rounded + cache), rel=1e-3)
    assert gains["cache"] == pytest.approx((weights + cache) / (weights + cache / 2), rel=1e-3)
    assert advice.remedies["gain"].is_monotonic_decreasing
    assert "the largest cost is FFN" in repr(advice)
    assert advice._repr_html_().count("<table") == 2
    with pytest.warns(UserWarning, match="does not fit"):
        tokenwalk.optimize(file, batch=100)


@pytest.mark.parametrize("phase", ["decode", "prefill"])
def test_the_ranking_is_the_one_on_the_optimize_page(screens, phase):
    case = {"gpus": 2, "batch": 32, "context": 32_000, "remedies": "cache"}
    table = tokenwalk.optimize("Qwen3.5-27B", phase=phase, **case).remedies
    rows = screens("optimize", sized="Qwen3.5-27B", view=phase, **case).all("remedy")
    shown = [(row.attributes["key"], row.children[-1].text) for row in rows]
    assert shown == [(row.remedy, f"{row.gain:.2f}×") for row in table.itertuples()]


@pytest.mark.parametrize(
    ("code", "kind", "cause"),
    [
        ("walk['layers.3.nothing']", KeyError, "It has: resid_pre"),
        ("walk['layers.30.q']", KeyError, "from 0 to 29"),
        ("walk['layers.-1.q']", KeyError, "from 0 to 29"),
        ("walk.plot.attention(layer=-31)", InputError, "no layer -31"),
        ("walk.top(5, position=2)", InputError, "no position 2"),
        ("walk.top(0)", InputError, "1 or more"),
        ("walk.generate(2.5)", InputError, "whole number"),
        ("walk.generate(2, temperature=-1)", InputError, "Temperature must be"),
        ("walk.generate(2, draft=True)", InputError, "drafter must be"),
        ("walk.generate(2, draft='lookup', draft_tokens=0)", InputError, "1 to 64"),
        ("model.run('a', weights='q4_k')", InputError, "q4_0"),
        ("walk.link('atention')", InputError, "The pages are: overview"),
        ("model.run('')", InputError, "empty"),
        ("model.run()", InputError, "either a prompt or messages"),
        ("model.run(['a'])", InputError, "messages="),
        ("model.run('a', zero_heads=(13, 8))", InputError, "a pair"),
        ("model.run('a', zero_heads=[(0, 9)])", InputError, "no head 9"),
        ("tokenwalk.load(backend='quick')", InputError, "auto, plain or fast"),
        ("tokenwalk.optimize('Llama-3.1-8B', phase='train')", InputError, "decode or prefill"),
        ("tokenwalk.optimize('Llama-3.1-8B', remedies='magic')", InputError, "no remedy"),
        ("tokenwalk.optimize('Llama-3.1-8B', acceptance=80)", InputError, "from 0 to 1"),
        ("tokenwalk.optimize('Llama-3.1-8B', batch=0)", InputError, "whole number"),
    ],
)
def test_errors_name_their_cause(smol, code, kind, cause):
    with pytest.raises(kind, match=cause):
        eval(code, {"model": smol, "walk": smol.run("The cat"), "tokenwalk": tokenwalk})


def test_it_takes_no_name_from_a_users_modules_and_needs_no_streamlit(tiny, tmp_path):
    for name in ("inference", "viz", "ui", "pages"):
        (tmp_path / f"{name}.py").write_text("MINE = True")
    program = f"""
import sys; sys.path.insert(1, {str(ROOT)!r})
import ui
import tokenwalk
walk = tokenwalk.load({tiny!r}).run("The cat").generate(2)
walk.plot.attention(), walk.link("attention")
assert not {{"inference", "viz", "pages", "streamlit"}} & set(sys.modules)
import inference, viz, pages
assert inference.MINE and viz.MINE and ui.MINE and pages.MINE
assert isinstance(walk.core, tokenwalk.inference.session.workbench.Walk)
"""
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)


def test_the_manuals_examples_print_what_it_says(loaded_once, capsys):
    text, names = (ROOT / "docs/python.md").read_text("utf-8"), {}
    for example in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(example, names)
        said = re.findall(r"^print\(.*\)  # (.*)$", example, re.MULTILINE)
        assert capsys.readouterr().out.splitlines() == said
    assert "walk" in names


@pytest.mark.large
def test_the_notebook_runs(bench):
    notebook = nbformat.read(ROOT / "examples/follow_one_token.ipynb", 4)
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": ROOT}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert "It reads most from  dog\n" in [output.get("text") for output in outputs]
    assert sum("application/vnd.plotly.v1+json" in x.get("data", {}) for x in outputs) == 4


def test_the_lecturers_page_runs(loaded_once, smol, monkeypatch):
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # AppTest replaces it
    page = AppTest.from_file(str(ROOT / "examples/my_page.py"), default_timeout=200).run()
    page.text_input[0].set_value("The cat sat on the").run()
    with_head, without = (table.value for table in page.dataframe)
    assert (with_head["text"][0], list(page.exception)) == (" window", [])
    assert not with_head.equals(without)
    assert "empty" in page.text_input[0].set_value("").run().text[0].value
