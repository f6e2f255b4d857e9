"""The conversation on show, and how typing changes it. No change drops a reply unasked."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace

from inference import InputError, Message, Run, Sampling
from inference.analyses.chat import Transcript, transcript
from inference.analyses.generation import next_draws
from inference.analyses.outline import Outline, outline
from inference.base.reading import compact_json
from inference.run import DEFAULT_PROMPT
from inference.run.messages import PREFIX, continued
from inference.run.pictures import format_pictures
from inference.session.chat_file import parse_chat
from pages.chat.options import DROP, MESSAGES_FILE, SAY_TOOL, SAY_USER
from ui.state import actions
from ui.state.demonstration import KEEP
from ui.state.page_visit import RedirectError, Visit
from viz.markup import Go, go

REPLY_LENGTH = 60  # tokens per click
EXAMPLE_LENGTH = 10
QUESTION = "What is the capital of France?"


@dataclass(frozen=True)
class Conversation:
    run: Run
    known: Outline
    found: Transcript
    is_example: bool  # the visitor's run is raw text, and stays so until they adopt this

    @property
    def messages(self) -> list[Message]:
        """With the reply so far as one more. The template decides whether its reasoning is read."""
        if not self.run.draws:
            return list(self.run.messages)
        extra = {"reasoning_content": self.found.reasoning} if self.found.reasoning else {}
        *earlier, last = self.run.messages
        if not last.is_unfinished:
            return [*earlier, last, Message("assistant", self.found.answer, compact_json(extra))]
        kept = json.loads(last.extra) | extra
        if self.known.stop_reason:
            del kept[PREFIX]
        return [
            *earlier,
            Message("assistant", last.content + self.found.answer, compact_json(kept)),
        ]

    @property
    def adopt(self) -> Go:
        if not self.is_example:
            return go()
        return actions.use_messages(self.run.messages) | actions.use_draws(self.run.draws)

    def set_aside(self) -> Go:
        """For a change to the input: the reply no longer follows from it, so it becomes a turn."""
        return actions.use_messages(self.messages)


def as_chat(run: Run) -> Run:
    """A raw text as the user's message. The default prompt is no question, so one replaces it."""
    if run.messages:
        return run
    text = QUESTION if run.prompt == DEFAULT_PROMPT else run.prompt
    return replace(run, messages=(Message("user", text),), draws=(), window=None)


def with_greedy_reply(visit: Visit, run: Run) -> Run:
    plain = replace(run, sampling=Sampling(temperature=0), stop_strings=(), max_new_tokens=None)
    return replace(plain, draws=visit.ask_about(plain, next_draws, EXAMPLE_LENGTH))


def conversation(visit: Visit) -> Conversation:
    is_example = not visit.run.messages
    run = with_greedy_reply(visit, as_chat(visit.run)) if is_example else visit.run
    known, found = visit.ask_about(run, outline), visit.ask_about(run, transcript)
    return Conversation(run, known, found, is_example)


def apply_file(visit: Visit) -> None:
    data = visit.options.get(MESSAGES_FILE.name)
    if data is None or (text := visit.read_file(MESSAGES_FILE)) is None:
        return
    try:
        chat, pictures = parse_chat(text)
    except InputError as error:
        visit.notices.append(str(error))
        return
    run = replace(visit.run, tools=chat.tools or visit.run.tools)
    run = replace(run, thinking=chat.thinking or run.thinking, pictures=pictures or run.pictures)
    for picture in pictures:
        visit.uploads.put(picture.name, picture.data)
    visit.options[MESSAGES_FILE.name] = data  # while the engine is busy, the page is asked again
    also = go(tools=run.tools or None, thinking=run.thinking or None)
    also |= go(pictures=format_pictures(run.pictures) or None)
    _change(visit, MESSAGES_FILE.name, run, chat.messages, also, chat.notes)


def apply_typing(visit: Visit) -> None:
    """Turn what was just typed or clicked on this page into the run's messages."""
    options = visit.options
    for name in [x for x in options if x.startswith(("turn", "say_")) or x == DROP.name]:
        is_sent = name in (SAY_USER.name, SAY_TOOL.name) and options[name].strip()
        starts_anew = is_sent and name == SAY_USER.name and not visit.run.messages
        messages, also = [] if starts_anew else conversation(visit).messages, go()
        turns = {f"turn{index}": index for index in range(len(messages))}
        if is_sent:
            messages.append(Message(name.removeprefix("say_"), options[name]))
            also = go(until=REPLY_LENGTH)
        elif name in turns:
            messages[turns[name]] = replace(messages[turns[name]], content=options[name])
            if turns[name] == len(messages) - 1:  # someone has begun the assistant's reply for it
                messages = list(continued(messages))
        elif (
            name == DROP.name
            and len(messages) > 1
            and (at := visit.take(DROP.below(len(messages)))) is not None
        ):
            options[name] = str(at)  # while the engine is busy, the page is asked again
            del messages[at]
        else:
            options.pop(name, None)
            continue
        _change(visit, name, visit.run, messages, also)


def _change(
    visit: Visit,
    option: str,
    run: Run,
    messages: Sequence[Message],
    also: Go,
    notes: Sequence[str] = (),
) -> None:
    """Go to these messages, unless the template or the context window refuses them."""
    try:
        visit.ask_about(replace(run, messages=tuple(messages), draws=(), window=None), outline)
    except InputError as error:
        visit.refuse(option, f"{error} Nothing was changed.")
        return
    del visit.options[option]
    visit.notices += notes
    raise RedirectError(actions.use_messages(messages) | also | KEEP)
