"""The example that the attention page opens on until the visitor chooses a text or a head."""

from inference import DEFAULT_MODEL, Edits
from pages.attention.options import EXAMPLE, KEY, QUERY
from ui.components import widgets as w
from ui.components.worked_examples import example_visit, has_default_text
from ui.state import actions, presets
from ui.state.page_visit import Visit
from viz.markup import Go, Node, go

# (layer, head) in which " was" reads " dog", five tokens back.
CLEAR_HEADS = {DEFAULT_MODEL: (13, 8), presets.GPT2: (4, 3)}
WAS = 6
# A link with one of these points at something in its own prompt.
POINTERS = {"example", "step", "key", "hide_sink", "vector", "element"}
LEAVE = go(example=0, query=None, key=None)


def choose_example(visit: Visit) -> None:
    """The link says whether the example is on show, so the pickers work on it like on any text."""
    model, options = visit.run.model, visit.options
    if model not in CLEAR_HEADS or not has_default_text(visit):
        if visit.read(EXAMPLE):
            visit.drop(EXAMPLE, QUERY, KEY)
        return
    layer, head = CLEAR_HEADS[model]
    is_first_look = (visit.layer, visit.head) in (presets.FIRST_LOOK[model], (layer, head))
    if is_first_look and visit.run.edits == Edits() and not POINTERS & options.keys():
        options |= {"example": "1", "layer": str(layer), "head": str(head)}
        visit.layer, visit.head = layer, head


def on_show(visit: Visit) -> Visit:
    if not visit.read(EXAMPLE):
        return visit
    example = example_visit(visit, presets.BARKING.text)
    example.position = example.read(QUERY.below(len(example.tokens), WAS))
    return example


def row_option(visit: Visit) -> str:
    """The parameter that a click on a row sets. The example leaves the visitor's token alone."""
    return "query" if visit.read(EXAMPLE) else "token"


def barking(visit: Visit) -> Go:
    adopt = actions.use_example(presets.BARKING) | go(example=None, query=None)
    if visit.run.model not in CLEAR_HEADS:
        return adopt
    layer, head = CLEAR_HEADS[visit.run.model]
    return adopt | go(layer=layer, head=head, token=WAS)


def label(visit: Visit) -> Node | None:
    """`visit` is the one on show."""
    if not visit.read(EXAMPLE):
        return None
    adopt = barking(visit) | go(layer=visit.layer, head=visit.head, token=visit.position)
    return w.row(
        w.example_note("A clearer example.", adopt, "Use it"), w.pill("Show my prompt", LEAVE)
    )
