"""Speculative decoding: several tokens from one pass."""

from dataclasses import replace

from inference import DEFAULT_MODEL, InputError
from inference.base.errors import ConsentNeededError
from inference.session.speculating import LOOKUP
from pages.speculation.options import DRAFT, OPTIONS, TEXT
from pages.speculation.passes import pass_by_pass
from pages.speculation.same_output import same_output
from pages.speculation.speed import speed
from pages.speculation.verdict import every_guess
from ui.components import controls
from ui.components import widgets as w
from ui.components.code_listing import code_fold
from ui.components.placeholders import consent
from ui.state import actions
from ui.state.page_visit import Fold, Page, Slide, View, Visit, show_view
from ui.state.presets import LARGER, short_name
from viz.markup import Node, el, go

AFRESH = go(guess=None, shown=None, passes=None)


def show(visit: Visit) -> Slide:
    drafter = visit.read(DRAFT) or LOOKUP
    try:
        slide = show_view(visit)
    except InputError as error:
        if drafter == LOOKUP:
            raise
        return _refused(error)
    loses = visit.read(TEXT) == "loses"
    tries = [
        *slide.tries,
        w.pill(
            "A text that misleads lookup",
            AFRESH | go(text=None if loses else "loses"),
            loses,
            "key",
        )
        if loses or drafter == LOOKUP
        else None,
        _other_drafter(visit, drafter),
    ]
    return replace(slide, tries=tries)


def _refused(error: InputError) -> Slide:
    """The drafter is no part of the run, so the way back from a bad one has to be here."""
    agree = consent(error) if isinstance(error, ConsentNeededError) else None
    return Slide(
        "A second model can guess for this one, if it has the same vocabulary.",
        w.message(str(error), agree, w.pill("Draft by prompt lookup", go(draft=None))),
        w.say("Nothing has been guessed yet."),
        [w.unfold("Choose another drafter", "drafter")],
    )


def _other_drafter(visit: Visit, drafter: str) -> Node | None:
    if drafter != LOOKUP:
        return w.pill("Draft by prompt lookup", AFRESH | go(draft=None))
    if not (visit.may_open(LARGER) and visit.may_open(DEFAULT_MODEL)):
        return None
    pair = AFRESH | go(draft=DEFAULT_MODEL, text=None)
    if visit.run.model != LARGER:
        pair = actions.use_model(LARGER) | pair
    return w.pill("Let SmolLM2-135M draft for 360M", pair)


def _drafter(visit: Visit) -> Node:
    name = controls.field(DRAFT, visit.read(DRAFT), "lookup, or a model", 420, AFRESH)
    return w.stack(
        w.say(
            "Prompt lookup needs no second model and takes almost no time, but it can only repeat"
            " the text. It wins on editing, summaries and code. A small model can guess new text"
            f" too, but it must have the same vocabulary as {short_name(visit.run.model)}, and each"
            " guess costs one pass of it."
        ),
        w.say(
            "SmolLM2-135M has 0.37 times as many parameters as SmolLM2-360M, so that pair gains"
            " little or nothing. A useful drafter is many times smaller than its target."
        ),
        el("div.inline.consent", name),
    )


PAGE = Page(
    "speculation",
    "Speculation",
    "Can one pass make several tokens?",
    show,
    [
        Fold("numbers", "The rule, and every guess", every_guess),
        Fold("drafter", "Which drafter?", _drafter),
        code_fold(
            "decoding.speculation:speculate",
            "decoding.speculation:Check",
            "decoding.speculation:leftover",
            "decoding.drafters:look_up",
            "decoding.decoder:Decoder.roll_back",
        ),
    ],
    options=OPTIONS,
    views=[
        View("passes", "The passes", pass_by_pass),
        View("speed", "The speed-up", speed, is_slow=True),
        View("same", "Draw 1,000 times", same_output),
    ],
)
