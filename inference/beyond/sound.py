"""A sound file as the samples that a model expects, and samples as a file."""

import base64
import io
from pathlib import Path
from typing import Literal

import numpy as np

from inference.base.arrays import Array
from inference.base.errors import InputError
from inference.base.limits import check_media_size

RATE = 16_000
SHORTEST, LONGEST = 0.1, 30  # seconds
PADDING = 0.15  # seconds of silence that an encoder may add, to fill its first and last frames
MOST_SAMPLES = 8 * 192_000  # per second, over all channels
SAMPLE = Path(__file__).with_name("sample.flac")  # a synthetic voice, made with eSpeak NG
FORMATS = "WAV, FLAC, Ogg, MP3, M4A or WebM"
# FFmpeg also reads playlists, which would make it open the files and addresses that they name.
_CONTAINERS = "wav,w64,aiff,caf,flac,ogg,mp3,aac,amr,mov,matroska"


def read_sound(data: bytes, rate: int = RATE, longest: float = LONGEST) -> Array:
    """One channel at this rate."""
    check_media_size(len(data), "The sound")
    samples, own_rate = _decode(data, longest)
    if len(samples) < SHORTEST * own_rate:
        raise _bad_duration(f"{len(samples) / own_rate:.2f}", longest)
    if not np.isfinite(samples).all():
        raise InputError("The sound is damaged: it holds samples that are not numbers.")
    count = round(len(samples) * rate / own_rate)
    resampled: Array = np.fft.irfft(np.fft.rfft(samples), count) * count / len(samples)
    return resampled.astype(np.float32)


def write_sound(samples: Array, rate: int, kind: Literal["flac", "mp3"]) -> bytes:
    import av

    file = io.BytesIO()
    with av.open(file, "w", format=kind) as container:
        stream = container.add_stream(kind, rate, layout="mono")
        assert isinstance(stream, av.AudioStream)
        frame = av.AudioFrame.from_ndarray(samples.clip(-1, 1).astype("f4")[None], "flt", "mono")
        frame.sample_rate = rate
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return file.getvalue()


def playable(samples: Array, rate: int) -> str:
    """A data address. MP3 is small, and every browser plays it."""
    return f"data:audio/mpeg;base64,{base64.b64encode(write_sound(samples, rate, 'mp3')).decode()}"


def _decode(data: bytes, longest: float) -> tuple[Array, int]:
    """The mean of the channels, and its rate. Samples are counted: a header is often wrong."""
    import av

    pieces, seconds, rate = [np.zeros(0, np.float32)], 0.0, RATE
    try:
        options = {"format_whitelist": _CONTAINERS}
        file = av.open(io.BytesIO(data), "r", container_options=options, metadata_errors="ignore")
    except (av.FFmpegError, OSError, ValueError):
        raise InputError(f"The file is not a sound in {FORMATS}.") from None
    with file:
        if not file.streams.audio:
            raise InputError("The file has no sound track.")
        as_floats = av.AudioResampler("fltp")
        try:
            for frame in file.decode(audio=0):
                rate, seconds = frame.rate, seconds + frame.samples / frame.rate
                _check_so_far(seconds, longest, rate, frame.layout.nb_channels)
                pieces += [x.to_ndarray().mean(axis=0) for x in as_floats.resample(frame)]
        except InputError:
            raise
        except (av.FFmpegError, OSError, ValueError):
            raise InputError(f"The sound is damaged after {seconds:.1f} s.") from None
    return np.concatenate(pieces), rate


def _check_so_far(seconds: float, longest: float, rate: int, channels: int) -> None:
    if seconds > longest + PADDING:
        raise _bad_duration(f"more than {longest}", longest)
    if rate * channels > MOST_SAMPLES:
        raise InputError(
            f"The sound has {channels} channels of {rate:,} samples per second;"
            f" the limit is {MOST_SAMPLES:,} samples per second in all."
        )


def _bad_duration(seconds: str, longest: float) -> InputError:
    return InputError(f"The sound lasts {seconds} s; it must be {SHORTEST} to {longest} s.")
