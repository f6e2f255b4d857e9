"""Where a real server's time goes, and how much each remedy can be expected to gain."""

from pages.cost.case import read_model
from pages.cost.case_controls import OWN_FOLD, with_case
from pages.optimize import advice, breakdown, folds, hybrid, layout, measure
from pages.optimize.options import OPTIONS
from pages.optimize.reading import take_benchmark
from ui.components.code_listing import code_fold
from ui.state.page_visit import Fold, Page, Slide, View, Visit, show_view

DEFAULT = "Qwen3.5-0.8B"
OPENING_EXAMPLE = {
    "sized": "Qwen3.5-27B",
    "gpus": "4",
    "batch": "64",
    "input_tokens": "1024",
    "output_tokens": "1024",
}


def show(visit: Visit) -> Slide:
    if visit.view.name in ("decode", "layout") and not any(map(visit.has, OPTIONS)):
        visit.options |= OPENING_EXAMPLE
    read_model(visit, DEFAULT)
    take_benchmark(visit)
    return show_view(visit)


PAGE = Page(
    "optimize",
    "Optimize",
    "Where does the time go, and what would help?",
    show,
    [
        Fold("settings", "How to switch each remedy on", advice.settings),
        Fold("mine", "Is my measurement good?", advice.mine),
        Fold("formulas", "The time, worked out", folds.formulas),
        Fold("amdahl", "Each remedy's gain, worked out", folds.amdahl),
        OWN_FOLD,
        code_fold(
            "sizing.work:work_of",
            "sizing.devices:Device",
            "sizing.service:Service",
            "sizing.remedies:amdahl",
        ),
    ],
    views=[
        View("decode", "Time per token", with_case(breakdown.LEDE, breakdown.show)),
        View("prefill", "First token", with_case(breakdown.LEDE, breakdown.show)),
        View("layout", "Best layout", with_case(layout.LEDE, layout.show)),
        View("hybrid", "Hybrid design", with_case(hybrid.LEDE, hybrid.show)),
        View("measure", "Measure here", with_case(measure.LEDE, measure.show)),
    ],
    options=OPTIONS,
    uses_run=False,
)
