"""The chat template turns a list of messages into one text."""

import datetime
import json
import re
from dataclasses import replace
from functools import partial
from typing import Any

from inference.base.errors import InputError, first_line, quoted
from inference.run import VISION_MODEL, Run
from inference.run.messages import Message, functions_called, parse_tools
from inference.text.message_forms import MARK, for_template
from inference.text.picture_marks import IMAGE
from inference.text.tokenizer import Tokenizer

MOST_NAMED = 8


def prompt_text(tokenizer: Tokenizer, run: Run) -> str:
    """The raw prompt, or the messages as the model's own template writes them."""
    marks = _picture_marks(tokenizer) if run.pictures else IMAGE
    if not run.messages:
        return marks * len(run.pictures) + run.prompt
    if not tokenizer.wrapped.chat_template:
        raise InputError(
            f"{tokenizer.name} has no chat template: it was trained to continue plain text. "
            "Use a raw prompt, or an instruction-tuned model."
        )
    render = partial(_render, tokenizer, run)
    messages, is_unfinished = for_template(run, render), run.messages[-1].is_unfinished
    if is_unfinished and not run.messages[-1].content:
        messages, is_unfinished = messages[:-1], False
    return render(messages, is_unfinished).replace(IMAGE, marks, len(run.pictures))


def prompt_ids(tokenizer: Tokenizer, run: Run) -> list[int]:
    text = prompt_text(tokenizer, run)
    if run.messages:  # the template has already written any token that begins a text
        return tokenizer.encode(text, framed=False)
    return tokenizer.encode(text, run.plain_specials and not run.pictures)


def prints_date(tokenizer: Tokenizer) -> bool:
    return "strftime_now" in str(tokenizer.wrapped.chat_template)


def has_thinking_switch(tokenizer: Tokenizer) -> bool:
    return "enable_thinking" in str(tokenizer.wrapped.chat_template)


def ignores_tools(tokenizer: Tokenizer, run: Run) -> bool:
    without = replace(run, tools="")
    return bool(run.tools) and prompt_text(tokenizer, run) == prompt_text(tokenizer, without)


def left_out(tokenizer: Tokenizer, run: Run) -> tuple[str, ...]:
    """A sentence for each part of the run that never reaches the model through this template."""
    if not run.messages:
        return ("Thinking applies only to a chat, so it changes nothing.",) * bool(run.thinking)
    notes = []
    if lost := _lost_texts(tokenizer, run):
        more = f" and {len(lost) - MOST_NAMED:,} more" * (len(lost) > MOST_NAMED)
        listed = ", ".join(lost[:MOST_NAMED]) + more
        notes.append(f"The model never sees {listed}, which this template leaves out.")
    if ignores_tools(tokenizer, run):
        notes.append("This template ignores tools, so the model never sees them.")
    if any(message.calls for message in run.messages):
        renamed = replace(run, messages=tuple(map(_with_calls_renamed, run.messages)))
        if prompt_text(tokenizer, run) == prompt_text(tokenizer, renamed):
            notes.append("This template leaves out the tool calls in earlier messages.")
    if run.thinking and not has_thinking_switch(tokenizer):
        notes.append("This template has no switch for thinking, so that setting changes nothing.")
    return tuple(notes)


def _picture_marks(tokenizer: Tokenizer) -> str:
    if not tokenizer.picture_shapes:
        raise InputError(
            f"{tokenizer.name} cannot read pictures here. Use one that can, such as {VISION_MODEL}."
        )
    return tokenizer.picture_shapes.marks


def _render(
    tokenizer: Tokenizer, run: Run, messages: list[dict[str, Any]], is_unfinished: bool = False
) -> str:
    tools, day = (parse_tools(run.tools) if run.tools else None) or None, _day(run.date)
    switches = {"enable_thinking": run.thinking == "on"} if run.thinking else {}
    try:
        text: str = tokenizer.wrapped.apply_chat_template(
            messages,
            tools=tools,
            add_generation_prompt=not is_unfinished,  # end with the opening of the assistant's turn
            continue_final_message=is_unfinished,  # or in the middle of that turn
            tokenize=False,
            chat_template=_on_day(tokenizer.wrapped.get_chat_template(tools=tools), day),
            **switches,
        )
    except Exception as error:  # a template is a program, and raises what it likes
        raise InputError(f"The chat template refuses these messages: {first_line(error)}") from None
    return text


def _lost_texts(tokenizer: Tokenizer, run: Run) -> list[str]:
    """Mark the end of every text, and see which marks the template does not write."""
    marked = []
    what: dict[str, str] = {}
    for at, message in enumerate(run.messages):
        fields = message.as_dict()
        for key, name in (("content", "text"), ("reasoning_content", "reasoning")):
            if isinstance(fields.get(key), str) and fields[key].strip():
                fields[key] += (mark := f"{MARK}{len(what)}{MARK}")
                what[mark] = f"the {name} of message {at} ({message.role})"
        marked.append(Message(fields.pop("role"), fields.pop("content"), json.dumps(fields)))
    text = prompt_text(tokenizer, replace(run, messages=tuple(marked)))
    return [name for mark, name in what.items() if mark not in text]


def _with_calls_renamed(message: Message) -> Message:
    fields = json.loads(message.extra)
    for call in functions_called(fields):
        call["name"] = f"{call.get('name')}_"
    return replace(message, extra=json.dumps(fields))


def _on_day(template: str, day: datetime.date) -> str:
    """Write the date into a template that asks for it, so that a link means the same tomorrow."""
    asking = r"""strftime_now\(\s*(["'])(.*?)\1\s*\)"""
    return re.sub(asking, lambda call: json.dumps(day.strftime(call[2])), template)


def _day(date: str) -> datetime.date:
    try:
        return datetime.date.fromisoformat(date) if date else datetime.date.today()
    except ValueError:
        raise InputError(f"The date must look like 2026-01-31, not {quoted(date)}.") from None
