"""What a room stores. Each record is a JSON object that names its version (docs/formats.md)."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import msgspec

from inference.base.errors import InputError
from inference.base.reading import compact_json

VERSION = 2  # it only adds fields and sections, so a record of version 1 is read with defaults
MAX_STUDENTS = 1000


class NewerRoomError(Exception):
    """The room must be left as it is, for the release that can read it."""


class _Versioned(msgspec.Struct):
    version: int


@dataclass(frozen=True)
class Record:
    SECTION: ClassVar[str]
    NAME: ClassVar[str]  # for messages
    MOST: ClassVar[int]  # records in the section
    MOST_BYTES: ClassVar[int] = 4096

    # When it was written. All times are seconds since 1970, and 0 where they are not known.
    time: float = field(default=0.0, kw_only=True, compare=False)

    def as_text(self) -> str:
        text = compact_json({"version": VERSION, **vars(self)})
        if (size := len(text.encode())) > self.MOST_BYTES:
            raise InputError(
                f"This {self.NAME} takes {size:,} bytes; the limit is {self.MOST_BYTES:,}."
            )
        return text

    @classmethod
    def from_text(cls, text: str) -> Self | None:
        """None if it is damaged."""
        try:
            if msgspec.json.decode(text, type=_Versioned).version > VERSION:
                raise NewerRoomError
            return msgspec.json.decode(text, type=cls)
        except msgspec.DecodeError:
            return None


@dataclass(frozen=True)
class View(Record):
    """Under INVITED, where a student lands. Under LED, what the teacher shows to followers."""

    SECTION, NAME, MOST, MOST_BYTES = "views", "view's link", 2, 40_000
    INVITED: ClassVar[str] = "invited"
    LED: ClassVar[str] = "led"

    page: str
    query: str
    lead: str = ""  # new each time that Follow me is switched on


@dataclass(frozen=True)
class Vote(Record):
    SECTION, NAME, MOST, MOST_BYTES = "vote", "question", 1, 60_000
    CURRENT: ClassVar[str] = "current"

    id: str
    question: str
    context: str = ""  # what a student needs to know to answer it
    options: dict[str, str] = field(default_factory=dict)  # without any, answers are typed
    round: int = 1
    stage: str = "open"  # then "shown", and at last "revealed"
    # Students get these only once the answer is revealed.
    probe: str = ""  # what computed the truth
    formula: str = ""  # or the teacher's own number
    truth: str | int | float | None = None  # an option's key, a token or a number
    within: int | float = 0
    reason: str = ""
    lesson: str = ""
    step: int = 0
    fingerprint: str = ""  # of that lesson
    link: dict[str, str] = field(default_factory=dict)  # the run that the truth was computed on

    def ballot_key(self, round: int, person: str = "") -> str:
        return f"{self.id}/{round}/{person}"


@dataclass(frozen=True)
class Ballot(Record):
    SECTION, NAME, MOST = "ballots", "vote", 2 * MAX_STUDENTS

    given: str


@dataclass(frozen=True)
class VotedAnswer(Record):
    """By `person/fingerprint/step`: a vote on a lesson's question, until their browser has it."""

    SECTION, NAME, MOST, MOST_BYTES = "voted", "vote", 20 * MAX_STUDENTS, 60_000

    vote: str
    fingerprint: str
    step: int
    given: str
    link: dict[str, str]


@dataclass(frozen=True)
class Student(Record):
    """By person. The lesson is the one that they had open last."""

    SECTION, NAME, MOST = "students", "student", MAX_STUDENTS

    name: str
    lesson: str = ""
    fingerprint: str = ""
    n_steps: int = 0
    done: list[int] = field(default_factory=list)
    step: int = 0
    title: str = ""  # of that step
    since: int = 0  # when they came to that step
    joined: float = 0.0  # when this browser first gave this name
    merges: int = 0  # how often the teacher has added another browser's work to this one's


@dataclass(frozen=True)
class HandIn(Record):
    """By `person/fingerprint/digest of the name`. It holds what an answers file holds."""

    SECTION, NAME, MOST, MOST_BYTES = "answers", "hand-in", 10 * MAX_STUDENTS, 65_536

    student: str
    fingerprint: str
    answers: dict[str, Any]
    handed_in: float = field(default=0.0, compare=False)


@dataclass(frozen=True)
class Work(Record):
    """By person: the name, answers and lesson files that their browser stores."""

    SECTION, NAME, MOST, MOST_BYTES = "work", "copy of your work", 2 * MAX_STUDENTS, 1_500_000

    items: dict[str, str]
    token: str  # a browser that shows it has seen all of this copy, and so may replace it


@dataclass(frozen=True)
class Presence(Record):
    """By replica: who is connected to it."""

    SECTION, NAME, MOST, MOST_BYTES = "presence", "list of students", 100, 40 * MAX_STUDENTS

    follows: dict[str, bool]  # by person


@dataclass(frozen=True)
class Sitting(Record):
    """One meeting of the class. It is written again while the teacher is connected."""

    SECTION, NAME, MOST, MOST_BYTES = "sitting", "list of students", 1, 40 * MAX_STUDENTS
    CURRENT: ClassVar[str] = "current"
    ENDS_AFTER: ClassVar[int] = 30 * 60  # seconds without the teacher

    people: list[str]  # the students who have come to it
    port: int = 0  # of a server whose join code is new at each start


@dataclass(frozen=True)
class RoomName(Record):
    """By the digest of a join code, outside all rooms."""

    SECTION, NAME, MOST = "codes", "join code", 100_000

    room: str


# Every replica keeps a copy of these. Work is large, so it is read for one person at a time.
COPIED: tuple[type[Record], ...] = (
    *(View, Vote, Ballot, VotedAnswer),
    *(Student, HandIn, Presence, Sitting),
)
KINDS: tuple[type[Record], ...] = (*COPIED, Work)
OF_STUDENTS: tuple[type[Record], ...] = (Student, HandIn, Ballot, VotedAnswer, Work)
