"""A sound as a grid of ids, and what each codebook adds to one frame."""

import numpy as np
import pandas as pd

from inference import Run
from inference.analyses.recordings import recorded
from inference.analyses.sound_tokens import KEPT, LONGEST, RATE, Coded, tokenize_sound
from pages.multimodal import sound_figures as charts
from pages.multimodal.options import CLIP, FRAME, SOUND_FILE, WORDS
from ui.components import controls
from ui.components import widgets as w
from ui.components.placeholders import part
from ui.components.sound_input import SoundInput, uploaded_sound
from ui.components.tables import table
from ui.state.page_visit import Slide, Visit
from viz.markup import Child, Node, el
from viz.numbers import digits, plural

LISTED = 8  # codebooks whose ids are written out
CREDIT = "Mimi, by Kyutai (CC BY 4.0)."
SOUND = SoundInput(SOUND_FILE, RATE, LONGEST, resets=(FRAME.name, WORDS.name))


def coded(visit: Visit) -> Coded:
    data = uploaded_sound(visit)
    return recorded(Coded) if data is None else visit.ask_about(Run(), tokenize_sound, data)


def unready(visit: Visit, lede: str) -> Slide | None:
    """While it waits, asks for a download or is refused, the controls stay."""
    ready = el("div")

    def attempt(_: Visit) -> Node:
        coded(visit)
        return ready

    if (body := part(visit, attempt)) is ready:
        return None
    return Slide(lede, framed(visit, body), w.say("This sound has no ids yet."), [])


def framed(visit: Visit, *parts: Child) -> Node:
    origin = w.note(f"Computed now by {CREDIT}")
    if not visit.has(CLIP):
        origin = w.note(w.strong("Recorded"), f" from {CREDIT} The voice is synthetic.")
    return el("div.stack.multimodal", el("div.origin", SOUND.chooser(visit), origin), parts)


def frame_of(visit: Visit, found: Coded) -> int:
    """It opens on the loudest frame."""
    count, loudness = found.ids.shape[1], found.envelope[1]
    loudest = int(loudness.argmax() / len(loudness) * found.seconds * found.frame_rate)
    return visit.read(FRAME.below(count, min(loudest, count - 1)))


def grid_of_ids(visit: Visit) -> Slide:
    lede = (
        "To speak, a model must choose from a fixed list, as it does with text. An audio codec"
        " makes that possible: it turns a sound into ids, and back."
    )
    if waiting := unready(visit, lede):
        return waiting
    found = coded(visit)
    frame, (n_codebooks, n_frames) = frame_of(visit, found), found.ids.shape
    picture = w.stack(
        w.chart(charts.waveform(found), "The waveform", height=46),
        w.chart(charts.spectrogram(found), "The spectrogram", height=56),
        w.chart(charts.id_grid(found, frame), "The ids, by codebook and frame", "frame"),
    )
    players = [
        _player(plural(count, "codebook"), sound)
        for count, sound in zip(found.counts, found.decoded, strict=True)
    ]
    ids = [el("span.chip.small", str(x)) for x in found.ids[:LISTED, frame].tolist()]
    side = w.stack(
        w.heading("Listen", "to the decoded ids"),
        el("div.players", players, _player("The original", found.original)),
        w.heading(f"Frame {frame}", f"its first {len(ids)} ids"),
        el("div.chips", ids),
        w.note("In the grid, a larger id is darker. Click a column to choose another frame."),
    )
    facts = {
        "frame_ms": f"{1000 / found.frame_rate:g}",
        "codebooks": str(n_codebooks),
        "entries": f"{found.codebook_size:,}",
    }
    return Slide(
        lede,
        framed(visit, w.columns("1fr 250px", w.target("grid", picture), side)),
        w.say(
            f"These {found.seconds:.1f} seconds are {round(found.seconds * RATE):,} samples. Mimi"
            f" turns them into {plural(n_frames, 'frame')} of {n_codebooks} ids, or ",
            w.strong(f"{found.ids.size:,} tokens", "value"),
            ".",
        ),
        [],
        facts,
    )


def one_frame(visit: Visit) -> Slide:
    lede = (
        "One id cannot describe a frame exactly. What it misses is the residual, and the next"
        " codebook describes that. This is residual vector quantization."
    )
    if waiting := unready(visit, lede):
        return waiting
    found = coded(visit)
    frame, first = frame_of(visit, found), found.n_semantic
    residuals, lengths = found.residuals[:, frame].astype(float), found.lengths[:, frame]
    reach = float(np.abs(residuals).max()) or 1.0
    strips = [
        w.vector("The frame" if n == first else f"After no. {n}", values, "value", reach)
        for n, values in zip(found.counts, residuals, strict=True)
    ]
    shown = f"the first {min(KEPT, found.width)} of {found.width} numbers"
    left = w.stack(w.heading("What is left to describe", shown), strips)
    right = w.stack(
        controls.slider(FRAME, frame, (0, max(1, found.ids.shape[1] - 1), 1)),
        w.chart(charts.shrinking(found, frame), "The length of the residual after each codebook"),
    )
    apart = w.note(
        "Codebook 1 stands apart: it was trained to capture what is said. The chain of residuals,"
        " which captures how it sounds, begins with codebook 2."
    )
    return Slide(
        lede,
        framed(visit, w.columns("1fr 1fr", left, right), apart),
        w.say(
            f"The vector of frame {frame} has length {digits(lengths[0], 3)}. After codebook"
            f" {len(found.ids)}, the residual has length {digits(lengths[-1], 3)}, which is ",
            w.strong(f"{lengths[-1] / max(lengths[0], 1e-9):.0%}", "value"),
            " of that.",
        ),
        [],
    )


def id_table(visit: Visit) -> Node:
    ids = coded(visit).ids
    columns = {f"codebook {at + 1}": row for at, row in enumerate(ids)}
    return table(pd.DataFrame({"frame": range(ids.shape[1]), **columns}), "sound ids")


def _player(text: str, sound: str) -> Node:
    return el("button.pill.play", text, data_do="play", data_sound=sound)
