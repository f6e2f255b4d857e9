"""What a screen says about its run: why it was refused, and how it differs from the usual."""

from collections.abc import Iterator, Sequence

from inference import Edits, InputError, Sampling
from inference.analyses.outline import Outline
from inference.base.errors import ConsentNeededError, ModelError
from ui.components import controls
from ui.components.placeholders import consent
from ui.components.widgets import message, pill
from ui.state import actions
from ui.state.actions import use_edits
from ui.state.borrowed_screen import is_borrowed
from ui.state.common_options import MISSING_PICTURE, RUN_FILE
from ui.state.demonstration import END, KEEP
from ui.state.edit_descriptions import described
from ui.state.page_visit import Page, Visit
from ui.state.presets import short_name
from viz.markup import Node, el, go

WITHOUT_PICTURES = actions.NEW_TEXT | go(pictures=None)


def refusal(visit: Visit, error: InputError, default: str, known: Outline | None) -> Node:
    """The cause, and the ways out that might apply."""
    run, ways = visit.run, []
    if isinstance(error, ModelError):
        ways.append(
            consent(error) if isinstance(error, ConsentNeededError) else pill("Try again", go())
        )
        if run.model != default:
            ways.append(pill(f"Use {short_name(default)}", actions.use_model(default)))
        return message(str(error), ways)
    if any(picture.is_missing for picture in run.pictures):
        ways += [
            controls.picture_upload(MISSING_PICTURE, "Open the picture"),
            controls.upload(RUN_FILE, "Open a run"),
        ]
        return message(str(error), ways, pill("Go on without it", WITHOUT_PICTURES))
    if run.pictures and not known:
        ways.append(pill("Remove the picture", WITHOUT_PICTURES))
    if known and run.sampling != Sampling():
        ways.append(pill("Reset the sampler", actions.use_settings(Sampling())))
    if run.draws:
        ways.append(pill("Drop the generated tokens", actions.rewind(run, 0)))
    if run.edits != Edits():
        ways.append(pill("Undo the edits", use_edits(Edits())))
    if run.window:
        ways.append(pill("Use the full window", go(window=None)))
    if run.tools:
        ways.append(pill("Drop the tools", go(tools=None)))
    if run.messages:
        ways.append(
            pill("Use the last message as raw text", actions.use_prompt(run.messages[-1].content))
        )
    return message(str(error), ways)


def banners(visit: Visit, known: Outline | None, page: Page) -> Iterator[Node]:
    if known and (device := known.device_asked_for) not in ("auto", known.info.device):
        yield _banner(
            f"--device {device} needs a GPU, but there is no {device.upper()} device, so the model"
            " runs on the CPU."
        )
    if known and known.device_fault:
        yield _banner(known.device_fault)
    if known and known.is_text_changed and page.path != "tokens":
        text = "The tokenizer dropped or changed some of this text before the model read it."
        yield _banner(text, pill("Show the change", go("tokens")))
    changes = described(visit.run.edits)
    if is_borrowed(visit, page):
        yield demo_banner(changes)
    elif changes:
        text = f"You have edited the model, and every page shows the result: {'; '.join(changes)}."
        yield _banner(text, pill("Restore it", use_edits(Edits())))


def demo_banner(changes: Sequence[str] = ()) -> Node:
    edits = f" ({'; '.join(changes)})" if changes else ""
    text = f"This is a demonstration{edits}. Your own run comes back when you move on."
    return _banner(text, pill("Keep this", KEEP), pill("Back to my run", END))


def _banner(text: str, *buttons: Node) -> Node:
    return el("div.message.edited", el("p", text, role="status"), buttons)
