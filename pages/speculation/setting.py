"""Who guesses, how far, and on which text: what every view of the speculation page starts from."""

from dataclasses import dataclass, replace

from inference import InputError, Run
from inference.analyses.speculation import Guessed, History, Pass, history
from inference.run import DEFAULT_PROMPT
from inference.session.speculating import LOOKUP
from pages.speculation.options import DRAFT, LENGTH, PASS_COUNT, TEXT
from ui.components import widgets as w
from ui.state import actions
from ui.state.page_visit import Visit
from ui.state.presets import short_name
from viz.markup import Node, go

EXAMPLES = {
    "wins": (
        "On Monday, Anna took the early train to work and read a book. On Tuesday, Anna took the"
        " early train to work and read a newspaper. On Wednesday, Anna"
    ),
    "loses": "Count: one, two, three, four, five,",
}


@dataclass(frozen=True)
class Setting:
    run: Run
    text: str  # "own", or the name of an example
    drafter: str
    length: int
    history: History
    stands_in: bool = False  # nobody asked for this example: the visitor's text gave no guess

    @property
    def drafter_name(self) -> str:
        return "prompt lookup" if self.drafter == LOOKUP else short_name(self.drafter)

    @property
    def checked(self) -> list[tuple[int, int]]:
        """Each guess that the target checked: its pass, and its place in that pass."""
        return [(at, i) for at, one in enumerate(self.history.passes) for i in range(one.n_checked)]

    def guess(self, number: int) -> tuple[Pass, Guessed]:
        at, place = self.checked[number]
        return self.history.passes[at], self.history.passes[at].guesses[place]


def setting(visit: Visit) -> Setting:
    """Without a choice, an example stands in for a text in which lookup finds nothing to copy."""
    drafter = visit.read(DRAFT).strip() or LOOKUP
    length = visit.read(LENGTH)
    count = visit.read(PASS_COUNT)

    def on(text: str) -> Setting:
        run = visit.run.rewound(0) if visit.outline.stop_reason else visit.run
        if text != "own":
            run = replace(run.with_prompt(EXAMPLES[text]), max_new_tokens=None, stop_strings=())
        return Setting(
            run, text, drafter, length, visit.ask_about(run, history, drafter, length, count)
        )

    stands_in = False
    if not (text := visit.read(TEXT)):
        is_untouched = visit.run.prompt == DEFAULT_PROMPT and not (
            visit.run.messages or visit.run.draws
        )
        stands_in = not (is_untouched and drafter == LOOKUP)
        if stands_in and (own := on("own")).checked:
            return own
    found = on(text or "wins")
    if not found.history.passes:
        raise InputError("This run's limits leave no room for a new token, so nothing is guessed.")
    return replace(found, stands_in=stands_in)


def which_text(visit: Visit, it: Setting) -> Node | None:
    if it.text == "own":
        restarted = "Your run has stopped, so this starts again from its prompt."
        return w.note(restarted) if it.run != visit.run else None
    adopt = actions.use_run(it.run) | go(text=None)
    label = "An example that repeats itself" if it.text == "wins" else "An example: counting"
    own = w.pill("Show my text", go(text="own", guess=None))
    if it.stands_in:
        drafter = "Prompt lookup" if it.drafter == LOOKUP else it.drafter_name
        return w.row(w.note(f"{drafter} makes no guess on your text, so this is an example."), own)
    return w.row(w.example_note(label, adopt), own)
