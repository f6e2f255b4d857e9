"""Pass by pass: what was guessed, and what became of each guess."""

from collections.abc import Iterator

from inference.analyses.speculation import Guessed, Pass
from inference.session.speculating import LOOKUP
from inference.text.token import joined
from pages.speculation.figures import tokens_curve
from pages.speculation.options import GUESS, LONGEST, MOST_PASSES, PASSES, SHOWN
from pages.speculation.setting import Setting, setting, which_text
from pages.speculation.verdict import verdict, verdict_on
from ui.components import widgets as w
from ui.state.page_visit import Slide, Visit
from viz.markup import Child, Node, el, go
from viz.numbers import percent, plural

CONTEXT = 140  # characters of the text that fit above the passes
PLAY_SECONDS = 1.4


def pass_by_pass(visit: Visit) -> Slide:
    it = setting(visit)
    total = len(it.history.passes)
    shown = min(visit.read(SHOWN.with_default(total)), total)
    if visit.has(SHOWN):
        visit.next_step = (go(shown=shown + 1 if shown + 1 < total else None), PLAY_SECONDS)
    passes, number = it.history.passes[:shown], _selected(visit, it, shown)
    n_tokens, n_accepted = sum(x.n_tokens for x in passes), sum(x.n_accepted for x in passes)
    n_checked = sum(x.n_checked for x in passes)
    measured = (n_accepted / n_checked, n_tokens / shown) if n_checked else None
    curve = w.panel(
        "Tokens per pass",
        w.chart(tokens_curve(it.length, measured), "Tokens per pass against the acceptance rate"),
        aside="line: calculated",
    )
    counted = f"{shown} pass{'es' * (shown != 1)}"
    outcome = "They follow its own probabilities exactly."
    if n_tokens <= shown:
        outcome = "No guess was accepted, so any time spent on guesses was lost."
    chosen = None if number is None else it.guess(number)
    return Slide(
        "Checking several tokens takes a model little longer than making one. So something cheap"
        " guesses ahead, and the model checks the guesses.",
        w.columns(
            "1.8fr 1fr",
            w.stack(
                which_text(visit, it),
                w.target("source", _source(it, chosen[0] if chosen else passes[-1])),
                w.target("passes", _grid(it, shown, number)),
                _legend(it, number),
            ),
            el(
                "div.stack.guess-panels",
                w.target("verdict", verdict(it, number)),
                w.target("curve", curve),
            ),
        ),
        w.say(
            "On the example, " * (it.text != "own"),
            w.strong(counted, "generated"),
            " of the model made ",
            w.strong(plural(n_tokens, "token"), "generated"),
            f". {outcome}",
        ),
        [
            w.pill("Stop", go(shown=None))
            if shown < total
            else w.pill("▶ Play", go(shown=1, guess=None)),
            w.pill("More passes", go(passes=total + PASSES))
            if total % PASSES == 0 and total < MOST_PASSES
            else None,
        ],
        {
            "n_passes": counted,
            "n_made": plural(n_tokens, "token"),
            "length": str(it.length),
            "how": "looks for the last few tokens earlier in the text, and guesses that the same"
            " tokens follow again"
            if it.drafter == LOOKUP
            else f"is a second model, {it.drafter_name}, which writes ahead one token at a time",
            "gain": "Near 1 token per pass, guessing and checking only add time."
            if n_tokens < 1.5 * shown
            else "This drafter guesses even this text well, so it still saves passes.",
            "rate": f"{n_accepted} of {n_checked}",
            "per_pass": f"{n_tokens / shown:.1f}",
            **(_guess_facts(chosen[1]) if chosen else {}),
        },
    )


def _guess_facts(guess: Guessed) -> dict[str, object]:
    assert guess.check
    return {
        "guess": w.named(guess.token),
        "p": percent(guess.check.p),
        "q": percent(guess.check.q),
        "verdict": verdict_on(guess),
    }


def _selected(visit: Visit, it: Setting, shown: int) -> int | None:
    """By default the first rejection; while the passes play, the latest guess."""
    visible = [n for n, (at, _) in enumerate(it.checked) if at < shown]
    if not visible:
        return None
    if shown < len(it.history.passes):
        return visible[-1]
    first = next((n for n in visible if verdict_on(it.guess(n)[1]) == "rejected"), 0)
    # Other settings give fewer guesses, which is no reason for a message.
    return min(visit.read(GUESS.with_default(first)), visible[-1])


def _source(it: Setting, one: Pass) -> Node:
    """The text before this pass, with the stretch that lookup copied."""
    tokens = it.history.tokens[: one.start]
    copied = [guess.source for guess in one.guesses if guess.source is not None]
    begin, end = (copied[0], copied[-1] + 1) if copied else (len(tokens), len(tokens))
    before, match, after = (
        joined(part).replace("\n", "↵")
        for part in (tokens[:begin], tokens[begin:end], tokens[end:])
    )
    room = max(40, CONTEXT - len(match))
    if len(after) > (most := room - min(len(before), room // 3)):
        after = " " + _ending(after, most)
    before = _ending(before, max(8, room - len(after)))
    text = el("bdi", before, el("mark", match) if match else None, after)
    return el("p.copied-text", el("b", f"Before pass {it.history.passes.index(one) + 1}: "), text)


def _ending(text: str, most: int) -> str:
    """At most so many characters, beginning with a whole word where there is one."""
    return text if len(text) <= most else "… " + text[2 - most :].split(" ", 1)[-1]


def _grid(it: Setting, shown: int, number: int | None) -> Node:
    def change(sign: str, length: int, label: str) -> Node:
        action = go(length=length, guess=None)
        return el("button", sign, go=action, disabled=not 1 <= length <= LONGEST, aria_label=label)

    def row(at: int, one: Pass) -> Iterator[Child]:
        yield el("span.note", f"pass {at + 1}")
        for place, guess in enumerate(one.guesses):
            own = it.checked.index((at, place)) if guess.check else None
            yield _cell(guess, own, own == number)
        if missing := it.length - len(one.guesses):
            why = "nothing to copy, so no guess" if it.drafter == LOOKUP else "no guess"
            is_wide = not one.guesses and missing > 2
            yield el("span.note.unguessed", why * is_wide, style=f"grid-column:span {missing}")
        yield w.chip(one.own, "generated", "filled") if one.own else el("span.note", "stopped")
        yield w.strong(f"+{one.n_tokens}", "generated")

    header = el(
        "div.guessers",
        el("b", f"Guesses by {it.drafter_name}"),
        el(
            "span.stepper",
            change("−", it.length - 1, "Fewer guesses per pass"),
            el("span", str(it.length)),
            change("+", it.length + 1, "More guesses per pass"),
        ),
        style=f"grid-column:2 / span {it.length}",
    )
    rows = [row(at, one) for at, one in enumerate(it.history.passes[:shown])]
    grid = el(
        "div.guess-grid",
        header,
        el("strong.generated.drawn", "Model's draw"),
        rows,
        style=f"--length:{it.length};--rows:{max(PASSES, len(it.history.passes))}",
    )
    return w.scrolling(grid, name="The passes")


def _cell(guess: Guessed, number: int | None, is_selected: bool) -> Node:
    state, label = verdict_on(guess), el("bdi", guess.token.label)
    if number is None:
        return el("span.guess.dropped", label, title=f"{guess.token.label}: dropped unchecked")
    return el(
        f"button.guess.{state}",
        label,
        el("i", "✓" if state == "accepted" else "✗", aria_hidden="true"),
        go=go(guess=number, shown=None),
        title=f"{guess.token.label}: {state}",
        aria_label=f"{guess.token.label}, {state}",
        aria_pressed=str(is_selected).lower(),
    )


def _legend(it: Setting, number: int | None) -> Node:
    at = 0 if number is None else it.checked[number][0]
    one = it.history.passes[at]
    before = one.start - 1
    dropped = before + one.rows_added - one.rows_kept
    return el(
        "div.guess-legend",
        w.note(
            w.strong("✓ accepted", "value"),
            w.strong("✗ rejected", "key"),
            "grey: dropped, since it follows a rejected guess",
        ),
        w.note(
            f"KV cache in pass {at + 1}: {plural(before, 'row')} + {one.rows_added} new"
            f" − {dropped} rolled back = {one.rows_kept:,}"
        ),
    )
