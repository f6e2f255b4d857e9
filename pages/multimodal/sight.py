"""Whose picture the page shows: the run's own if it has one, else a recorded example."""

from dataclasses import dataclass, replace
from functools import cache, lru_cache

from inference import Run
from inference.analyses import pictures
from inference.analyses.recorded_sight import EXAMPLE, RecordedSight
from inference.analyses.recordings import recorded
from inference.loading.hub import download_key
from inference.pictures.tiles import FORMATS, MAX_PIXELS, TILE, data_address, tile
from inference.run import VISION_MODEL
from inference.run.pictures import BUILT_IN, Picture
from pages.multimodal.options import PICTURE_FILE, QUESTION, WHICH
from ui.components import controls
from ui.components import widgets as w
from ui.state import actions
from ui.state.demonstration import KEEP, demo
from ui.state.page_visit import RedirectError, Visit
from ui.state.pictures import take_picture
from ui.state.presets import short_name
from viz.markup import Child, Go, Node, el, go

LIMITS = f"{FORMATS}, up to 16 MB and {MAX_PIXELS // 10**6} million pixels"


@dataclass(frozen=True)
class Sight:
    visit: Visit
    run: Run
    which: int  # of the run's pictures
    recording: RecordedSight | None

    @property
    def picture(self) -> Picture:
        return self.run.pictures[self.which]

    @property
    def model(self) -> str:
        return short_name(self.run.model)

    def framed(self, *parts: Child) -> Node:
        return el("div.stack.multimodal", self._origin(), parts)

    def exchange(self) -> Node:
        """The last question, and the answer to it."""
        visit, question = self.visit, el("bdi", _question(self.run))
        text = self.recording.answers[0] if self.recording else visit.outline.output.strip()
        answer: list[Child] = [el("bdi", text)]
        if not (self.recording or visit.outline.stop_reason or "until" in visit.options):
            label = "Continue" if self.run.draws else "Let it answer"
            answer.append(w.pill(label, actions.generate(self.run, pictures.REPLY)))
        asked = (el("b", "Question: "), question) if self.recording else None
        words = el("p", asked, w.strong("Answer: ", "generated"), answer)
        return el("div.exchange", w.scrolling(words, name="The answer"))

    def _origin(self) -> Node:
        visit, label = self.visit, f" from {self.model.removesuffix('-Instruct')}."
        if not self.recording:
            question = controls.field(QUESTION, _question(self.run))
            count = range(len(self.run.pictures) * (len(self.run.pictures) > 1))
            others = [w.pill(f"No. {i + 1}", go(which=i), i == self.which) for i in count]
            return el("div.origin", _chooser(visit), question, others)
        note = w.note(w.strong("Recorded"), label)
        if visit.outline.reads_pictures:
            run = w.pill("Run it", demo(_asking(visit, self.picture)))
        elif visit.may_open(VISION_MODEL):
            agree = Go({}, allow=download_key(VISION_MODEL))
            run = w.pill("Run it (520 MB download)", demo(_asking(visit, self.picture)) | agree)
        else:
            return el("div.origin", note, w.note("This server does not have that model."))
        return el("div.origin", _chooser(visit), w.row(note, run))


def sight_of(visit: Visit) -> Sight:
    if visit.run.pictures:
        return Sight(visit, visit.run, visit.read(WHICH.below(len(visit.run.pictures))), None)
    return Sight(visit, EXAMPLE, 0, recorded(RecordedSight))


def apply_choices(visit: Visit) -> None:
    """An upload or a new question becomes the run, so that every page shows it."""
    if picture := take_picture(visit, PICTURE_FILE):
        raise RedirectError(_asking(visit, picture) | KEEP)
    if (question := (visit.take(QUESTION) or "").strip()) and visit.run.pictures:
        messages = pictures.asking(visit.run.model, visit.run.pictures[0], question).messages
        raise RedirectError(actions.use_messages(messages) | go(until=pictures.REPLY) | KEEP)


def shown(picture: Picture, alt: str) -> Node:
    return el("img", src=_address(picture), alt=alt)


def _asking(visit: Visit, picture: Picture) -> Go:
    if visit.outline.reads_pictures:
        edits = replace(visit.run.edits, patch=None)
        change = actions.use_run(replace(pictures.asking(visit.run.model, picture), edits=edits))
    else:
        change = actions.use_run(pictures.asking(VISION_MODEL, picture)) | go(layer=None, head=None)
    return change | go(until=pictures.REPLY)


def _chooser(visit: Visit) -> Node:
    own = [picture.name for picture in visit.run.pictures]
    buttons = [
        el(
            "button.choice",
            el("img", src=_icon(name), alt=f"The picture “{name}”"),
            go=demo(_asking(visit, Picture(name))),
            aria_pressed=str(name in own).lower(),
        )
        for name in BUILT_IN
    ]
    upload = controls.picture_upload(PICTURE_FILE, "Open a picture")
    return el(
        "div.inline", buttons, replace(upload, attributes=upload.attributes | {"title": LIMITS})
    )


def _question(run: Run) -> str:
    return next(
        (each.content for each in reversed(run.messages) if each.role == "user"), run.prompt
    )


@lru_cache(32)
def _address(picture: Picture) -> str:
    return data_address(tile(picture), TILE)


@cache
def _icon(name: str) -> str:
    return data_address(tile(Picture(name)), 64)
