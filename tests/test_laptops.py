"""Installing and starting on machines unlike this one, as far as this one can show it."""

import logging
import os
import socket
import sysconfig
import threading
from types import SimpleNamespace

import pytest
import torch
from huggingface_hub.utils._xet_progress_reporting import XetDownloadProgressReporter
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

import start
from inference import Workbench
from inference.base import commands, progress
from inference.loading import device, download
from tests.support import Screens


@pytest.mark.parametrize(
    ("machine", "cause"),
    [
        (((3, 12), "linux", "aarch64", "2.36"), ""),
        (((3, 14), "macosx", "arm64", "15.1"), ""),
        (((3, 11), "win", "amd64", ""), ""),
        (((3, 9), "macosx", "arm64", "15.1"), "then run: python3.14 start.py"),
        (((3, 15), "win", "amd64", ""), "then run: py -3.14 start.py"),
        (((3, 12), "macosx", "x86_64", "14.0"), "Apple silicon"),
        (((3, 12), "macosx", "arm64", "13.6"), "macOS 14 or later"),
        (((3, 12), "win", "arm64", ""), "64-bit (amd64) Python"),
        (((3, 12), "linux", "armv7l", "2.36"), "no build for linux on armv7l"),
        (((3, 12), "linux", "x86_64", ""), "glibc 2.28"),
    ],
)
def test_a_machine_without_a_torch_wheel_is_told_before_installing(machine, cause):
    said = start.no_torch_because(*machine)
    assert (cause in said, bool(said)) == (True, bool(cause))
    assert start.no_torch_because((3, 11), *start.this_machine()) == ""


def test_uv_goes_first_and_chooses_torch_for_the_machine(monkeypatch):
    monkeypatch.setattr("shutil.which", lambda name: name)
    uv, pip = start.installers()
    assert (uv[0], uv[-1], pip[-2:]) == ("uv", "--torch-backend=auto", ["pip", "install"])
    monkeypatch.setattr("shutil.which", lambda _: None)
    assert start.installers() == [pip]


def test_windows_is_warned_of_its_path_limit():
    deep = r"C:\Users\someone\OneDrive - A University\Documents\Courses\tokenwalk-main"
    assert "260 characters" in start.path_warning(deep, False)
    assert start.path_warning(deep, True) == start.path_warning(r"C:\tokenwalk", False) == ""


def test_a_command_is_spelled_for_the_readers_terminal(monkeypatch, tmp_path):
    (folder := tmp_path / "my env").mkdir()
    (folder / "hf.exe").touch()
    monkeypatch.setattr(sysconfig, "get_path", lambda _: str(folder))
    monkeypatch.setattr(commands, "os", SimpleNamespace(name="nt", path=os.path))
    assert commands.command("hf", "auth", "login") == f'"{folder / "hf.exe"}" auth login'
    monkeypatch.setattr(commands, "os", SimpleNamespace(name="posix", path=os.path))
    assert commands.command("pip", "install", ".[lora]") == "pip install '.[lora]'"


def test_a_gpu_that_cannot_compute_is_passed_over_with_a_notice(tiny, monkeypatch, caplog):
    def fail(name):
        raise RuntimeError(f"no kernel image is available for execution on {name}")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    monkeypatch.setattr(device, "_compute_on", fail)
    monkeypatch.setattr(device, "FAULTS", {})
    screen = Screens(Workbench("auto"))("ffn", model=tiny)
    assert "no kernel image" in screen.all("notices")[0].text
    assert "runs on the CPU" in caplog.text
    assert screen.figures


def test_progress_moves_when_xet_reports_it_from_its_own_thread(monkeypatch, tmp_path):
    heard, has_heard = [], threading.Event()

    def listen(doing, fraction):
        heard.append(fraction)
        if fraction:
            has_heard.set()

    def with_xet(*_, revision, tqdm_class):
        options = {"reconstruction_desc": "", "log_level": logging.WARNING, "total": 1000}
        with XetDownloadProgressReporter(tqdm_class=tqdm_class, **options) as reporter:
            report = SimpleNamespace(
                total_bytes=1000,
                total_bytes_completed=0,  # it writes long after it receives
                total_transfer_bytes_completed=400,
                total_transfer_bytes_completion_rate=1,
            )
            threading.Thread(target=reporter.update_progress, args=(report,)).start()
            assert has_heard.wait(30)
        return tmp_path

    monkeypatch.setattr("huggingface_hub.hf_hub_download", with_xet)
    monkeypatch.setattr(download, "size_of", lambda *_: 1000)
    with progress.listening(listen):
        assert download.download("someone/tiny", "model.safetensors", "a" * 40) == tmp_path
    assert 0.4 in heard


@pytest.mark.slow
def test_on_loopback_another_host_name_is_refused(server):
    def connect_as(name):
        address = f"ws://{name}:{server.port}/_stcore/stream"
        loopback = socket.create_connection(("127.0.0.1", server.port))
        with connect(address, sock=loopback, subprotocols=["streamlit"], proxy=None) as opened:
            return opened.response.status_code

    assert connect_as("localhost") == 101
    with pytest.raises(InvalidStatus, match="403"):
        connect_as("another.test")
