"""One tab in the room, and the requests that it sends."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from inference.base.errors import InputError
from ui.classroom.records import Presence
from ui.classroom.room import Room
from ui.lessons.sheets import Sheet
from ui.state.browser_store import BrowserStore
from ui.state.link import Params
from ui.state.page_visit import Visit
from ui.state.texts.lesson import Step

T = TypeVar("T")
GONE_AFTER = 25  # seconds without a word from a replica, after which its students do not count


@dataclass
class Participant:
    """The gate gives the person and the role. The rest is what the tab has last reported."""

    room: Room
    person: str
    is_teacher: bool
    visit: Callable[[Params, BrowserStore], Visit]  # of a link, as this person
    is_owner: bool = False  # a teacher who may see the store's other rooms too
    name: str = ""
    sheet: Sheet | None = None  # of the lesson that the link names
    author: str = ""  # of that sheet: the tab's own name, unless it is another student's copy
    is_on_step: bool = False  # that lesson's card is on screen
    is_following: bool = False
    panel: str = ""  # the teacher's: "students" or "ask"

    @property
    def question(self) -> Step | None:
        """The lesson's step on screen, if a class can vote on it."""
        step = self.sheet.lesson.steps[self.sheet.step] if self.sheet and self.is_on_step else None
        return step if step and step.is_marked else None


def present(room: Room) -> dict[str, bool]:
    """The students who are connected to any replica, and whether each is following."""
    lists = [x.follows for x in room.all(Presence).values() if x.time > time.time() - GONE_AFTER]
    return {person: follows for each in lists for person, follows in each.items()}


@dataclass(frozen=True)
class Request:
    """A tab may send anything, so each field is checked as it is read."""

    fields: Mapping[str, Any]

    def get(self, name: str, default: T) -> T:
        value = self.fields.get(name, default)
        if type(value) is not type(default):
            raise InputError(f"The request's field {name} has the wrong type.")
        return value

    def line(self, name: str, what: str, most: int) -> str:
        return one_line(self.get(name, ""), what, most)

    def texts(self, name: str) -> dict[str, str]:
        found: dict[str, str] = self.get(name, {})
        if not all(isinstance(text, str) for text in found.values()):
            raise InputError(f"The request's field {name} may hold only texts.")
        return found


def one_line(text: str, what: str, most: int) -> str:
    line = " ".join(text.split())
    if len(line) > most:
        raise InputError(f"{what} has {len(line):,} characters; the limit is {most:,}.")
    return line
