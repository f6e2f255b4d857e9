"""Everything that a visitor can do on a screen, and how much it is worth recording."""

from collections.abc import Iterator

import numpy as np
from plotly.graph_objects import Figure

from ui.publish.camera import View, action_of
from ui.state.common_options import COMMON_OPTIONS
from ui.state.link import FOCUS
from viz.markup import Go, Node

# The cost of a step. Views are recorded in the order of the cheapest way to them.
PLAYED, GUIDED, LOOK, OTHER, FINE = 0.02, 0.5, 1.0, 1.5, 2.5
SLIDER_STOPS = 8
MOST_POINTS = 64  # of a chart


def moves(view: View) -> Iterator[tuple[float, Go]]:
    if view.reply.next_step:
        yield PLAYED, view.reply.next_step[0]
    for each in view.page.views:
        yield LOOK, view.page.to_view(each)
    nodes = list(view.nodes())
    roles = {id(x): _role(root) for root in nodes if _role(root) for x in root.descendants()}
    live = live_sliders(view)
    for node in nodes:
        if (role := roles.get(id(node))) == "frame":
            continue
        for cost, action in _offered(node, live):
            if _is_followed(view, action):
                yield GUIDED if role == "card" else cost, action


def live_sliders(view: View) -> list[str]:
    """The parameters whose chart the browser computes, for any value."""
    nodes = list(view.reply.screen.descendants())
    charts = (node.attributes["live"]["values"] for node in nodes if "live" in node.attributes)
    sliders = {node.attributes["name"] for node in nodes if _is_slider(node)}
    return [name for values in charts for name in values if name in sliders]


def _role(node: Node) -> str:
    if node.tag in ("header", "footer"):  # every page is recorded on its own account
        return "frame"
    if node.attributes.get("class") == "views":  # the tabs, which the page declares
        return "frame"
    return "card" * (node.attributes.get("class", "").strip() in ("guide-card", "lesson"))


def _is_slider(node: Node) -> bool:
    return bool(node.attributes.get("type") == "range")


def _is_followed(view: View, action: Go) -> bool:
    changed = {name for name, x in action.params.items() if x and x != view.params.get(name)}
    live_only = {x.name for x in (*COMMON_OPTIONS, *view.page.options) if x.needs_server}
    is_lesson_move = action.params.get("lesson_step") is not None  # those are recorded in order
    return not (action.allow or is_lesson_move or changed & live_only)


def _offered(node: Node, live: list[str]) -> Iterator[tuple[float, Go]]:
    has, name = node.attributes, node.attributes.get("name", "")
    if has.get("disabled"):
        return
    if "data-go" in has:
        action = action_of(node)
        changed = {name for name, value in action.params.items() if value is not None}
        looks = action.forgets or changed <= {*FOCUS, "view", "step", "open", "until"}
        yield LOOK if looks else OTHER, action
    elif node.tag == "select":
        for option in node.descendants():
            chosen = Go({name: option.attributes["value"]})
            yield LOOK if name in FOCUS else OTHER, action_of(node, "data-also") | chosen
    elif _is_slider(node) and name not in live:
        for value in _stops(float(has["min"]), float(has["max"]), float(has["step"])):
            yield OTHER, action_of(node, "data-also") | Go({name: value})
    elif "data-click" in has:
        names = has["data-click"].split(",")
        for point in _points(has["figure"]):
            picked = Go(dict(zip(names, map(str, point), strict=False)))
            yield FINE, action_of(node, "data-also") | picked


def _stops(low: float, high: float, step: float) -> list[str]:
    count = round((high - low) / step)
    steps = np.unique(np.linspace(0, count, min(count, SLIDER_STOPS) + 1).round())
    return [f"{low + step * at:.10g}" for at in steps]


def _points(figure: Figure) -> list[list[object]]:
    """What a click on each point would set. A chart with very many is left to the live app."""
    points: list[list[object]] = []
    for trace in figure.data:
        data = np.asarray(() if trace.customdata is None else trace.customdata, dtype=object)
        if data.ndim > 1:
            points += data.reshape(-1, data.shape[-1]).tolist()
    return points if len(points) <= MOST_POINTS else []
