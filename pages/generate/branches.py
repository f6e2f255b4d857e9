"""Other ways that the text could have gone: after a forced token, or with another seed."""

from collections.abc import Sequence

from inference import Draw, InputError
from inference.analyses.generation import forced_draw, seeds, tokens_of
from inference.analyses.logits import likeliest
from inference.base.arrays import shared_prefix
from inference.base.reading import parse_integer
from inference.text.token import Token, joined
from pages.generate.options import AT_STEP, INSTEAD, OTHER, OTHER_DRAWN, OTHER_SEEDS
from pages.generate.passes import Loop, loop_of
from ui.components import widgets as w
from ui.state import actions
from ui.state.page_visit import Facts, RedirectError, Visit
from viz.markup import Go, Node, el, go
from viz.numbers import digits, plural

SEEDS, SEED_LENGTH = 4, 12
QUOTED = 44  # characters of a branch, on a guide's card


def apply_choice(visit: Visit) -> None:
    """Force `instead` at `at_step`. The run changes only once the token has been accepted."""
    if not visit.has(INSTEAD):
        return
    run = loop_of(visit).run
    try:
        step = AT_STEP.below(len(run.draws) + 1).parse(visit.options.get(AT_STEP.name, "0"))
        token = INSTEAD.parse(visit.options[INSTEAD.name])
        forced = visit.ask_about(run.rewound(step), forced_draw, token)
    except InputError as error:
        visit.drop(AT_STEP)
        visit.refuse(INSTEAD.name, f"{error} Your text is unchanged.")
        return
    changed = actions.use_draws((*run.draws[:step], forced)) | go(instead=None, at_step=None)
    if step < len(run.draws):
        changed |= _keeping(run.draws) | go(until=len(run.draws))
    raise RedirectError(changed)


def runner_up(visit: Visit, loop: Loop) -> tuple[str, Go]:
    """A button that forces the second most likely token, or the first if the second was picked."""
    best, second = visit.ask(likeliest, visit.outline.n_prompt - 1 + loop.step, 2)
    if loop.draw and loop.draw.token == second.token.id:
        return "Force the favourite", go(instead=best.token.id, at_step=loop.step)
    return "Force the runner-up", go(instead=second.token.id, at_step=loop.step)


def facts(visit: Visit) -> Facts:
    def after_the_fork(index: int) -> Node:
        both = _both(visit)
        text = joined(both[index][min(shared_prefix(*both), len(both[index]) - 1) :]).strip()
        return el("bdi", f"“{text[:QUOTED]}{'…' * (len(text) > QUOTED)}”")

    return {
        "has_branch": bool(visit.read(OTHER) and visit.run.draws),
        "before": lambda: after_the_fork(0),
        "now": lambda: after_the_fork(1),
    }


def side_by_side(visit: Visit) -> Node:
    draws = visit.run.draws
    if not visit.has(OTHER):
        return w.say(
            "Click a generated token, and then the bar of one of its alternatives. The old and the"
            " new text will be compared here."
        )
    before, now = _both(visit)
    shared, old_seeds, new_seeds = (
        shared_prefix(before, now),
        visit.read(OTHER_SEEDS),
        _seeds(draws),
    )
    has_one_seed = old_seeds == new_seeds and new_seeds.isdecimal()
    back = actions.use_draws(()) | go(ids=visit.read(OTHER), drawn=visit.read(OTHER_DRAWN) or None)
    return w.stack(
        w.say(
            f"The two branches start with {plural(shared, 'token')} in common.",
            (
                " Both use the same random numbers. But after a different token the model gives"
                " different probabilities, so the same number can pick another token."
            )
            * (has_one_seed and before != now),
        ),
        w.columns(
            "1fr 1fr",
            w.panel("Before", w.forked_chips(before, shared), aside=_in_words(old_seeds)),
            w.panel("Now", w.forked_chips(now, shared), aside=_in_words(new_seeds)),
        ),
        w.row(w.pill("Go back to the other branch", back | _keeping(draws))) if old_seeds else None,
    )


def several_seeds(visit: Visit) -> Node:
    """The rows stay where they are when one of them is chosen."""
    run = visit.run
    first = run.sampling.seed - run.sampling.seed % SEEDS
    found = visit.ask_about(run.rewound(0), seeds, SEEDS, SEED_LENGTH, first)
    again = actions.rewind(run, 0) | _keeping(run.draws)
    rows = [
        w.row(
            w.pill(
                f"Seed {seed}", again | go(seed=seed, until=len(tokens)), seed == run.sampling.seed
            ),
            w.chips(tokens, "small", "generated"),
        )
        for seed, tokens in found.outputs.items()
    ]
    texts = len(set(map(joined, found.outputs.values())))
    outcome = "all give the same text" if texts == 1 else f"give {texts} different texts"
    return w.stack(
        rows,
        w.say(
            f"With these settings, the {SEEDS} seeds {outcome}. The model itself is not random:"
            " we ran it twice on the prompt, and the largest difference between its logits was"
            f" {digits(found.logit_gap, 2)}. Only the sampler uses random numbers."
        ),
    )


def _both(visit: Visit) -> tuple[Sequence[Token], Sequence[Token]]:
    ids = tuple(parse_integer(part, "A token id") for part in visit.read(OTHER).split("."))
    return visit.ask(tokens_of, ids), visit.tokens[visit.outline.n_prompt :]


def _keeping(draws: Sequence[Draw]) -> Go:
    """Keep these tokens as the other branch, with the settings that drew them."""
    link = actions.use_draws(draws).params
    its_seeds = _seeds(draws) if draws else None
    return go(other=link["ids"], other_drawn=link["drawn"], other_seeds=its_seeds)


def _seeds(draws: Sequence[Draw]) -> str:
    """Those that really picked a token, which may not be the seed that is set now."""
    used = (d.sampling.seed for d in draws if d.random is not None and d.sampling.temperature > 0)
    return ".".join(map(str, dict.fromkeys(used))) or "none"


def _in_words(used: str | None) -> str | None:
    if used in (None, "", "none"):
        return "no token was picked at random" if used else None
    return f"drawn with seed {str(used).replace('.', ', then ')}"
