"""What unfolds below the experiments: activation patching."""

from dataclasses import replace

from inference import Edits
from inference.analyses.outline import outline
from inference.run.edits import Patch
from pages.experiments.options import SOURCE, TAP
from ui.components import controls
from ui.components import widgets as w
from ui.state.actions import use_edits
from ui.state.page_visit import Visit
from viz.markup import Node, el


def patching(visit: Visit) -> Node:
    text, tap = visit.read(SOURCE), visit.read(TAP)
    source = visit.ask_about(replace(visit.run.with_prompt(text), edits=Edits()), outline).tokens
    by_kv = tap in ("k", "v")
    head = visit.info.kv_head(min(visit.head, visit.info.n_heads - 1)) if by_kv else visit.head
    patch = Patch(tap, visit.layer, head, visit.position, tuple(token.id for token in source))
    action = w.pill(
        f"Patch token {visit.position} in layer {visit.layer}",
        use_edits(replace(visit.run.edits, patch=patch)),
        True,
    )
    return w.stack(
        w.say(
            "Activation patching finds out where a piece of information is. It runs a second"
            " prompt, takes one vector from that run, and puts it in the same place in this one."
            " If the prediction follows the second prompt, the vector carried the information."
        ),
        w.row(controls.field(SOURCE, text, width=420)),
        el(
            "div.chips",
            [w.chip(t, "filled" * (at == visit.position)) for at, t in enumerate(source[:200])],
        ),
        controls.pills(TAP, tap),
        (
            w.note(
                f"Keys and values belong to KV head {head}, so every query head that reads it"
                " changes."
            )
            if by_kv
            else None
        ),
        (
            w.row(action)
            if visit.position < len(source)
            else w.note(f"The second prompt has no token {visit.position}.")
        ),
        w.note("A run holds one patch, so a new one replaces the present one.")
        if visit.run.edits.patch
        else None,
    )
