"""All of a server's texts in one language."""

from collections.abc import Collection
from dataclasses import dataclass

from ui.state.texts import installed_languages
from ui.state.texts.guides import Guides, load_guides
from ui.state.texts.lesson_files import load_lessons
from ui.state.texts.library import Library

ENGLISH = "en"


@dataclass(frozen=True)
class Texts:
    library: Library
    guides: Guides

    @property
    def name(self) -> str:
        return self.guides.labels["language"]


def load_texts(folder: str | None, paths: Collection[str]) -> dict[str, Texts]:
    """By the language's code. A file that has no translation stays in English."""
    found: dict[str, Texts] = {}
    for code in ("", *installed_languages(folder)):
        guides = load_guides(folder, code)
        if code and guides.labels["language"] == found[ENGLISH].name:
            guides.labels["language"] = code
        library = Library(load_lessons(folder, paths, code), set(paths))
        found[code or ENGLISH] = Texts(library, guides)
    return found
