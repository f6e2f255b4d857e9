"""The frame around every page: the header, and the steps at the foot."""

from collections.abc import Mapping, Sequence

from inference.analyses.outline import Outline
from ui.components import controls
from ui.state import actions
from ui.state.common_options import MODEL
from ui.state.launch import Launch
from ui.state.link import write_query
from ui.state.page_visit import Menu, Page, Visit
from ui.state.presets import MODELS, short_name
from viz.markup import Child, Go, Node, el, go

KEYS = (
    ("← →", "Go to the previous or the next page"),
    ("PgUp PgDn", "Go through the guide, then on to the next page"),
    ("[ ] or , .", "Select the previous or the next token"),
    ("N", "Generate the next token"),
    ("U", "Undo the last generated token"),
    ("E", "Edit the prompt"),
    ("P", "Start or stop presenting"),
)


def header(
    menu: Menu,
    page: Page,
    visit: Visit,
    launch: Launch,
    known: Outline | None,
    languages: Node | None,
) -> Node:
    sections = [
        _link(name, page.leading_to(pages[0], visit.options), "true" if page in pages else None)
        for name, pages in menu.items()
    ]
    offered = launch.models
    model, is_limited = visit.run.model, visit.engine.shelf is not None
    invite = el("button", "Invite", go=go(invite=1), title="Bring the class to this view")
    choices = [
        el("button", el("b", short_name(name)), el("small", name), go=actions.use_model(name))
        for name in dict.fromkeys(offered if is_limited else [*offered, *MODELS, model])
    ]
    typed = controls.field(MODEL, "", "Hugging Face name or folder", also=actions.use_model(None))
    keys = el("dl.keys", [(el("dt", key), el("dd", does)) for key, does in KEYS])
    folds = {*visit.options.get("open", page.open_at_first).split("."), "export"}
    opened = ".".join(sorted(filter(None, folds), reverse=True))
    device = known.info.device.upper() if known else "…"
    letters = el("button", "Switch the letter keys off or on", data_do="letters")
    return el(
        "header",
        el("a.brand", "Tokenwalk", href="./", go=go("")),
        el("nav", sections, aria_label="Sections"),
        el(
            "div.tools",
            dropdown(
                short_name(model),
                "Model",
                choices,
                None if is_limited else el("div.consent", typed, key=model),
            ),
            _recorded(model, launch)
            if launch.recorded
            else el("span.roomy", device, title="The model runs here"),
            invite if visit.invitation and visit.invitation.is_teacher else None,
            el("button", "Share", data_do="share", title="Copy a link to this view"),
            el("button", "Export", go=Go({"open": opened}, reveal="export")),
            el("button.roomy", "Present", go=go(present=1), data_keys="p"),
            languages,
            dropdown("Keys", "Keys", keys, letters),
            el("button.theme", data_do="theme", aria_label="Switch between light and dark"),
        ),
    )


def _recorded(model: str, launch: Launch) -> Node:
    offer = (
        "It holds only the opening view of each page, and any lessons that its author added."
        if launch.openings_only
        else "You can choose among the examples, move over tokens, layers and heads, and take the"
        " course."
    )
    texts = (
        f"This site was recorded from {model} on {launch.recorded}. Every number came out of that"
        " model, and every time was measured on the computer that made the recording.",
        f"{offer} A control with a dashed outline needs the model to be running, and so do most"
        " cells of a large chart. Press one to get the command that runs it on your computer.",
    )
    return dropdown("Recorded", "About this recording", [el("p", text) for text in texts])


def dropdown(text: str, name: str, *items: Child) -> Node:
    summary = el("summary", el("span", text), title=name)
    return el("details.dropdown", summary, el("div.menu", items), data_name=name)


def languages(names: Mapping[str, str], chosen: str) -> Node:
    choices = [
        el(
            "button",
            el("b", name),
            go=go(language=code),
            lang=code,
            aria_pressed=str(code == chosen).lower(),
        )
        for code, name in names.items()
    ]
    return dropdown(chosen.partition("-")[0].upper(), "Language of the lessons and guides", choices)


def footer(menu: Menu, page: Page, visit: Visit, in_lesson: bool) -> Node:
    """The pages of this section. In a lesson, only its card leads on."""
    stop = el("button.present", "Stop presenting", go=go(present=None), data_keys="p Escape")
    if in_lesson:
        return el("footer", stop)
    steps = next(group for group in menu.values() if page in group)
    order = [each for pages in menu.values() for each in pages]
    at = order.index(page)

    def to(other: Page) -> Go:
        return page.leading_to(other, visit.options)

    back = _link("← Back", to(order[at - 1]), None, "ArrowLeft PageUp") if at else None
    following = order[(at + 1) % len(order)]
    onward = _link(
        "Next →" if at else f"{following.name} →", to(following), None, "ArrowRight PageDown"
    )
    return el(
        "footer",
        el("div.back", back),
        el(
            "nav",
            [_link(s.name, to(s), "page" if s is page else None) for s in steps],
            aria_label="Steps",
        ),
        el("div.next", onward),
        stop,
    )


def pickers(visit: Visit, names: Sequence[str]) -> Node:
    layer = ("layer", visit.layer, visit.info.n_layers)
    head = ("head", visit.head, visit.info.layers[visit.layer].n_heads)
    return el(
        "div.pickers",
        [_picker(*which) for which in (layer, head) if which[0] in names],
        data_part="pickers",
    )


def _picker(name: str, value: int, count: int) -> Node:
    def step(sign: str, to: int, which: str) -> Node:
        target = Go({name: str(to)})
        return el(
            "button", sign, go=target, disabled=not 0 <= to < count, aria_label=f"{which} {name}"
        )

    options = [el("option", str(i), value=str(i)) for i in range(count)]
    return el(
        "div.picker",
        el("span", name.capitalize()),
        step("‹", value - 1, "Previous"),
        el("select", options, name=name, value=str(value), aria_label=name.capitalize()),
        step("›", value + 1, "Next"),
        el("span", f"of 0–{count - 1}"),
    )


def _link(text: str, to: Go, current: str | None, keys: str | None = None) -> Node:
    query = write_query({name: value for name, value in to.params.items() if value})
    href = f"./{to.page}?{query}".removesuffix("?")
    marks = {"aria_current": current, "data_keys": keys, "data_centre": current is not None}
    return el("a", text, href=href, go=to, **marks)
