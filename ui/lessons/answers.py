"""A student's answers, and the file that they hand in."""

import hashlib
import json
import re
from dataclasses import dataclass
from typing import Any

from inference import InputError
from inference.base.reading import compact_json
from ui.state.link import Params
from ui.state.saved_files import read_document, write_document
from ui.state.texts.lesson import Lesson

SKIPPED = "(no answer)"


@dataclass(frozen=True)
class Answer:
    given: str
    link: Params  # the run and focus that it was given on


Answers = dict[int, Answer]  # by step


def answers_from(items: Any) -> Answers:
    try:
        found = {int(step): Answer(given, dict(link)) for step, (given, link) in items.items()}
    except (AttributeError, TypeError, ValueError):
        raise InputError("These answers are damaged.") from None
    if not all(isinstance(x, str) for a in found.values() for x in (a.given, *a.link.values())):
        raise InputError("These answers are damaged.")
    return found


def answers_text(answers: Answers) -> str:
    return compact_json({i: [answers[i].given, answers[i].link] for i in sorted(answers)})


def digest(answers: Answers, student: str = "") -> str:
    return hashlib.sha256(f"{student}\n{answers_text(answers)}".encode()).hexdigest()[:6]


def answers_file(lesson: Lesson, student: str, answers: Answers) -> str:
    content = {"lesson": lesson.title, "fingerprint": lesson.fingerprint, "student": student}
    return write_document("answers", content | {"answers": json.loads(answers_text(answers))})


def file_name(lesson: Lesson, student: str, answers: Answers) -> str:
    """It ends in a digest, so that the files of two students with one name differ too."""
    words = [re.sub(r"\W+", "-", text.lower())[:40].strip("-") for text in (lesson.title, student)]
    return "-".join(filter(None, [*words, digest(answers, student)])) + ".json"


def read_answers_file(text: str) -> tuple[str, str, Answers]:
    """The student, the lesson's fingerprint, and the answers."""
    content = read_document("answers", text)
    return (
        str(content.get("student", "")),
        str(content.get("fingerprint")),
        answers_from(content.get("answers")),
    )
