"""Give the glossary's terms their definitions, wherever a sentence uses them."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property

from ui.state.texts.guides import Term
from viz.markup import Node, el

_SKIPPED = {"svg", "figure", "pre", "code", "bdi", "button", "a", "label", "select", "textarea"}
_NOT_PROSE = {"live", "formula", "output", "turn", "message"}  # classes


class Glossary:
    def __init__(self, terms: Mapping[str, Term]) -> None:
        self.terms = terms

    def marked(self, node: Node) -> Node:
        """Each term's first use in this piece of a screen, and every use that the writer marked."""
        return self._marked(node, set(), False)

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        forms = [form for form, term in self.terms.items() if not term.is_ambiguous]
        either = "|".join(map(re.escape, sorted(forms, key=len, reverse=True))) or "(?!)"
        return re.compile(rf"(?<![\w-])({either})(?![\w-])", re.IGNORECASE)

    def _marked(self, node: Node, seen: set[str], in_sentence: bool) -> Node:
        if "no-definitions" in node.attributes.get("class", "").split() or node.tag == "math":
            return node
        if name := node.attributes.get("data-term"):
            term = self.terms.get(name.lower())
            seen |= {term.name} if term else set()
            return _defined(node, term) if term else node
        if node.tag in _SKIPPED or _NOT_PROSE & set(node.attributes.get("class", "").split()):
            return node
        in_sentence |= node.tag == "p"
        children: list[Node | str] = []
        for child in node.children:
            if isinstance(child, Node):
                children.append(self._marked(child, seen, in_sentence))
            else:
                children += self._split(child, seen) if in_sentence else [child]
        return Node(node.tag, node.attributes, tuple(children))

    def _split(self, text: str, seen: set[str]) -> Iterator[Node | str]:
        start = 0
        for found in self._pattern.finditer(text):
            term = self.terms.get(found[1].lower())
            if term and term.name not in seen:
                seen.add(term.name)
                yield text[start : found.start()]
                yield _defined(el("span.term", found[1], data_term=term.name), term)
                start = found.end()
        yield text[start:]


def _defined(node: Node, term: Term) -> Node:
    """ui/web/terms.js shows the description on hover, focus and touch."""
    more = {"data-term": term.name, "aria-description": term.definition, "tabindex": 0}
    return replace(node, attributes=node.attributes | more)
