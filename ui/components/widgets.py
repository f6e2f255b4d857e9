"""The pieces that pages are laid out with. ui/web/*.css gives them their look."""

import re
from collections.abc import Iterable, Mapping

import plotly.graph_objects as plotly

from inference.base.arrays import Array
from inference.text.token import Token
from viz.markup import Child, Go, Node, el, go
from viz.vectors import bars


def columns(widths: str, *cells: Child) -> Node:
    """Side by side, in a CSS grid such as "280px 1fr". They stack on a narrow screen."""
    tracks = " ".join(f"minmax(0,{w})" if w.endswith("fr") else w for w in widths.split())
    return el("div.columns", cells, style=f"--tracks:{tracks}")


def stack(*parts: Child) -> Node:
    return el("div.stack", parts)


def row(*parts: Child) -> Node:
    return el("div.inline", parts)


def heading(title: Child, aside: Child = None) -> Node:
    return el("div.caption", el("h2", title), el("span", aside) if aside else None)


def panel(title: Child, *parts: Child, aside: Child = None) -> Node:
    return el("section.panel.stack", heading(title, aside) if title else None, parts)


def scrolling(*parts: Child, name: str) -> Node:
    return el("div.scrolling", parts, tabindex=0, role="group", aria_label=name)


def say(*words: Child) -> Node:
    return el("p", words)


def note(*words: Child) -> Node:
    return el("p.note", words)


def strong(text: str, colour: str = "ink") -> Node:
    return el(f"strong.{colour}", text)


def named(token: Token | str, colour: str = "ink") -> Node:
    """A token in a sentence."""
    label = token if isinstance(token, str) else token.label
    is_punctuation = not any(character.isalnum() for character in label)
    return el(f"bdi.named.{colour}", f"“{label}”" if is_punctuation else label)


def term(words: str, name: str | None = None) -> Node:
    """A term of the glossary. Only those that are everyday words too need marking like this."""
    name = name or words
    colour = next((x for x in ("query", "key", "value") if name.lower()[:3] == x[:3]), "")
    is_vector = name.lower() in ("query", "queries", "key", "keys", "value", "values")
    return el(f"span.term.{colour * is_vector}", words, data_term=name)


def target(name: str, node: Node) -> Node:
    """Name a part of the picture, so that a guide or a lesson can light it up."""
    names = f"{node.attributes.get('data-part', '')} {name}".strip()
    return Node(node.tag, node.attributes | {"data-part": names}, node.children)


def spotlight(name: str, within: str, dims: bool = False) -> Node | None:
    """Lights up the parts of that name, those that the browser draws by itself included."""
    rule = "outline:2.5px solid var(--generated);outline-offset:3px;border-radius:8px"
    if not re.fullmatch(r"[\w-]+", name):
        return None
    lit = f'[data-part~="{name}"]'
    # Beside the part and beside all that holds it. In a drawing, a wide outline veils the rest.
    # A chart's parts are frames that lie over it, so the chart stays as it is.
    holders = f":is(.picture, .picture *):not(figure, svg, svg *, {lit}, {lit} *):has({lit})"
    rest = f"{within} {holders} > :not({lit}, :has({lit}), :hover, :focus-within)"
    veil = "outline:1500px solid var(--veil);stroke:var(--generated);stroke-width:2.5px;rx:8px"
    dimmed = f"{rest}{{filter:var(--dimmed)}}{within} rect{lit}{{{veil}}}" * dims
    return el("style", f"{within} {lit}{{{rule}}}{dimmed}")


def example_note(text: str, adopt: Go, label: str = "Use this example") -> Node:
    """Says that the picture shows an example. The visitor's run stays until they adopt it."""
    return el("div.inline.example", el("span.note", text), pill(label, adopt))


def chip(token: Token, *styles: str, to: Go | None = None, **attributes: object) -> Node:
    selector = ".".join(["button" if to else "span", "chip", "special" * token.special, *styles])
    attributes.setdefault("title", f"{'special token, ' * token.special}id {token.id}")
    if token.thumbnail:
        square = el("img", src=token.thumbnail, alt=token.label)
        return el(f"{selector}.square", square, go=to, **attributes)
    return el(selector, el("bdi", token.label), go=to, **attributes)


def chips(tokens: Iterable[Token], *styles: str) -> Node:
    return el("div.chips", [chip(token, *styles) for token in tokens])


def forked_chips(tokens: Iterable[Token], fork: int) -> Node:
    """A text that parts from another one at `fork`: that token is filled, and later ones tinted."""
    marked = (
        chip(token, "small", "generated" * (i >= fork), "filled" * (i == fork))
        for i, token in enumerate(tokens)
    )
    return el("div.chips", marked)


def pill(text: str, to: Go, on: bool | None = None, colour: str = "ink") -> Node:
    pressed = None if on is None else str(on).lower()
    return el(f"button.pill.{colour}", text, go=to, aria_pressed=pressed)


def unfold(text: str, fold: str, also: Go | None = None) -> Node:
    return pill(text, Go({"open": fold}, reveal=fold) | (also or go()))


def chart(
    figure: plotly.Figure, alt: str, *click: str, height: int = 0, also: Go | None = None
) -> Node:
    """A click on a point sets the parameters named in `click` to the point's customdata.

    Without a height, the chart takes the room that is left.
    """
    return el(
        f"figure.chart.{'fixed' * bool(height)}",
        figure=figure,
        role="group",
        aria_label=alt,
        data_click=",".join(click) or None,
        also=also,
        style=f"height:{height}px" if height else None,
    )


def wide(picture: Node) -> Node:
    """A chart with too many columns for a phone, where it scrolls sideways instead."""
    return el("div.stack.wide", picture)


def live(kind: str, data: Mapping[str, object], alt: str) -> Node:
    """A chart that ui/web/<kind>.js draws, and redraws while a slider is dragged."""
    content = {"kind": kind, **data}
    return el(f"figure.chart.{kind}", live=content, role="group", aria_label=alt, key=kind)


def vector(name: Child, values: Array, colour: str, reach: float | None = None) -> Node:
    return el(
        "div.strip",
        el(f"span.name.{colour}", name),
        bars(values, colour, reach),
        el("span.shape", f"{len(values):,}"),
    )


def sums(*lines: tuple[Child, str] | None, colour: str = "ink") -> Node:
    """Steps of a calculation. The last is its result."""
    items = [el("div", el("dt", line[0]), el("dd", line[1])) for line in lines if line]
    return el("dl.sums", items, style=f"--result:var(--{colour})")


def formula(text: str) -> Node:
    return el("p.formula", text)


def download(label: str, name: str, content: str) -> Node:
    return el("button.pill", label, data_do="save", data_name=name, data_text=content)


def prose(text: str) -> Node | None:
    """A lesson's text. **Bold** and `code` are its only markup."""
    pieces = re.split(r"\*\*(.+?)\*\*|`(.+?)`", text)
    tags = ("span", "b", "code")
    return el("p", [el(tags[i % 3], x) for i, x in enumerate(pieces) if x]) if text else None


def message(text: str, *actions: Child) -> Node:
    return el("div.message", el("p", text, role="alert"), actions)
