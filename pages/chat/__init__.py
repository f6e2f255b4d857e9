"""A chat, and the one token sequence that it really is."""

from collections import Counter

from inference import Message
from inference.analyses.outline import outline
from pages.chat import folds
from pages.chat.conversation import (
    QUESTION,
    REPLY_LENGTH,
    Conversation,
    apply_file,
    apply_typing,
    conversation,
    with_greedy_reply,
)
from pages.chat.options import OPTIONS
from pages.chat.turns import composer, sequence, turns
from ui.components import widgets as w
from ui.components.code_listing import code_fold
from ui.state import actions, presets
from ui.state.page_visit import Facts, Fold, Page, Slide, Visit
from viz.markup import Node, el, go
from viz.numbers import plural

LEDE = (
    "The model can only continue a text, and it remembers nothing. For every reply, the whole"
    " conversation is written out as one text."
)
BY_HAND = f"Question: {QUESTION}\nAnswer:"
FOLLOW_UP = Message("user", "Can you say more about that?")
FOLLOW_UP_LENGTH = 20
SYSTEM = Message("system", "Answer in one short sentence.")


def show(visit: Visit) -> Slide:
    apply_file(visit)
    if not visit.outline.has_template:
        return _no_template(visit)
    apply_typing(visit)
    chat = conversation(visit)
    counts, has_system = Counter(chat.found.kinds), chat.run.messages[0].role == "system"
    title = el("h2", "What you see"), el("span", "edit any message")
    left = w.stack(
        el("div.caption", title, folds.thinking_switch(chat)),
        turns(visit, chat),
        w.example_note("An example, with a greedy reply.", chat.adopt) if chat.is_example else None,
        composer(chat),
    )
    right = sequence(chat.found.tokens, chat.found.kinds, not chat.is_example)
    return Slide(
        LEDE,
        el("div.stack.conversation", w.columns("3fr 4fr", left, right)),
        w.say(
            "The messages have ",
            w.strong(plural(counts["typed"], "token")),
            ". The template adds ",
            w.strong(f"{counts['template']:,}"),
            f", so the model reads {chat.known.n_prompt:,} before it replies.",
            " This template ignores tools." * chat.found.tools_ignored,
        ),
        [
            _reply_button(chat),
            w.pill(
                presets.GRAVITY.text, actions.show_example(presets.GRAVITY) | go(until=REPLY_LENGTH)
            ),
            None
            if has_system
            else w.pill("Add a system prompt", actions.use_messages([SYSTEM, *chat.messages])),
            w.unfold("Without the template", "raw"),
            w.unfold("Give it a tool", "tools"),
            w.unfold("Force valid JSON", "schema", chat.adopt | go("sampler")),
        ],
        _facts(chat, counts),
    )


def _reply_button(chat: Conversation) -> Node:
    run = chat.run
    earlier = run.messages[:-1] if run.messages[-1].role == "assistant" else run.messages
    if not run.draws and earlier in (run.messages, ()):
        return w.pill("▶ Let it reply", actions.generate(run, REPLY_LENGTH))
    again = actions.use_messages(run.messages if run.draws else earlier) | go(until=REPLY_LENGTH)
    if run.draws and not chat.is_example and run.draws[-1].sampling == run.sampling:
        again |= go(seed=run.sampling.seed + 1)  # or the very same reply would be drawn
        return w.pill("▶ Replace the reply, with the next seed", again)
    return w.pill("▶ Draw a reply" if chat.is_example else "▶ Replace the reply", again)


def _facts(chat: Conversation, counts: Counter[str]) -> Facts:
    messages, reply = chat.run.messages, chat.found.answer.strip()
    more = go(until=FOLLOW_UP_LENGTH)
    return {
        "typed_tokens": plural(counts["typed"], "token"),
        "added_tokens": plural(counts["template"], "token"),
        "input_tokens": plural(chat.known.n_prompt, "token"),
        "ask_more": actions.use_messages([*chat.messages, FOLLOW_UP]) | more,
        "has_asked_more": len(messages) > 1 and messages[-1] == FOLLOW_UP,
        "ask_alone": actions.use_messages([FOLLOW_UP]) | more,
        "has_asked_alone": messages == (FOLLOW_UP,),
        "reply": el("bdi", f"“{reply[:60]}{'…' * (len(reply) > 60)}”"),
    }


def _no_template(visit: Visit) -> Slide:
    name, chatty = presets.short_name(visit.info.name), presets.MODELS[0]
    example = with_greedy_reply(visit, visit.run.with_prompt(BY_HAND))
    known = visit.ask_about(example, outline)
    adopt = actions.use_prompt(BY_HAND) | actions.use_draws(example.draws)
    kinds = ["typed"] * known.n_prompt + ["output"] * len(example.draws)
    why = w.stack(
        w.heading(f"{name} has no chat template"),
        w.say(
            "That usually marks a base model, which was trained only to continue documents. It has"
            " no format for who is speaking."
        ),
        w.say("You can still write the roles into the text yourself:"),
        w.target("by-hand", w.formula(BY_HAND)),
        w.example_note("An example, continued greedily.", adopt),
    )
    names = {"typed": "written by hand", "output": "continuation"}
    right = sequence(known.tokens, kinds, False, names)
    return Slide(
        LEDE,
        el("div.stack.conversation", w.columns("3fr 4fr", why, right)),
        w.say(
            f"{name} reads these ",
            w.strong(plural(known.n_prompt, "token")),
            " like any other text, and continues it.",
        ),
        [w.pill(f"Use the chat model {presets.short_name(chatty)}", actions.use_model(chatty))]
        * visit.may_open(chatty),
        {
            "input_tokens": plural(known.n_prompt, "token"),
            "reply": el("bdi", f"“{known.output.strip()}”"),
        },
    )


PAGE = Page(
    "chat",
    "Chat",
    "What does the model see of a conversation?",
    show,
    [
        Fold("raw", "The same words, with and without the template", folds.raw_and_chat),
        Fold("tools", "Tools, and messages from a file", folds.tools),
        Fold("thinking", "Reasoning before the answer", folds.thinking),
        code_fold("text.template:prompt_text", "text.template:prompt_ids"),
    ],
    options=OPTIONS,
)
