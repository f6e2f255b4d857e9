"""Models without RoPE: a learned vector for each position, added to the embedding."""

import numpy as np
import pandas as pd

from inference.analyses.positions import learned_positions, shifted
from pages.rope.options import SHIFT
from ui.components import controls
from ui.components import widgets as w
from ui.components.tables import table
from ui.state.page_visit import Slide, Visit
from viz.charts import Series, columns, dense_grid, token_axis
from viz.markup import Node
from viz.numbers import fixed
from viz.theme import axis


def show(visit: Visit) -> Slide:
    info, found = visit.info, visit.ask(learned_positions, visit.position)
    room, is_removed = info.window - len(visit.tokens), visit.run.edits.no_positions
    shift = visit.read(SHIFT.between(0, room, min(100, room)))
    moved = visit.ask(shifted, visit.layer, visit.head, visit.position, shift)
    reach = float(np.quantile(np.abs(found.table), 0.98))
    waves = dense_grid(
        found.table.T, axis("position"), axis("dimension"), None, zmin=-reach, zmax=reach
    )
    both = [
        Series("not shifted", moved.keys, moved.before, "neutral"),
        Series(f"shifted by {shift}", moved.keys, moved.after, "attention"),
    ]
    keys = token_axis(visit.labels(moved.keys), moved.keys)
    shared = float(np.abs([found.token, found.position, found.total]).max())
    change = w.strong(fixed(float(np.abs(moved.after - moved.before).max())), "attention")
    position = "+ nothing" if is_removed else f"+ position {visit.position}"
    left = w.stack(
        w.heading("The position table", f"the first {found.table.shape[1]} dimensions"),
        w.chart(waves, "The learned position table"),
        w.vector(visit.token.label, found.token, "stream", shared),
        w.vector(position, found.position, "key", shared),
        w.vector("= the input", found.total, "stream", shared),
    )
    hint = "Run the model again, as if the text came later."
    right = w.panel(
        ("Scores of the query ", w.named(visit.token, "query")),
        controls.slider(SHIFT, shift, (0, min(200, room), 1), hint, eager=True),
        w.chart(
            columns(both, keys, axis("score with this key")),
            "Attention scores before and after shifting all positions",
        ),
    )
    return Slide(
        "Your edit has removed the positions. Normally, this model adds a learned vector for the "
        "position to each token's embedding."
        if is_removed
        else "This model has no RoPE. To tell where a token stands, it adds a learned vector for "
        "that position to the token's embedding.",
        w.columns("1fr 1fr", w.target("table", left), w.target("scores", right)),
        w.say(
            f"Shifting every position by {shift} changes these scores by up to ",
            change,
            ", because no position is added."
            if is_removed
            else ". With RoPE, they would not change.",
        ),
        [],
        {"shift": str(shift), "change": change, "window": f"{info.window:,}"},
    )


def numbers(visit: Visit) -> Node:
    found = visit.ask(learned_positions, visit.position)
    parts = {"token": found.token, "position": found.position, "sum": found.total}
    return w.stack(
        w.note("These are the vectors of ", w.named(visit.token), " in your run, with no shift."),
        w.formula("input to the first layer = embedding of the token + embedding of the position"),
        table(pd.DataFrame({"dimension": range(len(found.token)), **parts}), "positions"),
    )
