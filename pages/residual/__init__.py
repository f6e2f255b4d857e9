"""The residual stream: the prediction forming, the running sum, the norm, and who adds what."""

from pages.residual import answer, folds, probes, stream
from pages.residual.options import OPTIONS
from ui.components.code_listing import code_fold
from ui.state.page_visit import Fold, Page, View, show_view
from ui.state.page_visit import Slide as Slide
from ui.state.page_visit import Visit as Visit

PAGE = Page(
    "residual",
    "Residual",
    "How does the answer build up, layer by layer?",
    show_view,
    [
        Fold("norm", "The norm, worked out", folds.norm),
        Fold("numbers", "The numbers for your prompt", folds.numbers),
        code_fold("model.block:Block.__call__", "model.norm:Norm"),
    ],
    pickers=("layer",),
    options=OPTIONS,
    views=[
        View("answer", "The prediction forms", answer.show),
        View("sum", "The running sum", stream.show_sum),
        View("norm", "The norm", stream.show_norm),
        View("lens", "Every position's guesses", probes.show_lens),
        View("credit", "Which part chose the token?", probes.show_credit),
    ],
)
