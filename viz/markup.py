"""A tree of HTML or SVG elements. Text in it is only ever text: no markup is parsed anywhere."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

Child: TypeAlias = "Node | str | Iterable[Child] | None"


@dataclass(frozen=True)
class Go:
    """What a click does: change parameters of the link (None removes one), and maybe the page."""

    params: dict[str, str | None]
    page: str | None = None
    allow: str | None = None  # a model that this click agrees to download or open
    reveal: str | None = None  # a fold to scroll to
    fresh: bool | None = None  # drop the page's own options, even if the page stays the same
    forgets: bool | None = None  # a new text or model: drop the options that point into the old
    demo: Literal["start", "end", "keep"] | None = None  # see ui/state/demonstration.py

    def as_json(self) -> str:
        return json.dumps({name: value for name, value in vars(self).items() if value is not None})

    def __or__(self, other: "Go") -> "Go":
        page = self.page if other.page is None else other.page
        both = self.params | other.params
        return Go(
            both,
            page,
            other.allow or self.allow,
            other.reveal or self.reveal,
            other.fresh or self.fresh,
            other.forgets or self.forgets,
            other.demo or self.demo,
        )


def go(page: str | None = None, **params: object) -> Go:
    return Go({name: None if v is None else str(v) for name, v in params.items()}, page)


@dataclass(frozen=True)
class Node:
    tag: str
    attributes: dict[str, Any]
    children: tuple["Node | str", ...]

    @property
    def text(self) -> str:
        if self.tag == "style":
            return ""
        return "".join(child if isinstance(child, str) else child.text for child in self.children)

    def descendants(self) -> Iterator["Node"]:
        for child in self.children:
            if isinstance(child, Node):
                yield child
                yield from child.descendants()


def el(selector: str, *children: Child, **attributes: Any) -> Node:
    """`el("p.note", "Hello", aria_label="x")`. None and False leave an attribute out."""
    tag, *classes = selector.split(".")
    kept = {"class": " ".join(filter(None, classes))} if classes else {}
    for name, value in attributes.items():
        if isinstance(value, Go):
            kept[f"data-{name}"] = value.as_json()
        elif value is not None and value is not False:
            kept[name.rstrip("_").replace("_", "-")] = value
    return Node(tag, kept, tuple(_flattened(children, [])))


def _flattened(children: Iterable[Child], flat: list[Node | str]) -> list[Node | str]:
    for child in children:
        if isinstance(child, (Node, str)):  # a union would be built anew for every child
            flat.append(child)
        elif child is not None:
            _flattened(child, flat)
    return flat
