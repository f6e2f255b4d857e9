"""A lesson and its steps."""

import hashlib
from dataclasses import dataclass, field

from ui.state.link import Params

WRITTEN = "written"
SCORES = ("score", "score_before", "questions")
# What a text may name in braces, besides the probes. ui/guides/card.py computes most of them.
FACTS = (
    *("model", "n_layers", "n_heads", "n_kv_heads", "d_model", "d_head", "vocab_size"),
    *("token", "position", "layer", "head", "n_tokens"),
    *SCORES,
)


@dataclass
class Step:
    title: str
    line: int
    path: str | None = None
    params: Params = field(default_factory=dict)
    text: str = ""
    question: str = ""
    probe: str = ""  # what computes the answer
    within: float = 0.0  # percent by which a number may be off
    options: dict[str, str] = field(default_factory=dict)  # by the probe's outcome, or a, b, c, …
    reveal: str = ""
    correct: str = ""  # the right option, where no probe decides
    reasons: dict[str, str] = field(default_factory=dict)  # why an option is right or wrong
    is_written: bool = False  # the answer is for the teacher to read
    shows_page: bool = False  # while it asks; otherwise the page is blurred
    target: str = ""  # the part of the page to light up
    notes: str = ""  # for the lecturer

    @property
    def is_marked(self) -> bool:
        return bool(self.probe or self.correct)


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

    @property
    def questions(self) -> dict[int, Step]:
        return {index: step for index, step in enumerate(self.steps) if step.question}

    @property
    def fingerprint(self) -> str:
        """Changes when the questions do, so that answers are never marked against other ones."""
        asked: list[object] = [(s.probe, s.path, sorted(s.params.items())) for s in self.steps]
        if self.version != "1":
            asked = [self.title] + [
                (index, s.question, list(s.options.items()), s.correct, s.probe and asked[index])
                for index, s in self.questions.items()
            ]
        return hashlib.sha256(repr(asked).encode()).hexdigest()[:12]
