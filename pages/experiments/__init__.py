"""Break the model on purpose, and see what changes."""

from inference import Edits
from pages.experiments import edit, folds, induction, sweep
from pages.experiments.options import CUT, FACTOR, OPTIONS, PART, SOURCE, TAP
from ui.components.code_listing import code_fold
from ui.components.worked_examples import has_default_text
from ui.state import presets
from ui.state.actions import use_edits
from ui.state.page_visit import Fold, Page, RedirectError, Slide, View, Visit, show_view
from viz.markup import go


def show(visit: Visit) -> Slide:
    _apply(visit)
    return show_view(visit)


def _first_view(visit: Visit) -> str:
    """Until the visitor points at something, the page opens on a large effect."""
    is_default_head = presets.FIRST_LOOK.get(visit.run.model) == (visit.layer, visit.head)
    is_asking = visit.run.edits != Edits() or any(map(visit.has, (PART, TAP, SOURCE)))
    is_first_look = is_default_head and has_default_text(visit) and not is_asking
    return "induction" if is_first_look else "edit"


def _apply(visit: Visit) -> None:
    """Turn what was just set on this page into the run's edits."""
    edits = visit.run.edits
    if visit.has(FACTOR):
        part = edit.chosen_part(visit)
        factor = visit.read(FACTOR.with_default(edits.factor(visit.layer, part)))
        edits = edits.with_factor(visit.layer, part, factor)
    elif visit.has(CUT):
        edits = induction.with_induction_heads_off(visit, edits)
    else:
        return
    raise RedirectError(use_edits(edits) | go(factor=None, cut=None))


PAGE = Page(
    "experiments",
    "Experiments",
    "What happens if we break it?",
    show,
    [
        Fold("patch", "Patch an activation from a second prompt", folds.patching),
        Fold("sweep", "Which heads matter for the next token?", sweep.show),
        code_fold("model.edits:_each", "model.tap:Tap.__call__"),
    ],
    pickers=("layer", "head"),
    options=OPTIONS,
    views=[
        View("induction", "Induction heads", induction.show, is_slow=True),
        View("edit", "Change any part", edit.show),
    ],
    first_view=_first_view,
)
