"""A lesson and its steps."""

import hashlib
from dataclasses import dataclass, field

from inference.analyses.probes import PROBES
from ui.state.link import Params

WRITTEN = "written"
SCORES = ("score", "score_before", "questions")
# What a text may name in braces, besides the probes. ui/guides/card.py computes most of them.
SIZES = ("n_layers", "n_heads", "n_kv_heads", "d_model", "d_head", "vocab_size")
NUMBERS = (*SIZES, "position", "layer", "head", "n_tokens")
FACTS = ("model", "token", *NUMBERS, *SCORES)


@dataclass
class Step:
    title: str
    line: int
    path: str | None = None
    params: Params = field(default_factory=dict)
    text: str = ""
    question: str = ""
    probe: str = ""  # what computes the answer
    formula: str = ""  # or the teacher's own number, which may use names in braces
    within: float = 0.0  # percent by which a number may be off
    options: dict[str, str] = field(default_factory=dict)  # by the probe's outcome, or a, b, c, …
    reveal: str = ""
    correct: str = ""  # the right options' letters, where no probe decides
    reasons: dict[str, str] = field(default_factory=dict)  # why an option is right or wrong
    is_written: bool = False  # the answer is for the teacher to read
    shows_page: bool = False  # while it asks; otherwise the page is blurred
    target: str = ""  # the part of the page to light up
    notes: str = ""  # for the lecturer
    points: float = 1
    task: str = ""  # what a button asks the reader to do
    action: Params = field(default_factory=dict)  # what that button changes in the link
    then: str = ""  # what happened
    say: str = ""  # in place of the page's own large sentence

    @property
    def is_computed(self) -> bool:
        return bool(self.probe or self.formula)

    @property
    def is_marked(self) -> bool:
        return self.is_computed or bool(self.correct)

    @property
    def has_several_right(self) -> bool:
        return self.correct not in ("", *self.options)

    @property
    def kind(self) -> str:
        """Of a computed answer."""
        return PROBES[self.probe].kind if self.probe else "number" * bool(self.formula)

    @property
    def unit(self) -> str:
        return PROBES[self.probe].unit if self.probe else "%" * self.formula.endswith("%")


@dataclass
class Lesson:
    title: str
    summary: str
    steps: list[Step]
    version: str = "1"
    model: str = ""  # that every step opens, unless it names another
    next: str = ""  # the name of the chapter that follows
    compare: str = ""  # the name of an earlier lesson with the same questions
    hides_marks: bool = False  # an answer leads straight on to the next step
    warning: str = ""
    as_first_read: "Lesson | None" = None  # how the first release understood the same file
    original: "Lesson | None" = None  # of which this is a translation

    @property
    def questions(self) -> dict[int, Step]:
        return {index: step for index, step in enumerate(self.steps) if step.question}

    @property
    def fingerprint(self) -> str:
        """Changes when the questions do, so that answers are never marked against other ones."""
        if self.original:
            return self.original.fingerprint
        asked: list[object] = [(s.probe, s.path, sorted(s.params.items())) for s in self.steps]
        if self.version != "1":
            asked = [self.title] + [
                (index, s.question, list(s.options.items()), s.correct, s.probe and asked[index])
                + ((s.formula, asked[index]) if s.formula else ())
                for index, s in self.questions.items()
            ]
        return hashlib.sha256(repr(asked).encode()).hexdigest()[:12]
