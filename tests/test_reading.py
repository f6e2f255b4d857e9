"""Files, numbers and model names as people really bring them."""

import hashlib
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import safetensors.torch

from inference import InputError, Run, Workbench, progress
from inference.errors import ConsentNeededError
from inference.loading.hub import ModelFiles, tidy_name
from inference.reading import parse_number, read_file
from tests.support import GPT2, SMOL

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


def change_config(folder, **fields):
    file = folder / "config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | fields))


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
        (drop_a_tensor, "lack 1 tensors"),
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


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """A stand-in for huggingface.co on loopback: it serves a folder, and refuses all else."""
    from huggingface_hub import constants

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            file = self.server.folder / self.path.rpartition("/")[2]
            body = file.read_bytes() if file.is_file() else b""
            self.server.asked.append(file.name)
            self.send_response(200 if body else self.server.status)
            self.send_header("X-Error-Code", "" if body else self.server.code)
            self.send_header("X-Repo-Commit", "0" * 40)
            self.send_header("ETag", f'"{hashlib.sha256(body).hexdigest()}"')
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            return body

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    server.folder, server.asked, server.status, server.code = tmp_path / "none", [], 404, ""
    address = f"http://127.0.0.1:{server.server_port}"
    monkeypatch.setattr(constants, "ENDPOINT", address)
    monkeypatch.setattr(
        constants,
        "HUGGINGFACE_CO_URL_TEMPLATE",
        address + "/{repo_id}/resolve/{revision}/{filename}",
    )
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    yield server
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize(
    ("status", "code", "cause"),
    [
        (404, "RepoNotFound", "was not found"),
        (401, "RepoNotFound", "was not found"),
        (403, "", "was not found"),
        (401, "GatedRepo", "hf auth login"),
    ],
)
def test_the_hubs_refusals_are_explained(hub, status, code, cause):
    hub.status, hub.code = status, code
    with pytest.raises(InputError, match=cause):
        ModelFiles("someone/something").config()


@pytest.mark.parametrize("code", ["EntryNotFound", ""], ids=["the hub", "a mirror"])
def test_a_first_download_shows_progress_and_a_second_start_needs_no_network(hub, tiny, code):
    hub.folder, hub.code, heard = Path(tiny), code, []
    with progress.listening(lambda doing, fraction: heard.append((doing, fraction))):
        assert Workbench("cpu").open(Run("someone/tiny")).info.n_layers == 3
    assert any("model.safetensors" in doing and fraction == 1 for doing, fraction in heard)
    hub.asked.clear()
    assert len(Workbench("cpu").open(Run("someone/tiny")).tokens) == 5
    assert hub.asked == []


def test_an_unsupported_model_is_refused_before_its_weights_are_fetched(hub, tiny, tmp_path):
    hub.folder = shutil.copytree(tiny, tmp_path / "model")
    change_config(hub.folder, hidden_act="mish")
    with pytest.raises(InputError, match="hidden_act"):
        _ = Workbench("cpu").open(Run("someone/tiny")).info
    assert set(hub.asked) == {"config.json"}


def test_the_sizes_are_shown_before_weights_are_downloaded(hub, tiny):
    hub.folder, bench = Path(tiny), Workbench("cpu")
    bench.allowed = {"someone/tiny"}
    with pytest.raises(ConsentNeededError, match="download of 14 MB, and needs 14 MB") as asked:
        bench.loaded("someone/tiny")
    assert not bench.files("someone/tiny").is_on_disk()
    bench.allowed = {asked.value.key}
    assert bench.loaded("someone/tiny").info.n_layers == 3
