"""The expected answer beside the given one, and whether the model or the sampler chose."""

from inference import DEFAULT_MODEL, Edits, Run, Sampling
from inference.analyses.expected import Answer, Answers, rank_of_answer
from inference.text.token import joined
from pages.why import compare
from pages.why.case import Case, case_of, wrong_answer
from pages.why.mistakes import LOOPING, MISTAKES
from pages.why.options import EXPECT
from ui.components import controls
from ui.components import widgets as w
from ui.state import actions
from ui.state.demonstration import demo
from ui.state.page_visit import Slide, Visit
from ui.state.presets import LARGER
from viz.charts import ranked_bars
from viz.markup import Child, Go, Node, el, go
from viz.numbers import percent

CONTEXT = 64  # characters of the text that stand before the field


def show(own: Visit) -> Slide:
    case = case_of(own)
    visit, found = case.visit, case.found
    text = joined(visit.tokens[max(0, visit.position - CONTEXT) : visit.position + 1])
    shown = text if len(text) <= CONTEXT else "…" + text[-CONTEXT:]
    field = controls.field(
        EXPECT, case.expected, "type your answer", also=case.adopt | go(example=None, off=None)
    )
    question = el("div.why-question", el("bdi", shown.replace("\n", "↵")), field)
    whose = "The expected answer" if case.expected else "Another answer"
    cards = w.stack(
        _card(_given_title(found), found.given, "generated", ""),
        _card(whose, found.expected, "expected", _whole_rank(case)),
    )
    picture = w.stack(
        question,
        w.columns("1fr 1fr", w.target("answers", cards), _candidates(case)),
        case.note,
    )
    return Slide(
        "A model gives likely text, and likely is not the same as true. Type the answer that you"
        " expected, and see how the model rates it.",
        picture,
        w.say(_verdict(case)),
        _symptoms(case),
        {
            **case.facts,
            "expected_probability": percent(found.at_fork[0].probability),
            "rival_probability": percent(found.at_fork[1].probability),
        },
    )


def _given_title(found: Answers) -> str:
    return "The generated answer" if found.n_generated else "The model's answer"


def _card(title: str, answer: Answer, colour: str, rank: str) -> Node:
    is_long = len(answer.steps) > 1
    steps = [
        el(
            "div",
            w.chip(step.token, colour, "filled"),
            el("span.note", f"{percent(step.probability)}, " * is_long, f"rank {step.rank:,}"),
        )
        for step in answer.steps
    ]
    whole = el("div.whole", w.strong(percent(answer.probability), colour), el("span.note", rank))
    aside = "its tokens' probabilities, multiplied" if is_long else None
    tokens = w.scrolling(el("div.steps-of-answer", steps), name=f"{title}, token by token")
    return el("section.panel.why-answer", w.heading(title, aside), tokens, whole)


def _whole_rank(case: Case) -> str:
    ids = case.found.expected.ids
    if len(ids) == 1:
        return ""
    rank, is_exact = case.visit.ask(rank_of_answer, case.visit.position, ids)
    return f"rank {rank:,}" if is_exact else f"rank ≥ {rank:,}" * (rank > 1)


def _candidates(case: Case) -> Node:
    found = case.found
    expected, rival = found.at_fork
    others = [each for each in found.best if each not in found.at_fork][: len(found.best) - 2]
    rows = sorted([*found.at_fork, *others], key=lambda each: each.rank)
    colours = {expected.token.id: "expected", rival.token.id: "generated"}
    figure = ranked_bars(
        [each.token.label for each in rows],
        [each.probability for each in rows],
        [percent(each.probability) for each in rows],
        "probability, before any sampler setting",
        [colours.get(each.token.id, "neutral") for each in rows],
    )
    shared = found.expected.steps[: len(found.fork.shared)]
    title = ("The choice after ", w.named(shared[-1].token)) if shared else "The next token"
    aside = "where the answers first differ" if shared else None
    return w.stack(w.heading(title, aside), w.chart(figure, "The likeliest tokens at the choice"))


def _verdict(case: Case) -> Child:
    found, (expected, rival) = case.found, case.names
    ours, theirs = (f" ({percent(each.probability)})" for each in found.at_fork)
    if not found.cause:
        return (
            "The model gave the expected answer. ",
            expected,
            ours,
            " won over ",
            rival,
            theirs,
            ".",
        )
    if found.cause == "model":
        return (
            (w.strong("The model itself"), " prefers ", rival, theirs, " to ", expected, ours, "."),
            " The whole expected answer is likelier, but tokens are chosen one at a time."
            * (found.expected.probability > found.given.probability),
        )
    chooser = w.strong("The sampler") if found.cause == "sampler" else w.strong("You")
    verb = " picked " if found.cause == "sampler" else " forced "
    return chooser, verb, rival, theirs, ", although the model prefers ", expected, ours, "."


def _symptoms(case: Case) -> list[Node | None]:
    """One example of each. With a text of the visitor's, the larger model is asked about that."""
    own = case.own

    def example(name: str) -> Go:
        return actions.use_prompt(MISTAKES[name].prompt) | go(example=name)

    looping = actions.use_prompt(LOOPING) | go(view="repeat")
    larger = None
    if own.may_open(LARGER) and own.may_open(DEFAULT_MODEL):
        if own.run.model == DEFAULT_MODEL:
            change = compare.changed(case, actions.use_model(LARGER))
        else:
            small = Run(prompt=MISTAKES["city"].prompt)
            plain = actions.use_edits(Edits()) | actions.use_settings(Sampling())
            change = actions.use_model(LARGER) | plain | example("city") | compare.against(small)
        larger = w.pill("Ask a larger model", demo(change))
    return [
        w.pill("A wrong fact", demo(example(wrong_answer(own)))),
        w.pill("It cannot add", demo(example("sum"))),
        w.pill("It repeats itself", demo(looping)),
        larger,
    ]
