"""Starting, stopping and installing the app."""

import json
import shutil
import site
import socket
import subprocess
import sys
import sysconfig
import venv

import pytest

from pages import PAGES
from tests.driving import ROOT, Server, free_port
from tests.support import mostly_large
from tokenwalk import cli

pytestmark = pytest.mark.slow


def test_no_network_on_first_start(tab, tmp_path, tiny):
    nowhere = {"HF_HUB_CACHE": str(tmp_path), "HF_ENDPOINT": f"http://127.0.0.1:{free_port()}"}
    with Server(**nowhere) as server:
        tab.url = server.url
        (message,) = tab.open(prompt="My own words").messages
        assert "cannot be reached" in message
        tab.page.locator("summary[title=Model]").click()
        tab.page.get_by_label("Another model").fill(tiny)
        assert tab.press("Enter").chips == ["My", "·own", "·words"]
    assert server.output.count("cannot be reached") == 1
    assert "Traceback" not in server.output


@pytest.mark.large
def test_streamlit_run_opens_a_cold_deep_link(tab, bench):
    command = (
        sys.executable,
        "-m",
        "streamlit",
        "run",
        "app.py",
        "--server.headless=true",
        "--server.port",
    )
    with Server(command=command) as server:
        tab.url = server.url
        assert tab.open("ffn", prompt="Hello", layer=3).text("h1") == PAGES["ffn"].question
        assert "in layer 3" in tab.text(".finding")


def test_a_taken_port_is_named(capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert cli.main(["--port", str(port)]) == 2
    assert f"port {port}" in capsys.readouterr().err


RELEASED_IMPORTS = """
from tokenwalk import inference, viz
from inference import Run, Workbench
from inference.session.workbench import Walk
assert (inference.Run, inference.session.workbench.Walk) == (Run, Walk) and viz.charts
assert "_app" in inference.__file__
"""
FROM_A_WHEEL = f"""
import sys, tokenwalk
model = tokenwalk.load()
walk = model.run("The cat sat on the")
assert walk.logits.shape == (len(walk.ids), 49152) and walk.tokens[1] == " cat"
assert walk["layers.3.attn_weights"].shape == (9, 5, 5) and walk.top(5)["text"][0] == " window"
assert walk.generate(20, temperature=0.7, seed=1).text
assert walk.plot.attention(layer=3, head=0).data and "/attention?" in walk.link("attention")
assert tokenwalk.size("Llama-3.1-8B")["parameters"] == 8_030_261_248
assert not {{"streamlit", "inference", "viz", "ui", "pages"}} & set(sys.modules)
{RELEASED_IMPORTS}"""


def run(*words, cwd):
    return subprocess.run(list(map(str, words)), cwd=cwd, check=True, stdout=subprocess.PIPE).stdout


@pytest.mark.parametrize("source", mostly_large(["wheel", "git"], "wheel"))
def test_installed_outside_the_checkout(tab, tiny, tmp_path, source):
    copy, home, elsewhere = tmp_path / "source", tmp_path / "environment", tmp_path / "else where"
    shutil.copytree(
        ROOT,
        copy,
        ignore=shutil.ignore_patterns(".git", ".venv", ".*_cache", "__pycache__", "node_modules"),
    )
    elsewhere.mkdir()
    venv.create(home)
    paths = sysconfig.get_paths("venv", {"base": home, "platbase": home})
    with open(f"{paths['purelib']}/dependencies.pth", "w") as file:  # spares installing torch again
        file.write("\n".join(site.getsitepackages()))
    pip = (f"{paths['scripts']}/python", "-m", "pip", "--quiet")
    plain = ("--no-deps", "--no-build-isolation")
    if source == "wheel":
        run(*pip, "wheel", *plain, "--wheel-dir", tmp_path, copy, cwd=elsewhere)
        target = next(tmp_path.glob("*.whl"))
    else:
        git = ("git", "-c", "user.name=test", "-c", "user.email=test@example.com")
        for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "test"]):
            run(*git, *words, cwd=copy)
        target = f"git+{copy.as_uri()}"
    run(*pip, "install", *plain, "--ignore-installed", target, cwd=elsewhere)
    copy.rename(tmp_path / "gone")

    program = elsewhere / "program.py"
    program.write_text(FROM_A_WHEEL if source == "wheel" else RELEASED_IMPORTS)
    run(pip[0], program, cwd=elsewhere)
    tokenwalk = f"{paths['scripts']}/tokenwalk"
    result = json.loads(
        run(tokenwalk, "trace", "The cat", "--model", tiny, "--json", cwd=elsewhere)
    )
    assert result["prompt_ids"] == [504, 2644]
    command = (tokenwalk, "serve", "--no-browser", "--port")
    with Server("--model", tiny, command=command, cwd=elsewhere) as server:
        tab.url = server.url
        assert "def attend(" in tab.open("attention", open="code").text(".code")
        assert tab.page.locator(".js-plotly-plot").count() == 1
