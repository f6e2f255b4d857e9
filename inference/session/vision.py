"""A picture becomes vectors that stand in the prompt. `transformers` runs this encoder."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from inference.base import progress
from inference.base.bounded_cache import BoundedCache
from inference.base.errors import InputError
from inference.base.picture_id import PictureId
from inference.base.scheduling import turn
from inference.pictures.tiles import thumbnails, tile
from inference.run.pictures import Picture
from inference.text.picture_marks import IMAGE

if TYPE_CHECKING:
    from PIL.Image import Image
    from torch import Tensor

    from inference.loading.hub import ModelFiles
    from inference.model.transformer import Transformer
    from inference.run import Run
    from inference.text.tokenizer import Tokenizer


class RunWithFiles(Protocol):
    """The part of a `Walk` that encoding its pictures needs."""

    @property
    def run(self) -> Run: ...
    @property
    def files(self) -> ModelFiles: ...
    @property
    def model(self) -> Transformer: ...
    @property
    def tokenizer(self) -> Tokenizer: ...


def encode(encoder: Any, image: Image) -> tuple[Tensor, Tensor]:
    """A vector for each patch. Then one for each square of patches, as wide as an embedding."""
    import torch

    side = encoder.config.vision_config.image_size
    pixels = torch.tensor(np.array(image.resize((side, side))))  # [y, x, colour], from 0 to 255
    pixels = (pixels.to(encoder.device) / 127.5 - 1).permute(2, 0, 1)  # [colour, y, x], -1 to 1
    patches = encoder.vision_model(pixels[None]).last_hidden_state  # [1, patch, width]
    connector = encoder.connector
    merged = connector.pixel_shuffle(patches, connector.scale_factor)  # [1, square, 16 × width]
    vectors = connector.modality_projection(merged)  # [1, square, d_model]
    return patches[0], vectors[0]


@dataclass(frozen=True)
class Seen:
    patches: Tensor  # [patch, width]
    vectors: Tensor  # [square, d_model]
    ids: tuple[PictureId, ...]


class Vision:
    """Keeps the latest model's encoder, and the pictures that have been through one."""

    def __init__(self) -> None:
        self._encoders: BoundedCache[str, Any] = BoundedCache(0, lambda _: 1)
        self._seen: BoundedCache[tuple[str, str], Seen] = BoundedCache(
            128 * 2**20, lambda seen: seen.patches.nbytes + seen.vectors.nbytes + 50_000
        )

    def placed(self, walk: RunWithFiles, ids: list[int]) -> tuple[int, ...]:
        """The prompt's ids, with a square of a picture in place of each `<image>`."""
        mark = walk.tokenizer.backend.token_to_id(IMAGE)
        squares = [x for picture in walk.run.pictures for x in self.seen(walk, picture).ids]
        if ids.count(mark) != len(squares):
            raise InputError(
                f"{IMAGE} holds the place of a picture, so it cannot stand in the text beside one."
            )
        waiting = iter(squares)
        return tuple(next(waiting) if token == mark else token for token in ids)

    def seen(self, walk: RunWithFiles, picture: Picture) -> Seen:
        picture.check_present()
        key = (walk.run.model, str(picture))
        if known := self._seen.get(key):
            return known
        encoder, mark = self.encoder(walk), walk.tokenizer.backend.token_to_id(IMAGE)
        with turn().exclusively("encoding a picture"):  # so that a class encodes each one once
            if known := self._seen.get(key):
                return known
            patches, vectors = encode(encoder, image := tile(picture))
            squares = thumbnails(image, math.isqrt(len(vectors))).items()
            ids = tuple(
                PictureId.of(mark, str(picture), square, vector, thumbnail)
                for vector, (square, thumbnail) in zip(vectors, squares, strict=True)
            )
            return self._seen.put(key, Seen(patches, vectors, ids))

    def encoder(self, walk: RunWithFiles) -> Any:
        with turn().exclusively("loading a vision encoder"):
            if (known := self._encoders.get(walk.run.model)) is None:
                known = self._encoders.put(walk.run.model, _load(walk))
        return known


def _load(walk: RunWithFiles) -> Any:
    import transformers

    from inference.loading.adapter import merge_into_encoder
    from inference.loading.weights import read_weights

    device = walk.model.device  # the text model comes first: it asks before a download
    progress.report("Loading the vision encoder")
    files = walk.files
    base = files.base()
    folder = base.weights()
    config: Any = transformers.Idefics3Config.from_pretrained(folder, local_files_only=True)
    config.text_config.num_hidden_layers = 1  # our own forward pass runs the text model
    encoder = read_weights(
        transformers.Idefics3Model,
        base.name,
        folder,
        unused=[r"\btext_model\.", r"^lm_head\."],
        config=config,
        dtype="float32",
    )
    if base is not files:
        merge_into_encoder(encoder, files.name, files.adapter())
    encoder.set_attn_implementation("sdpa")
    del encoder.text_model
    layers = encoder.vision_model.encoder.layers
    for at, layer in enumerate(layers):
        layer.register_forward_pre_hook(partial(_report, at / len(layers)))
    return encoder.to(device)


def _report(fraction: float, *_: object) -> None:
    progress.report("Encoding the picture", fraction)
