"""Three models that are not causal decoders. Each opens on a recording, and runs on request."""

from collections.abc import Callable

from pages.beyond import speech, text
from pages.beyond.options import OPTIONS
from pages.beyond.parts import Shown
from ui.components import widgets as w
from ui.components.code_listing import code_fold
from ui.components.placeholders import part
from ui.state.page_visit import Page, Slide, View, Visit, show_view
from viz.markup import Node, el
from viz.markup import go as go


def _masked(visit: Visit) -> Slide:
    lede = (
        "An encoder has no causal mask, so each token also reads the tokens after it. It is trained"
        " to fill a blank, not to continue a text."
    )
    return _slide(visit, lede, text.sentence_field(visit), text.masked)


def _translating(visit: Visit) -> Slide:
    lede = (
        "An encoder reads the input once. Then a decoder writes the output, and reads the encoder's"
        " vectors through cross-attention."
    )
    return _slide(visit, lede, text.request_field(visit), text.translating)


def _listening(visit: Visit) -> Slide:
    lede = (
        "An encoder can read a sound too. The decoder then uses cross-attention to find the moment"
        " at which each word was spoken."
    )
    speech.SOUND.take(visit)
    return _slide(visit, lede, speech.SOUND.chooser(visit), speech.listening)


def _slide(visit: Visit, lede: str, inputs: Node, build: Callable[[Visit], Shown]) -> Slide:
    shown = Shown(w.stack(), w.say(), {})

    def picture(_: Visit) -> Node:
        nonlocal shown
        shown = build(visit)
        return shown.picture

    body = part(visit, picture)  # while it waits or asks for a download, the controls stay
    whole = el("div.stack.beyond", el("div.inputs", inputs, shown.pickers), body)
    return Slide(lede, whole, shown.finding, shown.tries, facts=shown.facts)


PAGE = Page(
    "beyond",
    "Beyond",
    "What else can a transformer be?",
    show_view,
    [
        code_fold(
            "analyses.beyond:fill_blank", "analyses.beyond:translate", "analyses.beyond:listen"
        )
    ],
    options=OPTIONS,
    uses_run=False,
    views=[
        View("masked", "Fill a blank: DistilBERT", _masked),
        View("translate", "Text to text: Flan-T5", _translating),
        View("speech", "Speech to text: Whisper", _listening),
    ],
)
