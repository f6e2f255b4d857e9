"""A small server: who is in each pass, where the cache lives, and how long each user waits."""

from pages.serving import folds, memory, passes, times
from pages.serving.options import OPTIONS
from ui.components.code_listing import code_fold
from ui.state.page_visit import Fold, Page, View, show_view
from ui.state.page_visit import Slide as Slide
from ui.state.page_visit import Visit as Visit

PAGE = Page(
    "serving",
    "Serving",
    "How does one model serve many people at once?",
    show_view,
    [
        Fold("waits", "Who waited, and why", folds.waits),
        Fold("check", "Run these settings on the real model", folds.check),
        Fold("method", "How this server works, and what it leaves out", folds.method),
        code_fold(
            "serving.scheduler:serve",
            "serving.scheduler:Scheduler",
            "serving.blocks:BlockPool",
            "serving.paged_cache:slots_of",
            "serving.paged_cache:PagedLayerCache",
            "serving.batched_model:BatchedModel.logits",
            "serving.batched_model:BatchedModel.text",
            "model.batch:BatchLayer.for_each_text",
        ),
    ],
    options=OPTIONS,
    uses_run=False,
    views=[
        View("schedule", "The schedule", passes.show),
        View("memory", "Compare memory", memory.show),
        View("times", "Compare times", times.by_policy),
        View("chunks", "A long prompt", times.chunked),
    ],
)
