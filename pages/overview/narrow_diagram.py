"""The pass from top to bottom, for a screen that is too narrow for the whole diagram."""

from collections.abc import Sequence

from inference.analyses.overview import Snapshot
from inference.model.info import ModelInfo
from inference.text.token import Token
from viz.markup import Node, el, go
from viz.numbers import percent, plural
from viz.vectors import bars

VALUES = 48  # of each vector


def summary(shot: Snapshot, tokens: Sequence[Token], info: ModelInfo, position: int) -> Node:
    row, best = shot.rows.index(position), max(c.probability for c in shot.prediction)
    chips = [
        el(f"span.chip.small.{'filled' * (at == position)}", el("bdi", tokens[at].label))
        for at in shot.rows
    ]
    more_before, more_after = shot.rows.start > 0, shot.rows.stop < len(tokens)
    guesses = [
        el(
            f"button.{'generated' if c.token.id == shot.drawn else 'stream'}",
            el("bdi", c.token.label),
            el("i", style=f"width:{100 * c.probability / best:.1f}%"),
            el("span", percent(c.probability)),
            go=go("logits", target=c.token.id),
        )
        for c in shot.prediction
    ]
    return el(
        "div.pass-summary",
        el(
            "section",
            el("b", "The text is cut into tokens"),
            el("div.chips", "…" * more_before, chips, "…" * more_after),
            data_part="tokens",
        ),
        el(
            "section",
            el("b", f"Each becomes a vector of {info.d_model:,} numbers"),
            bars(shot.embedding[row, :VALUES], "stream"),
            el("b", f"The vectors pass through {plural(info.n_layers, 'layer')}"),
            data_part="layers",
        ),
        el("section", el("b", "Every token gets a probability"), guesses, data_part="prediction"),
        el("section", el("b", "One is chosen, and the model runs again"), data_part="loop"),
        el("span.note", "Scroll the diagram below sideways to see the inside of a layer."),
    )
