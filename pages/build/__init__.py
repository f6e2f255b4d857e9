"""The programming exercises: their state, a task, and what a mistake does to the model."""

from collections.abc import Callable, Iterator
from urllib.parse import parse_qsl

from inference.exercises.catalogue import FIRST_PART, HINTS, starter, task
from inference.exercises.results import FAILED, NOT_STARTED, PASSED, Result
from pages.build import result as results
from pages.build.options import HINTS_SHOWN, OPTIONS, RESULTS_FILE
from pages.build.source import Source, source_of
from ui.components import controls
from ui.components import widgets as w
from ui.state.page_visit import Fold, Page, Slide, View, Visit, show_view
from viz.markup import Go, Node, el, go

MARKS = {PASSED: ("✓", "value"), FAILED: ("✗", "key"), NOT_STARTED: ("○", "muted")}
COMMANDS = """\
tokenwalk exercise work                      # writes work/engine.py
tokenwalk serve --exercise work/engine.py    # this page then checks each save
tokenwalk check work/engine.py --watch       # or check in the terminal
python work/engine.py "Once upon a time"     # your engine writes text
tokenwalk check work/engine.py --results results.json --student NAME    # to hand in"""
Content = Callable[[Visit, Source, Result], Node]


def _view(name: str, title: str, content: Content) -> View:
    def show(visit: Visit) -> Slide:
        source = source_of(visit)
        opened = source.opened(visit)
        heading = el(
            "div.caption",
            el("h2.signature", task(opened.name).signature),
            el("span.whose", source.label),
        )
        work = w.stack(heading, content(visit, source, opened))
        return Slide(
            "Write each part in NumPy. The check runs it inside the real model, and names your"
            " mistake.",
            el(
                "div.build",
                w.target("exercises", _listing(source, opened)),
                work,
                data_refresh=source.kind == "followed",
            ),
            _finding(opened),
            _tries(source),
            {source.kind: True, "exercise": opened.name, "n_exercises": str(len(source.results))},
        )

    return View(name, title, show)


def _first_view(visit: Visit) -> str:
    return "task" if source_of(visit).opened(visit).status == NOT_STARTED else "result"


def _listing(source: Source, opened: Result) -> Node:
    """The part that holds the open exercise is unfolded."""

    def entry(result: Result) -> Node:
        mark, colour = MARKS[result.status]
        return el(
            "button.exercise",
            el(f"strong.{colour}", mark, aria_hidden="true"),
            result.name,
            go=go(exercise=result.name, view=None, hints=None),
            aria_label=f"{result.name}: {result.status}",
            aria_pressed=str(result.name == opened.name).lower(),
            title=result.status,
        )

    def part(title: str, is_first: bool) -> Iterator[Node]:
        own = [result for result in source.results if (result.name in FIRST_PART) == is_first]
        is_open = (opened.name in FIRST_PART) == is_first
        if own:
            passed = sum(result.status == PASSED for result in own)
            yield el(
                "button.part",
                el("b", title),
                el("span.note", f" {passed} of {len(own)} pass"),
                go=go(exercise=own[0].name, view=None, hints=None),
                aria_expanded=str(is_open).lower(),
            )
            yield from map(entry, own if is_open else ())

    parts = part("An engine", True), part("A faster one", False)
    return el("div.exercises", parts, role="group", aria_label="Exercises")


def _result(visit: Visit, source: Source, opened: Result) -> Node:
    if opened.status == NOT_STARTED:
        return w.stack(w.say(task(opened.name).purpose), w.note("There is no result yet."))
    return results.picture(
        opened, "your" if source.kind == "followed" else "this", source.is_checking
    )


def _task(visit: Visit, source: Source, opened: Result) -> Node:
    told, hints, count = task(opened.name), HINTS[opened.name], visit.read(HINTS_SHOWN)
    path, _, query = told.view.partition("?")
    see = Go(dict(parse_qsl(query)), path)
    more = w.pill(
        "Another hint" if count else "Show a hint", go(exercise=opened.name, hints=count + 1)
    )
    return el(
        "div.stack.task-text",
        w.say(el("b", told.purpose), " ", told.method),
        w.note(told.shapes),
        el("ol.hints", [el("li", hint) for hint in hints[:count]]) if count else None,
        w.row(more if count < len(hints) else None, w.pill("See it in the model", see)),
        w.formula(told.worked_case),
        tabindex=0,
        role="group",
        aria_label="The task",
    )


def _finding(opened: Result) -> Node:
    verdict = {PASSED: "passes", FAILED: "fails", NOT_STARTED: "is not started"}[opened.status]
    headline = opened.message.partition("\n")[0] * (opened.status != NOT_STARTED)
    return w.say(
        w.named(f"{opened.name} {verdict}.", MARKS[opened.status][1]), f" {headline}".rstrip()
    )


def _tries(source: Source) -> list[Node | None]:
    if source.kind == "followed":
        return []
    if source.kind == "saved":
        return [w.pill("Close these results", go(results=None, exercise=None, view=None))]
    return [
        w.download("Download the starter file", "engine.py", starter()),
        controls.upload(RESULTS_FILE, "Open a results file"),
    ]


def _message(visit: Visit) -> Node:
    return w.formula(source_of(visit).opened(visit).message)


def _commands(_: Visit) -> Node:
    return w.stack(
        w.say(
            "Your code runs only on your own computer, and only when you name its file in a"
            " command. Nothing that you open on this page is run."
        ),
        w.formula(COMMANDS),
    )


PAGE = Page(
    "build",
    "Build",
    "Can you write the engine yourself?",
    show_view,
    [
        Fold("message", "The input that was checked, and the first wrong number", _message),
        Fold("commands", "How to work on your own computer", _commands),
    ],
    views=[_view("result", "The result", _result), _view("task", "The task", _task)],
    options=OPTIONS,
    uses_run=False,
    first_view=_first_view,
)
