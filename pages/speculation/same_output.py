"""The experiment that shows that speculation costs no quality."""

import numpy as np

from inference.analyses.speculation import DRAWS, Race, many_draws
from inference.base.arrays import shared_prefix
from pages.speculation.figures import draws_chart
from pages.speculation.setting import Setting, setting, which_text
from pages.speculation.speed import raced
from ui.components import widgets as w
from ui.components.placeholders import part
from ui.state.page_visit import Slide, Visit
from viz.markup import Node, go
from viz.numbers import percent, plural

LEDE = (
    "A bad drafter makes speculation slow, but it cannot make it wrong. Here one guess is made and"
    f" checked {DRAWS:,} times, with new random numbers."
)


def same_output(visit: Visit) -> Slide:
    it = setting(visit)
    if not it.checked:
        example = w.target("draws", w.row(w.pill("Show an example", go(text="wins"))))
        return Slide(
            LEDE,
            w.columns(
                "1.35fr 1fr", w.panel("No guess was made in this text", example), _greedy(visit, it)
            ),
            w.say("Without a guess, the target model draws every token itself."),
            [],
        )
    number = min(range(len(it.checked)), key=lambda n: _certainty(it, n))
    (one, guess), tokens = it.guess(number), it.history.tokens
    position = one.start + it.checked[number][1]
    before = tuple(token.id for token in tokens[it.history.passes[0].start : position])
    found = visit.ask_about(it.run, many_draws, it.drafter, before, guess.token.id)
    index = int(np.argmax(found.q[:-1]))
    token, count = found.tokens[index], int(found.accepted[index] + found.redrawn[index])
    q, p = percent(found.q[index]), percent(found.p[index])
    return Slide(
        LEDE,
        w.columns(
            "1.35fr 1fr",
            w.stack(
                which_text(visit, it),
                w.heading(("The token after ", w.named(tokens[position - 1])), f"{DRAWS:,} draws"),
                w.target(
                    "draws", w.wide(w.chart(draws_chart(found), "How often each token came out"))
                ),
            ),
            _greedy(visit, it),  # only now, because other work would disturb its timing
        ),
        w.say(
            "The drafter gives ",
            w.named(token),
            f" a probability of {q}, and the target ",
            w.strong(p),
            ". It came out ",
            w.strong(f"{plural(count, 'time')} in {DRAWS:,}", "generated"),
            ".",
        ),
        [w.pill("Draw again", go(seed=it.run.sampling.seed + 1))],
        {"guess": w.named(token), "q": q, "p": p, "count": plural(count, "time")},
    )


def _certainty(it: Setting, number: int) -> float:
    """A guess that is kept about half of the time shows both ways to a token."""
    check = it.guess(number)[1].check
    assert check
    return abs(min(1, check.p / check.q) - 0.5)


def _greedy(visit: Visit, it: Setting) -> Node:
    return part(visit, lambda visit: _both_texts(raced(visit, it)[0]))


def _both_texts(found: Race) -> Node:
    fork = shared_prefix(found.plain, found.speculated)
    verdict = "The two are the same, token for token."
    if found.plain != found.speculated:
        verdict = f"They part at token {fork + 1}, where two logits are equal up to rounding."
    return w.panel(
        "Always taking the top token",
        w.note(f"Without speculation, passes: {len(found.plain)}"),
        w.chips(found.plain, "small"),
        w.note(f"With speculation, passes: {len(found.drafted)}"),
        w.forked_chips(found.speculated, fork),
        w.say(verdict),
    )
