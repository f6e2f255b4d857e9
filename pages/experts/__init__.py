"""A mixture of experts, on its real routing."""

from collections.abc import Callable
from functools import partial

from inference.loading.hub import download_key
from pages.experts import routing, serving
from pages.experts.options import OPTIONS
from pages.experts.source import Shown, Source, source_of
from ui.components import controls
from ui.components import widgets as w
from ui.components.code_listing import code_fold
from ui.state import actions
from ui.state.page_visit import Fold, Page, Slide, View, Visit, show_view
from ui.state.presets import GRANITE, short_name
from viz.markup import Go, Node, el, go
from viz.numbers import short_count


def _show(build: Callable[[Source], Shown], visit: Visit) -> Slide:
    source = source_of(visit)
    routing.apply_swap(source)
    view, mixture = build(source), source.mixture
    picker = controls.select(source.layer_option.as_choice(mixture.layers), str(source.layer))
    facts = {
        "mixture": "Granite" if source.is_recorded else short_name(mixture.name),
        "n_experts": str(mixture.n_experts),
        "n_chosen": str(mixture.n_chosen),
        "total": short_count(mixture.parameters),
        "active": short_count(mixture.active_parameters),
        "routed_layer": str(source.layer),
        "routed_token": w.named(source.labels[source.position]),
        "first_token": go(**{source.token_option.name: "0"}),
    }
    return Slide(
        view.lede,
        el(
            "div.stack.experts",
            el("div.origin", _origin(source), picker if view.uses_layer else None),
            view.picture,
        ),
        view.finding,
        [],
        facts={**facts, **view.facts},
    )


def _origin(source: Source) -> Node:
    visit = source.visit
    own = short_name(visit.info.name)
    if not source.is_recorded:
        moved = f" Layer {visit.layer} has no experts, so this is layer {source.layer}."
        return w.note(f"Computed now by {own}.", moved * (source.layer != visit.layer))
    text = w.note(w.strong("Recorded"), " from Granite 3.1 1B, because your model has no experts.")
    if not visit.may_open(GRANITE):
        return text
    use = actions.use_model(GRANITE) | Go({}, allow=download_key(GRANITE))
    return w.row(text, w.pill("Run Granite (2.7 GB download, 8 GB of memory)", use))


PAGE = Page(
    "experts",
    "Experts",
    "Must every token use the whole model?",
    show_view,
    [
        Fold("sum", "The weighted sum, worked out", routing.worked_sum),
        Fold("batches", "Experts per batch, as a table", serving.batch_table),
        code_fold("model.experts:Experts.__call__", "model.experts:Experts.mix"),
    ],
    options=OPTIONS,
    views=[
        View("token", "One token", partial(_show, routing.one_token)),
        View("grid", "Every token and layer", partial(_show, routing.every_token)),
        View("load", "Code, prose and French", partial(_show, serving.load)),
        View("batch", "A batch of tokens", partial(_show, serving.batch)),
        View("devices", "On several GPUs", partial(_show, serving.devices)),
    ],
)
