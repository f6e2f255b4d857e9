"""Take the course or another lesson, hand in answers, or mark a class."""

from inference import InputError
from pages.lessons import course, folds, listing, written
from pages.lessons.options import ANSWERS_FILE, LESSON_FILE, MY_NAME, OPTIONS, REMOVE, START_AGAIN
from ui.components import controls
from ui.components import widgets as w
from ui.components.placeholders import part
from ui.lessons import class_marks, sheets
from ui.lessons.answers import digest, read_answers_file
from ui.lessons.available import available_lessons, keep_file, known_lessons
from ui.lessons.sheets import Sheet
from ui.state.page_visit import Fold, Page, Slide, Visit
from ui.state.texts.library import KEPT, UPLOADED
from viz.markup import Node
from viz.numbers import plural


def show(visit: Visit) -> Slide:
    course.take_up_language(visit)
    _carry_out_requests(visit)
    visit.notices += [*visit.library.problems, *(visit.guides.problems if visit.guides else ())]
    chosen, lessons = sheets.current(visit), available_lessons(visit)
    if chosen and chosen.lesson.warning:
        visit.notices.append(chosen.lesson.warning)
    chapters = course.chapters_of(visit)
    names = [sheet.name for sheet in chapters]
    others = [sheets.load(visit, name, x) for name, x in lessons.items() if name not in names]
    others.sort(key=lambda sheet: sheet.name != "tour")
    shows_one = chosen is not None and not visit.options.get("lesson_step")
    beside = (
        part(visit, lambda _: listing.one_lesson(visit, chosen))
        if chosen and shows_one
        else listing.all_lessons(visit, [*others, *sheets.others(visit)])
    )
    return Slide(
        "Each step of a lesson opens a real page and explains it. Your answers and your progress"
        " stay in this browser.",
        w.columns(
            "1fr 1fr",
            w.target("course", course.outline(visit, chapters)),
            w.target("others", beside),
        ),
        _answered(chosen) if chosen and shows_one else course.finding(visit, chapters),
        [
            w.target("reopen", controls.upload(ANSWERS_FILE, "Open my answers file")),
            controls.upload(LESSON_FILE, "Open a lesson file"),
            w.target("teachers", w.unfold("Mark a class's answers", "marking")),
            w.unfold("Notes for lecturers", "notes"),
        ],
        facts={"n_chapters": str(max(0, len(chapters) - 2)), "first_step": course.onward(chapters)},
    )


def _answered(sheet: Sheet) -> Node:
    lesson, done = sheet.lesson, len(sheet.done)
    steps = plural(len(lesson.steps), "step")
    return w.say(f"You have done {done} of the {steps} of ", w.strong(lesson.title), ".")


def _carry_out_requests(visit: Visit) -> None:
    """Each of these is done once, and then leaves the link."""
    class_marks.take_files(visit)
    written.take_points(visit)
    for request in (_open_lesson_file, _open_answers_file, _rename, _start_again, _remove):
        try:
            request(visit)
        except InputError as error:
            visit.notices.append(str(error))


def _open_lesson_file(visit: Visit) -> None:
    if (text := visit.read_file(LESSON_FILE)) is None:
        return
    lesson = visit.library.parse(text)
    if UPLOADED in available_lessons(visit):
        keep_file(visit, visit.options["lesson_text"])
    keep_file(visit, text)
    visit.options["lesson_text"] = text
    visit.options |= {"lesson": UPLOADED}
    visit.options.pop("lesson_step", None)
    visit.notices += [lesson.warning] if lesson.warning else []


def _open_answers_file(visit: Visit) -> None:
    if (text := visit.read_file(ANSWERS_FILE)) is None:
        return
    student, fingerprint, answers = read_answers_file(text)
    for name, lesson in known_lessons(visit).items():
        if lesson.fingerprint == fingerprint:
            visit.options["lesson"] = sheets.adopt(visit, name, lesson, student, answers).name
            visit.options.pop("lesson_step", None)
            return
    raise InputError(
        "These answers belong to a lesson that is not here, or whose questions have changed. Open"
        " its lesson file first."
    )


def _rename(visit: Visit) -> None:
    if (name := visit.take(MY_NAME)) is None:
        return
    if (sheet := sheets.current(visit)) and sheet.copy:
        sheet.student = name.strip()
        sheets.save(visit, sheet)
    else:
        visit.browser.set(sheets.NAME, name.strip())


def _start_again(visit: Visit) -> None:
    """The request names the answers that it is about, so a second click clears nothing new."""
    asked, sheet = visit.take(START_AGAIN), sheets.current(visit)
    if sheet and asked == digest(sheet.answers):
        sheets.set_aside(visit, sheet)


def _remove(visit: Visit) -> None:
    asked = visit.take(REMOVE) or ""
    if asked == class_marks.STORED or asked.startswith(KEPT):
        visit.browser.set(asked, None)
    for sheet in list(sheets.others(visit)) if asked else ():
        if asked == sheet.key:
            sheets.remove(visit, sheet)


PAGE = Page(
    "lessons",
    "Lessons",
    "Where would you like to begin?",
    show,
    [
        Fold("marking", "For teachers: mark a class", folds.marking),
        Fold("notes", "For lecturers: the notes of a lesson", folds.notes),
    ],
    options=OPTIONS,
    uses_run=False,
)
