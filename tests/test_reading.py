"""Files, numbers and model names as people really bring them."""

import base64
import json
import os
import shutil
from pathlib import Path

import pytest
import safetensors.torch

from inference import InputError, Run, Workbench
from inference.base.errors import ConsentNeededError
from inference.base.reading import parse_number, read_file
from inference.loading.hub import ModelFiles, tidy_name
from inference.sizing.known import KNOWN
from pages import PAGES
from tests.support import GPT2, SMOL
from tests.tiny_models import change_config
from ui.export import downloads
from ui.state.saved_files import write_document
from ui.state.texts.lesson_files import load_lessons

pytestmark = pytest.mark.slow

TEXT = "  Café “prix”: 5 €\n\nfin \n"


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding, newline):
    file = tmp_path / "my prompt.TXT"
    file.write_bytes((TEXT + "\n").replace("\n", newline).encode(encoding))
    assert read_file(file) == TEXT


def test_unreadable_files_name_their_fault(tmp_path):
    (tmp_path / "large").write_bytes(b"a" * 2_000_000)
    (tmp_path / "binary").write_bytes(bytes(range(256)))
    for name, cause in {
        "large": "2,000,000 bytes; the limit",
        "binary": "not text",
        "none": "Cannot read",
        "": "Cannot read",
    }.items():
        with pytest.raises(InputError, match=cause):
            read_file(tmp_path / name)


def test_a_decimal_comma_is_read_unless_it_is_ambiguous():
    assert [parse_number(text, "x") for text in ("0,7", " 0.7 ", "0,125")] == [0.7, 0.7, 0.125]
    with pytest.raises(InputError, match="ambiguous"):
        parse_number("1,000", "x")


@pytest.mark.parametrize(
    "typed",
    [f" {GPT2} ", f'"{GPT2}"', f"https://huggingface.co/{GPT2}/tree/main?x=1", f"hf.co/{GPT2}"],
)
def test_a_pasted_model_name_is_tidied(typed):
    assert tidy_name(typed) == GPT2


def test_an_address_without_an_owner_and_a_home_folder_are_model_names(tiny, monkeypatch):
    assert tidy_name("https://huggingface.co/gpt2/blob/main/config.json") == "gpt2"
    monkeypatch.setenv("HOME", str(Path(tiny).parent))
    assert Workbench("cpu").open(Run(f" ~/{Path(tiny).name}/ ")).info.n_layers == 3


UPLOADS = {  # the field: its page, and a file with a character outside ASCII
    "messages_file": ("chat", '[{"role": "user",\n"content": "Café €"}]'),
    "schema_file": ("sampler", '{"enum":\n["Café €"]}'),
    "config_file": ("cost", json.dumps(KNOWN["Qwen3-0.6B"], indent=1)[:-1] + ',"by":"é €"}'),
    "run_file": ("tokens", write_document("run", {"link": {"prompt": "Café €"}})),
    "lesson_file": ("lessons", "# Café €\nversion: 1\n## One\nopen: /tokens\nLook.\n"),
    "class_files": ("lessons", write_document("answers", {"student": "Zoë €", "answers": {}})),
}


@pytest.mark.parametrize("name", UPLOADS)
def test_every_upload_reads_the_same_however_it_was_saved(screens, name):
    path, text = UPLOADS[name]

    def shown(data, n_notices=0):
        screen = screens(path, open="marking", **{name: base64.b64encode(data).decode()})
        assert ["Windows-1252" in each for each in screen.messages] == [True] * n_notices
        kept = screen.table("class") if name == "class_files" else screen.params
        return screen.all("body")[0].text, kept

    wanted = shown(text.encode())
    assert "€" in str(wanted)
    for encoding in ("utf-8-sig", "utf-16", "cp1252"):
        saved = text.replace("\n", "\r\n").encode(encoding)
        assert shown(saved, n_notices=encoding == "cp1252") == wanted


def test_a_lesson_folder_takes_any_case_and_spaces(tmp_path):
    (tmp_path / "My Week 1.MD").write_text(UPLOADS["lesson_file"][1], "utf-16")
    assert load_lessons(str(tmp_path), set(PAGES))["My Week 1"].title == "Café €"


@pytest.mark.parametrize(
    ("params", "limit"),
    [
        ({"ids": ".".join("1" * 2049)}, "2,049 generated tokens; the limit is 2,048"),
        ({"zero_heads": ",".join(["1.1"] * 10_001)}, "10,001 edits; the limit is 10,000"),
        ({"messages": "[" * 100_000}, "more than 64 levels"),
        ({"prompt": " a" * 2049}, "2,049 tokens long; the limit is 2,048"),
        ({"prompt": "a" * 2**21}, "2,097,152 bytes; the limit is 1 MB"),
    ],
)
def test_a_link_past_a_limit_is_told_which(screens, params, limit):
    (message,) = screens("tokens", **params).messages
    assert limit in message


def test_a_changed_text_is_pointed_out_on_every_page(screens):
    (banner,) = screens("logits", prompt="a\x04b").all("edited")
    assert "tokenizer dropped or changed" in banner.text
    assert "dropped ‹U+0004›" in screens("tokens", prompt="ab " * 500 + "\x04c").finding
    assert screens("logits", prompt="שלום e\u0301 👩\u200d💻\x1b\u202e").all("edited") == []


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("kind", ["tensors", "report"])
def test_an_export_onto_a_full_disk_keeps_the_page(screens, tiny, kind):
    path = downloads.path_of(kind)
    unfinished = path.with_name(f".{path.name}.{os.getpid()}.part")
    (unfinished if kind == "tensors" else path).symlink_to("/dev/full")
    screen = screens("ffn", model=tiny, open="export", prepare=kind, file=kind)
    assert "No space left on device" in screen.messages[0]
    assert screen.figures


def overwrite_some_bytes(folder):
    with (folder / "model.safetensors").open("r+b") as file:
        file.seek(-100, 2)
        file.write(b"\xff" * 16)


def drop_a_tensor(folder):
    tensors = safetensors.torch.load((folder / "model.safetensors").read_bytes())
    del tensors["model.norm.weight"]
    safetensors.torch.save_file(tensors, folder / "model.safetensors")


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda f: (f / "config.json").unlink(), "no config.json"),
        (lambda f: (f / "config.json").write_text("{}"), "no model_type"),
        (lambda f: (f / "config.json").write_text("<html>"), "not JSON"),
        (lambda f: change_config(f, model_type="mamba"), 'architecture "mamba" is not supported'),
        (lambda f: change_config(f, hidden_act="mish"), "hidden_act"),
        (
            lambda f: change_config(f, rope_parameters={"rope_type": "dynamic", "factor": 2.0}),
            "rope_type",
        ),
        (lambda f: change_config(f, quantization_config={"bits": 4}), "quantization_config"),
        (lambda f: change_config(f, intermediate_size=51), "do not fit"),
        (lambda f: (f / "model.safetensors").rename(f / "pytorch_model.bin"), "safetensors only"),
        (lambda f: (f / "model.safetensors").write_bytes(b"half a download"), "damaged"),
        (drop_a_tensor, "lack the tensor model.norm.weight"),
        (overwrite_some_bytes, "damaged: .* values that are not numbers"),
        (lambda f: (f / "tokenizer.json").write_text("{"), "tokenizer of .* is damaged"),
    ],
)
def test_a_folder_that_is_no_model_names_its_fault(tiny, tmp_path, spoil, cause):
    folder = shutil.copytree(tiny, tmp_path / "model")
    spoil(folder)
    with pytest.raises(InputError, match=cause):
        _ = Workbench("cpu").open(Run(str(folder))).tokens


def test_without_consent_only_cached_models_open(tiny, bench):
    assert ModelFiles(SMOL, allowed=()).weights().is_dir()
    for name in (tiny, "someone/not-here"):
        with pytest.raises(ConsentNeededError):
            ModelFiles(name, allowed=()).config()
