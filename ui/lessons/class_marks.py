"""A class's answer files. They stay in the teacher's browser, and are marked again at each look."""

import base64
import json
import time
from collections.abc import Sequence
from typing import Any

from inference import InputError
from inference.base.limits import MAX_TEXT_BYTES
from inference.base.reading import compact_json, decode_file
from ui.lessons.answers import Answers, answers_from, answers_text, read_answers_file
from ui.lessons.available import known_lessons
from ui.lessons.marking import bare, has_changed_run, outcomes
from ui.lessons.written import Written, written_answers
from ui.state.exercise_results import reported_marks
from ui.state.page_visit import Visit
from ui.state.presets import short_name
from ui.state.texts.lesson import Lesson

MAX_FILES = 300
STORED = "class"
Row = dict[str, object]


def may_mark(visit: Visit) -> bool:
    """Outside a class, everyone may."""
    return visit.invitation is None or visit.invitation.is_teacher


def take_files(visit: Visit) -> None:
    """Add the files that were just chosen to those that are here. They leave the link."""
    if not (chosen := visit.options.pop("class_files", "")) or not may_mark(visit):
        return
    files, kept = chosen.split(","), _kept(visit)
    if len(files) <= MAX_FILES:
        known = {_content(json.loads(file)) for file in kept}
        added = (_shortened(file, visit) for file in files)
        opened = {"time": int(time.time())}
        files = [*kept, *(compact_json(x | opened) for x in added if _content(x) not in known)]
    if len(files) > MAX_FILES:
        visit.notices.append(f"These are {len(files)} files; the limit is {MAX_FILES}.")
    elif sum(map(len, files)) > MAX_TEXT_BYTES:
        visit.notices.append("The table holds up to 1 MB of answers. Download it, and clear it.")
    else:
        visit.browser.set(STORED, compact_json(files))


def rows(visit: Visit, handed_in: Sequence[dict[str, Any]] = ()) -> tuple[list[Row], list[Written]]:
    """The answers that were handed in to a live class, then the files that hold other answers."""
    lessons = {lesson.fingerprint: lesson for lesson in known_lessons(visit).values()}
    table, to_read = [], []
    shown = set(map(_content, handed_in))
    files = [*handed_in, *(x for x in map(json.loads, _kept(visit)) if _content(x) not in shown)]
    for number, file in enumerate(files, start=1 - len(handed_in)):
        student = file.get("student") or f"file {number}"
        row: Row = {"student": student, "lesson": "", "model": ""}
        row["time"] = local_time(file.get("time", 0))
        row |= {"right": None, "skipped": None, "of": None, "note": file.get("problem", "")}
        row |= file.get("reported", {})
        try:
            if "answers" in file:
                if file["fingerprint"] not in lessons:
                    raise InputError("Its lesson is not open here, or its questions have changed.")
                lesson, answers = lessons[file["fingerprint"]], answers_from(file["answers"])
                written = written_answers(visit, student, lesson, answers)
                row |= _marks(visit, lesson, answers, written)
                to_read += written
        except InputError as error:
            row["note"] = str(error)
        table.append(row)
    return table, to_read


def local_time(seconds: float) -> str:
    """In the server's time zone. Empty for 0, which stands for an unknown time."""
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(seconds)) if seconds else ""


def has_files(visit: Visit) -> bool:
    return bool(_kept(visit))


def _content(file: dict[str, Any]) -> str:
    """Equal for the same student's same answers, however and whenever they came."""
    parts = [file.get(name) for name in ("fingerprint", "answers", "problem", "reported")]
    return json.dumps([bare(file.get("student", "")), *parts], sort_keys=True)


def _kept(visit: Visit) -> list[str]:
    return list(json.loads(visit.browser.get(STORED) or "[]"))


def _shortened(data: str, visit: Visit) -> dict[str, Any]:
    try:
        text = decode_file(base64.b64decode(data), "An answers file", visit.notices.append)
        if reported := reported_marks(text):
            return reported
        student, fingerprint, answers = read_answers_file(text)
    except ValueError as error:  # InputError, or broken base64
        return {"problem": str(error)}
    content = json.loads(answers_text(answers))
    return {"student": student, "fingerprint": fingerprint, "answers": content}


def _marks(visit: Visit, lesson: Lesson, answers: Answers, written: list[Written]) -> Row:
    results, questions = outcomes(visit, lesson, answers), lesson.questions
    given = {index: answers[index] for index in questions if index in answers}
    models = dict.fromkeys(answer.link.get("model", "") for answer in given.values())
    changed = [str(i + 1) for i, answer in given.items() if has_changed_run(questions[i], answer)]
    row: Row = {
        "lesson": lesson.title,
        "model": ", ".join(map(short_name, filter(None, models))),
        "right": list(results.values()).count("right"),
        "skipped": list(results.values()).count("skipped"),
        "of": sum(step.is_marked for step in lesson.steps),
        "note": f"the run was changed in step {', '.join(changed)}" if changed else "",
    }
    awarded = [x.points for x in written if x.points is not None]
    if lesson.version == "3" or awarded:
        earned = [questions[i].points for i, result in results.items() if result == "right"]
        row["points"] = sum(earned) + sum(awarded)
        row["of points"] = sum(step.points for step in questions.values())
        row["still to read"] = len(written) - len(awarded)
    for index, result in results.items():
        step, text = questions[index], given[index].given if index in given else ""
        if step.correct:
            keys = text if step.has_several_right else [text]
            text = "; ".join(step.options.get(key, key) for key in keys)
        cell = {"open": "", "skipped": result}.get(result, f"{result}: {text}")
        row[f"step {index + 1}"] = cell
    return row
