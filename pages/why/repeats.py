"""Why a text repeats itself, and what a penalty or sampling does to that."""

import numpy as np

from inference import Sampling
from inference.analyses.repetition import PENALTY, Causes, Remedy, Repetition, repetition
from inference.base.arrays import largest
from inference.text.token import joined
from pages.why.case import example_note, opens_on_example
from pages.why.mistakes import LOOPING
from ui.components import widgets as w
from ui.components.worked_examples import example_visit
from ui.state import actions
from ui.state.demonstration import demo
from ui.state.page_visit import Slide, Visit
from viz.charts import Series, columns, ranked_bars, token_axis
from viz.markup import Child, Node, el, go
from viz.numbers import percent, plural
from viz.theme import axis

HEADS = 4
BEFORE, MOST_SHOWN = 12, 96  # tokens of the text
LEDE = (
    "Text that has appeared once often appears again, so a model learns to copy. Each repeat is"
    " then more evidence for the next one."
)


def show(own: Visit) -> Slide:
    is_example = opens_on_example(own)
    visit = example_visit(own, LOOPING) if is_example else own
    found, note = visit.ask(repetition), example_note(LOOPING) if is_example else None
    if not (causes := found.causes):
        return _without_loop(visit, found, note)
    repeat, is_own = causes.repeat, not is_example and found.draws == own.run.draws
    token = w.named(found.tokens[repeat.start + causes.followed], "generated")
    chances = causes.chances[:, causes.followed]
    aside = None if is_own else "continued here with the top token, which is not in your run"
    picture = w.stack(
        w.heading(f"The same {plural(repeat.period, 'token')}, {repeat.n_rounds} times", aside),
        _rounds_of_text(found, causes),
        w.columns(
            "7fr 4fr 6fr",
            w.stack(w.heading(("The probability of ", token)), w.target("rounds", _rise(causes))),
            _heads(own, visit, found, causes),
            w.panel("In place of the repeat", [_remedy(each) for each in causes.remedies]),
        ),
        note,
    )
    finding: tuple[Child, ...] = (
        (token, f" has {percent(chances[0])} in the first round, and "),
        (w.strong(percent(chances[-1]), "generated"), f" in round {len(chances)}."),
        f" That whole round has {percent(causes.chances[-1].prod())} under sampling.",
    )
    start = visit.run.rewound(0)
    kept = found.draws[: causes.remedies_from - visit.outline.n_prompt]
    again = actions.use_run(start) | actions.use_draws(kept) | go("generate", until=len(kept) + 24)
    penalty = actions.use_settings(Sampling(temperature=0, repetition_penalty=PENALTY))
    tries = [w.pill("Generate with the penalty", demo(again | penalty))]
    return Slide(LEDE, picture, w.say(finding), tries, {"loop_finding": el("span", finding[:2])})


def _rounds_of_text(found: Repetition, causes: Causes) -> Node:
    repeat, tokens = causes.repeat, found.tokens

    def text(start: int, stop: int) -> str:
        return joined(tokens[start:stop]).replace("\n", "↵")

    starts = range(repeat.start, min(repeat.end, repeat.start + MOST_SHOWN), repeat.period)
    first, is_cut = max(0, repeat.start - BEFORE), starts[-1] + repeat.period < repeat.end
    rounds = [el("mark", text(start, start + repeat.period)) for start in starts]
    whole = el("bdi", "…" * bool(first), text(first, repeat.start), rounds, "…" * is_cut)
    return el("div.why-loop", w.scrolling(whole, name="The text, round by round"))


def _rise(causes: Causes) -> Node:
    chances = causes.chances[:, causes.followed]
    rounds = range(1, len(chances) + 1)
    marks = [f"{x:.0%}" for x in chances] if len(rounds) <= 5 else None
    figure = columns(
        [
            Series(f"penalty {PENALTY}", rounds, causes.penalized, "neutral"),
            Series("no penalty", rounds, chances, "generated", marks=marks),
        ],
        axis("round", dtick=1),
        axis("", tickformat=".0%", range=[0, 1.15], tickvals=[0, 0.5, 1]),
    )
    return w.chart(figure, "The repeated token's probability in each round")


def _heads(own: Visit, visit: Visit, found: Repetition, causes: Causes) -> Node:
    heads = [divmod(i, causes.copying.shape[1]) for i in largest(causes.copying.ravel(), HEADS)]
    weights = [causes.copying[head] for head in heads]
    figure = ranked_bars(
        [f"{layer}.{head}" for layer, head in heads],
        weights,
        [f"{weight:.0%}" for weight in weights],
        "attention to copies",
        "attention",
        heads,
    )
    figure.layout.xaxis.range = [0, 1.4]
    position = causes.repeat.round(len(causes.chances) - 1)[causes.followed] - 1
    to_grid = go("attention", token=position)
    if visit is not own or found.draws != own.run.draws:
        to_grid = demo(actions.use_run(visit.run) | actions.use_draws(found.draws) | to_grid)
    return w.stack(
        w.heading("The heads that copy"),
        w.chart(
            figure, "The heads that copy; click one for its grid", "layer", "head", also=to_grid
        ),
    )


def _remedy(remedy: Remedy) -> Node:
    penalty, at = remedy.sampling.repetition_penalty, remedy.leaves_at
    name = f"A repetition penalty of {penalty}" if penalty > 1 else "Sampling at temperature 1"
    at = len(remedy.tokens) if at is None else at
    looped, new = (joined(x).replace("\n", "↵") for x in (remedy.tokens[:at], remedy.tokens[at:]))
    result = "leaves the loop" if remedy.leaves_at is not None else "still repeats"
    return el(
        "div.why-remedy", w.note(f"{name} {result}:"), el("bdi", el("span.looped", looped), new)
    )


def _without_loop(visit: Visit, found: Repetition, note: Node | None) -> Slide:
    n_prompt, end = visit.outline.n_prompt, len(found.tokens)
    positions = range(end - len(found.chances), end)
    labels = [found.tokens[at].label for at in positions]
    notes = [f"{x}: {percent(chance)}" for x, chance in zip(labels, found.chances, strict=True)]
    figure = columns(
        [Series("probability", positions, found.chances, "generated", notes=notes)],
        token_axis(labels, positions),
        axis("probability", tickformat=".0%", range=[0, 1]),
    )
    text = el("bdi", joined(found.tokens[n_prompt:][-MOST_SHOWN:]).replace("\n", "↵"))
    picture = w.stack(
        w.heading("The text, continued with the top token", "in a loop, these bars near 100%"),
        el("div.why-loop", w.scrolling(text, name="The generated text")),
        w.target("rounds", w.chart(figure, "The probability of each generated token")),
        note,
    )
    finding = f"This text does not loop within {plural(end - n_prompt, 'generated token')}."
    if len(found.chances):
        finding += f" Their median probability is {percent(float(np.median(found.chances)))}."
    tries = [w.pill("A text that loops", demo(actions.use_prompt(LOOPING)))]
    return Slide(LEDE, picture, w.say(finding), tries, {"loop_finding": finding})
