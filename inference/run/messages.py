"""Chat messages and tool definitions, checked as they come in."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from inference.base.errors import InputError, quoted
from inference.base.reading import compact_json, parse_json

ROLES = ("system", "user", "assistant", "tool")
# The fields of a request that are read, and two that say nothing about the text.
_EXPECTED = ("messages", "system", "tools", "functions", "model", "stream")
# Two fields of a message that are for us, and not for the template:
PREFIX = "prefix"  # true if the assistant's turn is unfinished. Mistral's API has this name too.
PICTURES = "n_pictures"  # how many of the run's pictures stand before this message's text
_SWITCHES = {
    **dict.fromkeys(
        ["true", "on", "yes", "1", "enabled", "adaptive", "low", "medium", "high"], "on"
    ),
    **dict.fromkeys(["false", "off", "no", "0", "disabled"], "off"),
}


@dataclass(frozen=True)
class Message:
    role: str
    content: str
    extra: str = "{}"  # any other fields, such as tool_calls, as JSON

    def as_dict(self) -> dict[str, Any]:
        return {"role": self.role, "content": self.content, **json.loads(self.extra)}

    @property
    def calls(self) -> list[dict[str, Any]]:
        """The name and arguments of each tool call in this message."""
        return functions_called(json.loads(self.extra))

    @property
    def is_unfinished(self) -> bool:
        return self.role == "assistant" and json.loads(self.extra).get(PREFIX) is True

    @property
    def n_pictures(self) -> int:
        count = json.loads(self.extra).get(PICTURES)
        return max(0, count) if type(count) is int else 0


@dataclass(frozen=True)
class Chat:
    """What a list of messages, or the body of a chat API request, gives to a run."""

    messages: tuple[Message, ...]
    tools: str = ""
    thinking: str = ""
    notes: tuple[str, ...] = ()  # on what was not used as it was written


def chat_of(value: Any) -> Chat:
    """From OpenAI's form. `session/chat_file.py` reads the others."""
    body = value if isinstance(value, dict) else {"messages": value}
    items = body.get("messages")
    if not isinstance(items, list) or not items:
        raise InputError(
            'The messages must be a list of at least one {"role": ..., "content": ...}.'
        )
    messages = [_message(item, number) for number, item in enumerate(items)]
    # Many templates take one system message only, so the other ways to write one join it.
    if len(items) > 1 and messages[0].role == "system" and _role(items[1]) == "developer":
        messages = _with_system(messages[0].content, messages[1:])
    if body.get("system"):
        messages = _with_system(_text(body["system"], 'The request\'s "system"'), messages)
    notes = [
        f"The arguments of the tool call in message {number} are not a JSON object, so the"
        " template gets them as text."
        for number, message in enumerate(messages)
        if any(isinstance(call.get("arguments"), str) for call in message.calls)
    ]
    thinking = _take_thinking(body)
    unused = [name for name in body if name not in _EXPECTED and body[name] not in (None, {})]
    if unused:
        notes.append(f"These fields of the request were not used: {quoted(', '.join(unused))}.")
    return Chat(tuple(messages), _tools(body), thinking, tuple(notes))


def parse_messages(text: str) -> tuple[Message, ...]:
    """As a link holds them."""
    return chat_of(parse_json(text, "The message list")).messages


def continued(messages: Sequence[Message]) -> tuple[Message, ...]:
    """If the assistant has the last word, the model is to go on with that turn."""
    if not messages or (last := messages[-1]).role != "assistant" or last.calls:
        return tuple(messages)
    extra = json.loads(last.extra)
    extra.setdefault(PREFIX, True)
    return (*messages[:-1], replace(last, extra=compact_json(extra)))


def parse_switch(value: object, what: str) -> str:
    """Gives "on" or "off", or nothing for None. Forms and shells send false as "false"."""
    if value is None:
        return ""
    if (state := _SWITCHES.get(str(value).strip().lower())) is None:
        raise InputError(f"{what} must be true or false, not {quoted(value)}.")
    return state


def format_messages(messages: Sequence[Message]) -> str:
    return compact_json([message.as_dict() for message in messages])


def parse_tools(text: str) -> list[dict[str, Any]]:
    tools = parse_json(text, "The tool list")
    if not isinstance(tools, list) or not all(isinstance(tool, dict) for tool in tools):
        raise InputError("The tools must be a JSON list with one object for each tool.")
    return tools


def functions_called(fields: dict[str, Any]) -> list[dict[str, Any]]:
    """The objects in a message's `tool_calls` that hold a name and arguments."""
    calls = fields.get("tool_calls")
    objects = [call for call in calls if isinstance(call, dict)] if isinstance(calls, list) else []
    return [x["function"] if isinstance(x.get("function"), dict) else x for x in objects]


def _take_thinking(body: dict[str, Any]) -> str:
    """Remove the switch from a request, under the name that its API gives it."""
    kwargs: Any = body.get("chat_template_kwargs")
    found = ""
    places = [(kwargs, "enable_thinking"), *((body, x) for x in ("enable_thinking", "think"))]
    for fields, name in [*places, (body, "thinking")]:
        value = fields.pop(name, None) if isinstance(fields, dict) else None
        if isinstance(value, dict):  # Anthropic's; its budget of tokens stays, as unused
            fields[name], value = value, value.pop("type", None)
        found = found or parse_switch(value, name)
    return found


def _tools(body: dict[str, Any]) -> str:
    tools = body.get("tools")
    if not tools and isinstance(body.get("functions"), list):  # the older name
        tools = [{"type": "function", "function": each} for each in body["functions"]]
    return compact_json(parse_tools(compact_json(tools))) if tools else ""


def _with_system(text: str, messages: list[Message]) -> list[Message]:
    first, *rest = messages
    if first.role == "system":
        return [replace(first, content=f"{text}\n\n{first.content}"), *rest]
    return [Message("system", text), *messages]


def _role(item: dict[str, Any]) -> str:
    return str(item["role"]).strip().lower()


def _message(item: Any, number: int) -> Message:
    if not isinstance(item, dict) or "role" not in item:
        raise InputError(f'Message {number} must be an object with a "role" and a "content".')
    role = "system" if _role(item) == "developer" else _role(item)
    if role not in ROLES:
        raise InputError(f"Message {number} has the role {quoted(role)}; use {', '.join(ROLES)}.")
    content = item.get("content")
    content = "" if content is None and item.get("tool_calls") else content
    extra = {key: value for key, value in item.items() if key not in ("role", "content")}
    for call in functions_called(extra):
        if isinstance(call.get("arguments"), str):
            call["arguments"] = _as_mapping(call["arguments"])
    return Message(role, _text(content, f"Message {number}"), compact_json(extra))


def _text(content: Any, what: str) -> str:
    """Text, or a list of text parts, which are joined with line breaks."""
    texts = []
    for part in content if isinstance(content, list) else [content]:
        text = part.get("text") if isinstance(part, dict) else part
        if isinstance(part, dict) and text is None and "type" in part:
            kind = quoted(part["type"])
            raise InputError(f"{what} has a part of type {kind}, which cannot be read here.")
        if not isinstance(text, str):
            raise InputError(f'{what} needs text as its "content".')
        texts.append(text)
    return "\n".join(texts)


def _as_mapping(arguments: str) -> Any:
    """Chat APIs send a call's arguments as a JSON string, but templates expect a mapping."""
    try:
        value = parse_json(arguments.strip() or "{}", "The arguments")
    except InputError:
        return arguments
    return value if isinstance(value, dict) else arguments
