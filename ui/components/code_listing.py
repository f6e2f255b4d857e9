"""The readable code behind a page, read from the module that holds it."""

import ast
import textwrap
from functools import cache
from itertools import groupby
from pathlib import Path

from pygments.lexers import PythonLexer
from pygments.token import Comment, Keyword, Name, Number, String

import inference
from ui.components.widgets import note, stack
from ui.state.page_visit import Fold, Visit
from viz.markup import Node, el

WHAT_RAN = {
    "plain": "This is exactly the code that ran.",
    "fast": (
        "Faster code ran, which gives the same results as the code below: it fuses several"
        " steps into one, and lets visitors share a pass. To run exactly this code, start"
        " Tokenwalk with --backend plain."
    ),
}
_COLOURS = (
    (Comment, "muted"),
    (String.Doc, "muted"),
    (String, "value"),
    (Keyword, "attention"),
    (Name.Function, "query"),
    (Number, "key"),
)


def code_fold(*places: str) -> Fold:
    """Each place is a module under `inference` and a name in it: "model.block:Block.__call__"."""

    def build(visit: Visit) -> Node:
        return stack(note(WHAT_RAN[visit.engine.backend]), map(_listing, places))

    return Fold("code", "The code", build)


def source_of(place: str) -> str:
    """Read from the file and not by importing it, which would load torch into the app."""
    module, _, name = place.partition(":")
    text = (Path(inference.__file__).parent / f"{module.replace('.', '/')}.py").read_text("utf-8")
    node: ast.Module | ast.ClassDef | ast.FunctionDef = ast.parse(text)
    for part in name.split("."):
        definitions = (n for n in node.body if isinstance(n, ast.ClassDef | ast.FunctionDef))
        node = next(n for n in definitions if n.name == part)
    assert not isinstance(node, ast.Module)
    return textwrap.dedent("\n".join(text.splitlines()[node.lineno - 1 : node.end_lineno]))


@cache
def _listing(place: str) -> Node:
    module, _, name = place.partition(":")
    pieces = groupby(PythonLexer().get_tokens(source_of(place)), lambda piece: _colour(piece[0]))
    spans = [el(f"span.{colour}", "".join(text for _, text in same)) for colour, same in pieces]
    title = el("div.shape", f"inference/{module.replace('.', '/')}.py  ·  {name}")
    return el("div.code", title, el("pre", el("code", spans), tabindex=0))


def _colour(kind: object) -> str:
    return next((colour for family, colour in _COLOURS if kind in family), "")
