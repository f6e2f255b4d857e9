"""Guides and glossaries are Markdown with a few named lines (docs/guides.md)."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from inference import InputError
from inference.base.reading import read_file
from ui.state.texts import places
from ui.state.texts.lines import read_lines, unknown_version

VERSION = "1"


@dataclass
class Section:
    """A `## heading`, the named lines under it, and its other lines as paragraphs."""

    title: str
    line: int
    fields: dict[str, str] = field(default_factory=dict)
    paragraphs: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Card:
    title: str
    paragraphs: tuple[str, ...]
    target: str  # the part of the page to light up
    when: str = ""  # facts that must hold, such as "rope, not linear"
    view: str = ""  # the page's options while this card shows, as a query
    task: str = ""  # what a button asks the reader to do
    action: str = ""  # what that button changes: a query, or a fact in braces
    done: str = ""  # facts that hold once it has been done; by default, that the link has changed
    then: str = ""  # what happened


@dataclass(frozen=True)
class Term:
    name: str
    definition: str
    forms: tuple[str, ...]  # every way that it is written, its name first
    see: str  # a link to the view that shows it
    is_ambiguous: bool  # an everyday word too, so it is marked only where the writer marks it


@dataclass(frozen=True)
class Guides:
    cards: dict[str, tuple[Card, ...]]  # by the page's path
    terms: dict[str, Term]  # by each form, in lower case
    labels: dict[str, str]  # the words on the cards' buttons
    problems: tuple[str, ...] = ()  # of a teacher's files, which were left out


def sections(text: str, names: Collection[str]) -> list[Section]:
    found = [Section("", 1)]
    starts_paragraph = True
    for line in read_lines(text):
        last = found[-1]
        if line.level:
            found.append(Section(line.value, line.number))
        elif line.name.lower() in (*names, "version"):
            last.fields[line.name.lower()] = line.value
        elif line.text and (starts_paragraph or not last.paragraphs):
            last.paragraphs.append(line.text)
        elif line.text:
            last.paragraphs[-1] += f" {line.text}"
        starts_paragraph = not line.text
    if (version := found[0].fields.get("version")) != VERSION:
        raise InputError(
            f"line 1: {unknown_version(version)}"
            if version
            else "line 1: The file needs a line 'version: 1' above its first ## heading."
        )
    return found[1:]


def parse_guide(text: str) -> tuple[Card, ...]:
    cards = []
    for each in sections(text, ("target", "when", "view", "try", "done", "then")):
        task, _, action = each.fields.pop("try", "").partition("|")
        if not each.paragraphs or not re.fullmatch(r"[\w-]+", each.fields.get("target", "")):
            raise InputError(f"line {each.line}: A card needs its text, and a one-word 'target:'.")
        if bool(task) != bool(action):
            raise InputError(f"line {each.line}: Write 'try:' as: the button's text | name=value")
        each.fields.pop("version", None)
        more = each.fields | {"task": task.strip(), "action": action.strip()}
        cards.append(Card(each.title, tuple(each.paragraphs), **more))
    if not cards:
        raise InputError("line 1: A guide needs at least one card, under a ## heading.")
    return tuple(cards)


def parse_glossary(text: str) -> dict[str, Term]:
    terms: dict[str, Term] = {}
    for each in sections(text, ("also", "see", "ambiguous")):
        if not each.paragraphs or not each.fields.get("see", "").startswith("/"):
            raise InputError(f"line {each.line}: A term needs its definition, and 'see: /page'.")
        forms = (each.title, *filter(None, map(str.strip, each.fields.get("also", "").split(","))))
        is_ambiguous = each.fields.get("ambiguous") == "yes"
        term = Term(each.title, " ".join(each.paragraphs), forms, each.fields["see"], is_ambiguous)
        terms |= dict.fromkeys(map(str.lower, forms), term)
    return terms


def load_guides(folder: str | None = None, language: str = "") -> Guides:
    """A teacher's file replaces the built-in one of that name, and a translation replaces both."""
    cards: dict[str, tuple[Card, ...]] = {}
    glossaries: dict[str, dict[str, Term]] = {}
    labels: dict[str, str] = {}
    problems = []
    for file in _files(folder, language):
        try:
            text = read_file(file)
            if file.parent.name == "glossary":
                glossaries[file.stem] = parse_glossary(text)
            elif file.stem == "labels":
                labels |= {each.title: " ".join(each.paragraphs) for each in sections(text, ())}
            else:
                cards[file.stem.removeprefix("overview")] = parse_guide(text)
        except InputError as error:
            problems.append(f"{file.parent.name}/{file.name} was left out: {error}")
    terms = {form: term for each in glossaries.values() for form, term in each.items()}
    return Guides(cards, terms, labels, tuple(problems))


def _files(folder: str | None, language: str) -> Iterator[Path]:
    for place in (*places(folder), *(places(folder, language) if language else ())):
        for kind in ("guides", "glossary"):
            yield from sorted((place / kind).glob("[!.]*.md"))
