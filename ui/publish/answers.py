"""What a browser needs to mark a lesson by itself: the truth, and a card for each outcome."""

from dataclasses import dataclass
from typing import Any

from inference.base.reading import parse_answer
from ui.host.site import Site
from ui.lessons import player, sheets
from ui.lessons.answers import SKIPPED, Answer
from ui.lessons.marking import printed, truth_of
from ui.lessons.moves import start
from ui.lessons.sheets import Sheet
from ui.state.link import Params, read_link
from ui.state.page_visit import Visit

TYPED = "TypedAnswer"  # stands in a card for what the student has typed


@dataclass(frozen=True)
class Question:
    site: Site
    sheet: Sheet
    marking: dict[str, Any]
    examples: dict[str, str]  # for each outcome, an answer that leads to it

    def stored(self, outcome: str) -> Params:
        """What the browser of a student with this outcome would hold."""
        visit = _visit(self.site, {})
        self.sheet.answers = {self.sheet.step: Answer(self.examples[outcome], self.marking["link"])}
        sheets.save(visit, self.sheet)
        return visit.browser.items


def question_of(site: Site, params: Params, opening: Params) -> Question | None:
    if not (lesson := site.library.lessons.get(params.get("lesson", ""))):
        return None
    index = int(params.get("lesson_step", -1))
    if not (step := lesson.questions.get(index)):
        return None
    visit = _visit(site, opening)
    link = player.view_of(visit) if step.is_computed else {}
    truth = truth_of(visit, step, link) if step.is_marked else ""
    is_choice = bool(step.options) and not step.has_several_right
    marking: dict[str, Any] = {"link": link, "truth": truth, "isChoice": is_choice}
    examples = {SKIPPED: SKIPPED} | (
        {x: x for x in step.options} if is_choice else {"other": TYPED}
    )
    if not isinstance(truth, str):
        shown, unit = printed(truth), step.unit
        examples |= {"exact": shown, "near": repr(float(truth) * (1 + step.within / 101))}
        marking |= {
            "printed": parse_answer(shown),
            "within": step.within,
            "unit": unit,
            "question": step.question,
        }
    elif step.is_marked and not is_choice:
        examples |= {"exact": truth}
    sheet = Sheet(params["lesson"], lesson, step=index)
    return Question(site, sheet, marking | {"examples": examples}, examples)


def lesson_list(site: Site) -> dict[str, object]:
    """For ui/web/published/progress.js."""
    return {
        name: {
            "key": Sheet(name, lesson).key,
            "title": lesson.title,
            "hidesMarks": lesson.hides_marks,
            "compare": lesson.compare,
            "steps": [
                {
                    "go": start(name, lesson, at).as_json(),
                    "asks": bool(step.question),
                    "isMarked": step.is_marked,
                    "isWritten": step.is_written,
                }
                for at, step in enumerate(lesson.steps)
            ],
        }
        for name, lesson in site.library.lessons.items()
    }


def _visit(site: Site, params: Params) -> Visit:
    link = read_link(params, site.launch.models[0])
    return Visit(site.engine, "publisher", link.run, site.library, link.rest, patience=600)
