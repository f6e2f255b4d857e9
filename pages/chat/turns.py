"""The two views of a conversation: the turns that a person sees, and the tokens that go in."""

from collections import Counter
from collections.abc import Mapping, Sequence

from inference import Message
from inference.base.reading import compact_json
from inference.text.token import Token
from pages.chat.conversation import EXAMPLE_LENGTH, REPLY_LENGTH, Conversation
from pages.chat.figures import token_shares
from ui.components import widgets as w
from ui.components.endings import ending
from ui.state import actions
from ui.state.common_options import UNTIL
from ui.state.page_visit import Visit
from viz.markup import Child, Node, el, go

KINDS = {
    "template": "added by the template",
    "typed": "from the messages",
    "reasoning": "reasoning",
    "output": "reply",
}
COLOURS = {"template": "neutral", "typed": "ink", "reasoning": "attention", "output": "generated"}


def turns(visit: Visit, chat: Conversation) -> Node:
    run = chat.run
    rows = [_turn(index, message, chat) for index, message in enumerate(run.messages)]
    if run.draws or chat.known.stop_reason:
        rows.append(_reply(visit, chat))
    notes = [w.note(text) for text in chat.found.notes]
    return w.target("turns", w.scrolling(el("div.turns", rows, notes), name="Messages"))


def _turn(index: int, message: Message, chat: Conversation) -> Node:
    box = el(
        "textarea",
        name=f"turn{index}",
        value=message.content,
        rows=1,
        dir="auto",
        aria_label=f"Turn {index}, {message.role}",
    )
    is_only = len(chat.run.messages) == 1
    delete = el(
        "button", "×", go=go(drop=index), disabled=is_only, aria_label=f"Delete turn {index}"
    )
    calls = [_call(str(x.get("name")), compact_json(x.get("arguments"))) for x in message.calls]
    if message.is_unfinished and index == len(chat.run.messages) - 1:
        calls.append(el("p.aside", "The model continues this turn."))
    is_last = index == len(chat.run.messages) - 1 and not chat.run.draws
    return el("div.turn", el("b", message.role), box, delete, calls, data_centre=is_last)


def _call(name: str, arguments: str) -> Node:
    return el("p.aside", w.strong(f"Calls {name}", "generated"), f" with {arguments}")


def _reply(visit: Visit, chat: Conversation) -> Node:
    run, found = chat.run, chat.found
    thought = el("p.thought", w.strong("Reasoning: ", "attention"), el("bdi", found.reasoning))
    text = el("div.reply", thought if found.reasoning else None, el("p", found.answer, dir="auto"))
    undo = el(
        "button",
        "×",
        go=chat.adopt | actions.rewind(run, 0),
        disabled=not run.draws,
        aria_label="Delete the reply",
    )
    status = None if visit.has(UNTIL) else ending(run, chat.known, REPLY_LENGTH, chat.adopt)
    if chat.is_example and not chat.known.stop_reason:
        note = el("span.note", f"The example shows the first {EXAMPLE_LENGTH} tokens.")
        status = el(
            "div.ending", note, w.pill("Continue", chat.adopt | actions.generate(run, REPLY_LENGTH))
        )
    shaped = None
    if any(draw.sampling.schema for draw in run.draws):
        remove = w.pill("Remove the schema", go(schema=None)) if run.sampling.schema else None
        shaped = el("div.ending", el("span.note", "A JSON schema shaped this reply."), remove)
    return el(
        "div.turn",
        w.strong("assistant", "generated"),
        text,
        undo,
        [_call(call.name, call.arguments) for call in found.calls],
        shaped,
        status,
        data_centre=True,
    )


def composer(chat: Conversation) -> Node:
    role, hint = "user", "Start your own chat" if chat.is_example else "Your next message"
    if chat.found.calls:
        role, hint = "tool", f"Type the result of {chat.found.calls[0].name}"
    box = el("textarea", name=f"say_{role}", rows=1, placeholder=hint, aria_label=hint, dir="auto")
    return el("form.compose", box, el("button.pill", "Send", type="submit"), data_clears=True)


def sequence(
    tokens: Sequence[Token],
    kinds: Sequence[str],
    is_own_run: bool,
    names: Mapping[str, str] = KINDS,
) -> Node:
    chips: list[Child] = []
    for at, (token, kind) in enumerate(zip(tokens, kinds, strict=True)):
        to = go(token=at) if is_own_run else None
        chips.append(
            w.chip(token, "small", kind, to=to, tabindex=-1, data_centre=at == len(tokens) - 1)
        )
        if token.bytes.endswith(b"\n") and at and tokens[at - 1].special:
            chips.append(el("span.break"))
    counts = Counter(kinds)
    parts = [(names[kind], counts[kind], COLOURS[kind]) for kind in names if counts[kind]]
    legend = [
        el("span", el(f"span.chip.small.{kind}.count", f"{counts[kind]:,}"), name)
        for kind, name in names.items()
        if counts[kind]
    ]
    shares = w.stack(
        w.chart(token_shares(parts), "Tokens by kind", height=14), el("div.kinds", legend)
    )
    panel = w.panel(
        "What the model reads",
        w.scrolling(el("div.chips", chips), name="The token sequence"),
        el("div", shares, data_part="counts"),
        aside=f"one text of {len(tokens):,} tokens",
    )
    return w.target("sequence", panel)
