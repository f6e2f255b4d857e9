"""A copy of what a browser stores, kept in the room. It comes back when the browser has lost it.

The copy has a token, which the browser stores beside its items. A browser that shows the token has
seen the whole copy, so what it sends replaces it. Any other's items are merged with the copy.
"""

import json
import secrets
from collections.abc import Mapping
from typing import Any

import msgspec

from inference.base.reading import compact_json
from ui.classroom.codes import digest
from ui.classroom.records import VotedAnswer, Work
from ui.classroom.room import Room
from ui.lessons.sheets import NAME

Items = dict[str, str]
SHEET = "sheet-"
EMPTY_SHEET = compact_json({"seen": [], "step": 0, "student": "", "answers": {}})


async def save(room: Room, person: str, items: Items, token: str) -> Work:
    """What the browser should store from now on."""
    before = await room.fetch(Work, person)
    if not before or before.token != token:
        items, token = merged(before.items if before else {}, items), new_token()
    delivered = []
    for key, voted in closed_votes(room, person).items():
        sheet_key = SHEET + voted.fingerprint
        if (sheet := _sheet(items.get(sheet_key, EMPTY_SHEET))) is None:
            continue
        if str(voted.step) in sheet["answers"]:  # the first answer to a question counts
            delivered.append(key)
        else:
            sheet["answers"][str(voted.step)] = [voted.given, voted.link]
            items = items | {sheet_key: compact_json(sheet)}
    work = Work(items, token)
    if work != before and (items or before):
        await room.put(person, work)
    await room.delete(VotedAnswer, delivered)
    return work


def new_token() -> str:
    return secrets.token_hex(8)


def closed_votes(room: Room, person: str) -> dict[str, VotedAnswer]:
    """While a vote is undecided, the lesson's card must not give its answer away."""
    vote = room.vote
    undecided = vote.id if vote and vote.stage != "revealed" else None
    return {k: x for k, x in room.of_person(VotedAnswer, person).items() if x.vote != undecided}


def merged(earlier: Mapping[str, str], later: Mapping[str, str]) -> Items:
    """Where two answers differ, the later counts, and the earlier set stays as another set."""
    items = {**earlier, **later}
    for key in earlier.keys() & later.keys():
        old, new = (_sheet(x[key]) if key.startswith(SHEET) else None for x in (earlier, later))
        if not old or not new or old == new:
            continue
        answers = old["answers"] | new["answers"]
        if "~" not in key and any(answers[i][0] != x[0] for i, x in old["answers"].items()):
            copy = f"{key}~{digest(earlier[key].encode())[:6]}"
            items[copy] = compact_json(old | {"student": earlier.get(NAME, "")})
        seen, step = sorted({*old["seen"], *new["seen"]}), max(old["step"], new["step"])
        items[key] = compact_json(new | {"seen": seen, "step": step, "answers": answers})
    return items


def _sheet(text: str) -> dict[str, Any] | None:
    """As ui/lessons/sheets.py stores it. None if it is damaged, which that module reports."""
    try:
        msgspec.json.decode(text, type=_Sheet)
    except msgspec.DecodeError:
        return None
    return dict(json.loads(text))


class _Sheet(msgspec.Struct):
    seen: list[int]
    step: int
    answers: dict[str, tuple[str, dict[str, str]]]
