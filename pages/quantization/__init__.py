"""Quantization: weights with fewer bits."""

from pages.quantization.block import block_numbers, one_block
from pages.quantization.options import OPTIONS
from pages.quantization.sweeps import matrices, widths
from pages.quantization.whole_model import how_measured, whole_model
from ui.components.code_listing import code_fold
from ui.state.page_visit import Fold, Page, View, show_view
from ui.state.page_visit import Slide as Slide
from ui.state.page_visit import Visit as Visit

PAGE = Page(
    "quantization",
    "Quantization",
    "What do fewer bits cost?",
    show_view,
    [
        Fold("numbers", "The rule, and every weight of this block", block_numbers),
        Fold("measures", "How quality and speed are measured", how_measured),
        code_fold("model.quantization:quantize", "model.quantization:rounded"),
    ],
    pickers=("layer",),
    options=OPTIONS,
    views=[
        View("block", "One block", one_block),
        View("model", "The whole model", whole_model, is_slow=True),
        View("widths", "Every width", widths, is_slow=True),
        View("matrices", "Which matrices suffer?", matrices, is_slow=True),
    ],
)
