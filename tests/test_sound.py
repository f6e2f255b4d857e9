"""Sound as tokens, against transformers' own Mimi."""

import base64

import numpy as np
import pytest
import torch
import transformers

from inference import InputError, Run, Workbench
from inference.analyses import sound_tokens
from inference.analyses.recordings import recorded
from inference.analyses.sound_tokens import CODEC, RATE, Coded, tokenize_sound
from inference.beyond.sound import SAMPLE, read_sound, write_sound
from tests.sounds import encoded, sine, wav
from tests.support import Screens, close

pytestmark = pytest.mark.slow


def tone(seconds):
    return wav(sine(seconds, RATE), RATE)


@pytest.fixture(scope="module")
def codec(tmp_path_factory):
    torch.manual_seed(0)
    widths = dict.fromkeys(["codebook_dim", "vector_quantization_hidden_dimension"], 8)
    config = transformers.MimiConfig(
        hidden_size=16,
        num_filters=2,
        upsample_groups=16,
        intermediate_size=16,
        num_hidden_layers=1,
        head_dim=2,
        num_quantizers=10,
        codebook_size=32,
        **widths,
    )
    model, folder = transformers.MimiModel(config), tmp_path_factory.mktemp("codec")
    for name, buffer in model.named_buffers():
        if name.endswith("embed_sum"):
            buffer.normal_(std=0.05)
    model.save_pretrained(folder)
    return str(folder)


def their_ids(name, data):
    model = transformers.MimiModel.from_pretrained(name).requires_grad_(False)
    return model.encode(torch.tensor(read_sound(data, RATE))[None, None]).audio_codes[0].numpy()


def test_the_ids_equal_those_of_transformers(bench, codec, monkeypatch):
    monkeypatch.setattr(sound_tokens, "CODEC", codec)
    found = tokenize_sound(bench.open(Run()), tone(1))
    assert found.ids.tolist() == their_ids(codec, tone(1)).tolist()
    assert (found.ids.shape, found.counts, len(found.decoded)) == ((10, 13), (1, 2, 4, 8, 10), 5)


@pytest.mark.large
def test_the_real_codec_and_its_recording():
    found = tokenize_sound(Workbench("cpu").open(Run()), None)
    assert (found.frame_rate, found.codebook_size, len(found.ids)) == (12.5, 2048, 32)
    assert (found.ids == their_ids(CODEC, SAMPLE.read_bytes())).mean() > 0.99  # near ties may flip
    assert (found.ids == recorded(Coded).ids).mean() > 0.95
    assert (np.diff(found.lengths.mean(axis=1)) < 0).all()


def test_an_upload_shows_in_every_view_and_a_long_one_leaves_it(bench, codec, monkeypatch):
    monkeypatch.setattr(sound_tokens, "CODEC", codec)
    screens = Screens(bench)
    screen = screens("multimodal", view="sound", sound_file=base64.b64encode(tone(2)).decode())
    assert "25 frames of 10 ids, or 250 tokens" in screen.finding
    assert screen.follow({"view": "frame"}).messages == []
    assert "100 tokens per second" in screen.follow({"view": "speak"}).finding  # 8 × 12.5
    refused = screen.follow({"sound_file": base64.b64encode(tone(11)).decode()})
    assert ("must be 0.1 to 10 s" in refused.messages[0], refused.finding) == (True, screen.finding)
    assert "link cannot carry it" in Screens(bench)("multimodal", **screen.params).messages[0]


NOISE_THEN_TONE = np.r_[np.random.default_rng(0).uniform(-0.4, 0.4, 48_000), sine(3, 48_000)]
LATIN_TAG = b"LIST\x10\0\0\0INFOINAM\4\0\0\0\xe9t\xe9\0"
AS_PEOPLE_HAVE_THEM = {
    "stereo WAV": lambda x: wav(x, 48_000, 2),
    "WAV with a Latin-1 tag": lambda x: wav(x, 48_000) + LATIN_TAG,
    "FLAC": lambda x: encoded(x, "flac", "flac"),
    "streamed FLAC": lambda x: encoded(x, "flac", "flac", streamed=True),
    "Ogg": lambda x: encoded(x, "ogg", "libopus"),
    "MP3": lambda x: encoded(x, "mp3", "mp3"),
    "MP3 with a tag at its end": lambda x: encoded(x, "mp3", "mp3") + b"TAG" + bytes(125),
    "MP3 of variable rate, with no length": lambda x: encoded(x, "mp3", "mp3", True, abr="1"),
    "voice memo": lambda x: encoded(x, "ipod", "aac"),
    "browser recording": lambda x: encoded(x, "webm", "libopus", streamed=True),
    "our own FLAC": lambda x: write_sound(x, 48_000, "flac"),
    "our own MP3": lambda x: write_sound(x, 48_000, "mp3"),
}


@pytest.mark.parametrize("kind", AS_PEOPLE_HAVE_THEM)
def test_a_sound_keeps_its_length_pitch_and_loudness_in_any_format(kind):
    samples = read_sound(AS_PEOPLE_HAVE_THEM[kind](NOISE_THEN_TONE), RATE, longest=4)
    close(len(samples) / RATE, 4, 0.06)
    second = samples[2 * RATE : 3 * RATE]
    close(np.abs(np.fft.rfft(second)).argmax(), 440, 1)
    close(second.std(), 0.5 / 2**0.5, 0.03)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: b"", "not a sound"),
        (lambda: b"words", "not a sound"),
        (lambda: b"ffconcat version 1.0\nfile other.wav\n", "not a sound"),
        (lambda: tone(0), r"lasts 0\.00 s"),
        (lambda: encoded(np.zeros(31 * 48_000), "flac", "flac", True), "lasts more than 30 s"),
        (lambda: bytes(17 * 2**20), "16 MB"),
    ],
)
def test_a_bad_sound_is_refused_with_its_cause(make, cause):
    with pytest.raises(InputError, match=cause):
        read_sound(make())
