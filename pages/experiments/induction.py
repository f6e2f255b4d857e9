"""Induction heads in one place: find them, switch them off, and compare with random heads."""

from dataclasses import replace

from inference import Edits, Run
from inference.analyses.experiments import Repeat, random_control, repeat
from inference.analyses.heads import HeadScores, find_heads
from pages.experiments.options import CONTROL
from pages.experiments.random_control import control_buttons
from ui.components import widgets as w
from ui.state import actions, presets
from ui.state.page_visit import Slide, Visit
from viz.charts import Series, lines, mark_x, ranked_bars
from viz.markup import Node, go
from viz.numbers import percent
from viz.theme import axis

COUNT = 5


def _scores(visit: Visit) -> HeadScores:
    return visit.ask_about(Run(visit.run.model), find_heads)


def with_induction_heads_off(visit: Visit, edits: Edits) -> Edits:
    """Every other edit stays."""
    heads = _scores(visit).best_induction_heads(COUNT)
    for layer, head in heads:
        edits = edits.with_factor(layer, head, 1)  # no head is listed twice
    return replace(edits, zeroed_heads=edits.zeroed_heads + heads)


def show(visit: Visit) -> Slide:
    scores, number = _scores(visit), visit.read(CONTROL)
    heads, cut = scores.best_induction_heads(COUNT), with_induction_heads_off(visit, Edits())
    control = random_control(cut, visit.info, number - 1) or Edits()
    runs = [Run(visit.run.model, edits=edits) for edits in (Edits(), cut, control)]
    for run in runs:
        visit.begin(run, repeat)
    whole, hurt, other = (visit.ask_about(run, repeat) for run in runs)
    trained, without, random = (f"{x.cross_entropy:.2f}" for x in (whole, hurt, other))
    names = [f"{layer}.{head}" for layer, head in heads]
    random_names = [f"{layer}.{head}" for layer, head, _ in control.scaled]
    values = [scores.induction[head] for head in heads]
    ranking = ranked_bars(
        names, values, [percent(x) for x in values], "attention to that token", "attention", heads
    )
    ranking.layout.xaxis.range = [0, 1.45]
    finder = w.stack(
        w.heading("1 Find them", "click one to see its grid"),
        w.note("These heads (layer.head) read the token that followed the current one last time."),
        w.chart(ranking, "The strongest induction heads", "layer", "head", also=go("attention")),
    )
    test = w.stack(
        w.heading(
            "2 Switch them off",
            f"the unedited model reads {len(whole.tokens) // 2} random tokens twice",
        ),
        _surprises(whole, hurt, other),
        w.sums(
            ("Cross-entropy of the repeat, all heads on", f"{trained} bits"),
            (f"Random control {number}: {', '.join(random_names)} off", f"{random} bits"),
            (f"Induction heads {', '.join(names)} off", f"{without} bits"),
            colour="attention",
        ),
    )
    is_cut = all(not visit.run.edits.factor(*head) for head in heads)
    offers_gpt2 = visit.run.model != presets.GPT2 and visit.may_open(presets.GPT2)
    to_gpt2 = actions.use_model(presets.GPT2) | go(view="induction")
    return Slide(
        "A model can continue a text that it has seen earlier in the prompt. Induction heads are"
        " thought to do this, and an experiment can test it.",
        w.columns("260px 1fr", w.target("finder", finder), w.target("comparison", test)),
        w.say(
            f"On the repeat, the cross-entropy is {trained} bits.",
            f" With {COUNT} induction heads off it is ",
            w.strong(without, "attention"),
            (f", and with {len(random_names)} random heads off ", w.strong(random), "."),
        ),
        [
            *control_buttons(visit),
            None
            if is_cut
            else w.pill("Switch them off in my run", go(cut="induction", view="edit")),
            w.pill("Do this with GPT-2", to_gpt2) if offers_gpt2 else None,
        ],
        {
            "best_head": names[0],
            "best_score": percent(values[0]),
            "trained": trained,
            "without": without,
            "random": random,
            "is_another": number > 1,
        },
    )


def _surprises(whole: Repeat, hurt: Repeat, other: Repeat) -> Node:
    positions = range(1, len(whole.tokens) + 1)
    series = [
        Series(
            name,
            positions,
            found.bits,
            colour,
            dash=dash,
            notes=[
                f"{t.label}: {x:.1f} bits" for t, x in zip(found.tokens, found.bits, strict=True)
            ],
        )
        for name, found, colour, dash in (
            ("all heads on", whole, "ink", "solid"),
            ("random heads off", other, "neutral", "dot"),
            ("induction heads off", hurt, "attention", "dash"),
        )
    ]
    half = len(positions) // 2
    copies = {"tickvals": [half / 2, half * 1.5], "ticktext": ["the first time", "the repeat"]}
    figure = lines(
        series,
        axis("", showgrid=False, **copies),
        axis("surprise, bits", rangemode="tozero"),
        False,
    )
    mark_x(figure, half + 0.5)
    return w.chart(figure, "The surprise at each token of the repeated sequence")
