"""The clicks that start a lesson and move through it."""

from ui.state.link import FOCUS, RUN_KEYS
from ui.state.texts.lesson import Lesson, Step
from viz.markup import Go, go

_CLEARED = dict.fromkeys(k for k in (*RUN_KEYS, *FOCUS, "until") if k not in ("model", "prompt"))
LEAVE = Go({"lesson_step": None}, "lessons", fresh=True)


def to_step(lesson: Lesson, index: int) -> Go:
    """A step sets the whole run, apart from a model or a prompt that it leaves open."""
    if index >= len(lesson.steps):
        return Go(dict(_CLEARED)) | LEAVE
    step = lesson.steps[index]
    return Go({**_CLEARED, **step.params, "lesson_step": str(index)}, step.path, fresh=True)


def task_of(step: Step) -> Go:
    """A parameter without a value is taken out of the link."""
    return Go({name: value or None for name, value in step.action.items()})


def start(name: str, lesson: Lesson, index: int = 0) -> Go:
    """Answers that were given before stay, to this lesson and to every other."""
    return to_step(lesson, index) | go(lesson=name)
