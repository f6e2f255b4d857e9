"""The masked, text-to-text and speech models."""

import base64
import io

import numpy as np
import pytest
import soundfile
import transformers

from inference import InputError, Workbench
from inference.analyses import beyond
from inference.beyond.sound import SAMPLE, read_sound
from tests.conftest import missing
from tests.support import Screens, close

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def guests(bench):
    workbench = Workbench("cpu")
    try:
        for name in (beyond.MASKED, beyond.TRANSLATOR, beyond.LISTENER):
            workbench.files(name).tokenizer()
            workbench.files(name).weights()
    except InputError as error:
        missing(str(error))
    return Screens(workbench)


def test_a_blank_is_filled_as_transformers_pipeline_fills_it(guests):
    screen = guests("beyond", sentence="The ___ barked at the postman.")
    folder = guests.site.engine.bench.files(beyond.MASKED).weights()
    wanted = transformers.pipeline("fill-mask", str(folder))("The [MASK] barked at the postman.")
    close(screen.figure("guesses").data[0].x, [guess["score"] for guess in wanted], 1e-4)
    both, causal = (np.array(screen.figure(x).data[0].z) for x in ("query to key", "earlier key"))
    close(both.sum(axis=1), 1, 1e-4)
    assert (both[0, 1:] > 0).all()
    assert np.isnan(causal[0, 1:]).all()
    assert "one blank" in guests("beyond", sentence="None here").messages[0]
    assert "the limit here is 24" in guests("beyond", sentence="a " * 30 + "___").messages[0]


def test_cross_attention_runs_from_output_to_input(guests):
    figure = guests("beyond", view="translate").figure("output to input")
    outputs, inputs = figure.layout.yaxis.ticktext, figure.layout.xaxis.ticktext
    weights = np.array(figure.data[0].z)
    close(weights.sum(axis=1), 1, 1e-4)
    telling = (weights - weights.mean(axis=0)).argmax(axis=1)
    assert [inputs[telling[outputs.index(word)]] for word in ("·ist", "·sehr")] == ["·is", "·very"]


def test_whisper_hears_the_words_in_order(guests):
    samples, _ = soundfile.read(SAMPLE)
    stereo = io.BytesIO()
    soundfile.write(stereo, np.repeat(samples, 3)[:, None].repeat(2, axis=1), 48_000, format="WAV")
    for sound in (None, base64.b64encode(stereo.getvalue()).decode()):
        screen = guests("beyond", view="speech", sound=sound)
        assert "in the garden" in screen.finding
        peaks = np.array(screen.figure("each word").data[0].z).argmax(axis=1)[:-1]
        assert peaks.tolist() == sorted(peaks)


def test_bad_sounds_name_their_fault():
    long = io.BytesIO()
    soundfile.write(long, np.zeros(8000 * 31), 8000, format="FLAC")
    for data, cause in ((b"words", "not a sound"), (long.getvalue(), "lasts 31.0 s")):
        with pytest.raises(InputError, match=cause):
            read_sound(data)


def test_nothing_is_fetched_before_a_click(screens, monkeypatch, tmp_path):
    screens("tokens")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    assert "a download of about" in screens("beyond").messages[0]
