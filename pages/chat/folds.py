"""What unfolds below the chat: the raw text beside it, tools, and reasoning."""

import json

from inference import Message, Run
from inference.analyses.logits import likeliest
from inference.analyses.outline import outline
from pages.chat.conversation import Conversation, as_chat, conversation
from pages.chat.options import MESSAGES_FILE
from ui.components import controls
from ui.components import widgets as w
from ui.state import actions, presets
from ui.state.common_options import TOOLS
from ui.state.demonstration import demo
from ui.state.page_visit import Visit
from viz.charts import candidate_bars
from viz.markup import Node, go
from viz.numbers import plural

WEATHER = {
    "name": "get_weather",
    "description": "The weather in a city now",
    "parameters": {
        "type": "object",
        "properties": {"city": {"type": "string"}},
        "required": ["city"],
    },
}
EXAMPLE_TOOLS = json.dumps([{"type": "function", "function": WEATHER}])


def raw_and_chat(visit: Visit) -> Node:
    if not visit.outline.has_template:
        return w.say("This model has no chat template, so it reads every prompt as it was typed.")
    chat = as_chat(visit.run).rewound(0)
    asked = [message for message in chat.messages if message.role == "user" and message.content]
    raw = chat.with_prompt((asked or chat.messages)[-1].content)

    def side(title: str, run: Run) -> Node:
        n = visit.ask_about(run, outline).n_prompt
        figure = candidate_bars(visit.ask_about(run, likeliest, n - 1, 5), None)
        return w.stack(
            w.heading(title, plural(n, "token")),
            w.chart(figure, f"The most likely first tokens: {title}", height=190),
        )

    return w.stack(
        w.say(
            "Without the template, nothing tells the model that it is its turn to answer. It may"
            " continue your message, or end the text. These are the most likely first tokens in"
            " both cases."
        ),
        w.columns("1fr 1fr", side("Your last message alone", raw), side("With the template", chat)),
        w.row(w.pill("Replace the chat with the raw text", actions.use_prompt(raw.prompt))),
    )


def tools(visit: Visit) -> Node:
    why = w.say(
        "A model cannot run a program. It can only write text. So the template describes each tool"
        " in the prompt, and the model may answer with a tool call. The program around the model"
        " then runs the tool, and adds the result as a new message. Here you type the result"
        " yourself, and nothing is run."
    )
    if not visit.outline.has_template:
        return w.stack(why, w.note("This model has no chat template, so it cannot be given tools."))
    chat = conversation(visit)
    ask = actions.use_messages([Message("user", "What is the weather in Lisbon?")])
    ignored = (
        f"The template of {presets.short_name(chat.run.model)} ignores tools: the tokens are the"
        " same with and without them."
    )
    return w.stack(
        why,
        controls.area(TOOLS, chat.run.tools, 3, EXAMPLE_TOOLS, chat.set_aside()),
        w.row(
            w.pill("Use the weather tool", demo(ask | go(tools=EXAMPLE_TOOLS))),
            controls.upload(MESSAGES_FILE, "Open a list of messages, or a request body"),
        ),
        w.message(ignored) if chat.found.tools_ignored else None,
    )


def thinking_switch(chat: Conversation) -> Node | None:
    if not chat.found.has_thinking_switch:
        return None
    is_on = chat.found.is_thinking
    start = actions.use_messages(chat.run.messages) if chat.is_example else chat.set_aside()
    return w.pill("Thinking", start | go(thinking="off" if is_on else "on"), is_on, "attention")


def thinking(visit: Visit) -> Node:
    why = w.say(
        "The model does the same amount of work for every token, so a hard question gets no extra"
        " time. Some models are therefore trained to write out their reasoning first, between"
        " <think> and </think>. These reasoning tokens are generated like all others. They take"
        " time, and they take room in the context window."
    )
    chat = conversation(visit) if visit.outline.has_template else None
    if chat is None or not chat.found.has_thinking_switch:
        name = presets.short_name(visit.info.name)
        return w.stack(
            why, w.note(f"{name} has no switch for thinking. Qwen3 and Qwen3.5 have one.")
        )
    state, count = "on" if chat.found.is_thinking else "off", chat.found.kinds.count("reasoning")
    return w.stack(
        why,
        w.say(
            f"Thinking is {state}, and this reply has {plural(count, 'reasoning token')}. The"
            " switch changes only the text that the template writes, not the model."
        ),
        w.row(thinking_switch(chat)),
    )
