"""Imports point one way. The rules are under [tool.importlinter] in pyproject.toml."""

import re
import subprocess
import sys
from graphlib import TopologicalSorter

import grimp

from tests.driving import ROOT
from ui import WEB


def test_imports_point_one_way():
    program = "from importlinter.cli import lint_imports as lint; exit(lint(no_cache=True))"
    done = subprocess.run(
        [sys.executable, "-X", "utf8", "-c", program], cwd=ROOT, capture_output=True
    )
    assert done.returncode == 0, done.stdout.decode()


def test_the_code_has_no_import_circle_even_for_types():
    graph = grimp.build_graph("inference", "pages", "ui", "viz", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    assert "ui.state.texts.library" in imports["ui.state.page_visit"]  # behind TYPE_CHECKING
    TopologicalSorter(imports).prepare()


def test_the_scripts_have_no_import_circle_even_when_loaded_later():
    named = re.compile(r'(?:from |import\()"(\.[^"]+)"')
    imports = {
        file: {(file.parent / name).resolve() for name in named.findall(file.read_text("utf-8"))}
        for file in WEB.resolve().rglob("*.js")
    }
    assert any(file.name == "room.js" for file in imports[WEB.resolve() / "main.js"])
    TopologicalSorter(imports).prepare()
