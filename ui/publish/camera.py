"""Takes one view from the live site, with every form that its guide or lesson card can have."""

import json
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from inference.engine import Engine
from ui.host.site import Reply, Site
from ui.host.streamlit_component import encode
from ui.publish import answers
from ui.state.browser_store import BrowserStore
from ui.state.demonstration import without_own
from ui.state.launch import Launch
from ui.state.link import TYPED_OVER, Params, params_after
from ui.state.page_visit import Menu, Page, Slide, Visit
from viz.markup import Go, Node, go
from viz.wire import to_json

VISITOR = "publisher"
Change = tuple[tuple[int, ...], Node | str]  # the way from the root to a node, and its replacement


@dataclass
class View:
    page: Page
    params: Params  # as the site tidied them
    reply: Reply
    variants: dict[str, list[Change]] = field(default_factory=dict)
    marking: dict[str, Any] | None = None

    @property
    def messages(self) -> list[str]:
        return [x.text for x in self.reply.screen.descendants() if _is(x, "role", "alert")]

    def nodes(self) -> Iterator[Node]:
        """Those of the screen and of all of its variants."""
        changed = (new for changes in self.variants.values() for _, new in changes)
        for root in (self.reply.screen, *changed):
            if isinstance(root, Node):
                yield root
                yield from root.descendants()

    def as_json(self) -> bytes:
        rest = to_json({"variants": self.variants, "marking": self.marking})
        return b'{"reply":' + encode(self.reply, self.page, {}) + b"," + rest[1:].encode()


class TooSlowError(Exception):
    """The view was not ready in the time that it was given."""


class Camera:
    def __init__(self, menu: Menu, engine: Engine, launch: Launch) -> None:
        self._slide: Slide | None = None
        self._reuses_slide = False
        held = {name: tuple(map(self._holding, pages)) for name, pages in menu.items()}
        self.site = Site(held, engine, launch)

    def settle(self, path: str, asked: Params, deadline: float) -> View:
        """The view that a link leads to, once the engine has answered and the tokens are drawn."""
        self._reuses_slide = False
        page = self.site.pages[path]
        reply = self._finished(page, asked, {}, deadline)
        return View(page, reply.params or asked, reply)

    def add_variants(self, view: View, opening: Params, deadline: float) -> None:
        """Of the view that was settled last. Answers are marked on `opening`, a step's own view."""
        self._reuses_slide = True
        wanted: dict[str, tuple[Params, Params]] = {}  # further parameters, and what is stored
        if question := answers.question_of(self.site, view.params, opening):
            view.marking = question.marking
            wanted = {f"answer={x}": ({}, question.stored(x)) for x in question.examples}
        elif "lesson_step" not in view.params:
            cards = range(1, len(self.site.guides.cards.get(view.page.path, ())))
            wanted = {f"card={at}": ({"card": str(at)}, {}) for at in cards}
        for name, (more, stored) in wanted.items():
            screen = self._finished(view.page, view.params | more, stored, deadline).screen
            view.variants[name] = list(_changes(view.reply.screen, screen))

    def _finished(self, page: Page, params: Params, stored: Params, deadline: float) -> Reply:
        while True:
            reply = self.site.respond(page, params, VISITOR, browser=BrowserStore(stored))
            if not reply.next_step or reply.next_step[0] != go():
                return reply
            if time.monotonic() > deadline:
                self.site.engine.withdraw(VISITOR)
                raise TooSlowError
            params = reply.params or params
            time.sleep(reply.next_step[1])

    def _holding(self, page: Page) -> Page:
        """The same page, which draws its picture only once for all variants of a view."""

        def show(visit: Visit) -> Slide:
            if not self._reuses_slide or self._slide is None:
                self._slide = None
                self._slide = page.show(visit)
            return self._slide

        return replace(page, show=show)


def after(view: View, action: Go) -> tuple[str, Params]:
    """Where an action leads. The browser takes care of the parameters that are left out."""
    path = view.page.path if action.page is None else action.page
    params = params_after(view.params, action, path == view.page.path, view.page.lasting_options)
    return path, recorded_part(path, params)


def recorded_part(path: str, params: Mapping[str, str]) -> Params:
    """As `recordedPart` in ui/web/published/catalogue.js has it."""
    left_out = {"card", "present", "dropped", "rewrite", "given", "given_for", TYPED_OVER}
    if path != "lessons" and "lesson_step" not in params:
        left_out.add("lesson")
    return {name: params[name] for name in sorted(without_own(params)) if name not in left_out}


def action_of(node: Node, attribute: str = "data-go") -> Go:
    return Go(**json.loads(node.attributes.get(attribute, '{"params": {}}')))


def _is(node: Node, attribute: str, value: str) -> bool:
    return bool(node.attributes.get(attribute) == value)


def _changes(old: Node | str, new: Node | str, way: tuple[int, ...] = ()) -> Iterator[Change]:
    if old is new or (isinstance(old, str) and old == new):
        return
    if isinstance(old, Node) and isinstance(new, Node) and _have_one_shape(old, new):
        for at, pair in enumerate(zip(old.children, new.children, strict=True)):
            yield from _changes(*pair, (*way, at))
    else:
        yield way, new


def _have_one_shape(a: Node, b: Node) -> bool:
    if (a.tag, len(a.children)) != (b.tag, len(b.children)):
        return False
    if a.attributes is b.attributes:
        return True
    holds_data = a.attributes.keys() & {"figure", "live", "table"}
    return not holds_data and a.attributes == b.attributes
