"""Every head at a glance: as a strip beside the grid, or across the whole picture."""

from inference.analyses import heads
from pages.attention.atlas import atlas, wide_atlas
from pages.attention.cell import hides_sink
from ui.components import widgets as w
from ui.state.page_visit import Visit
from viz.markup import Node, el, go

LEDE = "Each head has its own queries and keys, so each one can look for something different."


def _pooling(found: heads.Pooled) -> str:
    return f"one query in {found.block}; keys summed in {found.block}s" * (found.block > 1)


def beside(visit: Visit) -> Node:
    info, found = visit.info, visit.ask(heads.atlas, hides_sink(visit))
    side = min(60, 252 / info.n_heads)
    wide, tall = 100 / info.n_heads, 100 / info.n_layers
    left = min(visit.head, info.n_heads - 1) * wide
    box = f"left:{left}%;top:{visit.layer * tall}%;width:{wide}%;height:{tall}%"
    cursor = el("div.cursor", style=box, data_centre=True)
    tiles = w.chart(
        atlas(found.weights),
        "Every head's attention; click one",
        "layer",
        "head",
        height=round(max(side, 18) * info.n_layers),
        also=go(key=None),
    )
    layers = [el("span", str(i), data_linear=x.linear) for i, x in enumerate(info.layers)]
    numbers = [el("span", str(i) if side > 16 or i % 4 == 0 else "") for i in range(info.n_heads)]
    return w.stack(
        w.heading(
            "Heads", _pooling(found) or f"{info.n_layers} layers down, {info.n_heads} across"
        ),
        el("div.atlas-heads", numbers),
        w.scrolling(
            el("div.atlas", el("div.numbers", layers), el("div.tiles", tiles, cursor)),
            name="All heads",
        ),
    )


def picture(visit: Visit, label: Node | None) -> Node:
    found = visit.ask(heads.atlas, hides_sink(visit))
    chart = w.chart(
        wide_atlas(found.weights, visit.layer, visit.head),
        "Every head's attention; click one to open it",
        "layer",
        "head",
        also=go(key=None, view="grid"),
    )
    notes = ["click a grid to open it", _pooling(found)]
    notes += ["linear layers have no grid"] * any(x.linear for x in visit.info.layers)
    heading = w.heading("The grid of every head", "; ".join(filter(None, notes)))
    return w.stack(el("div.title-bar", heading, label), w.target("grid", w.wide(chart)))
