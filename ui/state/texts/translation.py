"""A translated lesson gives only words. What opens and what is right come from the original."""

from dataclasses import replace

from inference import InputError
from ui.state.texts.lesson import Lesson, Step
from ui.state.texts.lesson_parser import parse_words

_WORDS = ("title", "text", "question", "options", "reasons", "reveal", "task", "then", "say")


def translated(original: Lesson, text: str, name: str) -> Lesson:
    words = parse_words(text, name)
    if (words.version, len(words.steps)) != (original.version, len(original.steps)):
        raise InputError(
            f"{name}: The original has version {original.version} and {len(original.steps)} steps."
        )
    steps = [_step(*pair, name) for pair in zip(original.steps, words.steps, strict=True)]
    return replace(
        original, title=words.title, summary=words.summary, steps=steps, original=original
    )


def _step(original: Step, words: Step, name: str) -> Step:
    def form(step: Step) -> tuple[object, ...]:
        return bool(step.question), bool(step.task), list(step.options)

    if form(original) != form(words):
        raise InputError(
            f"{name}, line {words.line}: This step needs the same question, choices and 'try:' as"
            " the original."
        )
    own = {field: getattr(words, field) for field in _WORDS}
    return replace(original, **own, notes=words.notes or original.notes)
