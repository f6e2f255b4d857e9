"""Which words of the text matter: take each away, and run the model again."""

from collections.abc import Sequence
from dataclasses import dataclass

from inference import InputError
from inference.analyses.causes import Standing, passages_of, standing, without_words, words_of
from inference.text.token import joined
from pages.why.case import Case, case_of
from pages.why.figures import side_of, tug_of_war
from pages.why.options import CHANGE, REPLACEMENT, WORD
from ui.components import controls
from ui.components import widgets as w
from ui.components.worked_examples import figures_table
from ui.state.page_visit import Slide, Visit
from viz.markup import Child, Node, el, go
from viz.numbers import fixed, percent

STRONGEST = 6
LEDE = (
    "Take one word away and run the model again. This shows what the choice depends on, but not"
    " why, and a missing word can also just break the grammar."
)


@dataclass(frozen=True)
class Trial:
    """The text without one word or passage."""

    span: range
    text: str
    without: Standing
    push: float  # how far that word moves the lead towards the expected token

    @property
    def colour(self) -> str:
        return side_of(self.push)


def show(own: Visit) -> Slide:
    case = case_of(own)
    visit, (expected, rival) = case.visit, case.names
    words = words_of(visit.tokens[: visit.position + 1])
    whole = visit.ask(standing, case.found.fork)
    if not words:
        nothing = "The text up to the selected token has no words"
        facts = {**case.facts, "word_finding": f"{nothing}."}
        return Slide(
            LEDE, w.target("words", w.note(f"{nothing}.")), w.say(f"{nothing}."), [], facts
        )
    # The model needs at least one token, so a text of one word can only have it replaced.
    is_all = len(words[0]) == visit.position + 1 + len(case.found.fork.shared)
    change = CHANGE.among(["replace"]) if is_all else CHANGE
    way = "replace" if is_all else own.read(CHANGE)
    replacement = own.read(REPLACEMENT).strip() if way == "replace" else ""
    passages = passages_of(words)
    spans = [range(each[0].start, each[-1].stop) for each in passages]
    try:
        trials = _trials(case, spans, replacement, whole)
    except InputError as error:
        if not (replacement and own.has(REPLACEMENT)):
            raise
        own.refuse(REPLACEMENT.name, str(error))
        return show(own)
    strongest = max(range(len(trials)), key=lambda i: abs(trials[i].push))
    at = own.read(WORD.below(len(trials), strongest))
    is_long, chosen, bars = len(passages) < len(words), trials[at], trials
    if is_long and own.has(WORD):
        bars = _trials(case, passages[at], replacement, whole)
        chosen = max(bars, key=lambda each: abs(each.push))
    aside = "a long text is tested in passages: click one to test its words" if is_long else None
    top = el(
        "div.why-bar",
        w.heading(("Each word pushes towards ", rival, " or ", expected), aside),
        w.row(
            controls.pills(change, way),
            controls.field(REPLACEMENT, replacement) if replacement else None,
        ),
    )
    picture = w.stack(
        top,
        w.target("words", _text(visit, trials, at)),
        w.columns("1fr 1fr", _strongest(bars, bars is trials), _detail(case, whole, chosen, way)),
        case.note,
    )
    name = w.named(f"“{_short(chosen.text)}”" if " " in chosen.text else _short(chosen.text))
    finding: Child = (
        (f"With “{_short(replacement)}” in place of " if replacement else "Without ", name, ", "),
        case.changes(whole, chosen.without),
    )
    facts = {**case.facts, "word_finding": el("span", finding)}
    return Slide(LEDE, picture, w.say(finding), [], facts)


def _trials(case: Case, spans: Sequence[range], replacement: str, whole: Standing) -> list[Trial]:
    found = case.visit.ask(without_words, case.found.fork, tuple(spans), replacement)
    texts = (joined(case.visit.tokens[span.start : span.stop]).strip() for span in spans)
    return [
        Trial(span, text, without, whole.lead - without.lead)
        for span, text, without in zip(spans, texts, found, strict=True)
    ]


def _short(text: str) -> str:
    return text if len(text) <= 30 else text[:29] + "…"


def _text(visit: Visit, trials: Sequence[Trial], chosen: int) -> Node:
    reach = max(abs(trial.push) for trial in trials) or 1.0
    words = [
        el(
            f"button.chip.shaded.{trial.colour}",
            el("bdi", " ".join(trial.text.split())),
            go=go(word=at),
            style=f"--share:{abs(trial.push) / reach:.3f}",
            title=f"moves the lead by {fixed(trial.push, 2)}",
            aria_pressed=str(at == chosen).lower(),
            data_centre=at == chosen,
        )
        for at, trial in enumerate(trials)
    ]
    size = "few" * (visit.position < 24)
    return el(f"div.why-words.{size}", w.scrolling(el("div.chips", words), name="The text"))


def _strongest(trials: Sequence[Trial], is_clickable: bool) -> Node:
    order = sorted(range(len(trials)), key=lambda i: -abs(trials[i].push))[:STRONGEST]
    figure = tug_of_war(
        [" ".join(trials[i].text.split()) for i in order],
        [trials[i].push for i in order],
        "push on the difference of the two logits",
        order,
    )
    return w.chart(figure, "The words that matter most", *["word"] * is_clickable)


def _detail(case: Case, whole: Standing, trial: Trial, way: str) -> Node:
    def column(found: Standing) -> list[Child]:
        chances = (percent(each.probability) for each in (found.rival, found.expected))
        return [*chances, w.named(found.best.token)]

    names: list[Child] = [case.names[1], case.names[0], "Top token"]
    changed = "Replaced" if way == "replace" else "Removed"
    table = figures_table(
        ["Next token", "Whole text", changed],
        zip(names, column(whole), column(trial.without), strict=True),
    )
    return w.panel(el("bdi", f"“{_short(trial.text)}”"), el("div.sideways", table, tabindex=0))
