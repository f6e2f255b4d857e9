"""Two runs side by side: a pinned one, and the one on screen."""

import math
from dataclasses import replace

import numpy as np

from inference import DEFAULT_MODEL, InputError, Run
from inference.analyses.comparison import Comparison, Side, compare, depths
from inference.base.arrays import largest
from inference.base.errors import ConsentNeededError
from inference.text.token import joined
from pages.why.case import Case, case_of
from ui.components import widgets as w
from ui.components.placeholders import consent
from ui.state import actions
from ui.state.demonstration import demo
from ui.state.edit_descriptions import described
from ui.state.page_visit import Slide, Visit
from ui.state.pinned_run import keep_pinned, pin, pinned_run
from ui.state.presets import GPT2, LARGER, short_name
from viz.charts import Series, lines, mark_x, paired_bars
from viz.markup import Child, Go, Node, el, go
from viz.numbers import percent
from viz.theme import axis

NAMES, COLOURS = ("Pinned", "This run"), ("neutral", "generated")
LIKELIEST, ROWS = 2, 6  # each run's likeliest tokens get a row, and then those that moved most
LEDE = (
    "Pin this run, and then change one thing: the prompt, the model, the weights' format or an"
    " edit on another page. The link holds both runs."
)


def against(run: Run) -> Go:
    return pin(run) | go(view="compare")


def changed(case: Case, change: Go) -> Go:
    """Pin the run on screen, and make this change to it."""
    return case.adopt | change | against(case.visit.run) | go(example=case.example or None)


def show(own: Visit) -> Slide:
    case, pinned = case_of(own), pinned_run(own)
    runs = (pinned or case.visit.run, case.visit.run)
    is_preview = not pinned and case.visit is not own
    if is_preview and case.mistake:
        runs = (runs[0], runs[1].with_prompt(case.mistake.reworded))
    pin_it = case.adopt | keep_pinned(own, case.visit.run) | go(example=case.example or None)
    facts: dict[str, object] = {"pin": pin_it, "is_pinned": pinned is not None}
    unpin = w.pill("Unpin", go(pinned=None)) if pinned else None
    try:
        found = own.ask_about(runs[1], compare, runs[0], case.expected)
    except InputError as error:
        ways = consent(error) if isinstance(error, ConsentNeededError) else None
        message = w.message(f"The two runs cannot be compared. {error}", ways)
        return Slide(LEDE, w.target("runs", w.stack(message)), w.say(), [unpin], facts)
    is_one = runs[0] == runs[1]
    advice = w.panel(
        "Now change one thing" if pinned else "Nothing is pinned yet",
        w.say(
            "Edit the prompt above, choose another model, or edit the model on another page."
            if pinned
            else "A pinned run stays as it is, so that you can see what a change does."
        ),
        None if pinned else w.row(w.pill("Pin this run", pin_it, colour="onward")),
    )
    picture = w.stack(
        w.target("runs", _continuations(found, runs, is_one)),
        w.columns("1fr 1fr", _distributions(found, is_one), advice if is_one else _parting(found)),
        case.note,
    )
    finding = _finding(found, is_one)
    tries = _changes(case) if is_one or is_preview else [w.pill("Pin this run", pin_it)]
    facts["comparison"] = el("span", finding)
    return Slide(LEDE, picture, w.say(finding), [*tries, unpin], facts)


def _changes(case: Case) -> list[Node]:
    visit, model = case.own, case.own.run.model
    other = next((x for x in (LARGER, GPT2) if model == DEFAULT_MODEL and visit.may_open(x)), None)
    other = other or (DEFAULT_MODEL if model != DEFAULT_MODEL else None)
    changes = {} if visit.run.edits.weights else {"4-bit weights": go(weights="q4_0")}
    if other and visit.may_open(other):
        title = "A larger model" if other == LARGER else short_name(other)
        changes[title] = actions.use_model(other)
    return [w.pill(text, demo(changed(case, change))) for text, change in changes.items()]


def _what_differs(run: Run, other: Run) -> str:
    """This run, described by what the other one does not share."""
    words = [short_name(run.model)] * (run.model != other.model)
    if run.edits != other.edits:
        words += described(run.edits) or ["no edits"]
    if (run.prompt, run.messages) != (other.prompt, other.messages):
        text = run.messages[-1].content if run.messages else run.prompt
        words.append(f"“{text if len(text) <= 60 else '…' + text[-59:]}”")
    if replace(run, sampling=other.sampling) == other != run:
        words.append("other sampler settings")
    return ", ".join(words)


def _continuations(found: Comparison, runs: tuple[Run, Run], is_one: bool) -> Node:
    forks = found.first_differences
    cells = [
        _continuation(
            NAMES[i], COLOURS[i], _what_differs(runs[i], runs[1 - i]), side, forks and forks[i]
        )
        for i, side in enumerate(found.sides)
    ]
    return el("div.why-runs", cells[is_one:])


def _continuation(name: str, colour: str, what: str, side: Side, fork: int | None) -> Node:
    tokens, at = side.continuation, len(side.continuation) if fork is None else fork
    before, own, after = (
        joined(x).replace("\n", "↵") for x in (tokens[:at], tokens[at : at + 1], tokens[at + 1 :])
    )
    how = "Generated, then always the top token" if side.n_generated else "Always the top token"
    expected: Child = None
    if side.expected:
        text, chance = side.expected.text, w.strong(percent(side.expected.probability))
        expected = " ", w.named(text.strip()[:24] or text, "expected"), " has ", chance, "."
    return el(
        f"section.{colour}",
        el("div.caption", el("h2", name), el("span.one-line", what, title=what)),
        el("bdi.text", before, el("mark", own) if own else None, after, title=joined(tokens)),
        w.note(f"{how}.", expected),
    )


def _distributions(found: Comparison, is_one: bool) -> Node:
    chances = np.array([side.probabilities for side in found.sides])
    likeliest = (
        i for row in np.nan_to_num(chances) for i in largest(row, ROWS if is_one else LIKELIEST)
    )
    rows = list(dict.fromkeys([*likeliest, *largest(np.abs(found.moves), ROWS)]))[:ROWS]
    rows.sort(key=lambda i: -np.nanmax(chances[:, i]))
    series = [
        Series(
            name,
            range(len(rows)),
            np.nan_to_num(row[rows]),
            colour,
            marks=["not one token here" if math.isnan(x) else percent(x) for x in row[rows]],
        )
        for name, colour, row in zip(NAMES, COLOURS, chances, strict=True)
    ]
    figure = paired_bars([found.tokens[i].label for i in rows], series[is_one:])
    return w.stack(
        w.heading("The next token", None if is_one else "the likeliest, and those that moved most"),
        w.chart(figure, "The probabilities of the next token in both runs"),
    )


def _parting(found: Comparison) -> Node:
    mover, layer = found.mover, found.parting_layer
    if mover is None or layer is None:
        return w.panel("The runs do not part", w.say("No token's probability has moved."))
    n_layers = len(found.sides[1].lens)
    series = [
        Series(
            name,
            depths(len(side.lens)) * n_layers - 1,
            side.lens[:, mover],
            colour,
            dash=dash,
            notes=[f"after its layer {i}: {percent(x)}" for i, x in enumerate(side.lens[:, mover])],
        )
        for name, colour, dash, side in zip(
            NAMES, COLOURS, ("dot", "solid"), found.sides, strict=True
        )
    ]
    is_stretched = len(found.sides[0].lens) != n_layers
    title = "after layer" + " of this run; the pinned model is stretched to fit" * is_stretched
    figure = lines(
        series,
        axis(title, dtick=math.ceil(n_layers / 10), showgrid=False),
        axis("", tickformat=".0%", rangemode="tozero"),
        markers=False,
    )
    figure.layout.showlegend = False
    mark_x(figure, layer)
    first = found.first_unequal_layer
    aside = "by the logit lens" if not first else f"the vectors are equal before layer {first}"
    return w.stack(
        w.heading((w.named(found.tokens[mover]), " through the layers"), aside),
        w.chart(figure, "The token that moved most, after each layer of both runs"),
    )


def _finding(found: Comparison, is_one: bool) -> Child:
    if (mover := found.mover) is None:
        best = int(np.nanargmax(found.sides[1].probabilities))
        chance = percent(found.sides[1].probabilities[best])
        who = "This run gives " if is_one else "Both runs give "
        return who, w.named(found.tokens[best], "generated"), f" {chance}."
    before, after = (percent(side.probabilities[mover]) for side in found.sides)
    return (
        (w.named(found.tokens[mover]), f" moved most, from {before} to "),
        (w.strong(after, "generated"), ". The two runs part at "),
        (w.strong(f"layer {found.parting_layer}"), "."),
    )
