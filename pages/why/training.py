"""Where the weights came from: a few real steps of gradient descent, on a copy of one matrix."""

import numpy as np
import pandas as pd

from inference import InputError
from inference.analyses.training import Training, train, worked_gradient
from pages.why.case import example_note
from pages.why.mistakes import FACT, FALSE_ANSWER
from pages.why.options import DIMENSION, ROW, STEPS, TEACH
from ui.components import controls
from ui.components import widgets as w
from ui.components.tables import table
from ui.components.worked_examples import PLACES, example_visit, printed_dot, printed_products
from ui.state import actions
from ui.state.demonstration import demo
from ui.state.page_visit import Slide, Visit
from viz.arithmetic import constant, printed
from viz.charts import Series, columns, lines, ranked_bars, token_axis
from viz.markup import Child, Node, el, go
from viz.numbers import fixed, percent, plural
from viz.theme import axis


def _trained(own: Visit) -> tuple[Visit, str, Training]:
    """One token has nothing to predict, so an example stands in for it."""
    taught = own.read(TEACH)
    visit = own if taught or len(own.tokens) > 1 else example_visit(own, FACT)
    try:
        return visit, taught, visit.ask(train, taught)
    except InputError as error:
        if not taught:
            raise
        own.refuse(TEACH.name, str(error))
        return _trained(own)


def show(own: Visit) -> Slide:
    (visit, taught, found), steps = _trained(own), own.read(STEPS)
    before, after = (fixed(found.losses[step], 2) for step in (0, steps))
    descent = w.panel(
        "The loss is the mean surprise",
        _losses(found, steps),
        controls.slider(STEPS, steps, eager=True),
        controls.field(TEACH, taught, "any answer, true or false", also=go(steps=0, row=None)),
    )
    picture = w.stack(
        w.columns(
            "1fr 300px",
            _taught(found, steps) if taught else _surprises(found, steps),
            w.target("descent", descent),
        ),
        w.note(
            "Only a copy of the unembedding changes here. Real training changes all weights, over"
            " trillions of tokens. Fine-tuning adds example chats."
        ),
        None if visit is own else example_note(FACT),
    )
    finding: Child = (
        f"After {plural(steps, 'step')}, the loss has gone from {before} to ",
        (w.strong(after, "generated"), "."),
    )
    if taught:
        answer = w.named("".join(token.label for token in found.targets)[:40], "expected")
        old, new = (percent(float(np.exp(-found.surprises[step].sum()))) for step in (0, steps))
        finding = (
            (f"After {plural(steps, 'step')}, ", answer, " has "),
            (
                w.strong(new, "expected"),
                f". It started at {old}, and nothing checked if it is true.",
            ),
        )
    if not steps:
        finding = f"Before any step, the loss is {before}. Drag the slider to take steps."
    false_fact = actions.use_prompt(FACT) | go(teach=FALSE_ANSWER, steps=0)
    return Slide(
        "Nobody wrote the weights. Training shows the model a text, and changes each weight a"
        " little so that the real next tokens become likelier.",
        picture,
        w.say(finding),
        [
            w.pill("Train on the whole text", go(teach=None, steps=None, row=None))
            if taught
            else w.pill("Teach it a false fact", demo(false_fact)),
            w.unfold("Check a step by hand", "gradient"),
        ],
        {
            "loss": before,
            "one_step": fixed(found.losses[1], 2),
            "false_fact": false_fact | go(steps=len(found.losses) - 1),
            "is_taught": bool(taught and steps),
            "training_finding": el("span", finding),
        },
    )


def _surprises(found: Training, steps: int) -> Node:
    labels, at = [token.label for token in found.targets], range(len(found.targets))
    stages = {"before": (0, "neutral")}
    stages |= {f"after {plural(steps, 'step')}": (steps, "generated")} if steps else {}
    series = [
        Series(
            name,
            at,
            found.surprises[step],
            colour,
            notes=[
                f"{label}: probability {percent(float(np.exp(-x)))}, surprise {x:.2f}"
                for label, x in zip(labels, found.surprises[step], strict=True)
            ],
        )
        for name, (step, colour) in stages.items()
    ]
    most = 1.05 * float(found.surprises.max())
    figure = columns(
        series, token_axis(labels, at), axis("surprise: −ln probability", range=[0, most])
    )
    aside = f"the last {len(at)} of {len(at) + found.n_left_out:,}" if found.n_left_out else None
    return w.stack(
        w.heading("Every position predicts its next token", aside),
        w.chart(figure, "The surprise at each token, before and after the steps"),
    )


def _taught(found: Training, steps: int) -> Node:
    chances = found.chances[steps]
    figure = ranked_bars(
        [token.label for token in found.watched],
        chances,
        [percent(x) for x in chances],
        "probability of coming next",
        ["expected", *["neutral"] * (len(chances) - 1)],
    )
    figure.layout.xaxis.range = [0, 1.2]
    return w.stack(
        w.heading(f"The next token after {plural(steps, 'step')}", "only your answer is trained"),
        w.chart(figure, "The taught token, and those that were likeliest before"),
    )


def _losses(found: Training, steps: int) -> Node:
    every = range(len(found.losses))
    figure = lines(
        [
            Series("every step", every, found.losses, "neutral", dash="dot", clicks=every),
            Series(
                "taken",
                every[: steps + 1],
                found.losses[: steps + 1],
                "generated",
                clicks=every[: steps + 1],
            ),
        ],
        axis("", dtick=1, showgrid=False),
        axis("", rangemode="tozero"),
    )
    figure.layout.showlegend = False
    return w.chart(figure, "The loss after each step", STEPS.name)


def by_hand(own: Visit) -> Node:
    """The first step, for one weight."""
    visit, taught, found = _trained(own)
    row = own.read(ROW.below(visit.info.vocab_size, found.targets[-1].id))
    worked, n = visit.ask(worked_gradient, taught, row), len(found.targets)
    dimension = own.read(DIMENSION.below(visit.info.d_model, int(np.abs(worked.gradient).argmax())))
    one_hot, finals = [int(x.id == row) for x in found.targets], worked.finals[:, dimension]
    is_plain = np.allclose(worked.errors, worked.probabilities - one_hot, atol=1e-6)
    chances = worked.probabilities.astype(float).round(PLACES)
    errors = chances - one_hot if is_plain else worked.errors.astype(float)
    frame = pd.DataFrame(
        {
            "next token": [token.label for token in found.targets],
            "probability": chances,
            "one-hot": one_hot,
            "error": errors.round(PLACES),
            "final vector": finals.astype(float).round(PLACES),
            "product": printed_products(errors, finals),
        }
    )
    gradient = (printed_dot(errors, finals, PLACES) / n).rounded(PLACES)
    weight = (printed(worked.row[dimension], PLACES) - constant(found.rate) * gradient).rounded(
        PLACES
    )
    explanation = w.stack(
        w.say(
            "The gradient says how the loss changes when one weight grows. For the unembedding it"
            " is (probabilities − one-hot) × the final vector, averaged over the positions."
            " One-hot is 1 for the token that really came next, and 0 for all others.",
            ""
            if is_plain
            else " This model scales its logits, so each error has that slope in it.",
        ),
        w.say(
            "A step moves every weight against its gradient. The learning rate says how far, and"
            f" here it is {constant(found.rate).text}: a size at which each step lowers the loss."
        ),
        w.row(controls.field(ROW, row), controls.field(DIMENSION, dimension)),
        w.sums(
            ("Gradient: the sum of the products ÷ positions", gradient.line),
            ("New weight: old − rate × gradient", weight.line),
            colour="generated",
        ),
    )
    title = ("The row of ", w.named(worked.token), f", dimension {dimension}")
    formats = dict.fromkeys(("probability", "error", "final vector", "product"), f"z.{PLACES}f")
    return w.columns(
        "5fr 6fr", explanation, w.stack(w.heading(title), table(frame, "gradient", formats))
    )


def real_training(_: Visit) -> Node:
    return w.stack(
        w.say(
            "A model starts with random weights. Pretraining takes the same kind of step as this"
            " page, but on all weights of all layers, and over trillions of tokens of web pages,"
            " books and code. Its steps are far smaller, and each one averages over many texts."
        ),
        w.say(
            "The loss rewards only predicting the text. A fact that the texts state often is"
            " learned well, and a rare one is mixed up with its neighbours. The model still gives"
            " a fluent answer, which is called a hallucination when it is false."
        ),
        w.say(
            "Fine-tuning for chat continues the training on far fewer texts: example conversations,"
            " often with the loss on the assistant's answers alone, and then on answers that were"
            " rated better than others. It teaches the model to answer, to follow the chat"
            " template and to stop. It adds few facts."
        ),
    )
