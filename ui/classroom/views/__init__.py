"""What the room shows to a tab. It travels beside the pages' screens, which stay impersonal."""

from functools import lru_cache
from urllib.parse import parse_qsl

from ui.classroom import work
from ui.classroom.participant import Participant
from ui.classroom.records import HandIn, Student, Vote
from ui.classroom.views import bar, question_form, roster, voting
from ui.lessons.answers import SKIPPED
from ui.state.link import Params, unpack
from viz.markup import Node, el


def state_for(who: Participant) -> dict[str, object]:
    """For ui/web/room.js."""
    room, vote, lead = who.room, who.room.vote, who.room.lead
    return {
        "screen": el("div.room-parts", el("div.over", _over(who)), bar.bar(who)),
        "isPaused": bool(room.problem),
        "lead": lead and {"id": lead.lead, "page": lead.page, "params": _params(lead.query)},
        "vote": vote and f"{vote.id} {vote.round} {vote.stage}",
        "lessonAnswer": _lesson_answer(who, vote) if vote else None,
        "handedIn": room.revisions.get(HandIn.SECTION) if who.is_teacher else None,
        "nOthers": len(room.others) if who.is_owner else None,
        "incoming": _incoming(who),
    }


def what_a_student_sees(who: Participant) -> object:
    """All of the room that `state_for` reads for a student. It has nothing of others'."""
    room, vote = who.room, who.room.vote
    own = vote and voting.own_votes(who, vote), room.of_person(HandIn, who.person), _incoming(who)
    return room.problem, room.lead, vote, own


def _incoming(who: Participant) -> str:
    """Changes when the room has new work for this browser, which then asks for it."""
    student = who.room.all(Student).get(who.person)
    merges = [str(student.merges)] if student and student.merges else []
    return " ".join([*merges, *(x.vote for x in work.closed_votes(who.room, who.person).values())])


def _over(who: Participant) -> Node | None:
    if who.is_teacher and who.panel == "students":
        return roster.roster(who)
    if who.is_teacher and who.panel == "ask":
        return question_form.question_form(who)
    vote = who.room.vote
    return voting.vote_card(who, vote) if vote and not who.room.problem else None


@lru_cache(maxsize=2)
def _params(query: str) -> Params:
    return unpack(dict(parse_qsl(query, keep_blank_values=True)))


def _lesson_answer(who: Participant, vote: Vote) -> dict[str, str] | None:
    """Once the answer is shown, the lesson's card opens for those who have no VotedAnswer too."""
    given = [SKIPPED, *filter(None, voting.own_votes(who, vote))][-1]
    if vote.stage != "revealed" or not vote.lesson or (vote.fingerprint and given != SKIPPED):
        return None
    return {"lesson": vote.lesson, "step": str(vote.step), "given": given}
