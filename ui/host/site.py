"""From a link to a whole screen. Between two calls, the server keeps only a visitor's uploads."""

import datetime
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from inference import InputError, Run
from inference.analyses.generation import forced_draw, more_draws
from inference.analyses.outline import Outline
from inference.engine import Engine, NotReadyError
from ui.classroom.invitation_card import invitation_card
from ui.components import shell
from ui.components.notices import banners, refusal
from ui.components.placeholders import part, progress
from ui.components.prompt_bar import no_prompt, plain_prompt, prompt_bar
from ui.components.widgets import message, pill
from ui.export import fold as export
from ui.guides.card import guide_card
from ui.guides.terms import Glossary
from ui.lessons import player
from ui.state.borrowed_screen import drop_idle_demo
from ui.state.browser_store import BrowserStore
from ui.state.common_options import FORCE, INVITE, LANGUAGE, PRESENT, UNTIL
from ui.state.demonstration import continued, without_own
from ui.state.invitation import SECRETS, Invitation
from ui.state.launch import Launch
from ui.state.link import TYPED_OVER, Params, params_after, read_link, unpack, write_link
from ui.state.outdated_settings import drop_edits_past_the_end, report_dropped
from ui.state.page_visit import REOPENED, WAIT, Fold, Menu, Page, RedirectError, Visit
from ui.state.pictures import attach_pictures
from ui.state.texts.catalogue import ENGLISH, Texts, load_texts
from ui.state.texts.guides import Guides
from ui.state.texts.library import Library
from ui.state.uploads import OwnUploads, Uploads
from viz.markup import Child, Go, Node, el, go

LessonCard = Callable[[Visit], tuple[Node | None, bool]]  # see `player.card`


@dataclass(frozen=True)
class Reply:
    screen: Node
    params: Params | None  # the link as it should now read; None leaves it alone
    next_step: tuple[Go, float] | None = None
    waiting: bool = False  # the page itself is not ready: keep the last one on screen


@dataclass(frozen=True)
class Site:
    menu: Menu
    engine: Engine
    launch: Launch
    uploads: Uploads = field(default_factory=Uploads, compare=False)

    @cached_property
    def pages(self) -> dict[str, Page]:
        return {page.path: page for pages in self.menu.values() for page in pages}

    @cached_property
    def texts(self) -> dict[str, Texts]:
        return load_texts(self.launch.lessons, self.pages)

    @property
    def library(self) -> Library:
        return self.texts[ENGLISH].library

    @property
    def guides(self) -> Guides:
        return self.texts[ENGLISH].guides

    @cached_property
    def glossaries(self) -> dict[str, Glossary]:
        return {code: Glossary(texts.guides.terms) for code, texts in self.texts.items()}

    def language_of(self, params: Mapping[str, str]) -> str:
        """A link may name one that another server has."""
        return code if (code := params.get(LANGUAGE.name, "")) in self.texts else ENGLISH

    def with_definitions(self, visit: Visit, node: Node) -> Node:
        return self.glossaries[self.language_of(visit.options)].marked(node)

    def respond(
        self,
        page: Page,
        params: Mapping[str, str],
        visitor: str,
        notices: Sequence[str] = (),
        invitation: Invitation | None = None,
        browser: BrowserStore | None = None,
        lesson_card: LessonCard = player.card,
        patience: float = WAIT,
    ) -> Reply:
        browser = browser or BrowserStore()
        try:
            link = read_link(self._within_limit(unpack(params)), self.launch.models[0])
        except InputError as error:
            visit = Visit(self.engine, visitor, Run(model=self.launch.models[0]), self.library, {})
            visit.invitation = invitation
            afresh = pill("Start again", Go(dict.fromkeys(params)))
            return Reply(self._screen(page, visit, None, message(str(error), afresh)), None)
        texts = self.texts[self.language_of(link.rest)]
        visit = Visit(
            self.engine,
            visitor,
            link.run,
            texts.library,
            {name: value for name, value in link.rest.items() if name not in SECRETS},
            [*notices, *link.problems],
            invitation=invitation,
            browser=browser,
            guides=texts.guides,
            patience=patience,
            uploads=OwnUploads(
                self.uploads, visitor.partition("/")[0] * bool(invitation or self.engine.shelf)
            ),
        )
        if invitation and not invitation.is_teacher and visit.read(INVITE):
            visit.refuse("invite", "Only the teacher can invite. Share copies a link to this view.")
        try:
            return self._reply(page, visit, lesson_card)
        except RedirectError as redirect:
            action = continued(redirect.to, visit.options)
            kept = params_after(_params(visit), action, True, page.lasting_options)
            return self.respond(
                page, kept, visitor, visit.notices, invitation, browser, lesson_card, patience
            )
        except Exception:  # a fault of ours: the shell stays, so the visitor can go elsewhere
            logging.getLogger(__name__).exception("The page %r failed", page.path)
            fault = message(
                "This view could not be drawn. The server's log says why, and your run is kept."
            )
            return Reply(self._screen(page, visit, None, fault), _params(visit))

    def _whole_reply(self, visit: Visit, step: Go, browser: BrowserStore) -> Node:
        """The screen that a click leads to, once the engine has finished all of it."""
        page = self.pages[step.page or ""]
        params = params_after(_params(visit), step, False, ())
        while True:
            reply = self.respond(page, params, visit.visitor, browser=browser, patience=600)
            if "until" not in (params := reply.params or {}):
                return reply.screen

    def _languages(self, visit: Visit) -> Node | None:
        """A published site is recorded in English only."""
        if len(self.texts) == 1 or self.launch.recorded:
            return None
        names = {code: texts.name for code, texts in self.texts.items()}
        return shell.languages(names, self.language_of(visit.options))

    def _within_limit(self, params: Params) -> Params:
        """Counted before the tokens are read, each with its settings."""
        count, limit = params.get("ids", "").count(".") + 1, self.launch.token_limit
        if count > limit:
            raise InputError(
                f"This link holds {count:,} generated tokens; the limit is {limit:,} tokens a run"
                " (--token-limit raises it)."
            )
        return params

    def _reply(self, page: Page, visit: Visit, lesson_card: LessonCard) -> Reply:
        known, waiting, refused = None, False, False
        body: Child
        card, hidden = None, False
        try:
            report_dropped(visit)
            if visit.has(LANGUAGE):
                visit.browser.set(LANGUAGE.name, self.language_of(visit.options))
            export.apply_run_file(visit, self.pages)
            attach_pictures(visit)
            known = visit.outline
            export.finish_opening_a_run(visit)
            visit = _after_drawing(visit)
            drop_edits_past_the_end(visit)
            known = visit.outline
            visit.options |= {"layer": str(visit.layer), "head": str(visit.head)}
            card, hidden = lesson_card(visit)
            body = self._slide(page, visit, card, hidden)
        except NotReadyError as work:
            body, waiting = progress(visit, work), True
        except InputError as error:
            body, refused = refusal(visit, error, self.launch.models[0], known), known is None
        if known and not waiting and not hidden:
            folds = [*page.folds, export.export_fold(page, self.pages, self._whole_reply)]
            body = (
                body,
                el(
                    "div.folds",
                    (self.with_definitions(visit, x) for x in _folds(page, folds, visit)),
                ),
            )
        if not visit.next_step:  # until then, a part that is late may still refuse the value
            visit.options.pop(TYPED_OVER, None)
            visit.options.pop(REOPENED, None)
        if known:
            export.go_to_saved_view(visit)
        if not waiting:
            drop_idle_demo(visit, page)
        screen = self._screen(
            page, visit, known, body, refused, card if hidden else None, bool(card)
        )
        return Reply(screen, _params(visit), visit.next_step, waiting)

    def _slide(self, page: Page, visit: Visit, lesson: Node | None, is_asking: bool) -> Child:
        """Beside the picture stands the lesson's card or, outside a lesson, the page's guide."""
        slide, marked = page.slide(visit), partial(self.with_definitions, visit)
        card = lesson or guide_card(visit, visit.guides or self.guides, page, slide)
        picture = el("div.picture", marked(slide.picture), data_part="picture")
        finding = el(
            "div.finding",
            (lesson and player.sentence(visit)) or slide.finding,
            role="status",
            data_part="finding",
        )
        tries = [_tabs(page, visit), el("b", "Try") if any(slide.tries) else None, slide.tries]
        reopen = el("button.pill.show-guide", visit.label("open"), data_do="guides")
        more = el(
            "details.more",
            el("summary", "More controls"),
            el("div.tries", tries),
            open=visit.read(PRESENT),
        )
        return [
            None if lesson else marked(el("p.lede", slide.lede)),
            el("div.stage-row", picture, marked(card) if card and not is_asking else None),
            marked(finding),
            more if lesson else el("div.tries", tries, reopen),
        ]

    def _screen(
        self,
        page: Page,
        visit: Visit,
        known: Outline | None,
        body: Child,
        refused: bool = False,
        card: Node | None = None,
        in_lesson: bool = False,
    ) -> Node:
        bar = prompt_bar(visit, known, refused) if page.uses_run or refused else no_prompt(visit)
        if card and known and page.uses_run:
            bar = plain_prompt(visit)
        title = el("h1", page.question), shell.pickers(visit, page.pickers) if known else None
        if visit.invitation and visit.read(INVITE):
            title = el("h1", "Join the class"), None
            body, card = (
                invitation_card(visit.invitation, page.path, without_own(_params(visit))),
                None,
            )
        return el(
            f"div.screen.{'presenting' * visit.read(PRESENT)}.{'in-lesson' * in_lesson}",
            shell.header(self.menu, page, visit, self.launch, known, self._languages(visit)),
            bar,
            el("div.question-card", card and self.with_definitions(visit, card)),
            el(
                "main",
                el(
                    "div.notices",
                    map(message, dict.fromkeys(visit.notices)),
                    banners(visit, known, page),
                ),
                el("div.title", title),
                el("div.body", body, inert=card is not None),
                key=page.path,
            ),
            shell.footer(self.menu, page, visit, in_lesson),
            el(
                "p.offline",
                "The server cannot be reached. The address keeps your run, so reload later.",
            ),
        )


def _params(visit: Visit) -> Params:
    return write_link(visit.run) | visit.options


def _after_drawing(visit: Visit) -> Visit:
    """Carry out `force` and `until`. A long generation takes many calls, and so streams."""
    if visit.run.messages and visit.outline.prints_date and not visit.run.date:
        visit.run = replace(visit.run, date=datetime.date.today().isoformat())
    run, options = visit.run, visit.options
    try:
        if "force" in options:
            run = run.then(visit.ask(forced_draw, FORCE.number(options["force"])))
        if "until" in options:
            until = UNTIL.number(options["until"])
            draws = visit.ask_about(run, more_draws, until) if until > len(run.draws) else ()
            run = replace(run, draws=run.draws + draws)
            if not draws or len(run.draws) >= until:
                del options["until"]
    except InputError as error:
        visit.refuse("until", str(error))
    options.pop("force", None)
    if run == visit.run:
        return visit
    longer = replace(visit, run=run, next_step=(go(), 0) if "until" in options else None)
    longer.patience = 600  # for the outline, which needs no pass: the draws must not be lost
    _ = longer.outline
    longer.patience = visit.patience
    return longer


def _tabs(page: Page, visit: Visit) -> Node | None:
    tabs = [
        el(
            "button",
            view.title,
            go=page.to_view(view),
            aria_pressed=str(view is visit.view).lower(),
            disabled=bool(why := view.why_not(visit)),
            title=why,
        )
        for view in page.views
    ]
    return el("div.views", tabs, role="group", aria_label="Views") if tabs else None


def _folds(page: Page, folds: Sequence[Fold], visit: Visit) -> Iterator[Node]:
    opened = visit.options.get("open", page.open_at_first).split(".")
    for fold in folds:
        is_open = fold.name in opened
        names = sorted({*opened} ^ {fold.name}, reverse=True)
        target = Go({"open": ".".join(filter(None, names))}, reveal=None if is_open else fold.name)
        button = el("button", fold.title, go=target, aria_expanded=str(is_open).lower())
        content = el("div.content", part(visit, fold.build)) if is_open else None
        yield el("section.fold", el("h2", button), content, data_fold=fold.name)
