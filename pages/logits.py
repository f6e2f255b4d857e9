"""From the last vector to a probability for every token."""

import math
from statistics import fmean

import pandas as pd

from inference.analyses.logits import Candidate, WorkedLogit, guesses, likeliest, worked_logit
from ui.components import controls
from ui.components import widgets as w
from ui.components.code_listing import code_fold
from ui.components.tables import table
from ui.components.worked_examples import (
    Operand,
    printed_dot,
    product_strips,
    product_table,
    target,
    typed_token,
)
from ui.state import actions, presets
from ui.state.common_options import TARGET
from ui.state.options import Text
from ui.state.page_visit import Facts, Fold, Page, Slide, Visit
from viz.arithmetic import constant, printed, significant
from viz.charts import Series, candidate_bars, columns, ranked_bars, token_axis
from viz.markup import Node, go
from viz.numbers import fixed, percent
from viz.theme import axis

LOOKUP = Text("lookup", "Look up a token")
OPTIONS = (LOOKUP,)


def _worked(visit: Visit) -> tuple[WorkedLogit, Operand, Operand]:
    if (typed := typed_token(visit, LOOKUP)) is not None:
        visit.options[TARGET.name] = str(typed)
    token = target(visit)
    found = visit.ask(worked_logit, visit.position, token)
    return found, ("final vector", found.normed, "stream"), (f"row {token}", found.row, "generated")


def _lines(visit: Visit, found: WorkedLogit) -> list[tuple[str, str]]:
    """From the dot product to the probability, each line from the printed numbers above it."""
    logit = printed_dot(found.normed, found.row, 4)
    lines = [(f"Add the {len(found.row)} products", logit.text)]
    if found.bias:
        logit = (logit + printed(found.bias, 4)).rounded(4)
        lines.append(("Add the bias", logit.line))
    if found.scale != 1:
        logit = (logit * found.scale).rounded(4)
        lines.append(("Scale it", logit.line))
    if found.cap:
        logit = (constant(found.cap) * (logit / found.cap).through("tanh", math.tanh)).rounded(4)
        lines.append(("Cap it", logit.line))
    gap = (logit - (logit if found.chosen.rank == 1 else printed(found.best, 4))).rounded(4)
    power, powers = gap.exp().significant(4), significant(found.total, 5)
    return [
        *lines,
        ("Minus the largest logit", gap.line),
        ("Take eˣ", power.line),
        (f"Sum of eˣ for all {visit.info.vocab_size:,} tokens", powers.text),
        ("Its share", (power / powers).significant(3).line),
    ]


def show(visit: Visit) -> Slide:
    info, (found, normed, row) = visit.info, _worked(visit)
    chosen = found.chosen
    best = visit.ask(likeliest, visit.position, 9, chosen.token.id)
    ids, logits = [c.token.id for c in best], [c.logit for c in best]
    colours = ["generated" if i == chosen.token.id else "neutral" for i in ids]
    scores = ranked_bars(
        [c.token.label for c in best], logits, [fixed(x, 2) for x in logits], "logit", colours, ids
    )
    scores.layout.xaxis.range = _room_for_figures(logits)
    chances = candidate_bars(best, chosen.token.id)
    chances.layout.xaxis.title.text = "probability"
    chances.layout.xaxis.range = _room_for_figures([c.probability for c in best])
    name = w.named(chosen.token, "generated")
    picture = w.columns(
        "1fr 1fr 400px",
        w.target(
            "logits",
            w.stack(
                w.heading("Logits", f"the top of {info.vocab_size:,}"),
                w.chart(scores, "The highest logits", "target"),
            ),
        ),
        w.target(
            "probabilities",
            w.stack(
                w.heading("After softmax", "click a bar"),
                w.chart(chances, "Their probabilities", "target"),
            ),
        ),
        w.target(
            "logit",
            w.panel(
                ("Why ", name, f" gets {percent(chosen.probability)}"),
                product_strips(normed, row, "generated"),
                w.sums(*_lines(visit, found), colour="generated"),
            ),
        ),
    )
    finding = w.say(
        ("After ", w.named(visit.token), ", the token ", name),
        f" has the logit {fixed(chosen.logit, 2)} and a probability of ",
        w.strong(percent(chosen.probability)),
        f". That is rank {chosen.rank:,} of {info.vocab_size:,}.",
    )
    return Slide(
        "The last layer gives a vector, but we need a token. So the model gives every token a"
        " score, called its logit, and softmax turns these into probabilities.",
        picture,
        finding,
        [
            controls.entry(LOOKUP, "·mat or #260"),
            w.pill(presets.FRANCE.text, actions.show_example(presets.FRANCE)),
            w.unfold("What did the other positions predict?", "positions"),
            w.unfold("Show the code", "code"),
        ],
        _facts(visit, chosen, best),
    )


def _room_for_figures(values: list[float]) -> list[float]:
    """These charts are narrow, so the figure at the end of a bar takes much of their width."""
    low, high = min(0.0, *values), max(0.0, *values)
    room = (high - low or 1.0) * (1.6 if low < 0 < high else 0.7)
    return [low - room * (low < 0), high + room * (high > 0 or low == 0)]


def _facts(visit: Visit, chosen: Candidate, best: tuple[Candidate, ...]) -> Facts:
    first, second = best[:2]
    gap = (printed(first.logit, 2) - printed(second.logit, 2)).rounded(2)
    return {
        "chosen": w.named(chosen.token, "generated"),
        "logit": fixed(chosen.logit, 2),
        "probability": percent(chosen.probability),
        "first": w.named(first.token),
        "second": w.named(second.token),
        "first_probability": percent(first.probability),
        "gap": gap.text,
        "ratio": gap.exp().significant(2).text,
        "rest": percent(max(0.0, 1 - sum(c.probability for c in best))),
        "n_shown": str(len(best)),
        "tied": visit.info.tied,
        "to_second": go(target=second.token.id),
        "to_fact": actions.show_example(presets.FRANCE),
        "is_fact": visit.run.prompt == presets.FRANCE.text and not visit.run.messages,
    }


def _positions(visit: Visit) -> Node:
    positions = range(len(visit.tokens))
    found = visit.ask(guesses, positions)
    actual = [guess.actual for guess in found]
    bits = [-math.log2(max(c.probability, 1e-300)) if c else None for c in actual]
    frame = pd.DataFrame(
        {
            "position": positions,
            "token": visit.labels(positions),
            "predicts": [guess.best.token.label for guess in found],
            "its probability": [guess.best.probability for guess in found],
            "followed by": [c and c.token.label for c in actual],
            "probability of that": [c and c.probability for c in actual],
            "surprise, bits": bits,
        }
    )
    later, known = positions[1:], [x for x in bits if x is not None]
    notes = [f"{c.token.label}: {percent(c.probability)}, rank {c.rank:,}" for c in actual if c]
    colours = ["generated" if at >= visit.outline.n_prompt else "stream" for at in later]
    series = Series(
        "surprise",
        later,
        known,
        colours,
        notes=notes,
        clicks=positions[:-1],
    )
    figure = columns([series], token_axis(visit.labels(later), later), axis("surprise, bits"))
    return w.stack(
        w.say(
            "Every position predicts its own next token. Generation uses only the last prediction,"
            " because the other tokens are already there. Training uses them all: it lowers the"
            " mean surprise, which is called the cross-entropy.",
            f" For this text it is {fmean(known):.2f} bits per token." if known else None,
        ),
        w.formula(
            "surprise = −log₂(the probability that the model gave to the token that really came)"
        ),
        w.chart(figure, "How surprising each token was", "token", height=220) if later else None,
        table(
            frame,
            "predictions",
            {"its probability": ".2%", "probability of that": ".2%", "surprise, bits": ".2f"},
        ),
    )


def _numbers(visit: Visit) -> Node:
    found, normed, row = _worked(visit)
    best = visit.ask(likeliest, visit.position, 100)
    rows = [(c.rank, c.token.label, c.token.id, c.logit, c.probability) for c in best]
    frame = pd.DataFrame(rows, columns=["rank", "token", "id", "logit", "probability"])
    return w.stack(
        w.formula(
            f"final vector = {visit.info.norm}(the last layer's output)     logit = final vector ·"
            " row\nprobability = e^(logit − largest logit) ÷ the sum of that over the vocabulary"
        ),
        w.vector("last layer's output", found.stream, "stream"),
        w.vector(*normed),
        w.columns(
            "1fr 1fr",
            table(frame, "logits", {"logit": ".4f", "probability": ".3%"}),
            product_table(normed, row, "logit"),
        ),
    )


PAGE = Page(
    "logits",
    "Logits",
    "How does a vector become a prediction?",
    show,
    [
        Fold("positions", "The prediction and the surprise at every position", _positions),
        Fold("numbers", "The formula and the numbers", _numbers),
        code_fold(
            "model.transformer:Transformer.logits", "model.linear:Linear", "base.arrays:softmax"
        ),
    ],
    options=OPTIONS,
)
