"""The speed-up: by the formula, and measured."""

from inference.analyses.speculation import Race, race
from inference.analyses.stopwatch import Conditions
from inference.sizing.speculation import tokens_per_pass
from pages.quantization.common import figures
from pages.speculation.figures import speed_curves
from pages.speculation.options import ACCEPTANCE, COST, GUESSES, LONGEST
from pages.speculation.setting import Setting, setting, which_text
from ui.components import controls
from ui.components import widgets as w
from ui.components.placeholders import part
from ui.components.worked_examples import measured_note
from ui.state.page_visit import Slide, Visit
from viz.markup import Child, Node, el, go
from viz.numbers import plural


def speed(visit: Visit) -> Slide:
    it = setting(visit)
    rate, cost = round(visit.read(ACCEPTANCE), 2), round(visit.read(COST), 2)
    length = visit.read(GUESSES.with_default(it.length))
    tokens = f"{tokens_per_pass(rate, length):.2f}"
    gain = float(tokens) / (length * cost + 1)
    how = f"(1 − {rate:.2f}^{length + 1}) ÷ (1 − {rate:.2f})" if rate < 1 else f"{length} + 1"
    worked = (
        f"tokens per pass = {how} = {tokens}\n"
        f"speed-up = {tokens} ÷ ({length} × {cost:.2f} + 1) = {gain:.2f}"
    )
    sliders = el(
        "div.formula-sliders",
        controls.slider(ACCEPTANCE, rate, (0, 1, 0.01), "share of guesses kept", eager=True),
        controls.slider(GUESSES, length, (1, LONGEST, 1), "guesses per pass", eager=True),
        controls.slider(COST, cost, (0, 1, 0.01), "of one guess, in passes", eager=True),
    )
    calculated = w.stack(
        sliders,
        w.chart(speed_curves(rate, length, cost), "The speed-up against the acceptance rate"),
        w.target("formula", w.formula(worked)),
    )
    return Slide(
        "A guess only counts if all the guesses before it were accepted, and guessing takes time"
        " too. One formula puts the two together.",
        w.columns("1.6fr 1fr", calculated, part(visit, lambda visit: _measured(visit, it, length))),
        w.say(
            f"By the formula, a draft length of {length} at {rate:.0%} acceptance gives ",
            w.strong(f"{tokens} tokens per pass", "generated"),
            ", and ",
            w.strong(f"{gain:.2f}× the speed", "key" if gain < 1 else "generated"),
            f" if a guess costs {cost:.2f} of a pass.",
        ),
        [],
        {"rate": f"{rate:.0%}", "length": str(length), "per_pass": tokens},
    )


def raced(visit: Visit, it: Setting) -> tuple[Race, Conditions]:
    return visit.measure(it.run, race, it.drafter, it.length)


def _measured(visit: Visit, it: Setting, wanted: int) -> Node:
    found, taken = raced(visit, it)
    count, passes = len(found.speculated), len(found.drafted)
    if not count:
        return w.panel(
            "Measured", w.say("The context window is full, so there is nothing to time.")
        )
    rate = found.n_accepted / max(1, found.n_checked)
    step = found.plain_seconds / len(found.plain)
    cost = found.drafter_seconds / max(1, sum(found.drafted)) / step
    length = sum(found.drafted) / passes
    tokens = sum(tokens_per_pass(rate, drafted) for drafted in found.drafted) / passes
    check = (found.seconds - found.drafter_seconds) / passes / step
    rows: list[list[Child]] = [
        ["Acceptance rate", "", f"{rate:.0%}" if found.n_checked else "no guess"],
        ["Drafter's cost", "", f"{cost:.2f}"],
        ["Tokens per pass", f"{tokens:.2f}", f"{count / passes:.2f}"],
        ["Time of a checking pass", "1.00×", f"{check:.2f}×"],
        [
            el("b", "Speed-up"),
            f"{tokens / (length * cost + 1):.2f}×",
            w.strong(f"{step * count / found.seconds:.2f}×", "generated"),
        ],
    ]
    again = w.pill(f"Measure with a draft length of {wanted}", go(length=wanted, guesses=None))
    return w.panel(
        "Measured here",
        which_text(visit, it),
        figures(["", "formula", "measured"], rows, "The formula and the measurement"),
        w.note(
            f"{plural(count, 'greedy token')}, with {length:.1f} guesses per pass by"
            f" {it.drafter_name}. The formula uses the measured rate and cost."
        ),
        measured_note(taken),
        w.row(again if wanted != it.length else w.pill("Measure again", visit.measure_again())),
    )
