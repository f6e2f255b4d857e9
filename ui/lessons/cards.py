"""A step as a card: a question, or an explanation beside the picture."""

from ui.components import widgets as w
from ui.components.placeholders import part
from ui.lessons.answers import SKIPPED, Answer
from ui.lessons.marking import LONGEST_WRITTEN, mark
from ui.lessons.moves import LEAVE, start, task_of, to_step
from ui.lessons.sheets import Sheet
from ui.lessons.writing import Writer
from ui.state.common_options import PRESENT
from ui.state.link import Params
from ui.state.page_visit import Visit
from ui.state.texts.lesson import Step
from viz.markup import Child, Go, Node, el, go

ONWARD, BACK = "ArrowRight PageDown", "ArrowLeft PageUp"


def question(visit: Visit, sheet: Sheet, view: Params) -> Node:
    step, write = sheet.lesson.steps[sheet.step], Writer(visit, sheet, view)

    def words(_: Visit) -> Node:
        ways = _tick_boxes if step.has_several_right else _choices if step.options else _form
        points = f" ({step.points:g} points)" * (step.points != 1)
        return el(
            "div.words.no-definitions",  # a term's definition could give the answer away
            el("h2", step.title, points),
            write.paragraphs(step.text),
            el("p.question", write.line(step.question)),
            ways(visit, sheet, write),
        )

    label = "skip" if sheet.lesson.hides_marks or step.is_written else "show the answer"
    is_answered = sheet.lesson.hides_marks and sheet.step in sheet.answers
    # A key gives up on a question only for a lecturer, whose clicker sends it.
    keys = ONWARD if is_answered or visit.read(PRESENT) else None
    text = visit.label("next" if is_answered else label)
    skip = el("button.pill", text, go=_give(sheet, SKIPPED), data_keys=keys)
    return _frame(visit, sheet, write, part(visit, words), skip, is_asking=True)


def explanation(visit: Visit, sheet: Sheet, view: Params) -> Node:
    step, write = sheet.lesson.steps[sheet.step], Writer(visit, sheet, view)
    answer = sheet.answers.get(sheet.step) if step.question else None
    action = task_of(step)
    has_task = bool(step.task) and not _is_done(visit, action)

    def words(_: Visit) -> Node:
        verdict = _verdict(visit, step, answer, write) if answer else None
        text = step.reveal or ("" if answer and step.reasons else step.text)
        task: Node | None = el("div.then", write.paragraphs(step.then)) if step.then else None
        if has_task:
            task = el("button.pill.task.onward", step.task, go=action, data_focus=True)
        return el("div.words", verdict or el("h2", step.title), write.paragraphs(text), task)

    label, onward = _onward(visit, sheet)
    kind = "pill" if has_task else "pill.onward"
    button = el(
        f"button.{kind}", visit.label(label), go=onward, data_keys=ONWARD, data_focus=not has_task
    )
    return _frame(visit, sheet, write, part(visit, words), button, is_asking=False)


def _is_done(visit: Visit, action: Go) -> bool:
    """A request for more tokens leaves the link once they are there."""
    until = action.params.get("until") or ""
    has_tokens = not until.isdecimal() or len(visit.run.draws) >= int(until)
    return has_tokens and visit.shows(Go({k: v for k, v in action.params.items() if k != "until"}))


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


def _frame(
    visit: Visit, sheet: Sheet, write: Writer, words: Node, onward: Node, is_asking: bool
) -> Node:
    lesson, index = sheet.lesson, sheet.step
    step, is_over_page = lesson.steps[index], is_asking and not lesson.steps[index].shows_page
    place = visit.label("step").replace("{step}", str(index + 1))
    again = "Show this step's view again"
    counter = el(
        "div.counter",
        el("span.where", lesson.title, title=lesson.title),
        el("span", place.replace("{steps}", str(len(lesson.steps)))),
        el("button", "↺", go=to_step(lesson, index), aria_label=again, title=again),
        el("button", "×", go=LEAVE, aria_label="Leave the lesson", title="Leave the lesson"),
    )
    back = el(
        "button.pill", visit.label("back"), go=to_step(lesson, max(0, index - 1)), data_keys=BACK
    )
    notes = None
    if step.notes:
        text = write.paragraphs(step.notes) if lesson.version == "3" else w.prose(step.notes)
        notes = el("details.notes", el("summary", "Notes"), el("div", text))
    caveat = visit.label("translation") if lesson.original and not index else ""
    return el(
        f"section.lesson.{'asking' * is_over_page}",
        counter,
        bar(sheet, index),
        el(
            "div.scrolling",
            words,
            w.note(caveat) if caveat else None,
            tabindex=0,
            role="group",
            aria_label="This step",
        ),
        el("div.steps", back if index else _offered_quiz(visit, sheet), notes, onward),
        None if is_over_page else w.spotlight(step.target, _where(step), dims=True),
        key=f"{'ask' if is_asking else 'show'} {sheet.name} {index}",
        aria_label="Lesson",
        data_target=step.target or None,
        data_open_question=is_asking,
        lang=visit.options.get("language") if lesson.original else None,
    )


def _where(step: Step) -> str:
    """Exported slides put many screens on one page."""
    return f'.screen:has(.lesson[data-target="{step.target}"])'


def _offered_quiz(visit: Visit, sheet: Sheet) -> Node:
    """A quiz that reveals nothing is worth taking before the chapter that follows it."""
    for name, lesson in visit.library.lessons.items():
        if lesson.hides_marks and lesson.next == sheet.name:
            return w.pill(visit.label("quiz"), start(name, lesson))
    return el("span")


def _onward(visit: Visit, sheet: Sheet) -> tuple[str, Go]:
    lesson = sheet.lesson
    if sheet.step + 1 < len(lesson.steps):
        return "next", to_step(lesson, sheet.step + 1)
    if following := visit.library.named(lesson.next):
        return "next chapter", start(lesson.next, following)
    return "finish lesson", to_step(lesson, len(lesson.steps))


def _give(sheet: Sheet, given: str | None) -> Go:
    """Where marks are hidden there is nothing to reveal, so the click also moves on."""
    if sheet.lesson.hides_marks:
        return to_step(sheet.lesson, sheet.step + 1) | go(given=given, given_for=sheet.step)
    return go(given=given)


def _choices(_: Visit, sheet: Sheet, write: Writer) -> Node:
    chosen = sheet.answers.get(sheet.step)
    buttons = [
        el(
            "button.choice",
            write.choice(text),
            go=_give(sheet, key),
            aria_pressed=str(chosen.given == key).lower() if chosen else None,
        )
        for key, text in sheet.lesson.steps[sheet.step].options.items()
    ]
    return el(
        "div.choices", buttons, role="group", aria_label="Choices", tabindex=-1, data_focus=True
    )


def _tick_boxes(visit: Visit, sheet: Sheet, write: Writer) -> Node:
    before = sheet.answers.get(sheet.step)
    ticked = before.given if before and before.given != SKIPPED else ""
    boxes = [
        el(
            "label.choice",
            el("input", type="checkbox", name="given", value=key, checked=key in ticked),
            el("span", write.choice(text)),
        )
        for key, text in sheet.lesson.steps[sheet.step].options.items()
    ]
    send = el("button.pill.onward", visit.label("check"), type="submit")
    return el(
        "form.choices.several", w.note(visit.label("several")), boxes, send, also=_give(sheet, None)
    )


def _form(visit: Visit, sheet: Sheet, _: Writer) -> Node:
    step, before = sheet.lesson.steps[sheet.step], sheet.answers.get(sheet.step)
    hint = "A few sentences" if step.is_written else f"A {step.kind}"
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
    send = el("button.pill", "Save" if step.is_written else visit.label("check"), type="submit")
    return el("form.reply", box, send, also=_give(sheet, None))


def _verdict(visit: Visit, step: Step, answer: Answer, write: Writer) -> Child:
    is_skipped = answer.given == SKIPPED
    if step.is_written:
        return [
            el("h2", "Skipped" if is_skipped else "Saved for your teacher"),
            None if is_skipped else el("blockquote", answer.given),
            w.pill("Write an answer" if is_skipped else "Change it", go(rewrite=1)),
        ]
    result = mark(visit, step, answer)
    title, colour = ("right", "value") if result.right else ("wrong", "key")
    heading = el(
        "h2", visit.label("answer") if is_skipped else w.strong(visit.label(title), colour)
    )
    if step.has_several_right:
        colours = {key: "value" if key in step.correct else "key" for key in step.options}
        return [heading, [_option(step, key, colour, write) for key, colour in colours.items()]]
    if step.options:
        right = next((key for key, text in step.options.items() if text == result.truth), "")
        wrong = "" if is_skipped or result.right else answer.given
        return [heading, _option(step, wrong, "key", write), _option(step, right, "value", write)]
    truth = w.named(result.truth)
    if is_skipped or result.is_exact:
        return [heading, el("p.verdict", "The answer is ", truth, ".")]
    exact = "The exact answer is " if result.right else "The answer is "
    return [heading, el("p.verdict", "You said ", w.named(answer.given), ". ", exact, truth, ".")]


def _option(step: Step, key: str, colour: str, write: Writer) -> Node | None:
    """The wrong option that was chosen, or the right one, with its own explanation."""
    if key not in step.options:
        return None
    sign, name = ("✓", "right") if colour == "value" else ("✗", "wrong")
    label = el(
        "b", el("span", sign, role="img", aria_label=name), " ", write.choice(step.options[key])
    )
    reason = write.paragraphs(step.reasons[key]) if key in step.reasons else None
    return el(f"div.option.{colour}", label, reason)
