"""Which random control is on show. It has its own number, so the sampler's seed stays as it is."""

from pages.experiments.options import CONTROL
from ui.components import widgets as w
from ui.state.page_visit import Visit
from viz.markup import Node, go


def control_buttons(visit: Visit) -> list[Node | None]:
    number = visit.read(CONTROL)
    return [
        w.pill("Another control", go(control=number + 1)),
        w.pill("Back to control 1", go(control=None)) if number > 1 else None,
    ]
