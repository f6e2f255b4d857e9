"""A lesson as slides, in one file that works offline and prints a slide to a page."""

from collections.abc import Callable, Iterator

from inference import InputError
from ui.export.report import offline_file
from ui.lessons import sheets
from ui.lessons.answers import SKIPPED
from ui.lessons.moves import start
from ui.state.browser_store import BrowserStore
from ui.state.page_visit import Visit
from viz.markup import Go, Node, el, go

Draw = Callable[[Visit, Go, BrowserStore], Node]  # the whole screen that a click leads to
_LEFT_OUT = {"folds", "more", "steps", "offline", "tools", "large"}
_STYLE = """
@page { size: 1280px 720px; margin: 0; }
html { scroll-snap-type: y mandatory; print-color-adjust: exact; }
body { margin: 0; }
.tokenwalk { width: 1280px; margin: auto; }
.tokenwalk .screen {
  position: relative; height: 720px; padding-top: 16px; overflow: hidden;
  break-inside: avoid; break-after: page; scroll-snap-align: center;
}
.tokenwalk .screen:last-child { break-after: auto; }
.tokenwalk .screen.in-lesson .body { --picture: 500px; }
.tokenwalk .counter button, .tokenwalk .savers { display: none; }
.tokenwalk .cover { justify-content: center; gap: 24px; font-size: 24px; }
.tokenwalk .cover h1 { font-size: 52px; }
"""


def slides(visit: Visit, draw: Draw) -> str:
    if not (sheet := sheets.current(visit)):
        raise InputError("Open a lesson first.")
    lesson = sheet.lesson
    cover = el("div.screen.cover", el("h1", lesson.title), el("p", lesson.summary))
    return offline_file(lesson.title, [cover, *map(_trimmed, _screens(visit, sheet, draw))], _STYLE)


def _screens(visit: Visit, sheet: sheets.Sheet, draw: Draw) -> Iterator[Node]:
    """As someone would see them who answers nothing: each question, and then its answer."""
    lesson = sheet.lesson
    for index, step in enumerate(lesson.steps):
        opening = start(sheet.lesson_name, lesson, index) | go(present=None)
        yield draw(visit, opening, BrowserStore())
        if step.is_marked and not lesson.hides_marks:
            yield draw(visit, opening | go(given=SKIPPED), BrowserStore())


def _trimmed(node: Node) -> Node:
    """Without what only a click could use, and without the page that a question hides."""

    def is_kept(child: Node) -> bool:
        classes = child.attributes.get("class", "").split()
        is_frame = child.tag in ("header", "footer") or child.attributes.get("inert")
        return not is_frame and _LEFT_OUT.isdisjoint(classes)

    children = (
        _trimmed(x) if isinstance(x, Node) else x
        for x in node.children
        if not isinstance(x, Node) or is_kept(x)
    )
    return Node(node.tag, node.attributes, tuple(children))
