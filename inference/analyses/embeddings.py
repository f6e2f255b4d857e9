"""The embedding table, and what the layers make of one of its rows."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING
from unicodedata import east_asian_width

import numpy as np

from inference.analyses.example_runs import on_example
from inference.base.arrays import Array, largest, to_host
from inference.base.errors import InputError, quoted
from inference.base.picture_id import PictureId
from inference.session.workbench import Walk
from inference.text.token import Token

if TYPE_CHECKING:
    from torch import Tensor

BANK = {
    "word": "bank",
    "first": "We fished from the muddy river bank",
    "second": "She paid the cheque into her bank",
}


@dataclass(frozen=True)
class Lookup:
    table_tokens: tuple[Token, ...]  # the token's row and those around it
    table_rows: Array  # [row, d_model]
    neighbours: tuple[Token, ...]
    similarity: Array  # [neighbour], cosine
    square: Array | None  # [d_model]: what a square of a picture brings in place of a row


def lookup(walk: Walk, position: int) -> Lookup:
    table, token = walk.model.embeddings, walk.ids[position]
    start = max(0, min(token - 4, len(table) - 9))
    ids = range(start, min(start + 9, len(table)))
    similarity, rows, vector = to_host(
        _similarity(walk, [token])[0], table[ids.start : ids.stop], _vectors(walk, [token])[0]
    )
    nearest, tokens = [i for i in largest(similarity, 10) if i != token][:9], walk.tokenizer.tokens
    square = vector if walk.tokens[position].square else None
    return Lookup(tokens(ids), rows, tokens(nearest), similarity[nearest], square)


@dataclass(frozen=True)
class Map:
    tokens: tuple[Token, ...]
    points: Array  # [token, 2]
    variance_kept: Array  # [2]: each axis's share of these points' variance


def token_map(walk: Walk, positions: range, with_neighbours: bool = True) -> Map:
    """Some of the text's tokens, each with its nearest neighbours, flattened to two dimensions."""
    own = list(dict.fromkeys(walk.ids[positions.start : positions.stop]))
    table, count = walk.model.embeddings, max(2, 16 // len(own)) * with_neighbours
    closest = _similarity(walk, own).topk(min(count + 1, len(table))).indices  # [own, neighbour]
    near, near_rows, own_rows = to_host(closest, table[closest], _vectors(walk, own))
    vectors = dict(zip(own, own_rows, strict=True))
    for token, ids, rows in zip(own, near.tolist(), near_rows, strict=True):
        vectors |= [(i, row) for i, row in zip(ids, rows, strict=True) if i != token][:count]
    return Map(walk.tokenizer.tokens(vectors), *principal_plane(np.stack(list(vectors.values()))))


def principal_plane(vectors: Array) -> tuple[Array, Array]:
    """Principal components: the two directions along which the vectors spread most."""
    centred = vectors.astype(np.float64) - vectors.mean(axis=0)
    _, spread, directions = np.linalg.svd(centred, full_matrices=False)
    return centred @ directions[:2].T, spread[:2] ** 2 / max((spread**2).sum(), 1e-30)


@dataclass(frozen=True)
class TwoContexts:
    tokens: tuple[Token, Token]
    similarity: Array  # [depth]: cosine between the two, at the input and after each layer
    paths: Array  # [2, depth, 2]: the vectors at length 1, on their principal plane
    variance_kept: Array  # [2]


def two_contexts(walk: Walk, word: str, first: str, second: str) -> TwoContexts:
    (token_a, one), (token_b, two) = (_through_layers(walk, word, text) for text in (first, second))
    a, b = (x / np.linalg.norm(x, axis=-1, keepdims=True) for x in to_host(one, two))
    points, kept = principal_plane(np.concatenate([a, b]))
    return TwoContexts((token_a, token_b), (a * b).sum(axis=-1), points.reshape(2, -1, 2), kept)


def _through_layers(walk: Walk, word: str, sentence: str) -> tuple[Token, Tensor]:
    """The word's last token, and its vector at every depth."""
    word = word.strip()
    end = _end_of_word(word, sentence)
    other = walk.bench.open(on_example(walk.run, sentence))
    position = walk.tokenizer.encoding(sentence, walk.run.plain_specials).char_to_token(end - 1)
    if position is None:
        raise InputError(f"The tokenizer drops the end of {quoted(word)}.")
    return other.tokens[position], other.trace.streams.filled[:, position]  # [depth, d_model]


def _end_of_word(word: str, sentence: str) -> int:
    """Where it last stands as a word of its own: "bat" is not in "battle"."""
    for found in reversed(list(re.finditer(re.escape(word), sentence))) if word else ():
        start, end = found.span()
        edges = (sentence[start - 1 : start + 1] if start else "", sentence[end - 1 : end + 1])
        if not any(len(edge) == 2 and all(map(_joins_a_word, edge)) for edge in edges):
            return end
    as_a_word = " as a word of its own" * bool(word and word in sentence)
    raise InputError(f"The word {quoted(word)} is not in {quoted(sentence)}{as_a_word}.")


def _joins_a_word(character: str) -> bool:
    """Chinese and Japanese put no spaces between words, so any character may end one."""
    return character.isalnum() and east_asian_width(character) not in ("W", "F")


def _similarity(walk: Walk, ids: list[int]) -> Tensor:
    table = walk.model.embeddings
    lengths: Tensor = table.norm(dim=-1).clamp(min=1e-12)
    vectors = _vectors(walk, ids)
    own_lengths: Tensor = vectors.norm(dim=-1, keepdim=True).clamp(min=1e-12)
    return (table @ vectors.T).T / lengths / own_lengths  # [id, vocab]


def _vectors(walk: Walk, ids: list[int]) -> Tensor:
    import torch

    table = walk.model.embeddings
    return torch.stack([x.vector.to(table) if isinstance(x, PictureId) else table[x] for x in ids])
