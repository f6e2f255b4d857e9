"""Changes to the run that buttons on several pages make."""

from collections.abc import Sequence

from inference import Draw, Edits, Message, Run, Sampling
from inference.run.messages import format_messages
from ui.state.demonstration import demo
from ui.state.link import (
    EDITS,
    RUN_KEYS,
    SAMPLING,
    write_draws,
    write_edits,
    write_link,
    write_sampling,
)
from ui.state.presets import Example
from viz.markup import Go, go

# What stops making sense when the text changes: its output, and anything that points into it.
NEW_TEXT = Go(
    dict.fromkeys(("ids", "drawn", "until", "token", "window", "reroute", "patch")), forgets=True
)


def use_prompt(text: str) -> Go:
    return NEW_TEXT | go(prompt=text, messages=None, tools=None, pictures=None)


def use_messages(messages: Sequence[Message]) -> Go:
    return NEW_TEXT | go(messages=format_messages(messages))


def use_example(example: Example, has_template: bool = True) -> Go:
    if example.chat and has_template:
        return use_messages([Message("user", example.text)]) | go(tools=None, pictures=None)
    return use_prompt(example.text)


def show_example(example: Example, has_template: bool = True) -> Go:
    return demo(use_example(example, has_template))


def use_model(name: str | None) -> Go:
    """Ids and heads mean nothing to another model. Choosing one is consent to look it up."""
    fresh = go(
        model=name,
        layer=None,
        head=None,
        zero_heads=None,
        scale=None,
        logit_bias=None,
        pictures=None,
        element=None,
        expert=None,
    )
    return NEW_TEXT | fresh | Go({}, allow=name)


def use_settings(settings: Sampling) -> Go:
    return Go({**dict.fromkeys(SAMPLING), **write_sampling(settings)})


def rewind(run: Run, n_draws: int) -> Go:
    return use_draws(run.draws[:n_draws])


def generate(run: Run, count: int) -> Go:
    return go(until=len(run.draws) + count, token=None, key=None, target=None)


def use_draws(draws: Sequence[Draw]) -> Go:
    """Exactly these generated tokens."""
    cleared = dict.fromkeys(("ids", "drawn", "until", "token", "key", "target"))
    return Go({**cleared, **write_draws(tuple(draws))})


def use_edits(edits: Edits) -> Go:
    return Go({**dict.fromkeys(EDITS), **write_edits(edits)})


def use_run(run: Run) -> Go:
    """Adopt a whole run, such as a page's example."""
    return NEW_TEXT | Go({**dict.fromkeys(RUN_KEYS), **write_link(run)})


def changes_run(action: Go) -> bool:
    return not action.params.keys().isdisjoint(RUN_KEYS)
