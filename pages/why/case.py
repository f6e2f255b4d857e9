"""What the views explain: the visitor's text or an example, and the answer that was expected."""

from dataclasses import dataclass

from inference import InputError, Run
from inference.analyses.causes import Standing
from inference.analyses.expected import Answers, answers, first_mistake
from pages.why.mistakes import MISTAKES, Mistake
from pages.why.options import EXAMPLE, EXPECT, OWN_TEXT, PINNED
from ui.components import widgets as w
from ui.components.worked_examples import example_visit, has_default_text
from ui.state import actions
from ui.state.common_options import TOKEN
from ui.state.own_property import own_property
from ui.state.page_visit import Facts, Visit
from viz.markup import Child, Go, Node, go
from viz.numbers import percent


@dataclass
class Case:
    visit: Visit  # on the text that is explained
    own: Visit
    example: str  # its name, if the expected answer is an example's

    @property
    def mistake(self) -> Mistake | None:
        return MISTAKES.get(self.example)

    @property
    def expected(self) -> str:
        return self.mistake.right if self.mistake else self.own.read(EXPECT)

    @own_property
    def found(self) -> Answers:
        try:
            return self.visit.ask(answers, self.visit.position, self.expected)
        except InputError as error:
            if self.mistake or not self.expected or type(error) is not InputError:
                raise
            self.own.refuse(EXPECT.name, str(error))
            return self.found

    @property
    def names(self) -> tuple[Node, Node]:
        """The expected token and its rival, where the answers differ."""
        expected, rival = self.found.at_fork
        return w.named(expected.token, "expected"), w.named(rival.token, "generated")

    @property
    def adopt(self) -> Go:
        """Makes the text on screen the run's, if it is not."""
        return go() if self.visit is self.own else actions.use_prompt(self.visit.run.prompt)

    @property
    def note(self) -> Node | None:
        return None if self.visit is self.own else example_note(self.visit.run.prompt)

    @property
    def facts(self) -> Facts:
        return dict(zip(("expected", "rival"), self.names, strict=True))

    def changes(self, before: Standing, after: Standing) -> Child:
        """How the probabilities of the two tokens move."""
        expected, rival = self.names
        return (
            (rival, f" goes from {percent(before.rival.probability)} to "),
            (w.strong(percent(after.rival.probability)), ", and "),
            (expected, f" from {percent(before.expected.probability)} to "),
            (w.strong(percent(after.expected.probability)), "."),
        )


def case_of(own: Visit) -> Case:
    name = own.read(EXAMPLE)
    if opens_on_example(own) and not (own.has(EXPECT) or own.has(PINNED)):
        name = wrong_answer(own)
    if name in MISTAKES and (own.run.prompt != MISTAKES[name].prompt or own.run.messages):
        return Case(example_visit(own, MISTAKES[name].prompt), own, name)
    if not own.has(TOKEN):  # an answer starts after the prompt, also when it has been generated
        own.position = own.outline.n_prompt - 1
    return Case(own, own, name if name in MISTAKES else "")


def opens_on_example(visit: Visit) -> bool:
    return has_default_text(visit) and not visit.read(EXAMPLE)


def wrong_answer(visit: Visit) -> str:
    """The name of an example that this model gets wrong."""
    questions = tuple((each.prompt, each.right) for each in MISTAKES.values())
    return list(MISTAKES)[visit.ask_about(Run(visit.run.model), first_mistake, questions)]


def example_note(prompt: str) -> Node:
    return w.example_note(f"Example: “{prompt} …”", go(example=OWN_TEXT), "Show my prompt")
