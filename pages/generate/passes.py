"""The loop as a table: what each pass reads, and the token that it leads to."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from inference import Draw, InputError, Run
from inference.analyses.generation import next_draws, tokens_of
from inference.analyses.logits import Candidate, guesses
from inference.text.token import Token
from ui.components import widgets as w
from ui.state import actions
from ui.state.common_options import UNTIL
from ui.state.page_visit import Visit
from viz.markup import Node, el, go
from viz.numbers import percent, plural

PREVIEW = 5  # a run with fewer generated tokens is continued up to this many, for the picture only
ROOM, PHONE_ROOM = 46, 17  # for the input of one pass, in characters
LONGEST, LONGEST_PICKED = 14, 10  # characters of one token


@dataclass(frozen=True)
class Loop:
    run: Run  # the visitor's, with the previewed tokens after their own
    tokens: tuple[Token, ...]
    step: int  # whose alternatives are on show: that of the token at the focus, or the next one

    @property
    def draw(self) -> Draw | None:
        return self.run.draws[self.step] if self.step < len(self.run.draws) else None


def loop_of(visit: Visit) -> Loop:
    run, n_prompt = visit.run, visit.outline.n_prompt
    step = visit.position - n_prompt if visit.position >= n_prompt else len(run.draws)
    if len(run.draws) >= PREVIEW or visit.has(UNTIL):
        return Loop(run, visit.tokens, step)
    try:
        ahead = visit.ask(next_draws, PREVIEW - len(run.draws))
    except InputError as error:
        visit.notices.append(str(error))
        ahead = ()
    tokens = visit.ask(tokens_of, tuple(draw.token for draw in ahead))
    return Loop(replace(run, draws=run.draws + ahead), visit.tokens + tokens, step)


def pass_rows(visit: Visit, loop: Loop, steps: range) -> Node:
    first = visit.outline.n_prompt - 1
    found = visit.ask_about(loop.run, guesses, range(first + steps.start, first + steps.stop))
    rows = [
        _row(visit, loop, step, guess.actual)
        for step, guess in zip(steps, found, strict=True)
        if guess.actual
    ]
    titles = el(
        "div.titles",
        el("span", "Pass"),
        el("span", "What goes into the model"),
        el("span", "The token picked, and its probability"),
    )
    cut = f"These are passes {steps.start + 1:,} to {steps.stop:,}. Select a token to see others."
    note = w.note(cut) if len(steps) < len(loop.run.draws) else None
    table = el("div.stack.passes", titles, w.scrolling(rows, note, name="The passes"))
    is_first_in_view = 0 < len(loop.run.draws) <= PREVIEW
    return w.target("passes" if is_first_in_view else "passes first-pass", table)


def _row(visit: Visit, loop: Loop, step: int, picked: Candidate) -> Node:
    at, is_preview = visit.outline.n_prompt + step, step >= len(visit.run.draws)
    chip = el(
        f"button.chip.generated.shaded.{'special' * picked.token.special}",
        el("bdi", _short(picked.token.label, LONGEST_PICKED)),
        go=actions.use_draws(loop.run.draws[: step + 1]) if is_preview else go(token=at),
        style=f"--share:{picked.probability:.3f}",
        title=f"{picked.token.label}, rank {picked.rank:,}" + ". Click to keep it." * is_preview,
        aria_pressed=str(step == loop.step).lower(),
    )
    is_forced = loop.run.draws[step].random is None
    return el(
        f"div.pass.{'preview' * is_preview}",
        el("span.number", f"{step + 1:,}", title="decode" if step else "prefill"),
        _input(loop.tokens[:at], visit.outline.n_prompt),
        el("span.arrow", "→", aria_hidden="true"),
        chip,
        el("span.share", percent(picked.probability), el("b", "forced") if is_forced else None),
        data_part="first-pass" if step == 0 and len(loop.run.draws) <= PREVIEW else None,
        data_centre=step == min(loop.step, len(loop.run.draws) - 1),
    )


def _input(tokens: Sequence[Token], n_prompt: int) -> Node:
    """As many of the last tokens as fit, after a mark for those before them."""
    wide, narrow = _first_that_fits(tokens, ROOM), _first_that_fits(tokens, PHONE_ROOM)
    pieces = [
        el(
            f"bdi.{'generated' * (at >= n_prompt)}.{'far' * (at < narrow)}",
            _short(tokens[at].label),
        )
        for at in range(wide, len(tokens))
    ]
    counts = [
        el(f"span.{kind}", "…", title=plural(count, "earlier token"))
        for kind, count in (("far", wide), ("near", narrow))
        if count
    ]
    return el("div.input", counts, pieces)


def _first_that_fits(tokens: Sequence[Token], room: int) -> int:
    used = 0
    for at in reversed(range(len(tokens))):
        label = _short(tokens[at].label)
        used += 1 + sum(1 if ord(character) < 0x2E80 else 2 for character in label)
        if used > room - 2 * (at > 0):  # the mark for earlier tokens needs room too
            return min(at + 1, len(tokens) - 1)
    return 0


def _short(label: str, most: int = LONGEST) -> str:
    return label if len(label) <= most else f"{label[: most - 1]}…"
