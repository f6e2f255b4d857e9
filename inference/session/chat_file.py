"""A chat as people have it: in the form of OpenAI, Anthropic, Ollama or ShareGPT, or as JSON lines.

Each is rewritten in OpenAI's form, which is the one that chat templates read.
"""

import base64
from dataclasses import dataclass, field, replace
from typing import Any

from inference.base.errors import InputError, quoted
from inference.base.reading import parse_json
from inference.pictures.tiles import read_picture
from inference.run.messages import PICTURES, PREFIX, Chat, chat_of, continued, parse_switch
from inference.run.pictures import MAX_PICTURES, Picture

Fields = dict[str, Any]
_LISTS = ("messages", "conversations", "conversation")
_SPEAKERS = {
    "human": "user",
    **dict.fromkeys(["gpt", "chatgpt", "bing", "bard", "model"], "assistant"),
    **dict.fromkeys(["observation", "function"], "tool"),
}


def parse_chat(text: str) -> tuple[Chat, tuple[Picture, ...]]:
    reader = _Reader()
    body = reader.first_chat(_json_or_lines(text))
    items = body.pop(next((name for name in _LISTS if name in body), "messages"), None)
    if isinstance(items, list):
        items = [x for number, item in enumerate(items) for x in reader.messages(item, number)]
    if isinstance(body.get("tools"), str):  # ShareGPT's
        body["tools"] = parse_json(body["tools"] or "[]", "The tool list")
    if isinstance(body.get("tools"), list):
        body["tools"] = list(map(_tool, body["tools"]))
    continues = _continues(body)
    chat = chat_of(body | {"messages": items})
    messages = continued(chat.messages) if continues else chat.messages
    notes = (*reader.notes, *chat.notes)
    return replace(chat, messages=messages, notes=notes), tuple(reader.pictures)


def _json_or_lines(text: str) -> Any:
    try:
        return parse_json(text, "The message list")
    except InputError as error:
        lines = [(n, line) for n, line in enumerate(text.split("\n"), 1) if line.strip()]
        if len(lines) < 2 or lines[0][1].strip()[-1] not in "}]" or len(text) > 2**20:
            raise error from None
    return [parse_json(line, f"Line {n} of the message list") for n, line in lines]


def _continues(body: Fields) -> bool:
    """A request to vLLM can say that the assistant's last turn is finished."""
    wanted = parse_switch(body.pop("continue_final_message", None), "continue_final_message")
    opens = parse_switch(body.pop("add_generation_prompt", None), "add_generation_prompt")
    return wanted == "on" if wanted else opens != "on"


def _tool(tool: Any) -> Any:
    if not isinstance(tool, dict) or "input_schema" not in tool:
        return tool
    named = {key: tool[key] for key in ("name", "description") if key in tool}
    return {"type": "function", "function": named | {"parameters": tool["input_schema"]}}


@dataclass
class _Reader:
    pictures: list[Picture] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    tool_names: dict[str, Any] = field(default_factory=dict)  # by the id of a call
    has_user: bool = False

    def first_chat(self, value: Any) -> Fields:
        """A data set is a list of chats, where a chat is a list of messages."""
        if isinstance(value, list) and value and all(map(_is_chat, value)):
            if len(value) > 1:
                self.notes.append(f"There are {len(value):,} chats here. The first one was taken.")
            value = value[0]
        if not isinstance(value, dict):
            return {"messages": value}
        return dict(value["body"] if isinstance(value.get("body"), dict) else value)

    def messages(self, item: Any, number: int) -> list[Any]:
        """One message may give several: Anthropic puts tools' results into the user's turn."""
        if not isinstance(item, dict):
            return [item]
        message, results, kept = _with_usual_names(item, number), [], []
        before = len(self.pictures)
        parts = message.get("content")
        for part in parts if isinstance(parts, list) else ():
            match part:
                case {"type": "tool_result"}:
                    results += self.messages(self._result(part), number)
                    before = len(self.pictures)
                case {"type": "tool_use", "name": name}:
                    self.tool_names[str(part.get("id"))] = name
                    _add_call(message, {"name": name, "arguments": part.get("input", {})}, part)
                case {"type": "thinking", "thinking": str(thought)}:
                    earlier = message.get("reasoning_content")
                    message["reasoning_content"] = f"{earlier}\n{thought}" if earlier else thought
                case {"type": "redacted_thinking"}:
                    self.notes.append(f"Message {number} has encrypted reasoning; it is left out.")
                case (
                    {"type": "image", "source": {"data": data}}
                    | {"type": "image", "source": {"url": data}}
                    | {"type": "image_url", "image_url": {"url": data} | data}
                ):
                    self._add_picture(data, number)
                case _:
                    kept.append(part)
        if isinstance(parts, list):
            message["content"] = kept
        images = message.pop("images", None) or []
        for data in images if isinstance(images, list) else [images]:
            self._add_picture(data, number)
        count = len(self.pictures) - before
        if results and not kept and not count:
            return results
        if count and message.get("content") is None:
            message["content"] = ""
        is_user = str(message.get("role")).strip().lower() == "user"
        if count and (self.has_user or not is_user):
            message[PICTURES] = count
        self.has_user |= is_user
        return [*results, message]

    def _result(self, part: Fields) -> Fields:
        call = part.get("tool_use_id")
        about = {
            "tool_call_id": call,
            "name": self.tool_names.get(str(call)),
            "is_error": part.get("is_error"),
        }
        given = {key: value for key, value in about.items() if value}
        return {"role": "tool", "content": part.get("content") or "", **given}

    def _add_picture(self, data: Any, number: int) -> None:
        what = f"The picture in message {number}"
        if len(self.pictures) == MAX_PICTURES:
            raise InputError(f"A run holds up to {MAX_PICTURES} pictures, and this chat has more.")
        try:
            encoded = "".join(str(data).rpartition(";base64,")[2].split())
            file = base64.b64decode(encoded, validate=True)
        except ValueError:
            raise InputError(
                f"{what} must be given in base64, not as {quoted(data)}. Tokenwalk opens no address"
                " or file that a chat names."
            ) from None
        self.pictures.append(read_picture(file, what))


def _is_chat(value: Any) -> bool:
    if not isinstance(value, dict):
        return isinstance(value, list)
    return "role" not in value and any(name in value for name in (*_LISTS, "body"))


def _with_usual_names(item: Fields, number: int) -> Fields:
    message = dict(item)
    if "from" in message and "role" not in message:  # ShareGPT's
        message["role"], message["content"] = message.pop("from"), message.pop("value", None)
    if (role := str(message.get("role")).strip().lower()) == "function_call":
        calls = parse_json(str(message.get("content")), f"The tool call in message {number}")
        message |= {"role": "assistant", "content": ""}
        for call in calls if isinstance(calls, list) else [calls]:
            _add_call(message, call)
    elif role in _SPEAKERS:
        message["role"] = _SPEAKERS[role]
    if call := message.pop("function_call", None):  # OpenAI's older name
        _add_call(message, call)
    if isinstance(message.get("thinking"), str):  # Ollama's. Some templates read that name too.
        message.setdefault("reasoning_content", message["thinking"])
    if "partial" in message:  # Moonshot's
        message.setdefault(PREFIX, message.pop("partial"))
    return message


def _add_call(message: Fields, function: Any, part: Fields | None = None) -> None:
    earlier = message.get("tool_calls")
    call = {"id": part["id"]} if part and "id" in part else {}
    call |= {"type": "function", "function": function}
    message["tool_calls"] = [*(earlier if isinstance(earlier, list) else ()), call]
