"""A lesson's text: Markdown with a little structure, read as data (docs/lessons.md)."""

import re
from collections.abc import Collection
from string import ascii_lowercase
from urllib.parse import parse_qsl

from inference import InputError
from inference.analyses.probes import PROBES
from inference.base.errors import quoted
from inference.base.reading import parse_number
from ui.state.link import read_link
from ui.state.texts.lesson import FACTS, WRITTEN, Lesson, Step

MAX_STEPS = 100
_STEP_FIELDS: dict[str, tuple[str, ...]] = {"1": ("open", "ask", "answer", "within", "reveal")}
_STEP_FIELDS["2"] = (*_STEP_FIELDS["1"], "target", "page", "why", "notes")
_LESSON_FIELDS = ("model", "next", "marks", "compare")  # of version 2
_FIELD = re.compile(r"([A-Za-z]+):\s*(.*)")
_OUTCOME = re.compile(r"- (\w+):\s*(.+)")
_CHOICE = re.compile(r"- \[([ xX]?)\]\s*(.+)")
_HEADING = re.compile(r"(##+) (.*)")
_CODE_OR_FACT = re.compile(r"`[^`]*`|\{(\w+)\}")


def parse_lesson(text: str, name: str, paths: Collection[str]) -> Lesson:
    """`paths` are the pages that exist. A mistake is reported with its line.

    The first release took `Ask:` and `### Step` for plain text. A version 1 file that makes sense
    only in that way is still read so, with a warning.
    """
    lines = [line.strip() for line in text.splitlines()]
    try:
        literal = _Reader(name, paths, is_literal=True).read(lines)
    except InputError:
        literal = None
    try:
        lesson = _Reader(name, paths, is_literal=False).read(lines)
    except InputError as error:
        if literal is None:
            raise
        literal.warning = f"{error} The line is shown as plain text."
        return literal
    if literal and literal.fingerprint != lesson.fingerprint:
        lesson.as_first_read = literal
    return lesson


class _Reader:
    """One pass over the lines. Texts are gathered in lists and joined once, at the end."""

    def __init__(self, name: str, paths: Collection[str], is_literal: bool) -> None:
        self.name, self.paths, self.is_literal = name, paths, is_literal
        self.lesson = Lesson("", "", [], version="")
        self.summary: list[str] = []
        self.texts: list[dict[str, list[str]]] = []  # of each step: "text", "reveal", "why a", …
        self.growing = "text"  # the one that a plain line continues
        self.number = 1

    def read(self, lines: list[str]) -> Lesson:
        lesson = self.lesson
        try:
            for self.number, line in enumerate(lines, start=1):
                self._take(line)
            self.number = 1
            if not (lesson.title and lesson.version and lesson.steps):
                raise InputError(
                    f"A lesson needs a # title, a line 'version: 2', and 1 to {MAX_STEPS} ## steps."
                )
            lesson.summary = " ".join(filter(None, self.summary))
            for step, texts in zip(lesson.steps, self.texts, strict=True):
                self.number = step.line
                self._finish(step, texts)
        except InputError as error:
            raise InputError(f"{self.name}, line {self.number}: {error}") from None
        return lesson

    def _take(self, line: str) -> None:
        lesson, named, heading = self.lesson, _FIELD.fullmatch(line), _HEADING.fullmatch(line)
        name, value = named.groups() if named else ("", "")
        name = name if self.is_literal else name.lower()
        if line.startswith("# ") and not lesson.title:
            lesson.title = line[2:].strip()
        elif name == "version":
            if value not in (("1",) if self.is_literal else _STEP_FIELDS):
                version = quoted(value)
                raise InputError(f"This has format version {version}. Update Tokenwalk to open it.")
            lesson.version = value
        elif heading and (heading[1] == "##" or not self.is_literal):
            if len(lesson.steps) == MAX_STEPS:
                raise InputError(f"A lesson can have up to {MAX_STEPS} steps.")
            lesson.steps.append(Step(heading[2].strip(), self.number))
            self.texts.append({"text": []})
            self.growing = "text"
        elif not lesson.steps and lesson.version == "2" and name in _LESSON_FIELDS:
            self._set_lesson(name, value)
        elif not lesson.steps:
            self.summary.append(line)
        elif name in _STEP_FIELDS[lesson.version or "1"]:
            self._set(lesson.steps[-1], name, value)
        else:
            self._add(lesson.steps[-1], line, name)

    def _set_lesson(self, name: str, value: str) -> None:
        if name != "marks":
            setattr(self.lesson, name, value)
        else:
            self.lesson.hides_marks = _one_of(name, value, "shown", "hidden") == "hidden"

    def _set(self, step: Step, name: str, value: str) -> None:
        if name == "open":
            self._open(step, value)
        elif name == "answer":
            value = value if self.is_literal else value.lower()
            step.is_written = value == WRITTEN and self.lesson.version == "2"
            if value not in PROBES and not step.is_written:
                raise InputError(
                    f"{quoted(value)} is nothing that can be computed; see docs/lessons.md."
                )
            step.probe = "" if step.is_written else value
        elif name == "within":
            step.within = abs(parse_number(value.removesuffix("%"), "within"))
        elif name == "ask":
            step.question = value
        elif name == "target":
            if not re.fullmatch(r"[\w-]+", value):
                raise InputError("'target:' takes one word: the name of a part of the page.")
            step.target = value
        elif name == "page":
            step.shows_page = _one_of(name, value, "hidden", "shown") == "shown"
        elif name == "why" and not step.options:
            raise InputError("'why:' explains a choice, so it comes on the line after one.")
        else:
            self.growing = f"why {next(reversed(step.options))}" if name == "why" else name
            self.texts[-1][self.growing] = [value]
            if not value and self.lesson.version != "2":
                self.growing = "text"

    def _open(self, step: Step, value: str) -> None:
        path, _, query = value.partition("?")
        pairs = parse_qsl(query, keep_blank_values=True)
        step.path, step.params = path.strip("/"), dict(pairs)
        if not self.is_literal:
            step.path, step.params = step.path.lower(), {k.lower(): v for k, v in pairs}
        if step.path not in self.paths:
            raise InputError(f"There is no page {quoted(path)}.")
        if problems := read_link(step.params, "").problems:
            raise InputError(problems[0])

    def _add(self, step: Step, line: str, name: str) -> None:
        outcome = _OUTCOME.fullmatch(line)
        choice = _CHOICE.fullmatch(line) if self.lesson.version == "2" else None
        if outcome and step.question:
            step.options[outcome[1] if self.is_literal else outcome[1].lower()] = outcome[2]
        elif choice and step.question:
            if len(step.options) == len(ascii_lowercase) or (choice[1].strip() and step.correct):
                raise InputError("A question has up to 26 choices, and one of them has the [x].")
            key = ascii_lowercase[len(step.options)]
            step.options[key] = choice[2]
            step.correct = key if choice[1].strip() else step.correct
        elif self.growing == "text" and step.question and line:
            fields = _STEP_FIELDS[self.lesson.version or "1"][2:]
            if name in _STEP_FIELDS["2"] or _CHOICE.fullmatch(line):
                raise InputError("This line needs 'version: 2' at the top of the file.")
            known = ", ".join(f"'{field}:'" for field in fields)
            raise InputError(f"After 'ask:' come only choices, {known}.")
        else:
            self.texts[-1][self.growing].append(line)

    def _finish(self, step: Step, texts: dict[str, list[str]]) -> None:
        lesson = self.lesson
        joined = {name: _joined(lines, lesson.version == "2") for name, lines in texts.items()}
        step.text, step.reveal, step.notes = (
            joined.get(x, "") for x in ("text", "reveal", "notes")
        )
        step.reasons = {key: joined[f"why {key}"] for key in step.options if f"why {key}" in joined}
        if step.path is None:
            raise InputError("This step has no 'open:' line.")
        if lesson.model:
            step.params = {"model": lesson.model} | step.params
        _check_question(step, lesson)
        if lesson.version == "2":
            for text in (step.question, *joined.values()):
                _check_facts(text)


def _joined(lines: list[str], keeps_paragraphs: bool) -> str:
    """An empty line ends a paragraph. Paragraphs are separated by one line break."""
    pieces = " ".join(line or "\n" for line in lines).split("\n")
    return ("\n" if keeps_paragraphs else " ").join(filter(None, map(str.strip, pieces)))


def _one_of(name: str, value: str, *allowed: str) -> str:
    if value.lower() not in allowed:
        raise InputError(f"'{name}:' takes {' or '.join(allowed)}, not {quoted(value)}.")
    return value.lower()


def _check_question(step: Step, lesson: Lesson) -> None:
    ways = bool(step.probe) + bool(step.correct) + step.is_written
    if ways != bool(step.question):
        other = " (or one choice marked [x])" if lesson.version == "2" else ""
        raise InputError(f"A step needs both 'ask:' and 'answer:'{other}, or neither.")
    if lesson.hides_marks and step.probe:
        raise InputError("With 'marks: hidden', a question has a choice marked [x], or is written.")
    outcomes = PROBES[step.probe].outcomes if step.probe else ()
    if not step.correct and set(step.options) != set(outcomes):
        wanted = ", ".join(f"'- {outcome}: …'" for outcome in outcomes) or "none"
        raise InputError(f"The choices of this step must be: {wanted}.")


def _check_facts(text: str) -> None:
    for name in filter(None, _CODE_OR_FACT.findall(text)):
        if name not in FACTS and name not in PROBES:
            raise InputError(
                f"{quoted(f'{{{name}}}')} is nothing that can be computed; docs/lessons.md has the"
                " list. To show braces, put them between backticks."
            )
