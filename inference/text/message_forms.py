"""Some chat templates read a message's content as a string, and some only as a list of parts.

Given the other form, a template often writes an empty turn and raises no error. So we try it out.
"""

import json
from collections.abc import Callable, Collection, Sequence
from typing import Any

from inference.base.errors import InputError
from inference.run import Run
from inference.run.messages import PICTURES, PREFIX, Message

Fields = dict[str, Any]
Render = Callable[[list[Fields]], str]
MARK = "7302951846"  # digits outlast a template that escapes text or changes its case
_CALL = {"id": "a" * 9, "type": "function", "function": {"name": "f", "arguments": {}}}
_ASK, _CALLING = Message("user", "a"), Message("assistant", "", json.dumps({"tool_calls": [_CALL]}))
_TRIALS = {
    "user": [Message("user", MARK)],
    "system": [Message("system", MARK), _ASK],
    "assistant": [_ASK, Message("assistant", MARK), _ASK],
    "tool": [_ASK, _CALLING, Message("tool", MARK, json.dumps({"tool_call_id": _CALL["id"]}))],
}


def for_template(run: Run, render: Render) -> list[Fields]:
    """The run's messages, each in the form that this template reads, and with its pictures."""
    in_parts = _roles_in_parts(render, {message.role for message in run.messages})
    counts = _pictures_by_message(run.messages, len(run.pictures))
    return [_written(x, in_parts, count) for x, count in zip(run.messages, counts, strict=True)]


def _roles_in_parts(render: Render, roles: Collection[str]) -> set[str]:
    def shows(trial: list[Message], in_parts: set[str]) -> bool:
        try:
            text = render([_written(message, in_parts) for message in trial])
        except InputError:
            return False
        return MARK in text and not any(f"text{q}: {q}{MARK}" in text for q in "'\"")  # no raw list

    found: set[str] = set()
    for role, trial in _TRIALS.items():
        if role == "user" or role in roles:
            usual = found | {role} if "user" in found else found
            if not shows(trial, usual) and shows(trial, usual ^ {role}):
                usual = usual ^ {role}
            found = usual
    return found


def _written(message: Message, in_parts: set[str], n_pictures: int = 0) -> Fields:
    fields = {key: x for key, x in message.as_dict().items() if key not in (PICTURES, PREFIX)}
    if n_pictures or message.role in in_parts:
        text = {"type": "text", "text": message.content}
        fields["content"] = [{"type": "image"}] * n_pictures + [text]
    return fields


def _pictures_by_message(messages: Sequence[Message], total: int) -> list[int]:
    """Those that no message claims go into the first user message."""
    counts = []
    for message in messages:
        counts.append(min(message.n_pictures, total))
        total -= counts[-1]
    if total:
        first = next((at for at, each in enumerate(messages) if each.role == "user"), None)
        if first is None:
            raise InputError("A picture goes into the first user message, and this chat has none.")
        counts[first] += total
    return counts
