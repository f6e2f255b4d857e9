"""The lessons that the server offers to everyone: built in, or from a teacher."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

from inference.base.reading import read_file
from ui.state.texts import BUILT_IN
from ui.state.texts.lesson import Lesson
from ui.state.texts.lesson_files import Lessons, files_in
from ui.state.texts.lesson_parser import parse_lesson

UPLOADED = "uploaded"  # the lesson whose text is in the link
RELEASED = "released-"  # before the name of a lesson as it was first released
KEPT = "file-"  # before the fingerprint of a lesson file that this browser keeps


@dataclass(frozen=True)
class Library:
    lessons: dict[str, Lesson]
    paths: set[str]

    @cached_property
    def released(self) -> dict[str, Lesson]:
        """Built-in lessons that have changed since. Answers to them are still opened and marked."""
        found = {
            RELEASED + file.stem: parse_lesson(read_file(file), file.name, self.paths)
            for file in files_in(BUILT_IN / "released")
        }
        for lesson in found.values():
            if RELEASED + lesson.next in found:
                lesson.next = RELEASED + lesson.next
        return found

    def named(self, name: str) -> Lesson | None:
        return self.lessons.get(name) or self.released.get(name)

    @property
    def problems(self) -> tuple[str, ...]:
        return self.lessons.problems if isinstance(self.lessons, Lessons) else ()

    def parse(self, text: str) -> Lesson:
        return _parsed(text, frozenset(self.paths))

    def chapters(self, name: str) -> list[str]:
        """The course that this lesson is a chapter of: the lessons that `next:` joins to it."""
        before = {lesson.next: each for each, lesson in self.lessons.items()}
        earlier = list(_chain(name, before))[::-1]
        after = {each: x.next for each, x in self.lessons.items() if x.next in self.lessons}
        return list(dict.fromkeys([*earlier, *_chain(name, after)]))


@lru_cache(maxsize=16)
def _parsed(text: str, paths: frozenset[str]) -> Lesson:
    return parse_lesson(text, "The lesson", paths)


def _chain(name: str | None, links: dict[str, str]) -> Iterator[str]:
    seen = set()
    while name and name not in seen:
        seen.add(name)
        yield name
        name = links.get(name)
