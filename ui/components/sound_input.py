"""How a sound gets to a page. The server keeps it, and the link holds only its name."""

import hashlib
from dataclasses import dataclass, replace

from inference import InputError
from inference.beyond.sound import FORMATS, read_sound, write_sound
from ui.components import controls
from ui.components import widgets as w
from ui.state.options import File, Text
from ui.state.page_visit import Visit
from ui.state.uploads import uploaded_bytes
from viz.markup import Go, Node, el

CLIP = Text("clip", "The uploaded sound", lasting=True)
ACCEPTED = "audio/*,.m4a,.mp4,.webm"  # a browser takes the last two for videos


@dataclass(frozen=True)
class SoundInput:
    file: File
    rate: int
    longest: int  # seconds
    resets: tuple[str, ...] = ()  # options that point into the sound

    def take(self, visit: Visit) -> None:
        """Keep the file that was just chosen. One that cannot be used leaves the present sound."""
        if (text := visit.take(self.file)) is None:
            return
        try:
            samples = read_sound(uploaded_bytes(text), self.rate, self.longest)
        except InputError as error:
            visit.notices.append(str(error))
            return
        data = write_sound(samples, self.rate, "flac")
        name = f"sound-{hashlib.sha256(data).hexdigest()[:20]}"
        visit.uploads.put(name, data)
        for option in self.resets if visit.read(CLIP) != name else ():
            visit.options.pop(option, None)
        visit.options[CLIP.name] = name

    def chooser(self, visit: Visit) -> Node:
        to_sample = Go(dict.fromkeys((CLIP.name, *self.resets)))
        upload = controls.media_upload(self.file, "Open a sound", ACCEPTED)
        record = el(
            "button.pill.record",
            el("span", "Record"),
            el("span", "Stop recording"),
            data_do="record",
            data_name=self.file.name,
            data_seconds=self.longest,
        )
        return w.row(
            w.pill("Sample", to_sample, not visit.has(CLIP)),
            replace(upload, attributes=upload.attributes | {"title": f"{FORMATS}, up to 16 MB"}),
            record,
            w.note(f"Up to {self.longest} seconds."),
        )


def uploaded_sound(visit: Visit) -> bytes | None:
    """None stands for the sample."""
    if not visit.has(CLIP):
        return None
    name = visit.read(CLIP)
    if not name.startswith("sound-") or not (data := visit.uploads.get(name)):
        raise InputError(
            "This link names a sound that someone uploaded, and a link cannot carry it. Open the"
            " same sound here, or use the sample."
        )
    return data
