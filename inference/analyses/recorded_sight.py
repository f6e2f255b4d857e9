"""What SmolVLM makes of one built-in picture, kept so that the page opens without a download."""

from dataclasses import astuple, dataclass

import numpy as np

from inference.analyses import pictures
from inference.analyses.pictures import Cost, Gaze, WayIn
from inference.analyses.stopwatch import Stopwatch
from inference.base.arrays import Array
from inference.pictures.tiles import thumbnails, tile
from inference.run import VISION_MODEL
from inference.run.pictures import Picture
from inference.session.workbench import Walk
from inference.text.picture_marks import IMAGE, PictureShapes
from inference.text.token import Token

EXAMPLE = pictures.asking(VISION_MODEL, Picture("shapes"))
COVERS = {
    "Nothing": (),
    "Top left": (0, 1, 4, 5),
    "Bottom right": (10, 11, 14, 15),
    "Everything": tuple(range(16)),
}


@dataclass(frozen=True)
class RecordedSight:
    shapes: tuple[int, ...]
    encoded: str
    tokens: tuple[tuple[int, str, bool], ...]  # id, text and whether special: prompt, then answer
    n_prompt: int
    word: int  # its position
    vectors: Array  # [square, d_model]
    embedding: Array
    weights: Array  # [layer, word, square], the mean over the heads
    answers: tuple[str, ...]  # under each of COVERS
    costs: tuple[tuple[float, ...], ...]  # tokens, bytes and seconds, as in Cost
    encoder_seconds: float

    def way_in(self) -> WayIn:
        shapes, prompt = PictureShapes(*self.shapes), list(self._tokens()[: self.n_prompt])
        start = [token.text for token in prompt].index(IMAGE)
        squares = thumbnails(tile(EXAMPLE.pictures[0]), shapes.across).items()
        for at, (square, thumbnail) in enumerate(squares, start):
            prompt[at] = Token(prompt[at].id, prompt[at].bytes, True, False, square, thumbnail)
        word = prompt[self.word]
        return WayIn(shapes, self.encoded, tuple(prompt), start, self.vectors, word, self.embedding)

    def gaze(self, layer: int) -> Gaze:
        return Gaze(self._tokens()[self.n_prompt :], self.weights[layer, None].astype(np.float32))

    def cost(self) -> Cost:
        tokens, sizes, seconds = self.costs
        counts = tuple(map(int, tokens)), tuple(map(int, sizes))
        return Cost(*counts, tuple(seconds), self.encoder_seconds)

    def _tokens(self) -> tuple[Token, ...]:
        return tuple(Token(number, text.encode(), special) for number, text, special in self.tokens)


def record_sight(walk: Walk) -> RecordedSight:
    way, cost = pictures.way_in(walk, 0), pictures.cost(walk, Stopwatch(walk))
    gazes = [pictures.gaze(walk, 0, layer) for layer in range(walk.info.n_layers)]
    runs = (pictures.covering(walk.run, 0, regions) for regions in COVERS.values())
    return RecordedSight(
        shapes=astuple(way.shapes),
        encoded=way.encoded,
        tokens=tuple((x.id, x.text, x.special) for x in (*way.prompt, *gazes[0].words)),
        n_prompt=len(way.prompt),
        word=way.prompt.index(way.word),
        vectors=way.vectors.astype(np.float16),
        embedding=way.embedding,
        weights=np.stack([each.weights.mean(axis=0) for each in gazes]).astype(np.float16),
        answers=tuple(pictures.answer(walk.bench.open(run)) for run in runs),
        costs=(cost.tokens, cost.cache_bytes, cost.prefill_seconds),
        encoder_seconds=cost.encoder_seconds,
    )
