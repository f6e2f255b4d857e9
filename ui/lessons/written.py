"""Written answers, and the points that the teacher gives them. These stay in that browser."""

import hashlib
from dataclasses import dataclass

from ui.lessons.answers import SKIPPED, Answers
from ui.lessons.marking import bare
from ui.state.page_visit import Visit
from ui.state.texts.lesson import Lesson, Step

STORED = "points-"


@dataclass(frozen=True)
class Written:
    key: str  # changes with the answer, so that a new one is read again
    student: str
    step: Step
    text: str
    points: float | None


def written_answers(visit: Visit, student: str, lesson: Lesson, answers: Answers) -> list[Written]:
    found = []
    for index, step in lesson.questions.items():
        if step.is_written and index in answers and (text := answers[index].given) != SKIPPED:
            about = ascii((bare(student), lesson.fingerprint, index, text))
            key = hashlib.sha256(about.encode()).hexdigest()[:16]
            kept = visit.browser.get(STORED + key)
            points = min(float(kept), step.points) if kept else None
            found.append(Written(key, student, step, text, points))
    return found
