"""Speculative decoding of a run: its drafter by name, and what the passes yield."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from inference.base import progress
from inference.base.errors import InputError
from inference.decoding.decoder import Decoder
from inference.decoding.drafters import SmallModel, look_up
from inference.decoding.speculation import Drafter, Round, rounds
from inference.loading.hub import tidy_name
from inference.run import Draw
from inference.run.edits import Edits
from inference.session.workbench import Walk

LOOKUP = "lookup"
DRAFT_LENGTH = 4
LONGEST_DRAFT = 64


@dataclass(frozen=True)
class Speculated:
    """What some rounds have yielded."""

    draws: tuple[Draw, ...]  # the new tokens only
    guesses: tuple[int, ...]  # by pass of the target
    checked: int  # guesses, up to each pass's first rejection
    accepted: int

    @property
    def target_passes(self) -> int:
        return len(self.guesses)

    @property
    def drafted(self) -> int:
        return sum(self.guesses)


def tally(start: Walk, done: Iterable[Round[Walk]]) -> Speculated:
    end, guesses, checked, accepted = start, [], 0, 0
    for each in done:
        end, checked, accepted = each.walk, checked + len(each.checks), accepted + each.n_accepted
        guesses.append(len(each.guesses))
    return Speculated(end.run.draws[len(start.run.draws) :], tuple(guesses), checked, accepted)


def speculative_draws(
    walk: Walk, count: int, drafter: str = LOOKUP, draft_length: int = DRAFT_LENGTH
) -> Speculated:
    """Up to `count` more tokens. `drafter` is "lookup", or the name or folder of a model."""
    if count < 0:
        raise InputError(f"The number of tokens must be 0 or more, not {count}.")
    known, most = len(walk.run.draws), walk.run.max_new_tokens
    end = walk.but(max_new_tokens=known + count if most is None else min(most, known + count))
    guess = drafter_for(end, drafter)
    check_length(draft_length)
    return tally(end, reported(end, target_for(end), guess, draft_length))


def reported(walk: Walk, target: Decoder, drafter: Drafter, length: int) -> Iterator[Round[Walk]]:
    """The rounds, with a report of progress between them."""
    for done in rounds(walk, target, drafter, length):
        yield done
        share = len(done.walk.run.draws) / (walk.run.max_new_tokens or walk.window)
        progress.report("Guessing and checking", share)


def check_length(length: int) -> None:
    if not 1 <= length <= LONGEST_DRAFT:
        raise InputError(f"The draft length must be 1 to {LONGEST_DRAFT} tokens, not {length:,}.")


def target_for(walk: Walk) -> Decoder:
    """It starts from the stored trace of all but the last token, and leaves that as it is."""
    if len(walk.ids) == 1:
        return Decoder.fresh(walk.model, walk.run.edits)
    return Decoder(walk.trace_of(walk.ids[:-1]))


def drafter_for(walk: Walk, name: str) -> Drafter:
    """What cannot work is refused here, before the drafter's weights are fetched."""
    if walk.run.edits.no_mask:
        raise InputError(
            "Speculative decoding needs the causal mask: without it, a guess would change the"
            " tokens before it."
        )
    if (name := tidy_name(name)) == LOOKUP:
        return look_up
    if not name:
        raise InputError("The drafter must be lookup or the name of a model; it is empty.")
    window = walk.bench.window(name)
    if conflict := walk.tokenizer.disagreement(walk.bench.tokenizer(name)):
        raise InputError(
            f"{name} cannot draft for {walk.run.model}, because its vocabulary is different."
            f" {conflict}"
        )
    small = walk.bench.drafter(name)
    return SmallModel(Decoder.fresh(small.model, Edits()), window, small.info.vocab_size)
