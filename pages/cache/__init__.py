"""The KV cache, in four views."""

from pages.cache import experiments, rounding, rows, size
from pages.cache.options import OPTIONS
from ui.components.code_listing import code_fold
from ui.state.page_visit import Fold, Page, View, show_view

PAGE = Page(
    "cache",
    "Cache",
    "Why doesn't the model start again for every token?",
    show_view,
    [
        Fold(
            "sharing",
            "The size of the cache with more or fewer KV heads",
            lambda visit: size.sharing(visit, rows.grown(visit)[1]),
        ),
        Fold("rounding", "How fewer bits change the results", rounding.rounding_numbers),
        code_fold(
            "model.cache:LayerCache",
            "decoding.decoder:Decoder.prefill",
            "decoding.decoder:Decoder.decode",
            "model.rounding:round_vectors",
            "model.rounding:round_rotated",
        ),
    ],
    pickers=("layer", "head"),
    views=[
        View("rows", "The stored rows", rows.show),
        View("off", "Switch the cache off", experiments.switched_off, is_slow=True),
        View("reuse", "Reuse it for another prompt", experiments.prefix_reuse),
        View("round", "Store it in fewer bits", rounding.rounded),
    ],
    options=OPTIONS,
)
