"""Where a pass spends its time, and how much each remedy could gain."""

from inference import InputError
from inference.analyses.cost import cautions
from pages.cost.choices import LASTING, controls, own_fold, read_choices, size_of
from pages.optimize import breakdown, folds, hybrid, measure
from pages.optimize.case import DEFAULT, read_case
from ui.components import widgets as w
from ui.components.code_listing import code_fold
from ui.components.placeholders import part
from ui.state.page_visit import Fold, Page, Slide, Visit
from viz.markup import el, go
from viz.numbers import plural

LEDE = (
    "Speeding up a part can save no more than the time that this part takes. So first find the"
    " largest cost, and then choose a remedy for it."
)
VIEWS = {
    "decode": ("Decode", breakdown.breakdown_view),
    "prefill": ("Prefill", breakdown.breakdown_view),
    "hybrid": ("Hybrid design", hybrid.hybrid_view),
    "measure": ("Measure here", measure.measure_view),
}


def show(visit: Visit) -> Slide:
    chosen, view = read_choices(visit, DEFAULT), visit.choice("view", list(VIEWS))
    fresh = go(config=None, remedies=None, gpu=None, gpus=None, batch=None, context=None)
    busy = go(sized="Qwen3.5-27B", batch=32, context=32000, gpus=2)
    tries = [
        w.pill("0.8B for one user", fresh | go(sized=None)),
        w.pill("27B for 32 users at 32,000 tokens", fresh | busy),
        w.pill("A mixture of experts", fresh | go(sized="Qwen3-235B-A22B", batch=32, gpus=8)),
        w.upload("Open a config.json", "config_file"),
        w.unfold("Your own model or GPU", "own"),
        w.unfold("Work out each gain", "amdahl"),
    ]
    try:
        case, remedies = read_case(visit, chosen)
    except InputError:  # asked again as a part, it becomes a message with its way out
        refusal = part(visit, lambda _: w.say(size_of(visit, chosen.model).model_type))
        return Slide(LEDE, w.stack(controls(chosen), refusal), w.say(), tries)
    tabs = w.tabs("view", {name: title for name, (title, _) in VIEWS.items()}, view)
    shown = VIEWS[view][1](visit, chosen, case, remedies)
    plan = case.deployed(remedies if view in ("decode", "prefill") else ())
    remarks = [*cautions(plan), *plan.size.notes]
    if not plan.fits and view != "measure":
        fewest = plan.fewest_devices
        needs = f": it needs {plural(fewest, 'GPU')}" if fewest else ""
        remarks.insert(0, f"This case does not fit in device memory{needs}.")
    picture = el(
        "div.stack.optimize",
        controls(chosen),
        w.columns("1fr 346px", w.stack(tabs, shown.picture), shown.panel),
        w.note(" ".join(remarks)) if remarks else None,
    )
    return Slide(LEDE, picture, shown.finding, tries, {"name": chosen.name, **shown.facts})


PAGE = Page(
    "optimize",
    "Optimize",
    "Where does the time go, and what would help?",
    show,
    [
        Fold("amdahl", "Each remedy's gain, worked out", folds.amdahl),
        Fold("own", "Your own model or GPU", lambda visit: own_fold(visit, DEFAULT)),
        Fold("formulas", "The formulas, and what they leave out", folds.formulas),
        code_fold(
            "sizing.work:work_of",
            "sizing.work:full_attention",
            "sizing.work:linear_attention",
            "sizing.devices:Device",
            "sizing.remedies:amdahl",
        ),
    ],
    lasting=(*LASTING, "remedies", "acceptance", "reused", "phase"),
)
