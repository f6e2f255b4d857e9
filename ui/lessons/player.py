"""Leads through a lesson, on whichever page a step opens."""

from inference import InputError
from ui.components import widgets as w
from ui.lessons import cards, sheets, writing
from ui.lessons.answers import SKIPPED, Answer
from ui.lessons.available import keep_file
from ui.lessons.marking import check_form
from ui.lessons.moves import start, to_step
from ui.lessons.sheets import Sheet
from ui.state.common_options import GIVEN, GIVEN_FOR, LESSON_STEP, REWRITE
from ui.state.link import FOCUS, Params, write_link
from ui.state.page_visit import Visit
from ui.state.texts.library import UPLOADED, Library
from viz.markup import Child, Node

__all__ = ["Library", "card", "sentence", "start", "to_step", "view_of"]


def card(visit: Visit) -> tuple[Node | None, bool]:
    """The card, and whether the page must stay hidden until a prediction is in."""
    sheet = _record_answer(visit)
    if sheet and sheet.lesson_name == UPLOADED:  # it came by link, and is needed again next time
        try:
            keep_file(visit, visit.options["lesson_text"])
        except InputError as error:
            visit.notices.append(str(error))
    if sheet is None or not visit.has(LESSON_STEP):
        return None, False
    index = sheet.step = visit.read(LESSON_STEP.below(len(sheet.lesson.steps)))
    sheet.seen.add(index)
    sheets.save(visit, sheet)
    step = sheet.lesson.steps[index]
    may_change = sheet.lesson.hides_marks or (step.is_written and visit.read(REWRITE))
    if step.question and (index not in sheet.answers or may_change):
        return cards.question(visit, sheet, view_of(visit)), not step.shows_page
    return cards.explanation(visit, sheet, view_of(visit)), False


def sentence(visit: Visit) -> Child:
    """What the step says below the picture. It is the same for all, so a class can share it."""
    name, text = (
        visit.options.get("lesson", "").partition("~")[0],
        visit.options.get("lesson_text", ""),
    )
    lesson = visit.library.parse(text) if name == UPLOADED and text else visit.library.named(name)
    step = lesson and lesson.steps[visit.read(LESSON_STEP.below(len(lesson.steps)))]
    if not lesson or not step or not step.say:
        return None
    return w.say(writing.Writer(visit, Sheet(name, lesson), view_of(visit)).line(step.say))


def _record_answer(visit: Visit) -> Sheet | None:
    """`given` answers the step on screen, or the step `given_for` when the click also moves on."""
    sheet = sheets.current(visit)
    given = (visit.take(GIVEN) or "").strip()
    if sheet and given:
        which = GIVEN_FOR if GIVEN_FOR.name in visit.options else LESSON_STEP
        index = visit.read(which.below(len(sheet.lesson.steps))) if visit.has(which) else -1
        try:
            _answer(visit, sheet, index, given)
        except InputError as error:
            visit.notices.append(str(error))
    visit.drop(GIVEN_FOR)
    return sheet


def _answer(visit: Visit, sheet: Sheet, index: int, given: str) -> None:
    if not (step := sheet.lesson.questions.get(index)):
        return
    may_change = (step.is_written or sheet.lesson.hides_marks) and given != SKIPPED
    if index not in sheet.answers or may_change:
        if given != SKIPPED:
            check_form(step, given)
        sheet.answers[index] = Answer(given, view_of(visit) if step.is_computed else {})
        sheets.save(visit, sheet)
    visit.drop(REWRITE)


def view_of(visit: Visit) -> Params:
    focus = {name: value for name, value in visit.options.items() if name in (*FOCUS, "example")}
    return write_link(visit.run) | focus
