"""Where the choice is made: the race through the layers, each part's push, and an ablation."""

import math
from dataclasses import dataclass, replace

import pandas as pd

from inference import Edits
from inference.analyses.causes import Race, Standing, race, standing
from inference.analyses.experiments import random_control
from inference.base.errors import quoted
from pages.why.case import Case, case_of
from pages.why.figures import side_of, tug_of_war
from pages.why.options import CONTROL, OFF
from ui.components import widgets as w
from ui.components.tables import table
from ui.components.worked_examples import figures_table
from ui.state.page_visit import Slide, Visit
from viz.arithmetic import printed, total
from viz.charts import Series, columns
from viz.markup import Child, Node, el, go
from viz.numbers import fixed, percent
from viz.theme import axis

STRONGEST = 8


@dataclass(frozen=True)
class Part:
    layer: int
    which: int | str  # a head, or "ffn"
    push: float = 0.0  # towards the expected token

    @property
    def key(self) -> str:
        return f"{self.layer}.{self.which}"

    @property
    def name(self) -> str:
        return f"FFN {self.layer}" if self.which == "ffn" else f"head {self.key}"


def show(own: Visit) -> Slide:
    case = case_of(own)
    found, (expected, rival) = case.visit.ask(race, case.found.fork), case.names
    parts, lead = _parts(own, found), found.layers[-1].lead
    strongest = max(parts, key=lambda part: part.push * math.copysign(1, lead))
    off = _switched_off(own, parts)
    top = (
        parts[:STRONGEST]
        if strongest in parts[:STRONGEST]
        else [*parts[: STRONGEST - 1], strongest]
    )
    figure = tug_of_war(
        [part.name for part in top],
        [part.push for part in top],
        "added to the difference of the two logits",
        [part.key for part in top],
    )
    pushes = w.stack(
        w.heading(("For ", rival, " or for ", expected), "click to switch off"),
        w.target("layers", w.chart(figure, "The strongest heads and FFNs", OFF.name)),
    )
    winner = case.names[lead <= 0]
    facts: dict[str, object] = {
        **case.facts,
        "winner": winner,
        "settled_from": str(found.settled_from),
        "strongest": strongest.name,
        "switch_off": go(off=strongest.key),
        "is_off": off is not None,
    }
    if off:
        left, finding = _ablation(case, found, off)
        facts["ablation"] = el("span", finding)
        lede = (
            "A part's own push leaves out how later layers react to it. Switching it off shows"
            " the whole effect, and a random part is the control."
        )
        tries = [
            w.pill("Another control", go(control=own.read(CONTROL) + 1)),
            w.pill("Back to the race", go(off=None, control=None)),
        ]
    else:
        left = _race(case, found)
        finding = (
            (winner, " stays ahead from ", w.strong(f"layer {found.settled_from}"), " on."),
            (" The strongest push for it comes from ", w.strong(strongest.name), "."),
        )
        lede = (
            "The logit lens shows which token leads after each layer, but it is rough in early"
            " layers. The bars show what each part adds directly."
        )
        tries = [w.pill(f"Switch {strongest.name} off", go(off=strongest.key))]
    picture = w.stack(w.columns("6fr 5fr", left, pushes), case.note)
    return Slide(lede, picture, w.say(finding), tries, facts)


def _parts(visit: Visit, found: Race) -> list[Part]:
    """Every head and FFN, the strongest first."""
    parts = [
        Part(layer, head, float(found.parts.heads[layer, head]))
        for layer, each in enumerate(visit.info.layers)
        for head in range(each.n_heads)
    ]
    parts += [Part(layer, "ffn", float(push)) for layer, push in enumerate(found.parts.ffns)]
    return sorted(parts, key=lambda part: -abs(part.push))


def _switched_off(visit: Visit, parts: list[Part]) -> Part | None:
    key = visit.read(OFF)
    part = next((part for part in parts if part.key == key), None)
    if key and not part:
        visit.refuse(OFF.name, f"This model has no part {quoted(key)}. Name one as 0.1 or 0.ffn.")
    return part


def _race(case: Case, found: Race) -> Node:
    layers, leads = range(len(found.layers)), [each.lead for each in found.layers]
    notes = [
        f"after layer {layer}: "
        + ", ".join(f"{x.token.label} has rank {x.rank:,}" for x in (each.expected, each.rival))
        for layer, each in enumerate(found.layers)
    ]
    figure = columns(
        [Series("lead", layers, leads, [side_of(lead) for lead in leads], notes=notes)],
        axis("after layer", dtick=math.ceil(len(layers) / 10)),
        axis("difference of the two logits"),
    )
    expected, rival = case.names
    return w.stack(
        w.heading(("The race: ", expected, " leads above 0, and ", rival, " below")),
        w.chart(figure, "Which token leads after each layer"),
    )


def _ablation(case: Case, found: Race, off: Part) -> tuple[Node, Child]:
    visit, number = case.visit, case.own.read(CONTROL)

    def without(part: Part) -> Standing:
        edits = visit.run.edits.with_factor(part.layer, part.which, 0)
        return visit.ask_about(replace(visit.run, edits=edits), standing, case.found.fork)

    before, after = found.layers[-1], without(off)
    rows = {"Nothing": before, off.name: after}
    control = random_control(Edits().with_factor(off.layer, off.which, 0), visit.info, number - 1)
    for layer, which, _ in control.scaled if control else ():
        rows[f"Control: {Part(layer, which).name}"] = without(Part(layer, which))
    expected, rival = case.names
    cells = [
        [name, percent(x.rival.probability), percent(x.expected.probability), fixed(x.lead, 2)]
        for name, x in rows.items()
    ]
    predicted = printed(found.parts.total, 2) - printed(off.push, 2)
    panel = w.panel(
        f"With {off.name} switched off",
        el(
            "div.sideways",
            figures_table(["Switched off", rival, expected, "Difference"], cells, marked=1),
            tabindex=0,
        ),
        w.note(
            f"Its own push alone would predict a difference of {predicted.rounded(2).line}. But"
            " the part is off for every token, and later layers react. Your run is not changed."
        ),
    )
    return panel, ("With ", w.strong(off.name), " off, ", case.changes(before, after))


def sum_of_parts(own: Visit) -> Node:
    case = case_of(own)
    found = case.visit.ask(race, case.found.fork)
    parts, credit = _parts(own, found), found.parts
    groups = {
        "The embedding": credit.embedding,
        "All heads": credit.heads.sum(),
        "All FFNs": credit.ffns.sum(),
        **({"Biases": credit.biases} if credit.biases else {}),
        **({"The patch": credit.patched} if credit.patched else {}),
    }
    terms = {name: printed(x, 4) for name, x in groups.items()}
    is_capped = abs(credit.total - found.layers[-1].lead) > 1e-3
    frame = pd.DataFrame({"part": [x.name for x in parts], "push": [x.push for x in parts]})
    expected, rival = case.names
    explanation = w.stack(
        w.say(
            "Every head and every FFN adds a vector to one sum, the residual stream. With the final"
            " norm's divisor held fixed, the logit of ",
            (expected, " minus that of ", rival, " is a sum too."),
            " Softmax turns a difference of 1 into 2.7 times the probability.",
        ),
        w.sums(
            *((name, term.text) for name, term in terms.items()),
            ("Sum", total(terms.values()).rounded(3).text),
            ("Recorded difference" + ", before the softcap" * is_capped, fixed(credit.total)),
        ),
    )
    return w.columns("3fr 2fr", explanation, table(frame, "parts", {"push": ".4f"}))
