"""Sound files, as different programs write them."""

import io
import wave

import av
import numpy as np


def sine(seconds, rate):
    return 0.5 * np.sin(2 * np.pi * 440 * np.arange(int(seconds * rate)) / rate)


def wav(samples, rate, channels=1):
    """By the standard library, so that the decoder is not tested only against its own encoder."""
    file = io.BytesIO()
    with wave.open(file, "wb") as out:
        out.setparams((channels, 2, rate, 0, "NONE", ""))
        out.writeframes((np.repeat(samples, channels) * 32767).astype("<i2").tobytes())
    return file.getvalue()


class Pipe:
    """An encoder cannot go back in it to write the length into the header."""

    def __init__(self, file):
        self.write = file.write


def encoded(samples, container, codec, streamed=False, **options):
    """In stereo at 48 kHz."""
    file = io.BytesIO()
    with av.open(Pipe(file) if streamed else file, "w", format=container) as out:
        stream = out.add_stream(codec, 48_000, options, layout="stereo")
        frame = av.AudioFrame.from_ndarray(np.tile(samples.astype("f4"), (2, 1)), "fltp", "stereo")
        frame.sample_rate = 48_000
        out.mux([*stream.encode(frame), *stream.encode(None)])
    return file.getvalue()
