"""The same tokens in two orders, side by side."""

from dataclasses import dataclass, replace

import numpy as np

from inference import Run
from inference.analyses.example_runs import on_example
from inference.analyses.positions import Reading, reading, score_with_first_word
from pages.rope.options import SHIFT
from ui.components import widgets as w
from ui.state import actions
from ui.state.page_visit import Slide, Visit
from viz.charts import grid
from viz.markup import Child, Node, el, go
from viz.numbers import fixed, percent

SENTENCES = ("The cat bit the dog", "The dog bit the cat")


@dataclass(frozen=True)
class Side:
    run: Run  # without the shift
    found: Reading
    moved_by: float  # the most that the shift changed a score
    score: str  # of "cat" and the first word, in the first layer
    score_without_positions: str


def _focus(visit: Visit) -> tuple[int, int]:
    """A linear-attention layer has no scores, so the nearest other layer stands in."""
    return visit.info.nearest_cached_layer(visit.layer), min(visit.head, visit.info.n_heads - 1)


def _shift(visit: Visit) -> int:
    """The whole model runs again, so the sentences must still fit into its window."""
    room = max(0, visit.info.window - len(SENTENCES[0]))
    return min(visit.read(SHIFT), room)


def _side(visit: Visit, sentence: str) -> Side:
    run, (layer, head) = on_example(visit.run, sentence), _focus(visit)
    moved = replace(run, edits=replace(run.edits, first_position=_shift(visit)))
    without = replace(run, edits=replace(run.edits, no_positions=True))
    before, found = (visit.ask_about(x, reading, sentence, layer, head) for x in (run, moved))
    scores = (
        fixed(visit.ask_about(x, score_with_first_word, "cat", head), 2) for x in (moved, without)
    )
    return Side(run, found, float(np.nanmax(np.abs(found.scores - before.scores))), *scores)


def show(visit: Visit) -> Slide:
    first, second = sides = [_side(visit, sentence) for sentence in SENTENCES]
    shift = _shift(visit)
    facts = {
        "near": first.score,
        "far": second.score,
        "near_without": first.score_without_positions,
        "far_without": second.score_without_positions,
    }
    return Slide(
        "These two example sentences have the same tokens in a different order. Each grid holds "
        "the score of every query with the keys so far.",
        w.target("swap", _picture(visit, sides, 0)),
        _finding(visit, sides),
        [
            w.pill(
                f"Shift all tokens by {shift or 100:,}",
                go(shift=None if shift else 100),
                bool(shift),
            )
        ],
        facts,
    )


def fold(visit: Visit) -> Node:
    sides = [_side(visit, sentence) for sentence in SENTENCES]
    return w.stack(
        w.note("These are two example sentences, run with your model and its edits."),
        _picture(visit, sides, 250),
        _finding(visit, sides),
    )


def _finding(visit: Visit, sides: list[Side]) -> Node:
    first, second = (side.found for side in sides)
    words: list[Child] = ["Swapping the nouns changes the number of tokens."]
    if first.scores.shape == second.scores.shape:
        swapped = w.strong(fixed(float(np.nanmax(np.abs(first.scores - second.scores))), 2))
        words = ["Swapping the nouns changes these scores by up to ", swapped, "."]
    if shift := _shift(visit):
        moved = fixed(max(side.moved_by for side in sides), 2)
        why = ", as no distance changes" * (visit.info.rope and moved == "0.00")
        words += [f" Shifting by {shift:,} changes them by up to ", w.strong(moved), f"{why}."]
    elif visit.run.edits.no_positions:
        words.append(" Your edit has removed the positions.")
    else:
        words.append(" Each noun has a new position, and other words before it.")
    return w.say(words)


def _picture(visit: Visit, sides: list[Side], height: int) -> Node:
    return el("div.stack.rope-swap", w.columns("1fr 1fr", [_grid(visit, x, height) for x in sides]))


def _grid(visit: Visit, side: Side, height: int) -> Node:
    found, sentence, (layer, head) = side.found, side.run.prompt, _focus(visit)
    labels = [token.label for token in found.tokens]
    texts = [["" if np.isnan(s) else fixed(s, 2) for s in row] for row in found.scores]
    figure = grid(found.scores, labels, labels, ("query", ""), None, texts, slant=0)
    guesses = [(w.chip(c.token, "small"), percent(c.probability)) for c in found.prediction]
    pair = (
        f"In layer {visit.info.cached_layers[0]}, the score of ",
        w.named("cat", "query"),
        " and ",
        w.named("The", "key"),
    )
    return w.stack(
        w.row(
            w.heading(sentence, f"layer {layer}, head {head}"),
            w.pill("Use it", actions.use_run(side.run)),
        ),
        w.chart(figure, f"Attention scores for {sentence}", height=height),
        el("div.inline.note", "Next token:", guesses),
        w.target(
            "first-layer",
            w.sums(
                (pair, side.score),
                ("The same, with positions removed", side.score_without_positions),
            ),
        ),
    )
