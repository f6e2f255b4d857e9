"""What unfolds below the residual page's picture."""

import numpy as np
import pandas as pd

from inference.analyses.residual import Credit, additions, credit, lens, worked_norm
from pages.residual.options import CENTRED
from pages.residual.stream import norm_panel
from ui.components import widgets as w
from ui.components.tables import table
from ui.components.worked_examples import target
from ui.state.page_visit import Visit
from viz.markup import Node


def parts_of(found: Credit) -> pd.DataFrame:
    rows = [("embedding", found.embedding), ("biases", found.biases)]
    rows += [("patch", found.patched)] * bool(found.patched)
    rows += [(f"head {layer}.{head}", float(x)) for (layer, head), x in np.ndenumerate(found.heads)]
    rows += [(f"FFN {layer}", float(x)) for layer, x in enumerate(found.ffns)]
    return pd.DataFrame(rows, columns=["part", "logit"])


def credit_for_target(visit: Visit) -> Credit:
    return visit.ask(credit, visit.position, target(visit), visit.read(CENTRED))


def norm(visit: Visit) -> Node:
    info, found = visit.info, visit.ask(worked_norm, visit.layer, visit.position)
    where = (
        f"So attention and the FFN each read a copy that went through {info.norm}. This is the one"
        " before attention."
        if info.norm_before
        else f"This model sends the results of attention and the FFN through {info.norm} before it"
        " adds them. This is the one after attention."
    )
    return w.columns(
        "1fr 1fr",
        w.stack(
            w.say(f"A model is hard to train if its numbers grow from layer to layer. {where}"),
            w.say(
                "The size is the root of the mean square. A tiny number is added first, so that it"
                " is never zero. Each dimension then has its own learned gain."
            ),
            w.vector("learned gain", found.gain, "muted"),
        ),
        norm_panel(visit),
    )


def numbers(visit: Visit) -> Node:
    found, layer = visit.ask(additions, visit.position), visit.layer
    terms = {"in": found.before, "attention": found.attention, "FFN": found.ffn}
    sums = {name: x[layer].astype(float).round(3) for name, x in terms.items()}
    sums["out"] = (sums["in"] + sums["attention"] + sums["FFN"]).round(3)  # of the printed numbers
    seen = visit.ask(lens, visit.position)
    guesses = [layer[seen.rows.index(visit.position)] for layer in seen.best]
    rows = [(i, c.token.label, c.probability, c.logit) for i, c in enumerate(guesses)]
    return w.columns(
        "5fr 4fr 3fr",
        w.stack(
            w.heading(f"The sum in layer {layer}"),
            table(
                pd.DataFrame({"dim": range(visit.info.d_model), **sums}),
                "stream",
                dict.fromkeys(sums, "z.3f"),
            ),
        ),
        w.stack(
            w.heading("The logit lens at every layer"),
            table(
                pd.DataFrame(rows, columns=["layer", "top token", "probability", "logit"]),
                "lens",
                {"probability": ".1%"},
            ),
        ),
        w.stack(
            w.heading("Every part of the logit"),
            table(parts_of(credit_for_target(visit)), "credit", {"logit": ".4f"}),
        ),
    )
