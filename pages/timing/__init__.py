"""Time, measured on this machine."""

from dataclasses import replace

from pages.timing import limits, request, sweeps
from ui.components import widgets as w
from ui.components.code_listing import code_fold
from ui.state.page_visit import Fold, Page, Slide, Visit

VIEWS = {
    "request": ("One request", request.show),
    "lengths": ("Longer prompts", sweeps.lengths),
    "batches": ("Many texts at once", sweeps.batches),
    "stages": ("Stage by stage", limits.stages),
    "roofline": ("What limits this machine?", limits.roofline),
}


def show(visit: Visit) -> Slide:
    view = visit.choice("view", list(VIEWS))
    tabs = w.tabs("view", {name: text for name, (text, _) in VIEWS.items()}, view)
    again = w.pill("Measure again", visit.measure_again())
    return replace(VIEWS[view][1](visit), tries=[tabs, again])


PAGE = Page(
    "timing",
    "Timing",
    "Where does the time go?",
    show,
    [
        Fold("numbers", "The times at each prompt length, as a table", sweeps.numbers),
        code_fold("analyses.stopwatch:timed_generation", "sizing.work:work_of"),
    ],
)
