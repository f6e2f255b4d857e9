"""The commands."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from inference.sizing.known import KNOWN
from pages import MENU, PAGES
from tests.support import GPT2, SMOL, Screens, close
from tokenwalk import cli

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parent.parent


@pytest.fixture
def trace(command):
    def run(*words):
        status, out, _ = command("trace", *words, "--json")
        assert status == 0
        return json.loads(out)

    return run


def test_trace_generates_nothing_by_default(trace):
    result = trace("The cat sat on the", "--temperature", "0,1")
    assert (result["prompt_ids"], result["generated_ids"], result["text"]) == (
        [504, 2644, 2643, 335, 260],
        [],
        "",
    )
    assert (len(result["next"]), result["next"][0]["text"]) == (10, " window")
    assert result["next"][0]["probability"] == pytest.approx(0.0955, abs=1e-4)
    assert (result["positions_computed"], result["kv_cache_bytes"]) == (5, 5 * 46_080)
    assert (result["stop_reason"], result["decode_seconds"]) == ("max_tokens", 0)
    assert result["prefill_seconds"] > 0


def test_trace_with_and_without_the_cache(trace, tiny):
    # With top-k: this model's thousands of near-equal chances trade places by rounding alone.
    words = ("The capital of France", "--model", tiny, "--max-new-tokens", 20, "--top-k", 5)
    cached, uncached = trace(*words), trace(*words, "--no-cache")
    assert cached["generated_ids"] == uncached["generated_ids"]
    assert (cached["positions_computed"], uncached["positions_computed"]) == (23, 270)
    assert (cached["kv_cache_bytes"], uncached["kv_cache_bytes"]) == (23 * 2 * 3 * 2 * 8 * 4, 0)


def test_the_same_seed_gives_the_same_text_as_the_app(trace, screens):
    settings = {
        "temperature": 1.2,
        "top_k": 30,
        "top_p": 0.95,
        "min_p": 0.01,
        "seed": 5,
        "repetition_penalty": 1.3,
        "logit_bias": "28=-4",
    }
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
    result = trace("Once upon a time", "--max-new-tokens", 8, *flags)
    link = screens("tokens", prompt="Once upon a time", until=8, **settings).params
    assert link["ids"] == ".".join(map(str, result["generated_ids"]))


def test_chat_messages_and_schema(trace, tmp_path):
    (tmp_path / "m.json").write_text('[{"role": "user", "content": "Is ice cold?"}]', "utf-16")
    (tmp_path / "s.json").write_text('{"type": "boolean"}', "utf-8-sig")
    result = trace(
        "--messages", tmp_path / "m.json", "--schema", tmp_path / "s.json", "--max-new-tokens", 9
    )
    assert result["prompt_ids"] == trace("Is ice cold?", "--chat")["prompt_ids"]
    assert (result["stop_reason"], result["generated_ids"][-1]) == ("stop_token", 2)
    assert result["text"] in ("true", "false")


def test_tensors_hold_every_position_fed(trace, tmp_path, expected, model):
    file = tmp_path / "out.safetensors"
    result = trace("The cat sat", "--model", model, "--max-new-tokens", 3, "--tensors", file)
    tensors, wanted = (
        load_file(file),
        expected(model, result["prompt_ids"] + result["generated_ids"][:-1]),
    )
    layer = {
        name.removeprefix("layers.4."): t
        for name, t in tensors.items()
        if name.startswith("layers.4.")
    }
    names = {
        "resid_pre",
        "attn_out",
        "resid_mid",
        "ffn_out",
        "resid_post",
        "q",
        "k",
        "v",
        "attn_weights",
        "ffn_act",
    }
    assert set(layer) == names | ({"q_rope", "k_rope"} if model == SMOL else set())
    close(tensors["logits"], wanted.logits[0], 1e-3)
    close(layer["attn_weights"], wanted.attentions[4][0], 1e-4)
    close(layer.get("k_rope", layer["k"]), wanted.past_key_values.layers[4].keys[0], 1e-3)
    close(layer["v"], wanted.past_key_values.layers[4].values[0], 1e-3)
    assert torch.equal(layer["resid_pre"] + layer["attn_out"], layer["resid_mid"])
    assert torch.equal(layer["resid_mid"] + layer["ffn_out"], layer["resid_post"])
    torch.testing.assert_close(
        layer["resid_post"], wanted.hidden_states[5][0], rtol=1e-4, atol=1e-2
    )


def test_size(command, tmp_path):
    (tmp_path / "My Config.JSON").write_text(json.dumps(KNOWN["Qwen3-0.6B"]), "utf-16")
    result = json.loads(command("size", tmp_path / "My Config.JSON", "--json")[1])
    assert (result["parameters"], result["active_parameters"], result["kv_bytes_per_token"]) == (
        596_049_920,
        596_049_920,
        114_688,
    )
    assert "124,439,808" in command("size", GPT2)[1]


def test_verify(command, model):
    status, out, _ = command("verify", "--model", model)
    assert (status, out.count(" ok"), out.count("(limit 1e-04)")) == (0, 4, 2)


@pytest.mark.parametrize(("flag", "share"), [("--top-p", 0.25), ("--min-p", 0.9)])
def test_a_share_may_be_a_percentage(trace, tiny, flag, share):
    words = ["The cat", "--model", tiny, "--max-new-tokens", 8, "--temperature", 5]
    plain, number, percentage = (
        trace(*words, *more)["generated_ids"]
        for more in ([], [flag, share], [flag, f"{share:.0%}"])
    )
    assert plain != number == percentage


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["trace", ""], "prompt is empty"),
        (["trace"], "PROMPT"),
        (["trace", "a " * 3000], "the limit is 2,048"),
        (["trace", "a", "--model", "/no/such/folder"], "neither a folder"),
        (["trace", "a", "--model", ROOT / "tests"], "no config.json"),
        (["trace", "a", "--device", "cuda"], "no CUDA device"),
        (["trace", "a", "--temperature", "-1"], "0 or more"),
        (["trace", "a", "--temperature", "nan"], "finite"),
        (["trace", "a", "--top-p", "2"], "between 0 and 1"),
        (["trace", "a", "--min-p", "120%"], "between 0 and 1"),
        (["trace", "a", "--max-new-tokens", "-1"], "0 or more"),
        (["trace", "a", "--logit-bias", "99999=1"], "no token id 99999"),
        (["trace", "a", "--logit-bias", "5"], "ID=AMOUNT"),
        (["trace", "a", "--zero-head", "30.0"], "no head 30.0"),
        (["trace", "a", "--schema", ROOT / "LICENSE"], "not JSON"),
        (["trace", "a", "--chat", "--model", GPT2], "no chat template"),
        (["trace", "--messages", "nowhere.json"], "Cannot read"),
        (["trace", "a", "--tensors", "/no/such/folder/x"], "Cannot write"),
        (["trace", "a", "--tensors", ""], "Cannot write"),
        (["size", "nowhere.json"], "Cannot read"),
        (["serve", "--port", "99999"], "between 1 and 65535"),
        (["dance"], "invalid choice"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_bad_input_is_one_line_and_status_2(command, monkeypatch, words, cause):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    status, out, err = command(*words)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert cause in err


DOCS = [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]


def test_the_commands_in_the_docs_work(command, tmp_path, monkeypatch):
    """Those that serve, download or verify are only parsed here; tests of their own run them."""
    files = {
        "chat.json": '[{"role": "user", "content": "Is ice cold?"}]',
        "answer.json": '{"type": "boolean"}',
        "prompt.txt": "The cat",
        "config.json": json.dumps(KNOWN["Qwen3-0.6B"]),
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    texts = [path.read_text("utf-8") for path in DOCS]
    lines = [line for text in texts for line in re.findall(r"^tokenwalk (.*)$", text, re.MULTILINE)]
    assert len(lines) > 4
    for line in lines:
        words = shlex.split(line, comments=True)
        if cli._parser().parse_args(words).command in ("trace", "size"):
            assert command(*words)[0] == 0, line


def test_the_links_in_the_docs_lead_somewhere():
    for page in DOCS:
        prose = re.sub(r"(`+).+?\1", "code", page.read_text("utf-8"), flags=re.DOTALL)
        for file, part in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", prose):
            target = page.parent / file if file else page
            assert target.exists(), (page.name, file)
            if part:
                headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
                assert part in [re.sub(r"[^\w-]", "", x.replace(" ", "-")) for x in headings], part


def in_a_process(*words, **environment):
    return subprocess.run(
        [sys.executable, *words],
        cwd=ROOT,
        capture_output=True,
        env=os.environ | environment,
        timeout=200,
    )


def test_output_works_offline_on_a_console_that_is_not_utf8(bench):
    done = in_a_process(
        "-m",
        "tokenwalk",
        "trace",
        "猫 café",
        PYTHONIOENCODING="ascii",
        HF_ENDPOINT="http://127.0.0.1:9",
    )
    assert (done.returncode, done.stderr) == (0, b"")
    assert b"Likeliest next tokens" in done.stdout


def test_the_app_imports_neither_torch_nor_transformers():
    done = in_a_process(
        "-c",
        "import app, pages, ui.host.streamlit_component, sys;"
        "print({'torch', 'transformers'} & {*sys.modules})",
    )
    assert done.stdout.strip() == b"set()"


@pytest.mark.parametrize("page", ["architecture", "teaching"])
def test_the_examples_in_the_docs_run(capsys, bench, page):
    text = (ROOT / f"docs/{page}.md").read_text("utf-8")
    (example,) = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    exec(example)
    assert capsys.readouterr().out == " window\n"


def test_the_page_in_the_contributing_guide_works(bench, monkeypatch):
    text, module = (ROOT / "docs/contributing.md").read_text("utf-8"), {}
    (example,) = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    exec(example, module)
    monkeypatch.setitem(PAGES, "odds", module["PAGE"])
    monkeypatch.setitem(MENU, "New", (module["PAGE"],))
    assert len(example.splitlines()) < 20
    assert re.search(r"window.* is 1\.\d times as likely", Screens(bench)("odds").finding)
