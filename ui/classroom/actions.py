"""What a tab may ask of the room. Who may ask it is checked here, for every request."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace

from inference import InputError
from inference.base.errors import quoted
from inference.engine import NotReadyError
from ui.classroom import votes
from ui.classroom.invitation import PERSONAL
from ui.classroom.records import Ballot, HandIn, Student, View, Vote
from ui.classroom.seat import Request, Seat, one_line
from ui.lessons import sheets
from ui.lessons.answers import answers_text
from ui.lessons.marking import LONGEST, check_form
from ui.lessons.sheets import Sheet
from ui.state.browser_store import BrowserStore
from ui.state.common_options import LESSON_STEP
from ui.state.link import LESSON_KEYS, unpack, write_query

LONGEST_NAME, LONGEST_QUESTION, LONGEST_CHOICE = 80, 300, 120  # characters
# From a vote's round and stage, the ones that may follow.
STAGES = {
    (1, "open"): [(1, "shown")],
    (1, "shown"): [(2, "open"), (1, "revealed")],
    (2, "open"): [(2, "shown")],
    (2, "shown"): [(2, "revealed")],
}
Action = Callable[[Seat, Request], Awaitable[None]]


async def carry_out(seat: Seat, request: Request) -> None:
    """An InputError says why nothing was done."""
    name = request.get("do", "")
    if name == "report":
        return await _report(seat, request)
    if name not in TEACHERS | STUDENTS:
        raise InputError(f"The class has no action {quoted(name)}.")
    if name in STUDENTS:
        if seat.is_teacher:
            raise InputError("Only a student can do that.")
        return await STUDENTS[name](seat, request)
    if not seat.is_teacher:
        raise InputError("Only the teacher can do that.")
    await TEACHERS[name](seat, request)
    return await seat.room.refresh()  # the teacher's next request may depend on this one


async def _report(seat: Seat, request: Request) -> None:
    """Where a tab is: in which lesson, under which name, and whether it follows."""
    link = {name: x for name, x in request.texts("params").items() if name in LESSON_KEYS}
    visit = seat.visit(link, BrowserStore(request.texts("personal")))
    seat.is_following, seat.panel = request.get("following", False), request.get("panel", "")
    seat.sheet, seat.is_on_step = sheets.current(visit), bool(link.get("lesson_step"))
    seat.fingerprint = seat.sheet.lesson.fingerprint if seat.sheet else ""
    if seat.sheet and seat.is_on_step:
        seat.sheet.step = visit.read(LESSON_STEP.below(len(seat.sheet.lesson.steps)))
    if seat.is_teacher:
        return
    seat.name = ""
    seat.name = one_line(visit.browser.get(sheets.NAME), "Your name", LONGEST_NAME)
    before = seat.room.all(Student).get(seat.person)
    student = replace(before or Student(""), name=seat.name)
    if seat.sheet and seat.sheet.is_begun:
        student = _progress(student, seat.sheet)
    if student != (before or Student("")) and not seat.room.problem:
        await seat.room.put(seat.person, student)


def _progress(student: Student, sheet: Sheet) -> Student:
    lesson, step = sheet.lesson, sheet.step
    has_stayed = (student.fingerprint, student.step) == (lesson.fingerprint, step)
    return Student(
        student.name,
        _label(lesson.title),
        lesson.fingerprint,
        len(lesson.steps),
        sorted(sheet.done),
        step,
        _label(lesson.steps[step].title),
        student.since if has_stayed else int(time.time()),
    )


def _label(title: str) -> str:
    return title if len(title) <= LONGEST else title[: LONGEST - 1] + "…"


async def _vote(seat: Seat, request: Request) -> None:
    vote, given = seat.room.vote, request.line("given", "Your answer", LONGEST)
    asked = (request.get("vote", ""), request.get("round", 0), "open")
    if not vote or (vote.id, vote.round, vote.stage) != asked:
        raise InputError("This round of the vote is over.")
    if not given:
        raise InputError("Type an answer first.")
    check_form(votes.as_step(vote), given)
    key = vote.ballot_key(vote.round, seat.person)
    if not await seat.room.put(key, Ballot(given), replace=False):
        raise InputError("You have already voted in this round.")


async def _hand_in(seat: Seat, _: Request) -> None:
    if not seat.sheet or not seat.sheet.answers:
        raise InputError("Answer a question of a lesson first.")
    if not seat.name:
        raise InputError(
            "Type your name first, so that your teacher knows whose answers these are."
        )
    record = hand_in_of(seat.name, seat.sheet)
    await seat.room.put(f"{seat.person}/{record.fingerprint}", record)


def hand_in_of(name: str, sheet: Sheet) -> HandIn:
    return HandIn(name, sheet.lesson.fingerprint, json.loads(answers_text(sheet.answers)))


def _view(seat: Seat, request: Request, lead: str = "") -> View:
    page = request.get("page", "")
    if page not in seat.visit({}, BrowserStore()).library.paths:
        raise InputError(f"There is no page called {quoted(page)}.")
    shared = {k: v for k, v in unpack(request.texts("params")).items() if k not in PERSONAL}
    return View(page, write_query(shared), lead)


async def _invite(seat: Seat, request: Request) -> None:
    await seat.room.put(View.INVITED, _view(seat, request))


async def _lead(seat: Seat, request: Request) -> None:
    await seat.room.put(View.LED, _view(seat, request, request.line("lead", "The lead", 32)))


async def _move(seat: Seat, request: Request) -> None:
    """Only the tab that leads moves the class, and a late move does not start a lead again."""
    if seat.room.lead and seat.room.lead.lead == request.get("lead", ""):
        await _lead(seat, request)


async def _stop_leading(seat: Seat, _: Request) -> None:
    await seat.room.delete(View, [View.LED])


async def _ask(seat: Seat, request: Request) -> None:
    """A typed question or, if the request has none, the lesson's."""
    visit = seat.visit(request.texts("params"), BrowserStore())
    try:
        if "question" in request.fields:
            question = request.line("question", "The question", LONGEST_QUESTION)
            typed = request.texts("choices").values()
            choices = [one_line(text, "A choice", LONGEST_CHOICE) for text in typed]
            right = request.get("right", "")
            vote = await asyncio.to_thread(votes.typed, visit, question, choices, right)
        else:
            vote = await asyncio.to_thread(votes.from_lesson, visit)
    except NotReadyError:
        raise InputError("The model has no answer yet. Try again in a moment.") from None
    vote.as_text()  # a question that is too long must not cost the last one's votes
    await seat.room.delete(Ballot)
    await seat.room.put(Vote.CURRENT, vote)


async def _advance(seat: Seat, request: Request) -> None:
    """The request names the stage that it leads to, so a second click changes nothing."""
    vote, to = seat.room.vote, (request.get("round", 0), request.get("stage", ""))
    if (
        vote
        and vote.id == request.get("vote", "")
        and to in STAGES.get((vote.round, vote.stage), ())
    ):
        await seat.room.put(Vote.CURRENT, replace(vote, round=to[0], stage=to[1]))


async def _end_vote(seat: Seat, _: Request) -> None:
    await seat.room.delete(Vote)
    await seat.room.delete(Ballot)


async def _forget(seat: Seat, request: Request) -> None:
    person = request.get("person", "")
    await seat.room.refresh()
    for kind in (Student, HandIn, Ballot):
        await seat.room.delete(
            kind, [key for key in seat.room.all(kind) if person in key.split("/")]
        )


async def _forget_all(seat: Seat, _: Request) -> None:
    for kind in (Student, HandIn, Ballot):
        await seat.room.delete(kind)


STUDENTS: dict[str, Action] = {"vote": _vote, "hand in": _hand_in}
TEACHERS: dict[str, Action] = {
    "invite": _invite,
    "lead": _lead,
    "move": _move,
    "stop leading": _stop_leading,
    "ask": _ask,
    "advance": _advance,
    "end vote": _end_vote,
    "forget": _forget,
    "forget all": _forget_all,
}
