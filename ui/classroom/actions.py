"""What a tab may ask of the room. Who may ask it is checked here, for every request."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace

from inference import InputError
from inference.base.errors import quoted
from inference.engine import NotReadyError
from ui.classroom import catalogue, students, votes, work
from ui.classroom.participant import Participant, Request, one_line
from ui.classroom.records import OF_STUDENTS, Ballot, HandIn, Student, View, Vote, VotedAnswer
from ui.lessons import sheets
from ui.lessons.answers import answers_text
from ui.lessons.marking import LONGEST, bare, check_form
from ui.lessons.sheets import Sheet
from ui.state.browser_store import BrowserStore
from ui.state.common_options import LESSON_STEP
from ui.state.invitation import PERSONAL
from ui.state.link import LESSON_KEYS, unpack, write_query

LONGEST_NAME, LONGEST_QUESTION, LONGEST_CHOICE = 80, 300, 120  # characters
# From a vote's round and stage, the ones that may follow.
STAGES = {
    (1, "open"): [(1, "shown")],
    (1, "shown"): [(2, "open"), (1, "revealed")],
    (2, "open"): [(2, "shown")],
    (2, "shown"): [(2, "revealed")],
}
Action = Callable[[Participant, Request], Awaitable[object]]


async def carry_out(who: Participant, request: Request) -> object:
    """Gives the result for the tab, if there is one. An InputError says why nothing was done."""
    name = request.get("do", "")
    if name in EVERYONE:
        return await EVERYONE[name](who, request)
    if name not in TEACHERS | STUDENTS:
        raise InputError(f"The class has no action {quoted(name)}.")
    if name in STUDENTS:
        if who.is_teacher:
            raise InputError("Only a student can do that.")
        return await STUDENTS[name](who, request)
    if not who.is_teacher:
        raise InputError("Only the teacher can do that.")
    await who.room.refresh()  # another replica may have changed what this request is about
    await who.room.extend_sitting()
    return await TEACHERS[name](who, request)


async def _save(who: Participant, request: Request) -> object:
    """The items go back only if the room has added to them."""
    if who.name and who.person not in who.room.all(Student):
        return None  # the teacher has deleted this student since the change that is being saved
    items = request.texts("personal")
    saved = await work.save(who.room, who.person, items, request.get("token", ""))
    return {"token": saved.token, "personal": None if saved.items == items else saved.items}


async def _report(who: Participant, request: Request) -> None:
    """Where a tab is: in which lesson, under which name, and whether it follows."""
    link = {name: x for name, x in request.texts("params").items() if name in LESSON_KEYS}
    visit = who.visit(link, BrowserStore(request.texts("personal")))
    who.is_following, who.panel = request.get("following", False), request.get("panel", "")
    who.sheet, who.is_on_step = sheets.current(visit), bool(link.get("lesson_step"))
    if who.sheet and who.is_on_step:
        who.sheet.step = visit.read(LESSON_STEP.below(len(who.sheet.lesson.steps)))
    if who.is_teacher:
        return
    who.name = who.author = ""
    who.name = one_line(visit.browser.get(sheets.NAME), "Your name", LONGEST_NAME)
    author = sheets.student_of(visit, who.sheet) if who.sheet else ""
    who.author = one_line(author, "The name", LONGEST_NAME) or who.name
    before = who.room.all(Student).get(who.person, Student(""))
    joined = before.joined if bare(who.name) == bare(before.name) else time.time()
    student = replace(before, name=who.name, joined=joined)
    if who.sheet and who.sheet.is_begun:
        student = _progress(student, who.sheet)
    if student != before and not who.room.problem:
        await who.room.put(who.person, student)


def _progress(student: Student, sheet: Sheet) -> Student:
    lesson, step = sheet.lesson, sheet.step
    has_stayed = (student.fingerprint, student.step) == (lesson.fingerprint, step)
    return replace(
        student,
        lesson=_label(lesson.title),
        fingerprint=lesson.fingerprint,
        n_steps=len(lesson.steps),
        done=sorted(sheet.done),
        step=step,
        title=_label(lesson.steps[step].title),
        since=student.since if has_stayed else int(time.time()),
    )


def _label(title: str) -> str:
    return title if len(title) <= LONGEST else title[: LONGEST - 1] + "…"


async def _vote(who: Participant, request: Request) -> None:
    vote, given = who.room.vote, request.line("given", "Your answer", LONGEST)
    asked = (request.get("vote", ""), request.get("round", 0), "open")
    if not vote or (vote.id, vote.round, vote.stage) != asked:
        raise InputError("This round of the vote is over.")
    if not given:
        raise InputError("Type an answer first.")
    check_form(votes.as_step(vote), given)
    key = vote.ballot_key(vote.round, who.person)
    if not await who.room.put(key, Ballot(given), replace=False):
        raise InputError("You have already voted in this round.")
    if vote.fingerprint:  # it outlasts the ballots, which go when the vote ends
        answer = VotedAnswer(vote.id, vote.fingerprint, vote.step, given, vote.link)
        await who.room.put(f"{who.person}/{vote.fingerprint}/{vote.step}", answer)


async def _hand_in(who: Participant, _: Request) -> None:
    if not who.sheet or not who.sheet.answers:
        raise InputError("Answer a question of a lesson first.")
    if not who.author:
        raise InputError(
            "Type your name first, so that your teacher knows whose answers these are."
        )
    record = replace(hand_in_of(who.author, who.sheet), handed_in=time.time())
    await who.room.put(students.hand_in_key(who.room, who.person, record), record)


def hand_in_of(name: str, sheet: Sheet) -> HandIn:
    return HandIn(name, sheet.lesson.fingerprint, json.loads(answers_text(sheet.answers)))


def _view(who: Participant, request: Request, lead: str = "") -> View:
    page = request.get("page", "")
    if page not in who.visit({}, BrowserStore()).library.paths:
        raise InputError(f"There is no page called {quoted(page)}.")
    shared = {k: v for k, v in unpack(request.texts("params")).items() if k not in PERSONAL}
    return View(page, write_query(shared), lead)


async def _invite(who: Participant, request: Request) -> None:
    await who.room.put(View.INVITED, _view(who, request))


async def _lead(who: Participant, request: Request) -> None:
    await who.room.put(View.LED, _view(who, request, request.line("lead", "The lead", 32)))


async def _move(who: Participant, request: Request) -> None:
    """Only the tab that leads moves the class, and a late move does not start a lead again."""
    if who.room.lead and who.room.lead.lead == request.get("lead", ""):
        await _lead(who, request)


async def _stop_leading(who: Participant, _: Request) -> None:
    await who.room.delete(View, [View.LED])


async def _ask(who: Participant, request: Request) -> None:
    """A typed question or, if the request has none, the lesson's."""
    visit = who.visit(request.texts("params"), BrowserStore())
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
    await who.room.delete(Ballot)
    await who.room.put(Vote.CURRENT, vote)


async def _advance(who: Participant, request: Request) -> None:
    """The request names the stage that it leads to, so a second click changes nothing."""
    vote, to = who.room.vote, (request.get("round", 0), request.get("stage", ""))
    if (
        vote
        and vote.id == request.get("vote", "")
        and to in STAGES.get((vote.round, vote.stage), ())
    ):
        await who.room.put(Vote.CURRENT, replace(vote, round=to[0], stage=to[1]))


async def _end_vote(who: Participant, _: Request) -> None:
    await who.room.delete(Vote)
    await who.room.delete(Ballot)


async def _forget(who: Participant, request: Request) -> None:
    asked = (request.get("person", ""), request.get("name", ""))
    for entry in students.entries(who.room):
        if (entry.person, entry.name) == asked:
            await students.forget(who.room, entry)


async def _forget_all(who: Participant, _: Request) -> None:
    for kind in OF_STUDENTS:
        await who.room.delete(kind)


async def _merge(who: Participant, request: Request) -> None:
    """The request names the students whom the teacher saw, so nobody else slips in."""
    for group in _named_groups(who, request):
        await students.merge(who.room, group)


async def _keep_apart(who: Participant, request: Request) -> None:
    for group in _named_groups(who, request):
        await students.keep_apart(who.room, group)


def _named_groups(who: Participant, request: Request) -> list[list[students.Entry]]:
    named, groups = request.texts("students"), students.returning(who.room).items()
    return [group for name, group in groups if named.get(name) == group[-1].person]


async def _forget_room(who: Participant, request: Request) -> None:
    if not who.is_owner:
        raise InputError("Only a teacher at the server itself can delete another class.")
    if (name := request.get("room", "")) in who.room.others:
        await who.room.use_store(lambda store, _: catalogue.delete_room(store, name))
    await who.room.list_others()


EVERYONE: dict[str, Action] = {"report": _report, "save": _save}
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
    "forget room": _forget_room,
    "merge": _merge,
    "keep apart": _keep_apart,
}
