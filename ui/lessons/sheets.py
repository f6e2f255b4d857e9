"""A person's name, answers and progress. They live in the browser, and never in the link."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from inference import InputError
from inference.base.reading import compact_json, parse_json
from ui.lessons.answers import SKIPPED, Answers, answers_from, answers_text, digest
from ui.lessons.available import available_lessons, known_lessons, stored_names
from ui.state.page_visit import Visit
from ui.state.texts.lesson import Lesson
from ui.state.texts.library import RELEASED

NAME = "student"
_NAME_AND_COPY = re.compile(r"(.*?)(~[0-9a-f]{6})?", re.DOTALL)


@dataclass
class Sheet:
    """One attempt at one lesson.

    Answers that would overwrite the person's own, from a link or a file, go on a separate copy.
    """

    lesson_name: str
    lesson: Lesson
    copy: str = ""  # such as "~3fa2c1"; empty for the person's own sheet
    answers: Answers = field(default_factory=dict)
    seen: set[int] = field(default_factory=set)  # the steps that have been opened
    step: int = 0  # where to continue
    student: str = ""  # whose copy it is

    @property
    def name(self) -> str:
        """As the link's `lesson` names it."""
        return self.lesson_name + self.copy

    @property
    def done(self) -> set[int]:
        """The steps that have been read, or whose question has been answered or skipped."""
        steps = enumerate(self.lesson.steps)
        return {i for i, step in steps if i in (self.answers if step.question else self.seen)}

    @property
    def is_begun(self) -> bool:
        return bool(self.seen or self.answers)

    @property
    def is_finished(self) -> bool:
        return len(self.done) == len(self.lesson.steps)

    @property
    def key(self) -> str:
        return f"sheet-{self.lesson.fingerprint}{self.copy}"


def load(visit: Visit, name: str, lesson: Lesson, copy: str = "") -> Sheet:
    sheet = Sheet(name, lesson, copy)
    if text := visit.browser.get(sheet.key):
        try:
            kept = json.loads(text)
            answers, seen = answers_from(kept["answers"]), set(map(int, kept["seen"]))
            step = min(max(0, int(kept["step"])), len(lesson.steps) - 1)
            return Sheet(name, lesson, copy, answers, seen, step, str(kept["student"]))
        except (KeyError, TypeError, ValueError):
            visit.notices.append(f"This browser's answers to “{lesson.title}” are damaged.")
            remove(visit, sheet)
    return sheet


def save(visit: Visit, sheet: Sheet) -> None:
    answers = json.loads(answers_text(sheet.answers))
    kept = {"seen": sorted(sheet.seen), "step": sheet.step, "student": sheet.student}
    visit.browser.set(sheet.key, compact_json(kept | {"answers": answers}))


def remove(visit: Visit, sheet: Sheet) -> None:
    visit.browser.set(sheet.key, None)


def student_of(visit: Visit, sheet: Sheet) -> str:
    return sheet.student if sheet.copy else visit.browser.get(NAME)


def current(visit: Visit) -> Sheet | None:
    """The sheet of the lesson that the link names."""
    _take_from_link(visit)
    if not visit.options.get("lesson"):
        return None
    found = _NAME_AND_COPY.fullmatch(visit.options["lesson"])
    name, copy = found.groups("") if found else ("", "")
    lessons = known_lessons(visit)
    if name not in lessons and RELEASED + name in lessons:  # it is no longer on offer
        name = RELEASED + name
    if name not in lessons:
        visit.notices.append("This link's lesson is not on this server. Any answers are kept.")
        return None
    return _place_waiting(visit, name, lessons) or load(visit, name, lessons[name], copy)


def others(visit: Visit) -> Iterator[Sheet]:
    """Copies, and answers to lessons that have changed since."""
    offered = {lesson.fingerprint for lesson in available_lessons(visit).values()}
    by_fingerprint = {x.fingerprint: (name, x) for name, x in known_lessons(visit).items()}
    for key in stored_names(visit, "sheet-"):
        fingerprint, mark, copy = key.removeprefix("sheet-").partition("~")
        if fingerprint in by_fingerprint and (copy or fingerprint not in offered):
            yield load(visit, *by_fingerprint[fingerprint], mark + copy)


def adopt(visit: Visit, name: str, lesson: Lesson, student: str, answers: Answers) -> Sheet:
    """Take in answers from a file or a link, without overwriting any that are here."""
    sheet, own_name = load(visit, name, lesson), visit.browser.get(NAME)
    agrees = all(answers.get(step, answer) == answer for step, answer in sheet.answers.items())
    if agrees and (student == own_name or not student or not own_name):
        visit.browser.set(NAME, own_name or student)
    else:
        sheet = load(visit, name, lesson, f"~{digest(answers, student)}")
        sheet.student = student
    sheet.answers = answers | sheet.answers
    reached = min(max(sheet.answers, default=-1), len(lesson.steps) - 1)
    sheet.seen |= set(range(reached + 1))
    sheet.step = max(sheet.step, reached)
    save(visit, sheet)
    return sheet


def set_aside(visit: Visit, sheet: Sheet) -> None:
    """Clear a sheet for a new attempt. Its answers stay, as a copy."""
    remove(visit, sheet)
    if any(answer.given != SKIPPED for answer in sheet.answers.values()):
        sheet.student = student_of(visit, sheet)
        sheet.copy = f"~{digest(sheet.answers, sheet.student)}"
        save(visit, sheet)


def _take_from_link(visit: Visit) -> None:
    """Links of the first release carry answers and a name. They wait until their lesson is open."""
    text, student = visit.options.pop("answers", ""), visit.options.pop("student", "")
    if text:
        try:
            answers = answers_from(parse_json(text, "The answers"))
        except InputError as error:
            visit.notices.append(str(error))
            return
        key = f"waiting-{visit.options.get('lesson', '')}~{digest(answers, student)}"
        visit.browser.set(key, compact_json([student, json.loads(answers_text(answers))]))
    elif student and not visit.browser.get(NAME):
        visit.browser.set(NAME, student)


def _place_waiting(visit: Visit, name: str, lessons: dict[str, Lesson]) -> Sheet | None:
    has_changed = lessons[name].version != "1" or lessons[name].as_first_read
    then = RELEASED + name if has_changed and RELEASED + name in lessons else name
    sheet = None
    for key in stored_names(visit, f"waiting-{name}~"):
        student, answers = json.loads(visit.browser.get(key))
        sheet = adopt(visit, then, lessons[then], student, answers_from(answers))
        visit.browser.set(key, None)
        visit.options["lesson"] = sheet.name
    return sheet
