"""Kernels: what launching them costs, and what fusion and a CUDA graph remove."""

from pages.kernels import fusion, ladder, own_trace, step
from pages.kernels.options import OPTIONS
from ui.components.code_listing import code_fold
from ui.state.page_visit import Page, View, show_view

PAGE = Page(
    "kernels",
    "Kernels",
    "Why is the processor waiting?",
    show_view,
    [
        code_fold(
            "model.norm:Norm",
            "backends.fused:FusedNorm",
            "backends.static_step:StaticStep",
            "backends.static_step:cuda_graph",
        )
    ],
    views=[
        View("step", "A decode step", step.show, is_slow=True),
        View("fusion", "Fusion", fusion.show),
        View("ladder", "Plain, fused, graph", ladder.show, is_slow=True),
        View("trace", "Open your own trace", own_trace.show),
    ],
    options=OPTIONS,
    uses_run=False,
)
