"""Attention: one head step by step, one row by hand, the same row in tiles, and every head."""

from dataclasses import replace

from pages.attention import all_heads, example, folds, linear, row, steps, tiles
from pages.attention.cell import Cell, chosen_cell, hides_sink
from pages.attention.facts import facts, finding_when_off, with_head_factor
from pages.attention.options import EXAMPLE, HIDE_SINK, OPTIONS, STEP
from ui.components import controls
from ui.components import widgets as w
from ui.components.placeholders import part
from ui.state.common_options import OPEN
from ui.state.demonstration import demo
from ui.state.page_visit import Page, Slide, View, Visit, show_view
from viz.markup import Node, el

LEDE = (
    "A token needs information from the tokens before it. Attention decides how much it takes from"
    " each of them."
)


def show(own: Visit) -> Slide:
    example.choose_example(own)
    visit = example.on_show(own)
    slide = replace(show_view(own), tries=_tries(visit))
    if visit.run.edits.factor(visit.layer, visit.head):
        return slide
    picture = slide.picture if own.view.name == "heads" else el("div.head-off", slide.picture)
    return replace(slide, picture=picture, finding=finding_when_off(visit))


def _about_cell(visit: Visit, cell: Cell, lede: str, picture: Node) -> Slide:
    return Slide(lede, picture, steps.finding(visit, cell), [], facts(visit, cell))


def _about_state(visit: Visit, picture: Node) -> Slide:
    """A linear layer has no grid, so the guide's cards on grids do not apply."""
    known = {**linear.facts(visit), f"shows_{visit.view.name}": False}
    return Slide(linear.LEDE, picture, linear.finding(visit), [], known)


def _step_by_step(own: Visit) -> Slide:
    visit = example.on_show(own)

    def beside_the_atlas(*parts: Node) -> Node:
        atlas = part(own, lambda _: all_heads.beside(visit))
        return el("div.roomy-atlas", el("div.with-atlas", el("div.side", atlas), w.stack(parts)))

    if visit.is_linear:
        return _about_state(visit, beside_the_atlas(linear.picture(visit)))
    cell, step = chosen_cell(visit), visit.read(STEP)
    picture = beside_the_atlas(
        steps.tabs_and_caption(visit, step),
        w.columns(
            "1fr 368px",
            w.stack(steps.matrix(visit, cell, step), example.label(visit)),
            w.target("cell", steps.worked(visit, cell, step)),
        ),
    )
    return _about_cell(visit, cell, LEDE, picture)


def _one_row(own: Visit) -> Slide:
    visit = example.on_show(own)
    cell = chosen_cell(visit, may_hide=False)
    return _about_cell(visit, cell, row.LEDE, row.picture(visit, cell, example.label(visit)))


def _in_tiles(own: Visit) -> Slide:
    visit = example.on_show(own)
    known = {**facts(visit, chosen_cell(visit, may_hide=False)), **tiles.facts(visit)}
    picture = tiles.picture(visit, example.label(visit))
    return Slide(tiles.LEDE, picture, tiles.finding(visit), [], known)


def _all_heads(own: Visit) -> Slide:
    visit = example.on_show(own)
    picture = all_heads.picture(visit, example.label(visit))
    if visit.is_linear:
        return _about_state(visit, picture)
    return _about_cell(visit, chosen_cell(visit), all_heads.LEDE, picture)


def _first_view(visit: Visit) -> str:
    """A link to the fold on tiles shows their picture too."""
    return "tiles" if "tiles" in visit.read(OPEN).split(".") and not visit.is_linear else "grid"


def _has_no_grid(visit: Visit) -> str | None:
    why = f"Layer {visit.layer} uses linear attention, so it has no stored keys and no grid."
    return why if visit.is_linear else None


def _tries(visit: Visit) -> list[Node | None]:
    is_off = not visit.run.edits.factor(visit.layer, visit.head)
    can_hide = visit.view.name in ("grid", "heads") and visit.read(STEP) == "softmax"
    return [
        linear.to_full_layer(visit) if visit.is_linear else None,
        None
        if visit.read(EXAMPLE) or visit.is_linear
        else w.pill("Who was barking?", demo(example.barking(visit))),
        controls.toggle(HIDE_SINK, hides_sink(visit), "attention")
        if can_hide or hides_sink(visit)
        else None,
        w.pill("Switch this head off", with_head_factor(visit, float(is_off)), is_off),
    ]


PAGE = Page(
    "attention",
    "Attention",
    "Which tokens does each token read?",
    show,
    folds.FOLDS,
    pickers=("layer", "head"),
    options=OPTIONS,
    views=[
        View("grid", "Step by step", _step_by_step),
        View("row", "One row by hand", _one_row, _has_no_grid),
        View("tiles", "In tiles", _in_tiles, _has_no_grid),
        View("heads", "All heads", _all_heads),
    ],
    first_view=_first_view,
)
