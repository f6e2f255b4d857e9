"""A step as a card: a question, or an explanation beside the picture."""

from collections.abc import Callable
from functools import partial

from inference.analyses.probes import PROBES
from ui.components import widgets as w
from ui.components.placeholders import part
from ui.guides.card import common_facts, rich_text
from ui.lessons import sheets
from ui.lessons.answers import SKIPPED, Answer
from ui.lessons.marking import LONGEST_WRITTEN, compute, mark, printed, score
from ui.lessons.moves import LEAVE, start, to_step
from ui.lessons.sheets import Sheet
from ui.state.link import Params
from ui.state.page_visit import Facts, Visit
from ui.state.texts.lesson import Step
from viz.markup import Child, Go, Node, el, go

ONWARD, BACK = "ArrowRight PageDown", "ArrowLeft PageUp"
Write = Callable[[str], Child]


def question(visit: Visit, sheet: Sheet, view: Params) -> Node:
    step, write = sheet.lesson.steps[sheet.step], writer(visit, sheet, view)
    # Terms get their definitions only in paragraphs. In a quiz, one could give the answer away.
    tag = "div" if sheet.lesson.hides_marks else "p"

    def words(_: Visit) -> Node:
        return el(
            "div.words",
            el("h2", step.title),
            _paragraphs(step.text, write),
            el(f"{tag}.question", write(step.question)),
            _choices(sheet) if step.options else _form(sheet),
        )

    label = "Skip" if sheet.lesson.hides_marks or step.is_written else "Show the answer"
    if sheet.lesson.hides_marks and sheet.step in sheet.answers:
        label = "Next ›"
    skip = el("button.pill", label, go=_give(sheet, SKIPPED), data_keys=ONWARD)
    return _frame(visit, sheet, part(visit, words), skip, is_asking=True)


def explanation(visit: Visit, sheet: Sheet, view: Params) -> Node:
    step, write = sheet.lesson.steps[sheet.step], writer(visit, sheet, view)
    answer = sheet.answers.get(sheet.step) if step.question else None

    def words(_: Visit) -> Node:
        verdict = _verdict(visit, step, answer, write) if answer else None
        text = step.reveal or ("" if answer and step.reasons else step.text)
        return el("div.words", verdict or el("h2", step.title), _paragraphs(text, write))

    label, action = _onward(visit, sheet)
    onward = el("button.pill.onward", label, go=action, data_keys=ONWARD, data_focus=True)
    return _frame(visit, sheet, part(visit, words), onward, is_asking=False)


def bar(sheet: Sheet, at: int | None = None) -> Node:
    """One segment for each step, filled once the step is done."""
    count, done = len(sheet.lesson.steps), sheet.done
    segments = [el(f"i.{'done' * (i in done)}.{'here' * (i == at)}") for i in range(count)]
    return el(
        "span.segments",
        segments,
        role="img",
        aria_label=f"{len(done)} of {count} done",
        data_sheet=sheet.name,
    )


def _frame(visit: Visit, sheet: Sheet, words: Node, onward: Node, is_asking: bool) -> Node:
    lesson, index = sheet.lesson, sheet.step
    step, is_over_page = lesson.steps[index], is_asking and not lesson.steps[index].shows_page
    again = "Show this step's view again"
    counter = el(
        "div.counter",
        el("span.where", lesson.title, title=lesson.title),
        el("span", f"{index + 1} of {len(lesson.steps)}"),
        el("button", "↺", go=to_step(lesson, index), aria_label=again, title=again),
        el("button", "×", go=LEAVE, aria_label="Leave the lesson", title="Leave the lesson"),
    )
    back = el("button.pill", "‹ Back", go=to_step(lesson, max(0, index - 1)), data_keys=BACK)
    notes = el("details.notes", el("summary", "Notes"), w.prose(step.notes)) if step.notes else None
    return el(
        f"section.lesson.{'asking' * is_over_page}",
        counter,
        bar(sheet, index),
        el("div.scrolling", words, tabindex=0, role="group", aria_label="This step"),
        el("div.steps", back if index else el("span"), notes, onward),
        None if is_over_page else w.spotlight(step.target),
        key=f"{'ask' if is_asking else 'show'} {sheet.name} {index}",
        aria_label="Lesson",
        data_target=step.target or None,
    )


def _onward(visit: Visit, sheet: Sheet) -> tuple[str, Go]:
    lesson = sheet.lesson
    if sheet.step + 1 < len(lesson.steps):
        return "Next ›", to_step(lesson, sheet.step + 1)
    if following := visit.library.lessons.get(lesson.next):
        return "Next chapter ›", start(lesson.next, following)
    return "Finish", to_step(lesson, len(lesson.steps))


def _give(sheet: Sheet, given: str | None) -> Go:
    """Where marks are hidden there is nothing to reveal, so the click also moves on."""
    if sheet.lesson.hides_marks:
        return to_step(sheet.lesson, sheet.step + 1) | go(given=given, given_for=sheet.step)
    return go(given=given)


def _choices(sheet: Sheet) -> Node:
    chosen = sheet.answers.get(sheet.step)
    buttons = [
        el(
            "button.choice",
            text,
            go=_give(sheet, key),
            aria_pressed=str(chosen.given == key).lower() if chosen else None,
        )
        for key, text in sheet.lesson.steps[sheet.step].options.items()
    ]
    return el(
        "div.choices", buttons, role="group", aria_label="Choices", tabindex=-1, data_focus=True
    )


def _form(sheet: Sheet) -> Node:
    step, before = sheet.lesson.steps[sheet.step], sheet.answers.get(sheet.step)
    hint = "A few sentences" if step.is_written else f"A {PROBES[step.probe].kind}"
    box = el(
        "textarea",
        name="given",
        rows=4 if step.is_written else 1,
        value=before.given if before and before.given != SKIPPED else None,
        maxlength=LONGEST_WRITTEN,
        aria_label="Your answer",
        placeholder=hint,
        data_focus=True,
    )
    send = el("button.pill", "Save" if step.is_written else "Check", type="submit")
    return el("form.reply", box, send, also=_give(sheet, None))


def _verdict(visit: Visit, step: Step, answer: Answer, write: Write) -> Child:
    is_skipped = answer.given == SKIPPED
    if step.is_written:
        return [
            el("h2", "Skipped" if is_skipped else "Saved for your teacher"),
            None if is_skipped else el("blockquote", answer.given),
            w.pill("Write an answer" if is_skipped else "Change it", go(rewrite=1)),
        ]
    result = mark(visit, step, answer)
    title, colour = ("Right", "value") if result.right else ("Not quite", "key")
    heading = el("h2", "The answer" if is_skipped else w.strong(title, colour))
    if step.options:
        right = next((key for key, text in step.options.items() if text == result.truth), "")
        wrong = "" if is_skipped or result.right else answer.given
        return [heading, _option(step, wrong, "key", write), _option(step, right, "value", write)]
    truth = w.named(result.truth)
    if is_skipped or result.is_exact:
        return [heading, el("p.verdict", "The answer is ", truth, ".")]
    exact = "The exact answer is " if result.right else "The answer is "
    return [heading, el("p.verdict", "You said ", w.named(answer.given), ". ", exact, truth, ".")]


def _option(step: Step, key: str, colour: str, write: Write) -> Node | None:
    """The wrong option that was chosen, or the right one, with its own explanation."""
    if key not in step.options:
        return None
    sign, name = ("✓", "right") if colour == "value" else ("✗", "wrong")
    label = el("b", el("span", sign, role="img", aria_label=name), " ", step.options[key])
    reason = el("p", write(step.reasons[key])) if key in step.reasons else None
    return el(f"div.option.{colour}", label, reason)


def _paragraphs(text: str, write: Write) -> list[Node]:
    return [el("p", write(paragraph)) for paragraph in text.splitlines()]


def writer(visit: Visit, sheet: Sheet, view: Params) -> Write:
    """Version 1 has no facts and no terms, so its braces and brackets stay as they were typed."""
    if sheet.lesson.version == "1":
        return lambda text: found.children if (found := w.prose(text)) else None
    return partial(rich_text, facts=_facts(visit, sheet, view))


def _facts(visit: Visit, sheet: Sheet, view: Params) -> Facts:
    def computed(name: str) -> Child:
        value = compute(visit, name, view)
        if not isinstance(value, str):
            return printed(value)
        return w.named(value) if PROBES[name].kind == "token" else value

    def scored(name: str) -> Node:
        own = visit.library.lessons.get(name)
        other = Sheet(name, sheet.lesson) if own is None else sheets.load(visit, name, own)
        found = sheet if name == sheet.name else other
        return el("span.score", str(score(visit, found.lesson, found.answers)[0]), data_sheet=name)

    return {
        **common_facts(visit),
        **{name: partial(computed, name) for name in PROBES},
        "score": partial(scored, sheet.name),
        "score_before": partial(scored, sheet.lesson.compare),
        "questions": str(sum(step.is_marked for step in sheet.lesson.steps)),
    }
