"""The text of a version 3 lesson, as nodes. HTML, links and pictures in it stay plain text."""

import html
from collections.abc import Callable, Iterator
from functools import lru_cache
from xml.etree.ElementTree import Element

from latex2mathml.converter import convert_to_element
from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode
from mdit_py_plugins.dollarmath import dollarmath_plugin

from inference import InputError
from inference.base.errors import quoted
from viz.markup import Child, Node, el

LONGEST_MATHS = 2000  # characters
# With these options, "$2 an hour and $3 a day" is no maths.
_PARSER = (
    MarkdownIt("zero", {"maxNesting": 12})
    .enable(["list", "fence", "blockquote", "table", "backticks", "emphasis", "escape", "newline"])
    .use(dollarmath_plugin, allow_labels=False, allow_space=False, allow_digits=False)
)
_MATHS = {
    *("math", "mrow", "mi", "mn", "mo", "mtext", "mspace", "mfrac", "msqrt", "mroot", "msub"),
    *("msup", "msubsup", "munder", "mover", "munderover", "mtable", "mtr", "mtd", "mstyle"),
}
_MATHS_SETTINGS = {"display", "displaystyle", "mathvariant", "stretchy", "accent", "linethickness"}
Words = Callable[[str], Child]  # plain text, with its facts and terms filled in


def blocks(text: str, words: Words) -> list[Child]:
    return [_node(child, words) for child in SyntaxTreeNode(_PARSER.parse(text)).children]


def inline(text: str, words: Words) -> list[Child]:
    return [_node(child, words) for child in SyntaxTreeNode(_PARSER.parseInline(text)).children]


def _node(part: SyntaxTreeNode, words: Words) -> Child:
    children = [_node(child, words) for child in part.children]
    match part.type:
        case "text":
            return words(part.content)
        case "softbreak":
            return " "
        case "inline":
            return children
        case "code_inline":
            return el("code", part.content)
        case "fence":
            return el("pre", el("code", part.content.rstrip("\n")), tabindex=0)
        case "math_inline" | "math_block":
            return _maths(part.content, part.type.removeprefix("math_"))
        case "strong":
            return el("b", children)
        case _:
            return el(part.tag, children, start=part.attrs.get("start"))


@lru_cache(256)
def _maths(latex: str, display: str) -> Node:
    try:
        if len(latex) <= LONGEST_MATHS:
            return next(_mathml(convert_to_element(latex, display=display)))
    except Exception:  # the converter has many errors, with no common base
        pass
    raise InputError(f"The maths {quoted(latex)} is too long, or is no LaTeX that we can draw.")


def _mathml(element: Element) -> Iterator[Node]:
    children = [node for child in element for node in _mathml(child)]
    if element.tag not in _MATHS:
        yield from children
        return
    settings = {name: x for name, x in element.attrib.items() if name in _MATHS_SETTINGS}
    yield el(element.tag, html.unescape(element.text or "") or None, children, **settings)
