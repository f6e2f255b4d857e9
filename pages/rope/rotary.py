"""RoPE: the recorded query and keys, rotated to wherever the sliders put them."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from inference.analyses.positions import Rotation, rotated, rotation
from inference.base.arrays import Array
from pages.rope.options import GAP, KEY, SHIFT
from ui.components import controls
from ui.components import widgets as w
from ui.components.tables import table
from ui.state.page_visit import Slide, Visit
from viz.markup import Node, el, go
from viz.numbers import fixed


@dataclass(frozen=True)
class Pair:
    """The query and the chosen key, with all tokens `shift` later and the query `gap` more."""

    turn: Rotation
    chosen: int  # an index into the keys
    shift: int
    gap: int

    @property
    def query_at(self) -> int:
        return self.turn.keys[-1] + self.shift + self.gap

    @property
    def key_at(self) -> int:
        is_own = self.chosen == len(self.turn.keys) - 1
        return self.query_at if is_own else self.turn.keys[self.chosen] + self.shift

    @property
    def query(self) -> Array:
        return rotated(self.turn, self.turn.query, self.query_at)

    @property
    def key(self) -> Array:
        return rotated(self.turn, self.turn.key[self.chosen], self.key_at)

    @property
    def score(self) -> float:
        return self.turn.scale * float(self.query @ self.key)


def _pair(visit: Visit) -> Pair:
    turn = visit.ask(rotation, visit.layer, visit.head, visit.position)
    key = visit.read(KEY.below(len(visit.tokens), max(0, visit.position - 1)))
    if key not in turn.keys:  # it was picked for another query
        visit.drop(KEY)
        key = turn.keys[max(0, len(turn.keys) - 2)]
    return Pair(turn, turn.keys.index(key), visit.read(SHIFT), visit.read(GAP))


def show(visit: Visit) -> Slide:
    pair, edits = _pair(visit), visit.run.edits
    turn, half = pair.turn, len(pair.turn.frequencies)
    is_left_out = not visit.info.layers[visit.layer].rope
    data = {
        "values": {"shift": pair.shift, "gap": pair.gap},
        "labels": visit.labels(turn.keys),
        "positions": list(turn.keys),
        "chosen": pair.chosen,
        "pairs": sorted({0, half // 8, half // 4, half // 2}),
        "query": turn.query.tolist(),
        "keys": turn.key.tolist(),
        "keyValues": turn.value.tolist(),
        "frequencies": turn.frequencies.tolist(),
        "magnitude": turn.magnitude,
        "scale": turn.scale,
        "recorded": turn.scores.tolist(),
        "rotates": not (edits.no_positions or is_left_out),
        "legend": "Lines: the run, with its rounded keys"
        if edits.cache_bits
        else "Lines: the scores in the real run",
    }
    lede = (
        "Your edit has removed the positions. Normally, this model rotates each query and key by "
        "angles that grow with the token's position."
        if edits.no_positions
        else "To tell where a token stands, the model rotates its query and key by angles that "
        "grow with its position. This method is called RoPE."
    )
    if is_left_out:
        lede = (
            f"Layer {visit.layer} rotates nothing. The model's other layers rotate each query and "
            "key by angles that grow with the token's position."
        )
    facts = {
        "left_out": is_left_out,
        "key_token": w.named(visit.tokens[turn.keys[pair.chosen]], "key"),
        "score": w.strong(fixed(pair.score), "attention"),
        "unmoved_score": fixed(Pair(turn, pair.chosen, 0, 0).score),
        "move_outcome": _move_outcome(pair),
        "n_pairs": str(half),
        "fastest": f"{float(f'{np.degrees(turn.frequencies[0]):.2g}'):g}°",
    }
    picture = w.live("rope", data, "Query and key pairs as arrows, and their scores")
    return Slide(
        lede, w.columns("204px 1fr", _controls(visit, pair), picture), el("p.live"), [], facts
    )


def _move_outcome(pair: Pair) -> str:
    if pair.chosen == len(pair.turn.keys) - 1:
        return "This key is the token's own, so it moved too. Choose an earlier token's key."
    if fixed(pair.score) == fixed(replace(pair, gap=0).score):
        return "This pair hardly depends on the distance. Try another key or head."
    return "The angles between their arrows have changed."


def _controls(visit: Visit, pair: Pair) -> Node:
    keys = [
        w.chip(
            visit.tokens[at],
            "small",
            "key",
            to=go(key=at),
            aria_pressed=str(i == pair.chosen).lower(),
        )
        for i, at in enumerate(pair.turn.keys)
    ]
    later = "Pretend that {} came later."
    return w.panel(
        None,
        controls.slider(SHIFT, pair.shift, (0, 200, 1), later.format("the whole text")),
        controls.slider(GAP, pair.gap, (0, 50, 1), later.format("only this token")),
        el(
            "div",
            w.note("Compare with the ", w.term("key"), " of:"),
            el("div.chips.rope-keys", keys),
        ),
    )


def numbers(visit: Visit) -> Node:
    pair = _pair(visit)
    turn, half = pair.turn, len(pair.turn.frequencies)
    vectors = {
        "query": turn.query,
        "rotated query": pair.query,
        "key": turn.key[pair.chosen],
        "rotated key": pair.key,
    }
    products = pair.query * pair.key
    frame = pd.DataFrame(
        {
            "dimension": range(half),
            "paired with": range(half, 2 * half),
            "frequency": turn.frequencies,
            **{
                f"{name} {axis}": values
                for name, vector in vectors.items()
                for axis, values in zip("xy", vector[: 2 * half].reshape(2, half), strict=True)
            },
            "dot product": products[:half] + products[half : 2 * half],
        }
    )
    scale, total = float(f"{turn.scale:.7g}"), round(float(products.sum()), 5)
    longer = f", then both × {fixed(turn.magnitude, 5)}" * (turn.magnitude != 1)
    lines = [
        "angle = position × frequency (in radians)",
        "rotated x = x cos(angle) − y sin(angle)",
        f"rotated y = x sin(angle) + y cos(angle){longer}",
        f"score = scale × the sum of the dot products = {scale} × {fixed(total, 5)}"
        f" = {fixed(scale * total)}",
    ]
    unrotated = len(products) - 2 * half
    return w.stack(
        w.say(
            "The query of ",
            w.named(visit.token, "query"),
            f" stands at position {pair.query_at:,}, and the key of ",
            w.named(visit.tokens[turn.keys[pair.chosen]], "key"),
            f" at position {pair.key_at:,}.",
            " Nothing is rotated here, so every frequency is 0." * (not turn.frequencies.any()),
            f" The other {unrotated} numbers of each vector are not rotated. Their products add "
            f"{fixed(products[2 * half :].sum(), 5)} to the sum." * bool(unrotated),
            " The attention page explains the scale.",
        ),
        w.formula("\n".join(lines)),
        table(frame, "rope"),
    )
