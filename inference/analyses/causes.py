"""What decides between two tokens: the words of the text, and the parts of the model."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from inference.analyses.expected import Fork, logits_after
from inference.analyses.logits import Candidate, candidates
from inference.analyses.residual import Credit, credit, through_the_layers
from inference.base import progress
from inference.base.arrays import Array
from inference.base.limits import check_text
from inference.session.workbench import Walk
from inference.text.token import Token, whole_characters

MOST_PASSAGES = 64  # each takes a pass over the rest of the text


@dataclass(frozen=True)
class Standing:
    """How the two tokens of a fork stand in one row of logits."""

    expected: Candidate
    rival: Candidate
    best: Candidate

    @property
    def lead(self) -> float:
        """The difference of the logits, which is ln(p of the expected ÷ p of the rival)."""
        return self.expected.logit - self.rival.logit


def standing(walk: Walk, fork: Fork) -> Standing:
    return _standing(walk, fork, walk.next_logits(fork.text_before(walk).ids))


def _standing(walk: Walk, fork: Fork, logits: Array) -> Standing:
    return Standing(*candidates(walk, logits, (fork.expected, fork.rival, int(logits.argmax()))))


def words_of(tokens: Sequence[Token]) -> list[range]:
    """Each word or punctuation mark, as its positions. Special tokens and spaces are none."""
    words: list[range] = []
    before = ""
    for group in whole_characters(tokens):
        text = b"".join(tokens[at].bytes for at in group).decode(errors="replace")
        if tokens[group.start].special or not text.strip():
            text = ""
        elif _is_spelled(before[-1:]) and _is_spelled(text[0]):
            words[-1] = range(words[-1].start, group.stop)
        else:
            words.append(group)
        before = text
    return words


def _is_spelled(character: str) -> bool:
    """A letter or a digit. The scripts from U+2E80 on put no spaces between their words."""
    return character.isalnum() and ord(character) < 0x2E80


def passages_of(words: Sequence[range]) -> list[Sequence[range]]:
    """The words one by one, or in a long text a few at a time."""
    size = math.ceil(len(words) / MOST_PASSAGES) or 1
    return [words[start : start + size] for start in range(0, len(words), size)]


def without_words(
    walk: Walk, fork: Fork, spans: tuple[range, ...], replacement: str
) -> tuple[Standing, ...]:
    """Run the text again without each span in turn, or with `replacement` in its place."""
    check_text(replacement, "The replacement")
    text, found = fork.text_before(walk), []
    for span in progress.counted(spans, "Running the text without each word"):
        space = " " * text.tokens[span.start].text.startswith(" ")
        new = walk.tokenizer.encode(space + replacement, True, False) if replacement else []
        kept = (text.ids[at] for at in span if text.tokens[at].special)  # a chat keeps its turns
        variant = walk.with_ids((*text.ids[: span.start], *new, *kept, *text.ids[span.stop :]))
        found.append(_standing(walk, fork, logits_after(text, variant.ids)))
    return tuple(found)


@dataclass(frozen=True)
class Race:
    layers: tuple[Standing, ...]  # by the logit lens, after each layer
    parts: Credit  # of the final difference, before any softcap

    @property
    def settled_from(self) -> int:
        """The layer from which the token that ends ahead stays ahead."""
        signs = [each.lead > 0 for each in self.layers]
        return max((i + 1 for i, sign in enumerate(signs) if sign != signs[-1]), default=0)


def race(walk: Walk, fork: Fork) -> Race:
    text = fork.text_before(walk)
    layers = tuple(_standing(walk, fork, logits) for logits in through_the_layers(text, -1))
    return Race(layers, credit(text, -1, fork.expected, against=fork.rival))
