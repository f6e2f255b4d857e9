"""Folders of lesson files, and a step to paste into one."""

from collections.abc import Collection
from pathlib import Path
from urllib.parse import urlencode

from inference import InputError
from inference.base.reading import read_file
from ui.state.link import Params
from ui.state.texts import BUILT_IN, places
from ui.state.texts.lesson import Lesson
from ui.state.texts.lesson_parser import parse_lesson
from ui.state.texts.translation import translated


class Lessons(dict[str, Lesson]):
    """By name. `problems` says which files were left out, and why."""

    problems: tuple[str, ...] = ()


def load_lessons(folder: str | None, paths: Collection[str], language: str = "") -> Lessons:
    """By file name without its ending. A teacher's file replaces a built-in one of that name."""
    lessons = Lessons()
    for place in (BUILT_IN, BUILT_IN / "course", *places(folder)[1:]):
        for file in files_in(place):
            try:
                lessons[file.stem] = parse_lesson(read_file(file), file.name, paths)
            except InputError as error:
                lessons.problems += (f"{file.name} was left out of the lessons. {error}",)
    originals = dict(lessons)
    for place in filter(Path.is_dir, places(folder, language) if language else ()):
        for file in (x for x in files_in(place) if x.stem in originals):
            try:
                lessons[file.stem] = translated(originals[file.stem], read_file(file), file.name)
            except InputError as error:
                lessons.problems += (f"A translation was left out. {error}",)
    for name, lesson in lessons.items():
        for other in {lesson.next, lesson.compare} - {"", *lessons}:
            lessons.problems += (f"The lesson {name} names the lesson {other}, which is missing.",)
    return lessons


def files_in(place: Path) -> list[Path]:
    try:
        files = sorted(place.iterdir())
    except OSError:
        raise InputError(f"{place} is not a folder of lessons.") from None
    return [f for f in files if f.suffix.lower() in (".md", ".txt") and f.name[0] != "."]


def step_text(path: str, params: Params) -> str:
    """A view as a lesson of one step. It can also be pasted at the end of another lesson."""
    return (
        "# My lesson\nversion: 3\n\n"
        f"## A title\nopen: /{path}?{urlencode(params, safe='/')}\nSay what to look at.\n"
        "ask: Which token comes next?\nanswer: next_token\nreveal: Say why.\n"
    )
