"""The masked, text-to-text and speech models."""

import base64
from dataclasses import replace

import numpy as np
import pytest
import transformers

from inference import InputError, Run, Workbench
from inference.analyses import beyond
from inference.analyses.recordings import REQUEST, SENTENCE, recorded
from inference.beyond.sound import SAMPLE, read_sound
from tests.conftest import missing
from tests.sounds import sine, wav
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


@pytest.mark.large
def test_a_blank_is_filled_as_transformers_pipeline_fills_it(guests):
    screen = guests("beyond", sentence="The ___ barked at the postman.", guest_head="mean")
    folder = guests.site.engine.bench.files(beyond.MASKED).weights()
    wanted = transformers.pipeline("fill-mask", str(folder))("The [MASK] barked at the postman.")
    close(screen.figure("guesses").data[0].x, [guess["score"] for guess in wanted], 1e-4)
    both, causal = (np.array(screen.figure(x).data[0].z) for x in ("The encoder", "The decoder"))
    close(both.sum(axis=1), 1, 1e-4)
    assert (both[0, 1:] > 0).all()
    assert np.isnan(causal[0, 1:]).all()
    assert "one blank" in guests("beyond", sentence="None here").messages[0]
    assert "the limit here is 24" in guests("beyond", sentence="a " * 30 + "___").messages[0]


@pytest.mark.large
def test_whisper_hears_the_words_in_order(guests):
    stereo = wav(np.repeat(read_sound(SAMPLE.read_bytes()), 3), 48_000, channels=2)
    for sound in (None, base64.b64encode(stereo).decode()):
        screen = guests("beyond", view="speech", sound=sound)
        assert "in the garden" in screen.all("exchange")[0].text
        peaks = np.array(screen.figure("each word").data[0].z).argmax(axis=1)[:-1]
        assert peaks.tolist() == sorted(peaks)


def test_a_large_upload_survives_a_reload_and_is_never_swapped_for_the_sample(bench, monkeypatch):
    def listen(_, sound):
        return replace(recorded(beyond.Heard), text=f"{len(read_sound(sound)) / 16_000} seconds")

    monkeypatch.setattr(beyond, "listen", listen)
    file = base64.b64encode(wav(sine(25, 48_000), 48_000, channels=2)).decode()
    screen = Screens(bench)("beyond", view="speech", sound=file)
    assert len(str(screen.params)) < 300
    assert "25.0 seconds" in screen.follow({}).reply.screen.text
    assert "link cannot carry it" in Screens(bench)("beyond", **screen.params).messages[0]
    (box,) = (x for x in screen.nodes if x.attributes.get("name") == "sound")
    assert box.attributes["data-most"] == 16 * 2**20


@pytest.mark.large
def test_the_recordings_are_what_the_models_give(guests):
    walk = guests.site.engine.bench.open(Run())
    for live in (
        beyond.fill_blank(walk, SENTENCE),
        beyond.translate(walk, REQUEST),
        beyond.listen(walk, None),
    ):
        for name, kept in vars(recorded(type(live))).items():
            if isinstance(kept, np.ndarray):
                close(kept, getattr(live, name), 1e-3)
            else:
                assert kept == getattr(live, name)


@pytest.mark.large
def test_a_cut_output_says_why_and_can_be_continued(guests):
    screen = guests("beyond", view="translate", request="Write a long story about a dog.")
    assert "stopped at the limit of 24 tokens" in screen.all("picture")[0].text
    start, longer = (x.all("formula")[0].text for x in (screen, screen.click("Continue")))
    assert longer.startswith(start)
    assert len(longer) > len(start)


def test_each_view_opens_on_a_recording_and_fetches_nothing(screens, monkeypatch, tmp_path):
    screens("")  # the default model is loaded before the cache is hidden
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    for view, words in (("masked", "aircraft"), ("translate", "Kinder"), ("speech", "the garden")):
        screen = screens("beyond", view=view)
        assert (screen.messages, words in screen.reply.screen.text) == ([], True)
        assert "Recorded from" in screen.all("picture")[0].text
    assert "a download of about" in screens("beyond", sentence="My own ___.").messages[0]


@pytest.mark.parametrize("head", [None, "mean", 5])
def test_the_sentences_and_cards_give_the_pictures_numbers(screens, tiny, head):
    screen = screens("beyond", model=tiny, card=1, guest_head=head)
    later = sum(screen.figure("The encoder").data[0].z[2][3:-1])
    assert f"{later:.0%} of its attention" in screen.finding
    assert f"{later:.0%} of its attention" in screen.all("guide-card")[0].text

    screen = screens("beyond", model=tiny, view="translate", card=3, guest_head=head)
    figure, card = screen.figure("output to input"), screen.all("guide-card")[0]
    output, source = (n.text for n in card.descendants() if n.tag == "bdi")
    found = recorded(beyond.Translated)
    weights = np.array(figure.data[0].z)
    close(weights.sum(axis=1), 1, 1e-4)
    share = weights[found.outputs.index(output.strip("“”")), found.inputs.index(source.strip("“”"))]
    assert f"gives {share:.0%} " in screen.finding
    assert f"gives {share:.0%} " in card.text
