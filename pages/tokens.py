"""Text becomes tokens."""

from collections.abc import Sequence

import pandas as pd

from inference.analyses.tokens import Merge, Split, merges, round_trip, search, splits
from inference.base.arrays import window
from inference.text.token import joined, visible, whole_characters
from ui.components import controls
from ui.components import widgets as w
from ui.components.code_listing import code_fold
from ui.components.tables import table
from ui.components.worked_examples import span_note
from ui.state import actions, presets
from ui.state.demonstration import demo
from ui.state.options import Flag, Index, Text
from ui.state.page_visit import Fold, Page, Slide, Visit
from viz.charts import ranked_bars
from viz.markup import Child, Go, Node, el, go
from viz.numbers import plural

SHOWN = 120
MANY = 12  # tokens, above which they are drawn smaller, and plain English without its bytes
EXAMPLE = "cat cat Cat unbelievably 2026"
FIND = Text("find", "Text or id", lasting=True)
MERGE = Index("merge", "Merge")
MERGE_OF = Text("merge_of", "The ids of the word whose merge is shown")
PLAY = Flag("play", "Replay")
OPTIONS = (FIND, MERGE, MERGE_OF, PLAY)


def show(visit: Visit) -> Slide:
    trip, n_prompt = visit.ask(round_trip), visit.outline.n_prompt
    shown = window(visit.position, len(visit.tokens), SHOWN)
    counts = {
        "bytes": len(trip.text.encode()),
        "characters": len(trip.text),
        "tokens": n_prompt,
        "words": len(trip.text.split()),
    }
    figure = ranked_bars(
        list(counts),
        list(counts.values()),
        [f"{count:,}" for count in counts.values()],
        "",
        ["stream" if unit == "tokens" else "neutral" for unit in counts],
    )
    (example,) = visit.ask(splits, EXAMPLE, (visit.run.model,))
    steps = visit.ask(merges, visit.position)
    aside = span_note(shown, len(visit.tokens)) or "· is a space, and ↵ is a new line"
    title = "Your tokens, their ids and their bytes"
    if len(shown) > MANY:
        title, aside = "Your tokens and their ids", f"{aside}. Click one for its bytes."
    left = w.stack(
        w.heading(title, aside),
        w.target("tokens", w.scrolling(_spelled(visit, shown), name="Tokens")),
        w.target("lengths", w.chart(figure, "The prompt's length in four units", height=100)),
        el(
            "div.stack.not-words",
            w.example_note(f"An example: “{EXAMPLE}”", actions.use_prompt(EXAMPLE), "Use it"),
            w.chips(example.tokens, "small"),
            data_part="example",
        ),
    )
    finding = w.say(
        f"The prompt's {plural(len(trip.text), 'character')} became ",
        w.strong(plural(n_prompt, "token")),
        ", but " if trip.changes else ". Their ids can be turned back into exactly the same text.",
        _first_change(trip.changes),
    )
    has_special = (
        any(token.special for token in visit.tokens[:n_prompt]) or visit.run.plain_specials
    )
    plain = go(plain_specials=None if visit.run.plain_specials else 1)
    return Slide(
        "A model can only calculate with numbers. So a tokenizer cuts the text into pieces from a "
        "fixed list, and passes on the number of each piece.",
        w.columns("1fr 330px", left, w.target("merges", _merging(visit, steps))),
        finding,
        [
            w.pill("Emoji", actions.show_example(presets.EMOJI)),
            w.pill("Japanese", actions.show_example(presets.JAPANESE)),
            w.pill("Code", actions.show_example(presets.CODE)),
            (
                w.pill(
                    "Read special tokens as plain text",
                    actions.NEW_TEXT | plain,
                    visit.run.plain_specials,
                )
                if has_special and not visit.run.messages
                else w.pill("A special token", demo(actions.use_prompt("The end.<|endoftext|>")))
            ),
            w.unfold("Compare tokenizers", "compare"),
            w.unfold("Search the vocabulary", "search"),
        ],
        {
            "characters": plural(counts["characters"], "character"),
            "prompt_tokens": plural(n_prompt, "token"),
            "id": str(visit.token.id),
            "has_merges": len(steps) > 1,
            "is_replaying": visit.has(MERGE),
            "word": _word(steps) if steps else None,
            "pieces": plural(len(steps[0].pieces), "piece") if steps else None,
            "merges": plural(len(steps) - 1, "merge"),
            "example_words": str(len(EXAMPLE.split())),
            "example_tokens": str(len(example.tokens)),
        },
    )


def _first_change(changes: Sequence[tuple[str, str]]) -> Child:
    if not changes:
        return None
    old, new = (
        w.named(visible(text[:20]) + "…" * (len(text) > 20) or "nothing", "key")
        for text in changes[0]
    )
    more = f", and made {plural(len(changes) - 1, 'more change')}" * (len(changes) > 1)
    what = ("changed ", old, " into ", new) if changes[0][1] else ("dropped ", old)
    return "the tokenizer ", what, f"{more}."


def _spelled(visit: Visit, shown: range) -> Node:
    def card(at: int) -> Node:
        token = visit.tokens[at]
        data = token.bytes[:12].hex(" ").upper() + " …" * (len(token.bytes) > 12)
        chip = w.chip(
            token,
            "generated" * (at >= visit.outline.n_prompt),
            to=go(token=at, merge=None),
            aria_pressed=str(at == visit.position).lower(),
            data_centre=at == visit.position,
        )
        spelling = el("small", "special" if token.special else data)
        is_obvious = token.bytes.isascii() and not token.special and at != visit.position
        is_left_out = is_obvious and len(shown) > MANY
        return el("div.spelled", chip, el("b", str(token.id)), None if is_left_out else spelling)

    groups = [g for g in whole_characters(visit.tokens) if g[-1] in shown or g[0] in shown]
    return el(
        f"div.characters.{'few' * (len(shown) <= 5)}.{'many' * (len(shown) > MANY)}",
        [
            el(
                "div.character",
                el("div", map(card, group)),
                (
                    el("bdi", visible(joined(visit.tokens[group.start : group.stop])))
                    if len(group) > 1
                    else None
                ),
            )
            for group in groups
        ],
    )


def _word(steps: Sequence[Merge]) -> Node:
    word = visible(joined(steps[-1].pieces))
    return w.named(word if len(word) <= 24 else f"{word[:23]}…")


def _merge_step(visit: Visit, steps: Sequence[Merge]) -> int:
    """A step belongs to one word, which the link names. Any other word is shown finished."""
    options, last = visit.options, len(steps) - 1
    word = ".".join(str(token.id) for token in steps[-1].pieces) if steps else ""
    if options.pop(MERGE_OF.name, word) != word or not steps:
        visit.drop(MERGE, PLAY)
    step = visit.read(MERGE.below(len(steps), last))
    if visit.has(MERGE):
        options[MERGE_OF.name] = word
    return step


def _merging(visit: Visit, steps: Sequence[Merge]) -> Node:
    upto, last = _merge_step(visit, steps), len(steps) - 1
    if not steps:
        why = (
            "This is a special token. The tokenizer finds it as a whole, before any merging."
            if visit.token.special
            else "This token was not built by a short series of merges, so there are none to show."
        )
        return w.panel(("No merges for ", w.named(visit.token)), w.say(why))
    if visit.read(PLAY) and upto < last:
        visit.next_step = (go(merge=upto + 1, play=1 if upto + 1 < last else None), 0.8)
    buttons = w.row(
        w.pill("▶ Replay", go(merge=0, play=1)),
        w.pill("‹ Earlier", go(merge=max(0, upto - 1), play=None)),
        w.pill("Merge ›", go(merge=min(last, upto + 1), play=None)),
    )
    return w.panel(
        ("How ", _word(steps), " is built"),
        w.note(
            "The tokenizer has a numbered list of rules. Each rule merges two neighbouring pieces. "
            "It applies the lowest-numbered rule that fits, until none fits."
        ),
        w.scrolling([_merge(step, i - upto) for i, step in enumerate(steps)], name="Merges"),
        buttons if last else None,
    )


def _merge(step: Merge, ahead: int) -> Node:
    pieces = [w.chip(t, "stream filled" * (i == step.at)) for i, t in enumerate(step.pieces)]
    return el(
        f"div.merge.{'ahead' * (ahead > 0)}",
        el("span.shape", "start" if step.rank is None else f"rule {step.rank:,}"),
        el("div.chips", pieces),
        data_centre=ahead == 0,
    )


def _compare(visit: Visit) -> Node:
    text = visit.ask(round_trip).text
    found = visit.ask(splits, text, tuple(dict.fromkeys([visit.run.model, *presets.TOKENIZERS])))
    counts = {presets.short_name(split.name): len(split.tokens) for split in found if split.tokens}
    counts |= {"whole words": len(text.split()), "characters": len(text)}
    texts = [f"{count:,}" for count in counts.values()]
    figure = ranked_bars(list(counts), list(counts.values()), texts, "pieces", "stream", most=26)
    return w.stack(
        w.say(
            "Each tokenizer learned its pieces from its own training text. A language that was rare"
            " in that text is cut into more tokens, so it takes the model longer to read and write."
        ),
        w.columns(
            "3fr 2fr",
            w.stack(map(_split, found)),
            w.chart(figure, "Pieces of the prompt under each tokenizer", height=220),
        ),
    )


def _split(split: Split) -> Node:
    name = presets.short_name(split.name)
    if split.needs_download:
        return w.row(w.heading(name), w.pill("Download its tokenizer", Go({}, allow=split.name)))
    if split.problem:
        return w.message(split.problem)
    aside = f"{plural(len(split.tokens), 'token')}, from a vocabulary of {split.vocab_size:,}"
    aside += f"; the first {SHOWN} are shown" * (len(split.tokens) > SHOWN)
    changed = w.note("With this text, ", _first_change(split.changes)) if split.changes else None
    return w.stack(w.heading(name, aside), w.chips(split.tokens[:SHOWN], "small"), changed)


def _search(visit: Visit) -> Node:
    typed = visit.read(FIND) or visit.token.text.strip() or "·"
    matches = visit.ask(search, typed)
    rows = [(token.id, token.label, token.bytes.hex(" ").upper()) for token in matches.tokens]
    shortest = f"; the {len(rows)} shortest are listed" * (matches.total > len(rows))
    return w.stack(
        w.row(controls.field(FIND, typed, width=260)),
        w.note(
            f"The search found {plural(matches.total, 'token')} with this text or id{shortest}."
        ),
        table(pd.DataFrame(rows, columns=["id", "token", "bytes"]), "vocabulary"),
    )


def _numbers(visit: Visit) -> Node:
    trip = visit.ask(round_trip)
    rows = [
        (i, t.label, t.id, t.bytes.hex(" ").upper(), t.special) for i, t in enumerate(visit.tokens)
    ]
    frame = pd.DataFrame(rows, columns=["position", "token", "id", "bytes", "special"])
    texts = [
        w.heading("The text that went in"),
        w.formula(trip.text),
        w.heading("The text that comes back from the ids"),
        w.formula(trip.decoded),
    ]
    return w.columns(
        "1fr 1fr", table(frame, "tokens"), w.scrolling(w.stack(texts), name="Round trip")
    )


PAGE = Page(
    "tokens",
    "Tokens",
    "What does the model actually read?",
    show,
    [
        Fold("compare", "The same text under other tokenizers", _compare),
        Fold("search", "Search the vocabulary", _search),
        Fold("numbers", "All tokens, and the way back to text", _numbers),
        code_fold("text.tokenizer:Tokenizer.encoding", "text.merges:merge_steps"),
    ],
    options=OPTIONS,
)
