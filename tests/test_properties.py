"""What must hold for any input, tried on many from a fixed seed."""

import random
import unicodedata

import numpy as np
import pytest

from inference import Edits, InputError
from inference.analyses.tokens import round_trip
from inference.base.reading import decode_file, parse_json
from inference.decoding.decoder import Decoder
from inference.decoding.sampler import random_numbers
from tests.support import close
from tests.tiny_models import FAMILIES
from ui.state.link import EDITS, RUN, SAMPLING, read_link, write_link

WESTERN = 'abc XYZ 012 .,{}"\t\n é ß € “ ”'
ANY = [
    *WESTERN,
    "猫",
    "🙂",
    "👩\u200d💻",
    "e\u0301",
    "שלום",
    "مرحبا",
    "\u202e",
    "\x1b",
    "\u00a0",
    "\r",
]


def text_of(chance, pieces):
    return "".join(chance.choices(pieces, k=chance.randint(1, 40)))


def test_any_text_reads_back_however_it_was_saved():
    chance = random.Random(1)
    for _ in range(500):
        encoding = chance.choice(["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
        text = text_of(chance, WESTERN if encoding == "cp1252" else ANY[:-1])
        text += " é"  # a few pairs, such as ß”, are valid UTF-8 too, and alone are read as that
        saved = (text + "\n").replace("\n", chance.choice(["\n", "\r\n"])).encode(encoding)
        assert decode_file(saved, "It") == text


def test_any_bytes_are_read_or_refused_by_name():
    chance, refusals = random.Random(2), []
    for _ in range(2000):
        start = chance.choice([b"", b"\xff\xfe", b"\xef\xbb\xbf", b"[", b'"\\ud8'])
        try:
            parse_json(decode_file(start + chance.randbytes(chance.randrange(9)), "It"), "It")
        except InputError as error:
            refusals.append(str(error))
    assert len(refusals) > 1000
    assert all(refusal.startswith("It ") for refusal in refusals)


def test_any_link_reads_as_a_run_that_keeps_its_prompt_and_survives_rewriting():
    chance = random.Random(3)
    pieces = [*"0123.,=*:-e[]{} ", "ban", "ffn", "nan", "inf", "k:", '"a"', "9" * 20, "[1,{}]"]
    names = [name for name in (*SAMPLING, *EDITS, *RUN, "ids", "drawn") if name != "messages"]
    for _ in range(2000):
        values = ("".join(chance.choices(pieces, k=chance.randint(0, 6))) for _ in names)
        params = dict(zip(chance.sample(names, 6), values, strict=False))
        run = read_link(params | {"prompt": "Mine"}, "model").run
        again = read_link(write_link(run), "other")
        assert (run.prompt, again.run, again.problems) == ("Mine", run, [])


def test_skipping_random_numbers_is_counting_them_off():
    for seed in (0, 7, 2**70):
        assert list(random_numbers(seed, 3, skip=9)) == list(
            np.random.default_rng(seed).random(12)[9:]
        )


def test_any_text_comes_back_from_its_tokens_or_the_change_is_reported(open_run, model):
    chance = random.Random(4)
    for _ in range(300):
        text = "a" + text_of(chance, [*ANY, "\x04", chr(chance.randrange(0xD000))])
        walk = open_run(model, text)
        trip, data = round_trip(walk), b"".join(token.bytes for token in walk.tokens)
        assert (data == text.encode()) == (trip.changes == ())
        shown = "".join(token.label for token in walk.tokens)
        assert not {unicodedata.category(character) for character in shown} & {"Cc", "Cf"}


@pytest.mark.slow
@pytest.mark.parametrize("kind", FAMILIES)
def test_cached_decoding_equals_uncached_on_any_text(open_run, family, kind):
    chance, model = random.Random(kind), open_run(family(kind)).model
    for _ in range(4):
        edits = chance.choice([Edits(), Edits(((1, 0),)), Edits(first_position=9)])
        cached, uncached = Decoder.fresh(model, edits), Decoder.fresh(model, edits, use_cache=False)
        ids = chance.sample(range(49000), chance.randint(1, 12))
        for _ in range(chance.randint(2, 8)):
            close(cached.next_logits(ids), uncached.next_logits(ids), 1e-3)
            ids.append(chance.randrange(49000))
        assert set(cached.positions[1:]) == {1}
