"""Time, measured on this machine."""

from dataclasses import replace

from pages.timing import limits, request, sweeps
from ui.components import widgets as w
from ui.components.code_listing import code_fold
from ui.state.page_visit import Fold, Page, Slide, View, Visit, show_view


def show(visit: Visit) -> Slide:
    slide = show_view(visit)  # first, because the button asks for something newer than itself
    return replace(slide, tries=[w.pill("Measure again", visit.measure_again())])


PAGE = Page(
    "timing",
    "Timing",
    "Where does the time go?",
    show,
    [
        Fold("numbers", "The times at each prompt length, as a table", sweeps.numbers),
        code_fold("analyses.timed_generation:timed_generation", "sizing.work:work_of"),
    ],
    views=[
        View("request", "One request", request.show, is_slow=True),
        View("lengths", "Longer prompts", sweeps.lengths, is_slow=True),
        View("batches", "Many texts at once", sweeps.batches, is_slow=True),
        View("stages", "Stage by stage", limits.stages, is_slow=True),
        View("roofline", "What limits this machine?", limits.roofline, is_slow=True),
    ],
)
