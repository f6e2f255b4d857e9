"""A lesson's texts, with their markup drawn and their facts filled in."""

from functools import partial

from inference.analyses.probes import PROBES
from ui.components import widgets as w
from ui.guides.card import common_facts, rich_text
from ui.lessons import sheets
from ui.lessons.marking import compute, printed, score
from ui.lessons.sheets import Sheet
from ui.state.link import Params
from ui.state.page_visit import Facts, Visit
from ui.state.texts import markdown
from viz.markup import Child, Node, el


class Writer:
    """Version 1 has no facts and no terms, so its braces and brackets stay as they were typed."""

    def __init__(self, visit: Visit, sheet: Sheet, view: Params) -> None:
        self._version = sheet.lesson.version
        self._facts = {} if self._version == "1" else _facts(visit, sheet, view)

    def line(self, text: str) -> Child:
        if self._version == "1":
            return found.children if (found := w.prose(text)) else None
        return markdown.inline(text, self._words) if self._version == "3" else self._words(text)

    def paragraphs(self, text: str) -> Child:
        if self._version == "3":
            return markdown.blocks(text, self._words)
        return [el("p", self.line(paragraph)) for paragraph in text.splitlines()]

    def choice(self, text: str) -> Child:
        return self.line(text) if self._version == "3" else text

    def _words(self, text: str) -> Child:
        return list(rich_text(text, self._facts))


def _facts(visit: Visit, sheet: Sheet, view: Params) -> Facts:
    def computed(name: str) -> Child:
        value = compute(visit, name, view)
        if not isinstance(value, str):
            return printed(value)
        return w.named(value) if PROBES[name].kind == "token" else value

    def scored(name: str) -> Node:
        own = visit.library.named(name)
        other = Sheet(name, sheet.lesson) if own is None else sheets.load(visit, name, own)
        found = sheet if name == sheet.name else other
        return el("span.score", str(score(visit, found.lesson, found.answers)[0]), data_sheet=name)

    return {
        **common_facts(visit),
        **{name: partial(computed, name) for name in PROBES},
        "score": partial(scored, sheet.name),
        "score_before": partial(scored, sheet.lesson.compare),
        "questions": str(sum(step.is_marked for step in sheet.lesson.steps)),
    }
