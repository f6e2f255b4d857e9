"""An encoder that reads a sound, and a decoder that writes its words."""

import numpy as np

from inference import Run
from inference.analyses import beyond
from inference.analyses.recordings import recorded
from inference.beyond.sound import LONGEST, RATE
from pages.beyond.options import SOUND_FILE
from pages.beyond.parts import Shown, origin, paged
from ui.components import widgets as w
from ui.components.sound_input import SoundInput, uploaded_sound
from ui.state.page_visit import Visit
from viz.charts import dense_grid
from viz.markup import Node, el
from viz.theme import axis, label_axis, literal

STEP = 1 / beyond.FRAMES_PER_SECOND
SOUND = SoundInput(SOUND_FILE, RATE, LONGEST)


def listening(visit: Visit) -> Shown:
    sound = uploaded_sound(visit)
    found = (
        recorded(beyond.Heard) if sound is None else visit.ask_about(Run(), beyond.listen, sound)
    )
    rows, paging = paged(visit, len(found.outputs), 0)
    row = rows[len(rows) // 2]
    word, peak = (
        w.named(found.outputs[row], "query"),
        f"{found.weights[row].argmax() * STEP:.2f}\u00a0s",
    )
    words = el("p", w.strong("Whisper hears: ", "generated"), el("bdi", found.text))
    finding = w.say(
        "To write ",
        word,
        ", Whisper attends most to the sound at ",
        w.strong(peak, "attention"),
        ".",
    )
    cut = f"The text is not finished: it stopped at the limit of {beyond.MOST_HEARD} tokens."
    invitation = "The voice is synthetic. Open a sound to download the model and run it."
    picture = w.stack(
        el("div.exchange", w.scrolling(words, name="The transcript")),
        w.target("sound", w.stack(_charts(found, rows))),
        w.row(
            origin("Whisper tiny", sound is None, invitation),
            None if found.finished else w.note(cut),
        ),
    )
    facts = {"word": word, "peak": peak, "frames": f"{found.weights.shape[1]:,}"}
    return Shown(picture, finding, facts, tries=paging)


def _charts(found: beyond.Heard, rows: range) -> list[Node]:
    """The spectrogram above the attention, on one axis of time."""
    time = axis("seconds", range=[0, found.weights.shape[1] * STEP], automargin=False)
    loudness = (found.spectrum - found.spectrum.min()) / max(np.ptp(found.spectrum), 1e-9)
    pitch = axis("pitch", showticklabels=False)
    spectrum = dense_grid(
        loudness, time | {"visible": False}, pitch, "key", dx=STEP / 2, showscale=False
    )
    spectrum.layout.yaxis.autorange = True
    words = label_axis([literal(found.outputs[at], 10) for at in rows], size=13)
    shown = found.weights[rows]
    weights = dense_grid(
        shown, time, words, "attention", dx=STEP, zmax=float(shown.max()), showscale=False
    )
    spectrum.layout.margin = {"l": 90, "r": 8, "t": 0, "b": 0}
    weights.layout.margin = {"l": 90, "r": 8, "t": 0, "b": 44}
    return [
        w.chart(spectrum, "The sound's spectrogram", height=84),
        w.chart(weights, "Attention from each word to the frames of the sound"),
    ]
