"""What a page is handed: the run, the focus, its own options, and a line to the engine."""

import base64
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar, TypeVarTuple

from inference import InputError, Run, Walk
from inference.analyses.outline import Outline, outline
from inference.analyses.stopwatch import Conditions, Stopwatch, measure
from inference.base.reading import decode_file
from inference.engine import Engine
from inference.model.info import ModelInfo
from inference.text.token import Token
from ui.state.browser_store import BrowserStore
from ui.state.common_options import AGAIN, HEAD, LAYER, TOKEN
from ui.state.demonstration import own_params
from ui.state.invitation import Invitation
from ui.state.link import TYPED_OVER, Params, typed_over, write_link
from ui.state.options import Choice, File, Option
from ui.state.own_property import own_property
from ui.state.presets import FIRST_LOOK
from ui.state.texts.guides import Guides
from ui.state.texts.library import Library
from ui.state.uploads import OwnUploads
from viz.markup import Child, Go, Node, go

R = TypeVar("R")
Arguments = TypeVarTuple("Arguments")
Facts = Mapping[str, object]  # each a text, a Node, a bool or a Go, or a function that gives one

REOPENED = "reopened"  # in the link until the view of a run file has been drawn
RECENT = 10 * 60  # seconds for which a measurement is shared
WAIT = 0.8  # seconds that a page waits for the engine before it shows progress instead
PER_VISITOR, LONGEST_WAIT = 0.2, 5.0  # in a crowd, drawing progress bars would slow the engine


def oldest_acceptable(again: str, now: float) -> float:
    """`again` is when the button *Measure again* was drawn, in hexadecimal microseconds."""
    try:
        seen = int(again, 16) / 1e6
    except (ValueError, OverflowError):
        seen = 0
    return max(now - RECENT, seen if seen <= now else 0)  # or every poll would measure again


class RedirectError(Exception):
    """Raised by a page that has turned an option into a change of the link."""

    def __init__(self, to: Go) -> None:
        self.to = to


@dataclass
class Visit:
    engine: Engine
    visitor: str
    run: Run
    library: Library
    options: Params  # every parameter that is not part of the run
    notices: list[str] = field(default_factory=list)
    patience: float = WAIT
    next_step: tuple[Go, float] | None = None  # where the browser goes by itself, after seconds
    started: float = field(default_factory=time.monotonic)
    invitation: Invitation | None = None  # in a classroom
    browser: BrowserStore = field(default_factory=BrowserStore)  # the person's own things
    guides: Guides | None = None
    uploads: OwnUploads = field(default_factory=OwnUploads)
    view: "View" = field(default_factory=lambda: NO_VIEW)  # the one on screen
    why_no_token: str | None = None  # a page sets it to switch off “Next token”

    def ask(self, question: Callable[[Walk, *Arguments], R], *arguments: *Arguments) -> R:
        return self.ask_about(self.run, question, *arguments)

    def ask_about(
        self, run: Run, question: Callable[[Walk, *Arguments], R], *arguments: *Arguments
    ) -> R:
        return self.engine.ask(question, run, *arguments, visitor=self.visitor, wait=self._wait())

    def _wait(self) -> float:
        patience = max(self.patience, min(LONGEST_WAIT, PER_VISITOR * self.engine.n_waiting))
        wait = max(0.3, self.started + patience - time.monotonic())
        return min(wait, 0.05) if self.engine.is_cold else wait

    def begin(self, run: Run, question: Callable[[Walk], object]) -> None:
        """Start on what will be asked in a moment. Questions begun together share their passes."""
        self.engine.begin(question, run, self.visitor)

    def label(self, name: str) -> str:
        """The words on a card's button, in the visitor's language."""
        return self.guides.labels[name] if self.guides else name

    def shows(self, action: Go) -> bool:
        """Whether this view is already what the action would make it."""
        link = write_link(self.run) | self.options
        return all(link.get(name) == value for name, value in action.params.items())

    @own_property
    def outline(self) -> Outline:
        return self.ask(outline)

    @property
    def info(self) -> ModelInfo:
        return self.outline.info

    @property
    def tokens(self) -> tuple[Token, ...]:
        return self.outline.tokens

    def labels(self, positions: Sequence[int]) -> list[str]:
        return [self.tokens[at].label for at in positions]

    @own_property
    def position(self) -> int:
        return self.read(TOKEN.below(len(self.tokens), len(self.tokens) - 1))

    @property
    def token(self) -> Token:
        return self.tokens[self.position]

    @own_property
    def layer(self) -> int:
        first, _ = FIRST_LOOK.get(self.run.model, (self.info.cached_layers[0], 0))
        return self.read(LAYER.below(self.info.n_layers, first))

    @own_property
    def head(self) -> int:
        """Layers may differ in their heads, and a change of layer should not be an error."""
        most = max(layer.n_heads for layer in self.info.layers)
        head = self.read(HEAD.below(most, FIRST_LOOK.get(self.run.model, (0, 0))[1]))
        return min(head, self.info.layers[self.layer].n_heads - 1)

    @property
    def is_linear(self) -> bool:
        return self.info.layers[self.layer].linear

    def may_open(self, model: str) -> bool:
        """A shared server has only the models that were named at start."""
        return self.engine.shelf is None or model in self.engine.shelf.models

    def measure(
        self, run: Run, question: Callable[[Walk, Stopwatch, *Arguments], R], *arguments: *Arguments
    ) -> tuple[R, Conditions]:
        """A recent measurement, which others may have asked for too."""
        self.patience = max(self.patience, 1.5)  # each update of the progress bar disturbs it
        since, wait = oldest_acceptable(self.read(AGAIN), time.time()), self._wait()
        ask: Callable[..., tuple[R, Conditions]] = self.engine.ask
        found, taken = ask(
            measure, run, question, *arguments, visitor=self.visitor, wait=wait, newer_than=since
        )
        if self.options.pop(REOPENED, None):
            self.notices.append(
                f"A run file holds no timings. These were measured at {taken.when}, so they may"
                " differ from those that you saw when you saved it."
            )
        return found, taken

    def measure_again(self) -> Go:
        return go(again=f"{time.time_ns() // 1000:x}")

    def read(self, option: Option[R]) -> R:
        """Its value in the link, or its default. A value that it refuses is reported."""
        if not self.has(option):
            return option.default
        try:
            return option.parse(self.options[option.name])
        except InputError as error:
            self.refuse(option.name, str(error))
        value = self.read(option)
        if option.allows(value) and (shown := option.format(value)):
            self.notices[-1] += f" Showing {shown} instead."
        return value

    def has(self, option: Option[Any]) -> bool:
        return option.is_given(self.options.get(option.name))

    def take(self, option: Option[R]) -> R | None:
        """For a request that is carried out once: read it, and remove it from the link."""
        text = self.options.pop(option.name, None)
        try:
            return option.parse(text) if text is not None and option.is_given(text) else None
        except InputError as error:
            self.notices.append(str(error))
            return None

    def drop(self, *options: Option[Any]) -> None:
        for option in options:
            self.options.pop(option.name, None)

    def read_file(self, option: File) -> str | None:
        """The text of a file that was just chosen. It does not stay in the link."""
        data = self.options.pop(option.name, None)
        if data is None:
            return None
        try:
            return decode_file(base64.b64decode(data), option.label, self.notices.append)
        except ValueError as error:
            self.notices.append(str(error))
            return None

    def refuse(self, name: str, why: str) -> None:
        """Report a value. If it was just typed over a good one, that one comes back."""
        self.options.pop(name, None)
        if earlier := typed_over(self.options, name):
            del self.options[TYPED_OVER]
            self.options[name] = earlier
        self.notices.append(why)


@dataclass(frozen=True)
class Fold:
    """A section below the picture. It is computed only while it is open."""

    name: str
    title: str
    build: Callable[[Visit], Node]


@dataclass(frozen=True)
class Slide:
    """What a page shows without scrolling."""

    lede: Child
    picture: Node
    finding: Node  # one sentence computed from this run
    tries: Sequence[Node | None]
    facts: Facts = field(default_factory=dict)  # for the guide, from the values in the picture
    way_in: Node | None = None  # the loudest button, on the guide's first card


@dataclass(frozen=True)
class View:
    """One of a page's pictures. The site gives it a tab."""

    name: str  # in the link, as `view`
    title: str
    show: Callable[[Visit], Slide]
    why_not: Callable[[Visit], str | None] = lambda _: None  # why this run cannot have it
    is_slow: bool = False  # it measures, or runs the model many times


def show_view(visit: Visit) -> Slide:
    """The `show` of a page that adds nothing to its views."""
    return visit.view.show(visit)


NO_VIEW: View = View("", "", show_view)


@dataclass(frozen=True)
class Page:
    path: str
    name: str
    question: str
    show: Callable[[Visit], Slide]  # with views: `show_view`, or a function that calls it
    folds: Sequence[Fold] = ()
    pickers: Sequence[str] = ()  # "layer", "head"
    open_at_first: str = ""  # names of folds
    views: Sequence[View] = ()
    options: Sequence[Option[Any]] = ()
    first_view: Callable[[Visit], str] | None = None  # where it is not always `views[0]`
    uses_run: bool = True  # if not, the prompt bar is hidden

    @property
    def lasting_options(self) -> tuple[str, ...]:
        own = (option.name for option in self.options if option.lasting)
        return ("view", "step", "open", "card", *own)

    @property
    def view_links(self) -> list[Params]:
        """The parameters that open each view. A page without views has one picture."""
        return [{"view": view.name} for view in self.views] or [{}]

    def slide(self, visit: Visit) -> Slide:
        """Draw the view that the link names."""
        if not self.views:
            return self.show(visit)
        visit.view = self._chosen_view(visit)
        slide = self.show(visit)
        return replace(slide, facts={f"shows_{visit.view.name}": True, **slide.facts})

    def leading_to(self, other: "Page", params: Params) -> Go:
        """A click that opens another page, and takes along the options that the two share."""
        own = own_params(params) or params
        names = (x.name for x in self.options if x.shared and x in other.options)
        shared: dict[str, str | None] = {name: own[name] for name in names if name in own}
        return Go(shared, other.path, demo="end") if shared else go(other.path)

    def to_view(self, view: View) -> Go:
        dropped = dict.fromkeys(option.name for option in self.options if option.per_view)
        is_default = view is self.views[0] and not self.first_view
        return Go(dropped) | go(view=None if is_default else view.name)

    def _chosen_view(self, visit: Visit) -> View:
        views = {view.name: view for view in self.views}
        first = self.first_view(visit) if self.first_view else self.views[0].name
        titles = {view.name: view.title for view in self.views}
        view = views[visit.read(Choice("view", "The view", first, titles))]
        if why := view.why_not(visit):
            visit.refuse("view", why)
            return self.views[0]
        return view


Menu = dict[str, tuple[Page, ...]]  # by section
