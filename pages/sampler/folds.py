"""The sampler page's further settings and numbers."""

from dataclasses import replace

import numpy as np
import pandas as pd

from inference import InputError, Sampling
from inference.analyses.generation import tokens_of
from inference.analyses.sampling import Field, example_field, field, many_draws
from inference.base.arrays import softmax
from inference.decoding.sampler import stages
from inference.run.sampling import BANNED, parse_bias
from pages.sampler.options import AMOUNT, BIASED, RAFFLE, THOUSAND
from ui.components import controls
from ui.components import widgets as w
from ui.components.tables import table
from ui.components.worked_examples import typed_token
from ui.state import actions
from ui.state.common_options import PENALTY, SEED
from ui.state.page_visit import RedirectError, Visit
from viz.charts import Series, columns
from viz.markup import Go, Node, go
from viz.numbers import fixed, plural
from viz.theme import axis, label_axis, literal

EXAMPLE = "Mat 60, Floor 20, Chair 10, Bed 10"
DRAWS = 1000


def contenders(visit: Visit) -> Field:
    if text := visit.read(RAFFLE):
        return example_field(text)
    return visit.ask(field, visit.position)


def settings_of(visit: Visit) -> Sampling:
    """The example has no token ids and no text, so the settings that need them do not apply."""
    if visit.read(RAFFLE):
        return replace(visit.run.sampling, logit_bias=(), repetition_penalty=1.0, schema="")
    return visit.run.sampling


def many(visit: Visit) -> Node:
    found = contenders(visit)
    earlier = visit.read(THOUSAND)
    wins, expected = many_draws(found, settings_of(visit), DRAWS, earlier * DRAWS)
    rows, labels = list(found.rows), [literal(found.labels[at]) for at in found.rows]
    heights = [[*x[rows], x.sum() - x[rows].sum()] for x in (expected, wins)]
    labels += ["all others"] * (len(rows) < len(wins))
    series = [
        Series(name, range(len(labels)), np.maximum(y[: len(labels)], 0), colour)
        for name, y, colour in zip(
            ("expected: probability × 1,000", "drawn"),
            heights,
            ("neutral", "generated"),
            strict=True,
        )
    ]
    return w.stack(
        w.chart(
            columns(series, label_axis(labels, "token"), axis("times drawn")),
            "How often each token was picked in 1,000 draws",
            height=280,
        ),
        w.row(
            w.say(
                f"Draws {earlier * DRAWS + 1:,} to {(earlier + 1) * DRAWS:,} of seed"
                f" {visit.run.sampling.seed} picked"
                f" {plural(int(np.count_nonzero(wins)), 'different token')}."
            ),
            w.pill("Another 1,000", go(thousand=earlier + 1)),
        ),
    )


def apply_new_bias(visit: Visit) -> None:
    token = typed_token(visit, BIASED)
    if token is not None:
        try:
            entry = parse_bias([f"{token}={visit.read(AMOUNT)}"])
            change = _with_bias(dict(visit.run.sampling.logit_bias + entry))
        except InputError as error:
            visit.refuse(AMOUNT.name, str(error))
        else:
            raise RedirectError(change)


def more_settings(visit: Visit) -> Node:
    settings = visit.run.sampling
    bias = dict(settings.logit_bias)
    known = tuple(token for token in bias if 0 <= token < visit.info.vocab_size)[:60]
    names = {token.id: token.label for token in visit.ask(tokens_of, known)}
    removers = [
        w.pill(
            f"{names.get(token, f'#{token}')} "
            f" {'banned' if amount == BANNED else f'{amount:+g}'}  ×",
            _with_bias({other: x for other, x in bias.items() if other != token}),
        )
        for token, amount in settings.logit_bias[:60]
    ]
    return w.stack(
        w.say(
            "The seed fixes the random numbers, so the same seed gives the same text again. The"
            " repetition penalty makes tokens that are already in the text less likely: it divides"
            " a positive logit, and multiplies a negative one. A logit bias is added to one token's"
            " logit. A ban sets that logit to −∞, so the token cannot be drawn."
        ),
        w.note("The made-up example has no text and no token ids, so only the seed applies to it.")
        if visit.read(RAFFLE)
        else None,
        w.row(
            controls.field(SEED, settings.seed, width=110),
            controls.field(PENALTY, settings.repetition_penalty, width=140),
            controls.field(AMOUNT, visit.read(AMOUNT), width=160),
            controls.field(BIASED, "", "·window or #260", width=240),
        ),
        w.row(removers, w.pill("Remove all", go(logit_bias=None))) if removers else None,
    )


def _with_bias(bias: dict[int, float]) -> Go:
    written = actions.use_settings(Sampling(logit_bias=tuple(bias.items())))
    return go(logit_bias=written.params["logit_bias"])


def numbers(visit: Visit) -> Node:
    found, settings = contenders(visit), settings_of(visit)
    places = list(range(min(100, len(found.ranked))))
    chances = {"probability": softmax(found.raw)[places]}
    steps = stages(found.ranked, settings)
    chances |= {f"after {stage.name}": stage.chances[places] for stage in steps}
    left = steps[-1].chances[steps[-1].chances > 0]
    entropy = float(-(left * np.log2(left)).sum())
    frame = pd.DataFrame(
        {"token": [found.labels[at] for at in places], "logit": found.raw[places], **chances}
    )
    return w.stack(
        w.formula(
            "probability = e^(logit ÷ temperature) ÷ the sum of this over all tokens left\n"
            "entropy = −Σ probability × log₂ probability"
        ),
        w.say(
            "Temperature never changes the order of the tokens. If several tokens tie for place k,"
            " top-k keeps them all. The tokens that top-p keeps add up to at least p, and seldom to"
            " exactly p."
        ),
        w.say(
            "Entropy measures how uncertain the draw is: 0 bits means that one token is certain,"
            f" and 1 bit is like a coin toss. This draw has {fixed(entropy, 2)} bits."
        ),
        table(frame, "sampler", dict.fromkeys(chances, ".3%")),
        w.row(
            w.pill(
                "An example where the order of the steps matters",
                go(
                    example="A 20.0855, B 7.38906, C 2.71828",
                    temperature=0.5,
                    top_p=0.8,
                    top_k=None,
                    min_p=None,
                ),
            )
        ),
    )
