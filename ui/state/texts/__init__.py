"""Lessons, guides and the glossary: their files, and what is read from them."""

from pathlib import Path

BUILT_IN = Path(__file__).resolve().parents[3] / "lessons"
LANGUAGES = "languages"  # holds a folder for each translation, named by its code


def places(folder: str | None, language: str = "") -> list[Path]:
    """Where the texts of a language are: ours, and then a teacher's."""
    roots = [BUILT_IN, *([Path(folder).expanduser()] if folder else [])]
    return [root / LANGUAGES / language for root in roots] if language else roots


def installed_languages(folder: str | None) -> list[str]:
    found = (x for root in places(folder) for x in (root / LANGUAGES).glob("[!.]*") if x.is_dir())
    return sorted({x.name for x in found})
