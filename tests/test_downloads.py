"""Fetching models from a stand-in for the hub, and what can go wrong on the way."""

import hashlib
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download

from inference import InputError, Message, Run, Workbench
from inference.analyses.tokens import splits
from inference.base import progress
from inference.base.errors import ConsentNeededError
from inference.loading.hub import ModelFiles
from inference.loading.shelf import Shelf
from inference.loading.snapshots import cache_folder
from tests.driving import ROOT
from tests.tiny_models import change_config
from tokenwalk import cli
from ui.state.presets import TOKENIZERS

pytestmark = pytest.mark.slow


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """A stand-in for huggingface.co on loopback: it serves a folder, and refuses all else."""
    from huggingface_hub import constants

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            *_, revision, name = self.path.split("/")
            commit = self.server.main if revision == "main" else revision
            file = self.server.earlier.get(commit, self.server.folder) / name
            body = file.read_bytes() if file.is_file() else b""
            self.server.asked.append(file.name)
            self.send_response(200 if body else self.server.status)
            self.send_header("X-Error-Code", "" if body else self.server.code)
            self.send_header("X-Repo-Commit", commit)
            self.send_header("ETag", f'"{hashlib.sha256(body).hexdigest()}"')
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            return body

        def do_GET(self):
            body = self.do_HEAD()
            self.wfile.write(body[:1000] if self.server.asked[-1] == self.server.cut else body)

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    server.folder, server.asked, server.status, server.code = tmp_path / "none", [], 404, ""
    server.main, server.earlier = "0" * 40, {}  # the folder of each earlier commit
    server.cut = None  # a file whose download breaks off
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
    with pytest.raises(ConsentNeededError, match=r"of 14\.3 MB, and needs 14\.3 MB") as asked:
        bench.loaded("someone/tiny")
    assert not bench.files("someone/tiny").is_on_disk()
    bench.allowed = {asked.value.key}
    assert bench.loaded("someone/tiny").info.n_layers == 3


def test_a_prompt_past_the_limit_is_refused_before_the_weights_are_fetched(hub, tiny):
    hub.folder, bench = Path(tiny), Workbench("cpu")
    with pytest.raises(InputError, match="2,000,000 bytes; the limit is 1 MB"):
        _ = bench.open(Run("someone/tiny", "a" * 2_000_000)).ids
    assert hub.asked == []
    with pytest.raises(InputError, match="301 tokens long; the context window holds 300"):
        _ = bench.open(Run("someone/tiny", " a" * 301)).ids
    assert "model.safetensors" not in hub.asked


def test_a_download_that_is_cut_off_leaves_nothing_half(hub, tiny, monkeypatch, open_run):
    monkeypatch.setattr("huggingface_hub.file_download.time.sleep", lambda _: None)
    hub.folder, hub.cut = Path(tiny), "model.safetensors"
    with pytest.raises(InputError, match="download of someone/tiny was cut off"):
        Workbench("cpu").loaded("someone/tiny")
    assert not ModelFiles("someone/tiny").is_on_disk()
    hub.cut = None
    logits = Workbench("cpu").open(Run("someone/tiny")).trace.logits()
    assert logits.equal(open_run(tiny).trace.logits())


def test_damaged_weights_in_the_cache_say_how_to_replace_them(hub, tiny):
    hub.folder = Path(tiny)
    ModelFiles("someone/tiny").tokenizer()
    os.truncate(ModelFiles("someone/tiny").weights() / "model.safetensors", 100_000)
    with pytest.raises(InputError, match=r"damaged.*hf cache rm model/someone/tiny"):
        Workbench("cpu").loaded("someone/tiny")


@pytest.mark.skipif(sys.platform != "linux", reason="mounts a small disk")
def test_a_full_disk_is_named(hub, tiny, tmp_path):
    """A disk of 1 MB. Where none may be mounted, a limit on a file's size fails the write."""
    hub.folder = Path(tiny)
    shell, small = ["unshare", "-rm", "sh", "-c"], 'mount -t tmpfs -o size=1m none "$HF_HUB_CACHE"'
    place = {"HF_HUB_CACHE": str(tmp_path), "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}"}
    options = {"env": os.environ | place, "cwd": ROOT, "capture_output": True, "text": True}
    cause = "No space left on device"
    if not shutil.which("unshare") or subprocess.run([*shell, small], **options).returncode:
        shell, small, cause = ["sh", "-c"], "ulimit -f 1024", "File too large"
    code = "from inference.loading.hub import ModelFiles; ModelFiles('someone/tiny').weights()"
    done = subprocess.run([*shell, f'{small} && "$0" -c "$1"', sys.executable, code], **options)
    assert done.stderr.endswith(f"Cannot save someone/tiny to the model cache: {cause}.\n")


def test_after_fetch_a_class_asks_the_hub_nothing(hub, tiny, capsys):
    hub.folder = Path(tiny)
    assert cli.main(["fetch", "--model", "someone/tiny", "--no-beyond"]) == 0
    assert "serve --classroom --model someone/tiny" in capsys.readouterr().out
    hub.asked.clear()
    for shelf in (None, Shelf.of(["someone/tiny"], TOKENIZERS)):
        walk = Workbench("cpu", shelf=shelf).open(Run("someone/tiny"))
        assert walk.trace.logits().isfinite().all()
        assert [len(split.tokens) for split in splits(walk, "The cat", TOKENIZERS)] == [2, 2, 2]
    assert hub.asked == []


def commit(hub, folder, **fields):
    """The owner changes the model."""
    hub.earlier[hub.main] = hub.folder
    hub.folder, hub.main = shutil.copytree(hub.folder, folder), str(len(hub.earlier)) * 40
    change_config(hub.folder, **fields)


def opened_offline(hub):
    hub.asked.clear()
    walk = Workbench("cpu").open(Run("someone/tiny", messages=(Message("user", "Hi"),)))
    assert (walk.trace.logits().isfinite().all(), hub.asked) == (True, [])
    return walk.window


def test_a_commit_upstream_never_splits_a_model(hub, tiny, tmp_path):
    hub.folder = Path(tiny)
    ModelFiles("someone/tiny").tokenizer()
    commit(hub, tmp_path / "second", max_position_embeddings=200)
    assert Workbench("cpu").loaded("someone/tiny").info.window == 200
    commit(hub, tmp_path / "third", max_position_embeddings=100)
    hf_hub_download("someone/tiny", "config.json")  # another tool moves refs/main
    assert opened_offline(hub) == 200
    for file in os.listdir(tiny):
        hf_hub_download("someone/tiny", file)
    ModelFiles("someone/tiny").tokenizer()
    assert opened_offline(hub) == 100


def test_another_branch_is_not_taken_for_the_model(hub, tiny):
    hub.folder = Path(tiny)
    for file in os.listdir(tiny):
        hf_hub_download("someone/tiny", file, revision="a" * 40)
    (refs := cache_folder("someone/tiny") / "refs").mkdir(exist_ok=True)
    (refs / "step1000").write_text("a" * 40)
    assert ModelFiles("someone/tiny").weights().name == hub.main


@pytest.mark.parametrize("cached", [[], ["config.json", "model.safetensors"]])
def test_fetch_completes_what_another_tool_has_cached(hub, tiny, tmp_path, monkeypatch, cached):
    monkeypatch.setattr("ui.state.presets.TOKENIZERS", ())
    hub.folder = Path(tiny)
    for file in ("tokenizer.json", *cached):
        hf_hub_download("someone/tiny", file)
    commit(hub, tmp_path / "second", max_position_embeddings=200)
    assert cli.main(["fetch", "--model", "someone/tiny", "--no-beyond"]) == 0
    assert opened_offline(hub) == (300 if cached else 200)


def test_fetch_goes_on_past_a_failure_and_says_which(hub, capsys):
    assert cli.main(["fetch", "--model", "someone/absent"]) == 2
    said = capsys.readouterr()
    assert said.out.count("failed") == 7
    assert "someone/absent was not found" in said.err


def test_a_class_downloads_nothing(hub, tiny):
    hub.folder = Path(tiny)
    bench = Workbench("cpu", shelf=Shelf.of([tiny], TOKENIZERS))
    for name in ("someone/tiny", tiny, "/etc", TOKENIZERS[0]):
        with pytest.raises(InputError, match="This server does not have"):
            _ = bench.open(Run(name)).ids
    (split,) = splits(bench.open(Run(Path(tiny).name)), "cat", TOKENIZERS[:1])
    assert "tokenwalk fetch" in split.problem
    assert hub.asked == []
