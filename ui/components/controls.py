"""The control for an option. Its declaration gives the label, the choices and the range."""

from collections.abc import Mapping
from typing import Any, TypeVar

from inference.base.limits import MAX_MEDIA_BYTES
from ui.components import widgets as w
from ui.state.options import Choice, File, Flag, Numeric, Option, Share
from viz.markup import Go, Node, el, go

T = TypeVar("T")
_PLAIN = {"autocomplete": "off", "spellcheck": "false"}


def field(
    option: Option[T], value: T | None, hint: str = "", width: int = 0, also: Go | None = None
) -> Node:
    """A line of text that goes into the link on Enter, or when it loses the focus."""
    box = _box(option, hint, value="" if value is None else option.format(value), also=also)
    style = f"flex:0 0 {width}px" if width else None
    return el("label.field", el("span", option.label), box, style=style)


def entry(option: Option[T], hint: str, label: str = "") -> Node:
    """A field the size of a pill, for a question that is asked once."""
    return el("label.pill.entry", label or option.label, _box(option, hint))


def _box(option: Option[T], hint: str, **more: object) -> Node:
    kind = "share" if isinstance(option, Share) else isinstance(option, Numeric) and "plain"
    return el(
        "input", type="text", name=option.name, placeholder=hint, data_number=kind, **more, **_PLAIN
    )


def area(
    option: Option[str], value: str, rows: int, hint: str = "", also: Go | None = None
) -> Node:
    box = el(
        "textarea", name=option.name, value=value, rows=rows, placeholder=hint, also=also, **_PLAIN
    )
    return el("label.field", el("span", option.label), box)


def slider(
    option: Numeric[Any],
    value: float,
    span: tuple[float, float, float] | None = None,
    hint: str = "",
    words: Mapping[float, str] | None = None,
    eager: bool = False,
    also: Go | None = None,
) -> Node:
    """It goes into the link on release. An eager one also asks the server on the way.

    `span` is (lowest, highest, step), by default the option's whole range. `words` stand in for
    values, such as "off" for 0.
    """
    low, high, step = span or (option.low, option.high, 0.01 if isinstance(option, Share) else 1)
    box = el(
        "input",
        type="range",
        min=min(low, value),
        max=max(high, value),
        step=step,
        value=value,
        name=option.name,
        aria_label=option.label,
        words={f"{key:g}": word for key, word in (words or {}).items()},
        data_eager=eager,
        also=also,
    )
    title = el("div", el("b", option.label), el("output", aria_hidden="true"))
    return el("div.slider", title, box, el("small", hint) if hint else None)


def select(option: Choice, value: str, also: Go | None = None) -> Node:
    choices = [el("option", text, value=key) for key, text in option.choices.items()]
    box = el("select", choices, name=option.name, value=value, also=also)
    return el("label.field", el("span", option.label), box)


def pills(option: Choice, value: str, colour: str = "ink", also: Go | None = None) -> Node:
    """A button for each choice."""
    return w.row(
        w.pill(text, Go({option.name: key}) | (also or go()), key == value, colour)
        for key, text in option.choices.items()
    )


def toggle(option: Flag, on: bool, colour: str = "ink") -> Node:
    """The link names it only while it differs from its default."""
    value = None if on != option.default else str(int(not on))
    return w.pill(option.label, Go({option.name: value}), on, colour)


def upload(option: File, text: str, several: bool = False) -> Node:
    """The option gets the file in base64; several files have commas between them."""
    box = el("input", type="file", name=option.name, multiple=several)
    return el("label.pill.upload", text, box)


def media_upload(option: File, text: str, accept: str) -> Node:
    """For a picture or a sound, which may be larger than a text."""
    box = el("input", type="file", name=option.name, accept=accept, data_most=MAX_MEDIA_BYTES)
    return el("label.pill.upload", text, box)


def packed_upload(option: File, text: str, most: int, most_packed: int) -> Node:
    """For a large file, which the browser gzips unless it is a .gz already."""
    box = el("input", type="file", name=option.name, data_most=most, data_packed=most_packed)
    return el("label.pill.upload", text, box)


def picture_upload(option: File, text: str) -> Node:
    return media_upload(option, text, "image/png,image/jpeg,image/webp,image/avif,.heic,.heif")
