"""Positions: rotary (RoPE), a learned table, or the fading memory of a linear-attention layer."""

from dataclasses import replace

from pages.rope import fading, learned, rotary, swap
from pages.rope.options import OPTIONS
from ui.components.code_listing import code_fold
from ui.state.page_visit import Fold, Page, Slide, View, Visit, show_view
from viz.markup import Node
from viz.markup import go as go


def show(visit: Visit) -> Slide:
    slide = show_view(visit)
    facts = {
        "removed": visit.run.edits.no_positions,
        "starts_linear": visit.info.layers[0].linear,
        **slide.facts,
    }
    return replace(slide, facts=facts)


def _own_text(visit: Visit) -> Slide:
    if visit.is_linear:
        return fading.show(visit)
    return rotary.show(visit) if visit.info.rope else learned.show(visit)


def _numbers(visit: Visit) -> Node:
    if visit.is_linear:
        return fading.numbers(visit)
    return rotary.numbers(visit) if visit.info.rope else learned.numbers(visit)


def _code(visit: Visit) -> Node:
    places = ["model.positions:Rope.cos_sin", "model.positions:rotate"]
    if visit.is_linear:
        places = ["model.delta:delta_rule"]
    elif not visit.info.rope:
        places = ["model.transformer:Transformer.embed"]
    return code_fold(*places).build(visit)


PAGE = Page(
    "rope",
    "RoPE",
    "How does the model know the word order?",
    show,
    [
        Fold("swap", "The cat bit the dog, and the dog bit the cat", swap.fold),
        Fold("numbers", "The formula and the numbers", _numbers),
        Fold("code", "The code", _code),
    ],
    pickers=("layer", "head"),
    options=OPTIONS,
    views=[
        View("positions", "Your text", _own_text),
        View("swap", "Swap the cat and the dog", swap.show),
    ],
)
