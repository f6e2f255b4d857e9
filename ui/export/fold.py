"""The section that every page ends with: save, open and hand on what is on screen."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import TypeGuard
from urllib.parse import parse_qsl, urlencode

from inference import InputError
from inference.analyses.export import layer_bytes, write_layer
from inference.base.limits import MAX_TEXT_BYTES
from inference.model.info import ModelInfo
from ui.components import controls
from ui.components import widgets as w
from ui.export import downloads
from ui.export.report import REPORT_STYLE, offline_file
from ui.export.slides import Draw, slides
from ui.state.common_options import PREPARE, RUN_FILE
from ui.state.demonstration import END, without_own
from ui.state.link import FOCUS, LESSON_KEYS, RUN_KEYS, Params, read_link, write_link
from ui.state.page_visit import REOPENED, Fold, Page, RedirectError, Visit
from ui.state.pictures import open_saved_pictures, saved_pictures
from ui.state.saved_files import read_document, write_document
from ui.state.texts.lesson_files import step_text
from viz.markup import Go, Node, el, go
from viz.numbers import memory

REPORTED = (
    "",
    "tokens",
    "embeddings",
    "qkv",
    "attention",
    "ffn",
    "residual",
    "logits",
    "generate",
    "cache",
)
TOO_LARGE = (
    "With its pictures this run is over 1 MB, the limit for a run file. It is saved without them,"
    " and asks for them when it is opened."
)


def export_fold(page: Page, pages: Mapping[str, Page], draw: Draw) -> Fold:
    return Fold("export", "Save, open and export", partial(_export, page, pages, draw))


def signature(info: ModelInfo) -> str:
    return f"{info.family}, {info.parameters} parameters, {info.vocab_size} tokens"


def apply_run_file(visit: Visit, pages: Mapping[str, Page]) -> None:
    """A file that cannot be used leaves the present run as it is."""
    if (text := visit.read_file(RUN_FILE)) is None:
        return
    try:
        content = read_document("run", text)
        link, view = content.get("link"), content.get("view", {})
        if not _is_query(link) or not _is_query(view):
            raise InputError("The run file is damaged: it holds no link.")
        if problems := read_link(link, visit.run.model).problems:
            raise InputError(f"The run file is damaged. {problems[0]}")
        open_saved_pictures(visit, content.get("pictures", []))
    except InputError as error:
        visit.notices.append(str(error))
        return
    kept = {name: link.get(name) for name in (*RUN_KEYS, *FOCUS)}
    if isinstance(path := content.get("page"), str) and path in pages:
        kept |= {"saved_page": f"/{path}?{urlencode(view)}"}
    raise RedirectError(Go(kept) | go(saved_with=content.get("model")) | END)


def _is_query(value: object) -> TypeGuard[Params]:
    return isinstance(value, dict) and all(isinstance(x, str) for x in value.values())


def finish_opening_a_run(visit: Visit) -> None:
    """Once its model has loaded, compare that with the saved one."""
    now = signature(visit.info)
    if (then := visit.options.pop("saved_with", now)) != now:
        visit.notices.append(
            f"The model has changed since this run was saved ({then[:100]}; now {now}). "
            "The tokens are kept, but the numbers will differ."
        )


def go_to_saved_view(visit: Visit) -> None:
    """This comes last, because a page that waits for the engine names a next step of its own."""
    path, _, query = visit.options.pop("saved_page", "").partition("?")
    if re.fullmatch(r"/\w*", path):
        view = dict(parse_qsl(query, keep_blank_values=True))
        visit.next_step = Go({**view, REOPENED: "1"}, path.strip("/"), fresh=True), 0


def _export(page: Page, pages: Mapping[str, Page], draw: Draw, visit: Visit) -> Node:
    focus = {name: value for name, value in visit.options.items() if name in FOCUS}
    shown = {
        k: v
        for k, v in without_own(visit.options).items()
        if k
        not in (
            *LESSON_KEYS,
            "open",
            "prepare",
            "file",
            "present",
            "invite",
            "class_files",
            "language",
        )
    }
    opened = [name for name in visit.options.get("open", "").split(".") if name != "export"]
    shown |= {"open": ".".join(opened)} if any(opened) else {}
    lesson = {
        k: v for k, v in visit.options.items() if k in ("lesson", "lesson_step", "lesson_text")
    }
    run = {"model": signature(visit.info), "link": write_link(visit.run) | focus}
    tiles = {"pictures": found} if (found := saved_pictures(visit.run)) else {}
    saved = write_document("run", run | {"page": page.path, "view": shown | lesson} | tiles)
    is_too_large = bool(tiles) and len(saved.encode()) > MAX_TEXT_BYTES
    if is_too_large:
        saved = write_document("run", run | {"page": page.path, "view": shown | lesson})
    size = memory(visit.ask(layer_bytes, visit.layer))
    return w.stack(
        w.row(
            el("button.pill", "Save this view", data_do="saveView", title="The picture, as PNG"),
            el("button.pill", "Copy a link to this view", data_do="share"),
            w.download("Save the run", "run.json", saved),
            controls.upload(RUN_FILE, "Open a run"),
            w.pill(f"Layer {visit.layer}'s tensors ({size})", go(prepare="tensors", file=None)),
            w.pill("A report that works offline", go(prepare="report", file=None)),
            w.pill("This lesson as slides", go(prepare="slides", file=None))
            if "lesson" in lesson
            else None,
            el(
                "button.pill",
                "Copy as lesson step",
                data_do="copy",
                data_text=step_text(page.path, write_link(visit.run) | shown),
            ),
        ),
        _prepared(page, pages, draw, visit),
        w.note(TOO_LARGE) if is_too_large else None,
        w.note(
            "Point at any chart, or move to it with Tab, to see its data as a table or to save it"
            " as SVG, PNG or CSV."
        ),
    )


def _prepared(page: Page, pages: Mapping[str, Page], draw: Draw, visit: Visit) -> Node | None:
    kind = visit.read(PREPARE)
    if not kind:
        return None
    key = visit.options["file"] = visit.options.get("file") or downloads.new_key()
    path = downloads.path_of(key)
    downloads.make_room()
    if kind == "tensors":
        name = f"layer-{visit.layer}.safetensors"
        visit.ask(write_layer, visit.layer, str(path))
    else:
        name = f"{kind}.html"
        text = slides(visit, draw) if kind == "slides" else _report(page, pages, visit)
        try:
            path.write_text(text, "utf-8")
        except OSError as error:
            raise InputError(f"Cannot write the {kind}: {error.strerror}.") from None
    del visit.options["prepare"], visit.options["file"]
    return w.row(
        el(
            "a.pill",
            f"Download {name}",
            href=downloads.address(key, name),
            download=name,
            data_focus=True,
        )
    )


def _report(page: Page, pages: Mapping[str, Page], visit: Visit) -> str:
    others = (_section(pages[p], _at_focus(visit)) for p in REPORTED if p != page.path)
    sections = [_cover(visit), _section(page, replace(visit, patience=600)), *others]
    return offline_file("Tokenwalk report", el("main", sections), REPORT_STYLE)


def _cover(visit: Visit) -> Node:
    settings = {k: v for k, v in write_link(visit.run).items() if k not in ("v", "ids", "drawn")}
    lines = "\n".join(f"{name}: {value}" for name, value in settings.items())
    where = f"token {visit.position}, layer {visit.layer}, head {visit.head}"
    return el(
        "section",
        el("div.title", el("h1", "A run through a language model")),
        w.formula(f"{lines}\noutput: {visit.outline.output}\nfocus: {where}"),
    )


def _at_focus(visit: Visit) -> Visit:
    focus = {k: v for k, v in visit.options.items() if k in FOCUS}
    return replace(visit, options=focus, patience=600)


def _section(page: Page, visit: Visit) -> Node:
    """A page as it is on screen, with the folds that are open."""
    slide, opened = page.slide(visit), visit.options.get("open", page.open_at_first).split(".")
    folds = [
        el("section.fold", el("h2", fold.title), el("div.content", fold.build(visit)))
        for fold in page.folds
        if fold.name in opened
    ]
    parts = (
        el("p.lede", slide.lede),
        el("div.picture", slide.picture),
        el("div.finding", slide.finding),
    )
    return el("section", el("div.title", el("h1", page.question)), parts, folds)
