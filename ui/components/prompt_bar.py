"""The prompt as a strip of tokens, its editor, and the buttons that draw and undo a token."""

from collections.abc import Iterator

from inference import Run
from inference.analyses.outline import Outline
from inference.base.arrays import window
from ui.components.settings_menu import settings_menu
from ui.components.shell import dropdown
from ui.components.widgets import chip
from ui.state import actions
from ui.state.page_visit import Visit
from ui.state.presets import EXAMPLES
from viz.markup import Node, el, go

SHOWN = 80  # tokens around the focus
STOPPED = {
    "stop_token": "a stop token was drawn",
    "stop_string": "the output holds a stop string",
    "max_tokens": "the limit on new tokens is reached",
    "context_window": "the context window is full",
}


def plain_prompt(visit: Visit) -> Node:
    """While a question is open, since the tokens could answer it. A chosen token is marked."""
    chosen = visit.position if "token" in visit.options else -1
    start = max(0, visit.position + 1 - SHOWN)
    pieces = [
        el("mark", token.text) if at == chosen else token.text
        for at, token in enumerate(visit.tokens[start : start + SHOWN], start)
    ]
    text = el("div.bar.plain", el("p", "…" * bool(start), pieces, dir="auto"))
    return el("section.prompt", text, aria_label="Prompt", data_built_in=_is_built_in(visit.run))


def no_prompt(visit: Visit) -> Node:
    return el("div.prompt", data_built_in=_is_built_in(visit.run))


def _is_built_in(run: Run) -> bool:
    """Such a text is no loss when another replaces it."""
    text = run.messages[-1].content if run.messages else run.prompt
    return len(run.messages) < 2 and any(text == e.text for e in EXAMPLES)


def prompt_bar(visit: Visit, known: Outline | None, refused: bool) -> Node:
    """`known` is None while there are no tokens. A refused prompt stays in the open editor."""
    run = visit.run
    has_template = known is None or known.has_template
    examples = [
        el(
            "button",
            el("b", e.text),
            el("small", e.purpose),
            go=actions.use_example(e, has_template),
        )
        for e in EXAMPLES
    ]
    text = run.messages[-1].content if run.messages else run.prompt
    editor = el(
        "form.editor",
        el("textarea", name="prompt", value=text, rows=1, aria_label="Prompt", dir="auto"),
        el(
            "button.pill",
            "Run",
            type="submit",
            title="Enter runs it; Shift+Enter starts a new line",
        ),
        also=actions.use_prompt(""),
    )
    edit = el("button", "Edit", data_do="edit", data_keys="e")
    if run.messages and known:
        edit = el("button", "Edit chat", go=go("chat"), data_keys="e")
    return el(
        "section.prompt",
        el(
            f"div.bar.{'refused' * refused}",
            el("div.tokens", _tokens(visit) if known else el("span.waiting", text[:300])),
            editor,
            el("div.tools", settings_menu(run), edit, dropdown("Examples", "Examples", examples)),
            data_part="prompt",
        ),
        _draw_button(visit, known),
        el(
            "button.large",
            "Undo",
            go=actions.rewind(run, len(run.draws) - 1),
            disabled=not run.draws,
            data_keys="u",
        ),
        aria_label="Prompt and tokens",
        data_built_in=_is_built_in(run),
    )


def _tokens(visit: Visit) -> Iterator[Node]:
    total, focus = len(visit.tokens), visit.position
    shown = window(focus, total, SHOWN)
    if shown.start:
        yield el(
            "button.more", f"‹ {shown.start:,} earlier", go=go(token=shown.start - 1, key=None)
        )
    for at in shown:
        is_generated = at >= visit.outline.n_prompt
        yield chip(
            visit.tokens[at],
            "generated" * is_generated,
            to=go(token=at, key=None, target=None, neuron=None, merge=None),
            title=f"{'generated, ' * is_generated}position {at}, id {visit.tokens[at].id}",
            aria_pressed=str(at == focus).lower(),
            data_centre=at == focus,
            data_keys={focus - 1: "[ ,", focus + 1: "] ."}.get(at),
            tabindex=None if abs(at - focus) <= 1 else -1,
        )
    if shown.stop < total:
        yield el(
            "button.more", f"{total - shown.stop:,} later ›", go=go(token=shown.stop, key=None)
        )


def _draw_button(visit: Visit, known: Outline | None) -> Node:
    if known and "until" in visit.options:
        return el("button.large.primary", "Stop", go=go(until=None), data_keys="Escape")
    stopped = STOPPED[known.stop_reason] if known and known.stop_reason else None
    return el(
        "button.large.primary",
        "Stopped" if stopped else "+ Next token",
        go=actions.generate(visit.run, 1),
        data_adds="until",
        disabled=known is None or bool(stopped or visit.why_no_token),
        title=stopped or visit.why_no_token,
        data_keys="n",
        data_part="next-token",
    )
