"""Change one part of the model, and compare with the same change in a random place."""

from dataclasses import replace

from inference import Edits, Sampling
from inference.analyses.experiments import Outcome, outcome, random_control
from inference.text.token import joined
from pages.experiments.options import CONTROL, FACTOR, PART
from pages.experiments.random_control import control_buttons
from ui.components import controls
from ui.components import widgets as w
from ui.state import actions, presets
from ui.state.common_options import NO_MASK, NO_POSITIONS
from ui.state.edit_descriptions import described
from ui.state.page_visit import Slide, Visit
from viz.charts import candidate_bars
from viz.markup import Node, el, go
from viz.numbers import percent

CROSS_ENTROPY = el(
    "span",
    "Cross-entropy, later half",
    title="The mean of −log₂ of the probability of each token in the later half of the text",
)


def chosen_part(visit: Visit) -> int | str:
    which = visit.read(PART)
    return visit.head if which == "head" else which


def show(visit: Visit) -> Slide:
    edits, layer, part = visit.run.edits, visit.layer, chosen_part(visit)
    is_edited, number = edits != Edits(), visit.read(CONTROL)
    shown = edits if is_edited else edits.with_factor(layer, part, 0)  # a preview
    control = random_control(shown, visit.info, number - 1)
    runs = {"Before": Edits(), "After" if is_edited else "If it were off": shown}
    runs |= {f"Random control {number}": control} if control else {}
    found = _outcomes(visit, runs)
    before, after, *_ = outcomes = list(found.values())
    reach = max(each.prediction[0].probability for each in outcomes)
    sides = [_side(title, runs[title], each, before, reach) for title, each in found.items()]
    change = "With your edits" if is_edited else f"With {described(shown)[0]}"
    old, new = before.prediction[0], after.prediction[0]
    favourite = w.named(old.token, "generated")
    finding = w.say(
        ("After ", w.named(visit.token), ", the unedited model gives ", favourite),
        f" {percent(old.probability)}. {change}, ",
        "it still" if new.token == old.token else w.named(new.token),
        (" leads, with ", w.strong(percent(new.probability)), "."),
    )
    comparison = w.columns(" ".join(["1fr"] * len(sides)), sides)
    return Slide(
        "Seeing where a head looks does not tell us what it is for. To find out, change it, and"
        " compare with the same change in a random place.",
        w.stack(_controls(visit, part), w.target("comparison", comparison)),
        finding,
        [
            *(control_buttons(visit) if control else []),
            w.pill("A repeated sequence", actions.show_example(presets.REPEATED)),
            w.unfold("Patch from a second prompt", "patch"),
            w.unfold("Try every head", "sweep"),
        ],
        {
            "favourite": favourite,
            "before": percent(old.probability),
            "leader": w.named(new.token),
            "after": percent(new.probability),
            "leads": "still leads" if new.token == old.token else "now leads",
            "is_edited": is_edited,
        },
    )


def _controls(visit: Visit, part: int | str) -> Node:
    edits, layer = visit.run.edits, visit.layer
    factor = edits.factor(layer, part)
    names = (f"Head {layer}.{visit.head}", f"FFN {layer}", f"Layer {layer}")
    positions = "No RoPE" if visit.info.rope else "No positions"
    return el(
        "div.edit-bar",
        controls.pills(PART.among(dict(zip(PART.choices, names, strict=True))), visit.read(PART)),
        controls.slider(FACTOR, factor, (0, 3, 0.05), words={0: "off"}),
        w.row(
            w.pill("Switch it off", go(factor=0 if factor else 1), not factor),
            controls.toggle(replace(NO_POSITIONS, label=positions), edits.no_positions),
            controls.toggle(NO_MASK, edits.no_mask),
        ),
        data_part="controls",
    )


def _outcomes(visit: Visit, edits: dict[str, Edits]) -> dict[str, Outcome]:
    plain = replace(visit.run, sampling=Sampling())  # it plays no part, so answers are shared
    runs = {title: replace(plain, edits=each) for title, each in edits.items()}
    if visit.position < len(visit.tokens) - 1:
        return {title: visit.ask_about(run, outcome, visit.position) for title, run in runs.items()}
    for run in runs.values():
        visit.begin(run, outcome)
    return {title: visit.ask_about(run, outcome) for title, run in runs.items()}


def _side(title: str, edits: Edits, found: Outcome, before: Outcome, reach: float) -> Node:
    figure = candidate_bars(found.prediction, before.prediction[0].token.id)
    figure.layout.xaxis.range = [0, 1.55 * reach]
    figure.layout.xaxis.title.text = ""
    what, text = "; ".join(described(edits)) or "the model as trained", joined(found.continuation)
    return el(
        "div.stack.outcome",
        el("div.caption", el("h2", title), el("span.one-line", what, title=what)),
        w.chart(figure, f"Likeliest next tokens: {title}"),
        w.note("Continued, always taking the top token:"),
        el("p.continuation", el("bdi", text), title=text),
        None if found.surprise is None else w.sums((CROSS_ENTROPY, f"{found.surprise:.2f} bits")),
    )
