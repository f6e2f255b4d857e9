"""Memory, speed and price of any model on any devices, calculated from its config."""

from collections.abc import Callable
from dataclasses import replace

from pages.cost import devices, folds, memory, published, speed
from pages.cost.case import Chosen, read_model
from pages.cost.case_controls import OWN_FOLD, with_case
from pages.cost.options import OPTIONS
from ui.components.code_listing import code_fold
from ui.state.page_visit import Fold, Page, Slide, View, Visit, show_view
from viz.numbers import plural


def show(visit: Visit) -> Slide:
    read_model(visit)
    return show_view(visit)


def _view(name: str, title: str, lede: str, draw: Callable[[Visit, Chosen], Slide]) -> View:
    def with_facts(visit: Visit, chosen: Chosen) -> Slide:
        slide, plan = draw(visit, chosen), chosen.service.plan
        facts = {
            "name": chosen.name,
            "gpu": chosen.gpu_name,
            "gpus": plural(plan.n_devices, "GPU"),
            "users": plural(plan.batch, "user"),
            "context": f"{plan.context:,}",
        }
        return replace(slide, facts={**facts, **slide.facts})

    return View(name, title, with_case(lede, with_facts))


PAGE = Page(
    "cost",
    "Cost",
    "What does it take to serve a large model?",
    show,
    [
        OWN_FOLD,
        Fold("all", "All models side by side", folds.all_models),
        Fold("split", "Tensor parallelism on a real layer", folds.split),
        Fold("formulas", "The formulas", folds.formulas),
        code_fold(
            "model.tensor_parallel:attention_slice",
            "model.tensor_parallel:ffn_slice",
            "model.tensor_parallel:all_reduce",
            "sizing.work:work_of",
            "sizing.devices:Device",
        ),
    ],
    views=[
        _view("memory", "Memory", memory.LEDE, memory.show),
        _view("speed", "Speed and price", speed.LEDE, speed.show),
        _view("devices", "Several GPUs", devices.LEDE, devices.show),
        View("published", "Real servers", published.show),
    ],
    options=OPTIONS,
    uses_run=False,
)
