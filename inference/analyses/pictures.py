"""A picture in the prompt: its way in, where the answer looks, and what it costs."""

from dataclasses import dataclass, replace
from itertools import cycle, islice
from statistics import median

import numpy as np
from PIL import Image

from inference.analyses.generation import next_draws
from inference.analyses.stopwatch import Stopwatch
from inference.base import progress
from inference.base.arrays import Array, to_host, to_numpy
from inference.base.errors import InputError
from inference.decoding.decoder import Decoder
from inference.decoding.generation import output_text, stop_reason
from inference.pictures.tiles import data_address, tile
from inference.run import Run
from inference.run.messages import Message
from inference.run.pictures import Picture
from inference.run.sampling import Sampling
from inference.session.vision import encode
from inference.session.workbench import Walk
from inference.text.picture_marks import PictureShapes
from inference.text.token import Token

REPLY = 24  # tokens
QUESTIONS = {
    "shapes": "What is in this picture?",
    "house": "What colour is the sky?",
    "sign": "What does the sign say?",
    "dots": "How many dots are there?",
}


def asking(model: str, picture: Picture, question: str = "") -> Run:
    message = Message("user", question or QUESTIONS.get(picture.name, QUESTIONS["shapes"]))
    return Run(model, messages=(message,), pictures=(picture,), sampling=Sampling(temperature=0))


@dataclass(frozen=True)
class WayIn:
    shapes: PictureShapes
    encoded: str  # the encoder's output as a picture, as a data address
    prompt: tuple[Token, ...]
    start: int  # the position of the picture's first square
    vectors: Array  # [square, d_model]
    word: Token  # of the text, to compare with
    embedding: Array  # [d_model]


def way_in(walk: Walk, which: int) -> WayIn:
    shapes, prompt = walk.tokenizer.picture_shapes, walk.tokens[: len(walk.prompt_ids)]
    assert shapes is not None
    seen = walk.bench.vision.seen(walk, walk.run.pictures[which])
    start = _positions(walk, which).start
    typed = walk.run.prompt if not walk.run.messages else walk.run.messages[-1].content
    word = max(prompt, key=lambda x: (not x.special, x.text in typed, len(x.bytes)))
    patches, vectors, embedding = to_host(
        seen.patches, seen.vectors, walk.model.embeddings[word.id]
    )
    colours = _as_colours(patches).reshape(shapes.patches_across, -1, 3)
    encoded = data_address(Image.fromarray(colours), shapes.patches_across)
    return WayIn(shapes, encoded, prompt, start, vectors, word, embedding)


def _as_colours(vectors: Array) -> Array:
    """The three directions in which the vectors differ most, as red, green and blue."""
    centred = vectors - vectors.mean(axis=0)
    directions = np.linalg.eigh(centred.T @ centred)[1][:, :-4:-1]
    along = centred @ (directions * np.sign(directions.sum(axis=0)))  # [patch, 3]
    scaled: Array = 128 + 60 * along / along.std(axis=0).clip(min=1e-9)
    return scaled.clip(0, 255).astype(np.uint8)


@dataclass(frozen=True)
class Gaze:
    words: tuple[Token, ...]
    weights: Array  # [head, word, square]: in the pass that chose each word


def gaze(walk: Walk, which: int, layer: int) -> Gaze:
    """For the run's own output. If it has none yet, for the answer that takes the top tokens."""
    walk = walk if walk.run.draws else _answered(walk)
    first, squares = len(walk.prompt_ids), _positions(walk, which)
    if not walk.run.draws:
        raise InputError("The prompt fills the context window, so there is no room for an answer.")
    rows = range(first - 1, len(walk.ids) - 1)  # a word is chosen at the position before it
    weights = walk.trace.replay(layer, rows, ["attn_weights"])["attn_weights"]
    return Gaze(walk.tokens[first:], to_numpy(weights[:, :, squares.start : squares.stop]))


def answer(walk: Walk) -> str:
    end = _answered(walk)
    return output_text(end).strip() + "…" * (stop_reason(end) is None)


def covering(run: Run, which: int, regions: tuple[int, ...]) -> Run:
    pictures = list(run.pictures)
    pictures[which] = replace(pictures[which], covered=regions)
    return replace(run, pictures=tuple(pictures), draws=())


@dataclass(frozen=True)
class Cost:
    """Each triple: the prompt without its pictures, with them, and a text of that length."""

    tokens: tuple[int, ...]
    cache_bytes: tuple[int, ...]
    prefill_seconds: tuple[float, ...]
    encoder_seconds: float


def cost(walk: Walk, watch: Stopwatch) -> Cost:
    seeing = walk.prompt_ids
    text = walk.but(pictures=(), prompt=walk.run.prompt or " ").prompt_ids
    prompts = (text, seeing, tuple(islice(cycle(text), len(seeing))))
    encoder, images = walk.bench.vision.encoder(walk), list(map(tile, walk.run.pictures))
    encoding = median(
        watch.seconds(lambda: [encode(encoder, image) for image in images])
        for _ in watch.rounds(patience=2)
    )
    sizes, seconds = zip(*(_prefill(walk, watch, ids) for ids in prompts), strict=True)
    return Cost(tuple(map(len, prompts)), sizes, seconds, encoding)


def _prefill(walk: Walk, watch: Stopwatch, ids: tuple[int, ...]) -> tuple[int, float]:
    """The cache's bytes, and the median time."""
    progress.report("Timing")
    decoder = Decoder.fresh(walk.model, walk.run.edits, use_cache=False)
    seconds = median(watch.seconds(lambda: decoder.next_logits(ids)) for _ in watch.rounds())
    return decoder.trace.cache.nbytes, seconds


def _answered(walk: Walk) -> Walk:
    start = walk.but(draws=(), sampling=Sampling(temperature=0), max_new_tokens=None)
    return start.but(draws=next_draws(start, REPLY))


def _positions(walk: Walk, which: int) -> range:
    squares = [at for at, token in enumerate(walk.tokens) if token.square]
    count = len(squares) // len(walk.run.pictures)
    return range(squares[which * count], squares[which * count] + count)
