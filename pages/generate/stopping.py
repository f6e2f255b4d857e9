"""The four things that end the loop, each with a button that makes it happen."""

from inference import InputError, Message, Sampling
from inference.analyses.generation import stopped_by, tokens_of
from inference.base.reading import compact_json
from inference.text.token import visible
from pages.generate.options import TRIGGER
from ui.components import controls
from ui.components import widgets as w
from ui.components.endings import SETTINGS
from ui.state import actions
from ui.state.common_options import STOP, TOKEN_LIMIT, WINDOW
from ui.state.demonstration import demo
from ui.state.page_visit import RedirectError, Visit
from viz.markup import Go, Node, el, go

LONGEST = 22  # characters of a stop token or string on its card; the fold has all of it


def apply_trigger(visit: Visit) -> None:
    if not (reason := visit.read(TRIGGER)):
        return
    try:
        run = visit.ask(stopped_by, reason)
    except InputError as error:
        visit.refuse(TRIGGER.name, str(error))
        return
    stop = compact_json(run.stop_strings) if run.stop_strings else None
    settings = go(stop=stop, max_new_tokens=run.max_new_tokens, window=run.window, trigger=None)
    raise RedirectError(actions.use_draws(run.draws) | settings)


def rules(visit: Visit) -> Node:
    run, known, info = visit.run, visit.outline, visit.info
    stop_tokens = visit.ask(tokens_of, tuple(i for i in info.stop_ids if i < info.vocab_size))
    limit, own = run.max_new_tokens, f" (model: {info.window:,})" * (known.window != info.window)
    states = {
        "stop_token": _listed([token.label for token in stop_tokens]) or "this model has none",
        "stop_string": _listed([visible(text) for text in run.stop_strings]) or "none is set",
        "max_tokens": "none is set" if limit is None else f"{len(run.draws):,} of {limit:,} used",
        "context_window": f"{len(known.tokens):,} of {known.window:,}{own}",
    }
    is_set = {
        "stop_string": run.stop_strings,
        "max_tokens": limit is not None,
        "context_window": run.window,
    }

    def card(reason: str, name: str) -> Node:
        verb, action = "Trigger", demo(go(trigger=reason))
        if is_set.get(reason):
            verb, action = "Remove", Go({SETTINGS[reason]: None})
        has_ended = reason == known.stop_reason
        if has_ended and reason == "stop_token":
            verb, action = "Remove", actions.rewind(run, len(run.draws) - 1)
        return el(
            f"div.stop-rule.{'ended' * has_ended}",
            el("p", "■ " * has_ended, name),
            el("button.pill", verb, go=action, aria_label=f"{verb} the {name.lower()}"),
            el("small", states[reason]),
        )

    cards = el("div.stop-rules", [card(*rule) for rule in TRIGGER.choices.items()])
    heading = w.heading("Four things can end the loop")
    return el("div.stack.stopping", heading, cards, data_part="stop-rules")


def _listed(texts: list[str]) -> Node | None:
    if not texts:
        return None
    first = texts[0] if len(texts[0]) <= LONGEST else f"{texts[0][: LONGEST - 1]}…"
    return el("span", el("bdi", first), f" and {len(texts) - 1} more" * (len(texts) > 1))


def fold(visit: Visit) -> Node:
    run, known, stops = visit.run, visit.outline, visit.run.stop_strings
    is_plain = len(stops) == 1 and stops[0].isprintable() and not stops[0].startswith('["')
    no_rules = Go(dict.fromkeys(SETTINGS.values())) | go(until=40)
    greedy = actions.use_settings(Sampling(temperature=0)) | no_rules
    return w.stack(
        w.say(
            "The model never decides to stop. It gives a stop token a probability, like every other"
            " token, and the loop ends if the sampler picks it. The other three reasons are rules"
            " outside the model. A stop string is searched for in the text, so it can span several"
            " tokens. The token limit counts only new tokens. The context window counts the prompt"
            " too."
        ),
        w.row(
            controls.field(
                STOP, stops[0] if is_plain else compact_json(stops) if stops else "", width=300
            ),
            controls.field(TOKEN_LIMIT, run.max_new_tokens, "no limit", 150),
            controls.field(WINDOW, run.window, f"{known.window}", 190),
        ),
        w.note(
            "A Trigger button above removes these rules and adds up to three tokens. Then it forces"
            " the stop token, or sets one rule. These two examples start a new, greedy text:"
        ),
        w.row(
            w.pill("A stop token that is really drawn", demo(_towards_stop_token(visit, greedy))),
            w.pill(
                "Count until the stop string “6, 7”",
                demo(actions.use_prompt("1, 2, 3,") | greedy | go(stop="6, 7")),
            ),
        ),
    )


def _towards_stop_token(visit: Visit, greedy: Go) -> Go:
    """A chat model ends a short answer by itself. Any other needs a bias towards stopping."""
    if visit.outline.has_template:
        return actions.use_messages([Message("user", "What is the capital of France?")]) | greedy
    bias = ",".join(f"{token}=12" for token in visit.info.stop_ids) or None
    return actions.use_prompt("Thank you for reading") | greedy | go(logit_bias=bias)
