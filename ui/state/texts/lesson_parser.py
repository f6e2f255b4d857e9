"""A lesson's text: Markdown with a little structure, read as data (docs/lessons.md)."""

import re
from collections.abc import Collection
from string import ascii_lowercase
from urllib.parse import parse_qsl

from inference import InputError
from inference.analyses.probes import PROBES
from inference.base.errors import quoted
from inference.base.reading import parse_number
from ui.state.link import Params, read_link
from ui.state.texts import markdown
from ui.state.texts.formula import evaluate, is_formula, names_in
from ui.state.texts.lesson import FACTS, NUMBERS, WRITTEN, Lesson, Step
from ui.state.texts.lines import Line, read_lines, unknown_version

MAX_STEPS, MOST_POINTS = 100, 1000
_STEP_FIELDS: dict[str, tuple[str, ...]] = {"1": ("open", "ask", "answer", "within", "reveal")}
_STEP_FIELDS["2"] = (*_STEP_FIELDS["1"], "target", "page", "why", "notes")
_STEP_FIELDS["3"] = (*_STEP_FIELDS["2"], "points", "try", "then", "say")
_LESSON_FIELDS = ("model", "next", "marks", "compare")  # from version 2
_OUTCOME = re.compile(r"- (\w+):\s*(.+)")
_CHOICE = re.compile(r"- \[([ xX]?)\]\s*(.+)")
_CODE_OR_FACT = re.compile(r"`[^`]*`|\{(\w+)\}")
_VERSION = re.compile(r"^[ \t]*version:[ \t]*(\S*)", re.IGNORECASE | re.MULTILINE)
_COPIED_HEAD = re.compile(r"^# .*\nversion: 3$", re.MULTILINE)  # each copied step brings one


def parse_lesson(text: str, name: str, paths: Collection[str]) -> Lesson:
    """`paths` are the pages that exist. A mistake is reported with its line.

    The first release took `Ask:` and `### Step` for plain text. A version 1 file that makes sense
    only in that way is still read so, with a warning.
    """
    try:
        literal = _Reader(name, paths, is_literal=True).read(text)
    except InputError:
        literal = None
    try:
        lesson = _Reader(name, paths).read(text)
    except InputError as error:
        if literal is None:
            raise
        literal.warning = f"{error} The line is shown as plain text."
        return literal
    if literal and literal.fingerprint != lesson.fingerprint:
        lesson.as_first_read = literal
    return lesson


def parse_words(text: str, name: str) -> Lesson:
    """Of a translation, which needs no line that says what to open or what is right."""
    return _Reader(name, None).read(text)


class _Reader:
    """One pass over the lines. Texts are gathered in lists and joined once, at the end."""

    def __init__(self, name: str, paths: Collection[str] | None, is_literal: bool = False) -> None:
        self.name, self.paths, self.is_literal = name, paths, is_literal
        self.lesson = Lesson("", "", [], version="")
        self.summary: list[str] = []
        self.texts: list[dict[str, list[str]]] = []  # of each step: "text", "reveal", "why a", …
        self.growing = "text"  # the one that a plain line continues
        self.number = 1

    @property
    def version(self) -> int:
        return int(self.lesson.version or 1)

    def read(self, text: str) -> Lesson:
        lesson, first = self.lesson, _VERSION.search(text)
        if first:
            text = text[: first.end()] + _COPIED_HEAD.sub("\n", text[first.end() :])
        try:
            for line in read_lines(text, has_code=bool(first and first[1] == "3")):
                self.number = line.number
                self._take(line)
            self.number = 1
            if not (lesson.title and lesson.version and lesson.steps):
                raise InputError(
                    f"A lesson needs a # title, a line 'version: 3', and 1 to {MAX_STEPS} ## steps."
                )
            lesson.summary = " ".join(filter(None, self.summary))
            for step, texts in zip(lesson.steps, self.texts, strict=True):
                self.number = step.line
                self._finish(step, texts)
        except InputError as error:
            raise InputError(f"{self.name}, line {self.number}: {error}") from None
        return lesson

    def _take(self, line: Line) -> None:
        lesson, value = self.lesson, line.value
        name = line.name if self.is_literal else line.name.lower()
        is_heading = line.level and line.text[line.level] == " "
        if line.text.startswith("# ") and not lesson.title and not line.is_code:
            lesson.title = line.text[2:].strip()
        elif name == "version":
            if value not in (("1",) if self.is_literal else _STEP_FIELDS):
                raise InputError(unknown_version(value))
            lesson.version = value
        elif is_heading and (line.level == 2 or not self.is_literal):
            if len(lesson.steps) == MAX_STEPS:
                raise InputError(f"A lesson can have up to {MAX_STEPS} steps.")
            lesson.steps.append(Step(value, self.number))
            self.texts.append({"text": []})
            self.growing = "text"
        elif not lesson.steps and self.version > 1 and name in _LESSON_FIELDS:
            self._set_lesson(name, value)
        elif not lesson.steps:
            self.summary.append(line.text)
        elif name in _STEP_FIELDS[str(self.version)]:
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
            self._answer(step, value)
        elif name == "within":
            step.within = abs(parse_number(value.removesuffix("%"), "within"))
        elif name == "points":
            if not 0 <= (points := parse_number(value, "points")) <= MOST_POINTS:
                raise InputError(f"A question is worth 0 to {MOST_POINTS:,} points.")
            step.points = points
        elif name == "ask":
            step.question = value
        elif name == "say":
            step.say = value
        elif name == "try":
            task, _, query = value.partition("|")
            step.task, step.action = task.strip(), _link(query.strip())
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
            if not value and self.version == 1:
                self.growing = "text"

    def _open(self, step: Step, value: str) -> None:
        path, _, query = value.partition("?")
        step.path = path.strip("/") if self.is_literal else path.strip("/").lower()
        if self.paths is not None and step.path not in self.paths:
            raise InputError(f"There is no page {quoted(path)}.")
        step.params = _link(query, self.is_literal)

    def _answer(self, step: Step, value: str) -> None:
        if self.version == 3 and is_formula(value):
            step.formula = value
            _check_formula(value.removesuffix("%").strip())
            return
        value = value if self.is_literal else value.lower()
        step.is_written = value == WRITTEN and self.version > 1
        if value not in PROBES and not step.is_written:
            hint = " A number of your own needs 'version: 3'." * is_formula(value)
            raise InputError(
                f"{quoted(value)} is nothing that can be computed; see docs/lessons.md.{hint}"
            )
        step.probe = "" if step.is_written else value

    def _add(self, step: Step, line: Line, name: str) -> None:
        in_prose = self.version == 3 and (line.is_code or self.growing in ("reveal", "notes"))
        may_choose = step.question and not in_prose
        outcome = _OUTCOME.fullmatch(line.text)
        choice = _CHOICE.fullmatch(line.text) if self.version > 1 else None
        if outcome and may_choose:
            step.options[outcome[1] if self.is_literal else outcome[1].lower()] = outcome[2]
        elif choice and may_choose:
            is_right = bool(choice[1].strip())
            if len(step.options) == len(ascii_lowercase):
                raise InputError("A question has up to 26 choices.")
            if is_right and step.correct and self.version < 3:
                raise InputError("Only one of them has the [x]. Several need 'version: 3'.")
            key = ascii_lowercase[len(step.options)]
            step.options[key] = choice[2]
            step.correct += key * is_right
        elif self.growing == "text" and step.question and line.text:
            if name in _STEP_FIELDS["3"] or _CHOICE.fullmatch(line.text):
                needed = 3 if name in _STEP_FIELDS["3"] and name not in _STEP_FIELDS["2"] else 2
                raise InputError(f"This line needs 'version: {needed}' at the top of the file.")
            known = ", ".join(f"'{field}:'" for field in _STEP_FIELDS[str(self.version)][2:])
            raise InputError(f"After 'ask:' come only choices, {known}.")
        else:
            self.texts[-1][self.growing].append(line.whole)

    def _finish(self, step: Step, texts: dict[str, list[str]]) -> None:
        lesson = self.lesson
        joined = {name: _joined(lines, self.version) for name, lines in texts.items()}
        step.text, step.reveal, step.notes, step.then = (
            joined.get(x, "") for x in ("text", "reveal", "notes", "then")
        )
        step.reasons = {key: joined[f"why {key}"] for key in step.options if f"why {key}" in joined}
        if self.paths is not None:
            _check_step(step, lesson)
        if lesson.model:
            step.params = {"model": lesson.model} | step.params
        for text in (step.question, *joined.values()) if self.version == 2 else ():
            _check_facts(text)
        if self.version == 3:
            for text in (step.question, step.say, *step.options.values(), *joined.values()):
                markdown.blocks(text, _check_facts)


def _link(query: str, keeps_case: bool = False) -> Params:
    pairs = parse_qsl(query, keep_blank_values=True)
    params = {name if keeps_case else name.lower(): value for name, value in pairs}
    if problems := read_link(params, "").problems:
        raise InputError(problems[0])
    return params


def _joined(lines: list[str], version: int) -> str:
    """Version 1 has one paragraph, version 2 a line for each, and version 3 is Markdown."""
    if version == 3:
        return "\n".join(lines).strip("\n")
    pieces = " ".join(line.strip() or "\n" for line in lines).split("\n")
    return ("\n" if version == 2 else " ").join(filter(None, map(str.strip, pieces)))


def _check_formula(formula: str) -> None:
    """The real values are not known yet. These differ from each other, as those usually do."""
    names = names_in(formula)
    for name in names:
        if name not in NUMBERS and (name not in PROBES or PROBES[name].kind != "number"):
            raise InputError(f"{quoted(f'{{{name}}}')} is no number; docs/lessons.md has the list.")
    evaluate(formula, lambda name: 2 + 1 / (1 + names.index(name)))


def _one_of(name: str, value: str, *allowed: str) -> str:
    if value.lower() not in allowed:
        raise InputError(f"'{name}:' takes {' or '.join(allowed)}, not {quoted(value)}.")
    return value.lower()


def _check_step(step: Step, lesson: Lesson) -> None:
    if step.path is None:
        raise InputError("This step has no 'open:' line.")
    if bool(step.task) != bool(step.action):
        raise InputError("Write 'try:' as: the button's text | name=value")
    ways = step.is_computed + bool(step.correct) + step.is_written
    if ways != bool(step.question):
        other = " (or one choice marked [x])" if lesson.version != "1" else ""
        raise InputError(f"A step needs both 'ask:' and 'answer:'{other}, or neither.")
    if lesson.hides_marks and step.is_computed:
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
