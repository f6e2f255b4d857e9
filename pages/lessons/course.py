"""The course: its chapters, how far this person has come, and what they have gained."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from ui.components import widgets as w
from ui.components.placeholders import part
from ui.lessons import sheets
from ui.lessons.cards import bar
from ui.lessons.marking import score
from ui.lessons.moves import start
from ui.lessons.sheets import Sheet
from ui.state.browser_store import BrowserStore
from ui.state.common_options import LANGUAGE
from ui.state.page_visit import RedirectError, Visit
from ui.state.texts.catalogue import ENGLISH
from viz.markup import Go, Node, el, go
from viz.numbers import plural

COURSE = "course"
WORDS_PER_MINUTE, MINUTES_PER_STEP = 150, 0.4  # reading a card, and looking at its picture


def chapters_of(visit: Visit) -> list[Sheet]:
    lessons = visit.library.lessons
    return [sheets.load(visit, name, lessons[name]) for name in visit.library.chapters(COURSE)]


def take_up_language(visit: Visit) -> None:
    """The one that this browser chose last, unless the link names one."""
    if not visit.has(LANGUAGE) and visit.browser.get(LANGUAGE.name) not in ("", ENGLISH):
        raise RedirectError(go(language=visit.browser.get(LANGUAGE.name)))


def way_in(visit: Visit) -> Node:
    """In a class, all who follow share the front page, so it must not depend on the browser."""
    own = replace(visit, browser=BrowserStore()) if visit.invitation else visit
    take_up_language(own)
    chapters = chapters_of(own)
    label = visit.label("continue" if any(x.is_begun for x in chapters) else "start")
    duration = visit.label("duration").replace("{minutes}", str(_minutes(chapters)))
    button = el("button.pill.start-course", label, go=onward(chapters))
    return el("div.way-in", button, w.note(duration))


def _minutes(chapters: Sequence[Sheet]) -> int:
    """An estimate, to the nearest five, without the optional quiz."""
    steps = [x for one in _required(chapters) for x in (one.lesson.original or one.lesson).steps]
    texts = (text for x in steps for text in (x.text, x.then, x.question, *x.options.values()))
    words = sum(len(text.split()) for text in texts)
    return 5 * max(1, round((words / WORDS_PER_MINUTE + MINUTES_PER_STEP * len(steps)) / 5))


def _required(chapters: Sequence[Sheet]) -> Sequence[Sheet]:
    """A quiz before the first chapter is only offered."""
    return chapters[1:] if len(chapters) > 1 and chapters[0].lesson.hides_marks else chapters


def resume(sheet: Sheet) -> Go:
    """At the step where the person stopped; a finished lesson opens at its beginning."""
    return start(sheet.name, sheet.lesson, 0 if sheet.is_finished else sheet.step)


def onward(chapters: Sequence[Sheet]) -> Go:
    return resume(_next_chapter(chapters) or _required(chapters)[0])


def outline(visit: Visit, chapters: Sequence[Sheet]) -> Node:
    following = _next_chapter(chapters)
    is_begun = any(sheet.is_begun for sheet in chapters)
    label = "Read it again" if not following else "Continue" if is_begun else "Start the course"
    rows = [
        el(
            f"button.chapter.{'current' * (sheet is following)}",
            el("span.name", sheet.lesson.title),
            part(visit, partial(_status, sheet=sheet, chapters=chapters)),
            bar(sheet),
            go=resume(sheet),
            data_sheet=sheet.name,
        )
        for sheet in chapters
    ]
    top = el(
        "div.top",
        w.heading("The course", f"for newcomers, about {_minutes(chapters)} minutes"),
        el("button.pill.onward", label, go=onward(chapters)),
    )
    return el("section.panel.stack.course", top, w.scrolling(rows, name="Chapters"))


def finding(visit: Visit, chapters: Sequence[Sheet]) -> Node:
    first, last = chapters[0], chapters[-1]
    if last.lesson.compare == first.name and _is_answered(last):
        return part(visit, lambda _: _gain(visit, first, last))
    done = sum(len(sheet.done) for sheet in chapters)
    steps = plural(sum(len(sheet.lesson.steps) for sheet in chapters), "short step")
    if not done:
        return w.say(
            f"The course has {steps}. The first quiz is optional, and shows at the end what"
            " you have learned."
        )
    following = _next_chapter(chapters) or last
    return w.say(
        f"You have done {done} of the course's {steps}. Next is ",
        w.strong(following.lesson.title, "generated"),
        ".",
    )


def _gain(visit: Visit, first: Sheet, last: Sheet) -> Node:
    after, count = score(visit, last.lesson, last.answers)
    now = w.strong(f"{after} of {count}", "generated")
    if not first.answers:
        return w.say("You got ", now, " right in the last quiz. You did not take the first one.")
    before, _ = score(visit, first.lesson, first.answers)
    change = f": a gain of {after - before}" if after > before else ""
    return w.say(
        "You got ",
        w.strong(f"{before} of {count}"),
        " right before the course, and ",
        now,
        f" after it{change}.",
    )


def _status(visit: Visit, sheet: Sheet, chapters: Sequence[Sheet]) -> Node:
    """The two quizzes show their scores, and a finished chapter a tick."""
    is_quiz = sheet.lesson.compare or sheet.name == chapters[-1].lesson.compare
    if is_quiz and _is_answered(sheet):
        right, count = score(visit, sheet.lesson, sheet.answers)
        return el("span.status", f"{right} of {count} right")
    return el("span.status", "✓" if sheet.is_finished else "")


def _is_answered(sheet: Sheet) -> bool:
    return all(i in sheet.answers for i, step in enumerate(sheet.lesson.steps) if step.is_marked)


def _next_chapter(chapters: Sequence[Sheet]) -> Sheet | None:
    """The first unfinished chapter from the furthest that was begun, or else any unfinished one."""
    furthest = max((i for i, sheet in enumerate(chapters) if sheet.is_begun), default=len(chapters))
    order = (*chapters[furthest:], *_required(chapters))
    return next((x for x in order if not x.is_finished), None)
