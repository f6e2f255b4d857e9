"""How a model knows the order of its tokens."""

from dataclasses import dataclass, replace

import numpy as np

from inference.analyses.attention import full_attention
from inference.analyses.example_runs import on_example
from inference.analyses.logits import Candidate, best_of
from inference.base.arrays import Array, to_host, to_host_by_name
from inference.base.errors import InputError
from inference.session.workbench import Walk
from inference.text.token import Token

KEYS = 8


def _keys_before(walk: Walk, layer: int, position: int) -> range:
    count = min(KEYS, walk.info.layers[layer].window or KEYS)
    return range(max(0, position + 1 - count), position + 1)


@dataclass(frozen=True)
class Rotation:
    keys: range
    query: Array  # [d_head], before RoPE
    key: Array  # [key, d_head], before RoPE
    value: Array  # [key, d_head]
    frequencies: Array  # [d_head / 2]
    magnitude: float
    scale: float
    scores: Array  # [key], as the model computed them


def rotated(turn: Rotation, vectors: Array, positions: Array | int) -> Array:
    """Queries or keys as RoPE would leave them at these positions. ui/web/rope.js does the same."""
    pairs = len(turn.frequencies)
    angles = np.multiply.outer(positions, turn.frequencies.astype(np.float64))
    cos, sin = np.cos(angles) * turn.magnitude, np.sin(angles) * turn.magnitude
    x, y, rest = np.split(vectors, [pairs, 2 * pairs], axis=-1)
    return np.concatenate([x * cos - y * sin, x * sin + y * cos, rest], axis=-1)


def rotation(walk: Walk, layer: int, head: int, position: int) -> Rotation:
    attention, keys = full_attention(walk, layer), _keys_before(walk, layer, position)
    rope = full_attention(walk, (walk.info.rope_layers or [layer])[0]).rope
    rope = attention.rope or rope  # a layer without RoPE is shown with frequencies of 0
    if rope is None:
        raise InputError(f"{walk.info.name} has no RoPE.")
    rotates = attention.rope is not None and not walk.run.edits.no_positions
    taps, kv_head = walk.trace.replay(layer, keys), walk.info.kv_head(head)
    arrays = to_host_by_name(
        query=taps["q"][head, -1],
        key=taps["k"][kv_head],
        value=taps["v"][kv_head],
        frequencies=rope.frequencies * rotates,
        scores=taps["attn_scores"][head, -1, keys.start : keys.stop],
    )
    magnitude = rope.magnitude if rotates else 1.0
    return Rotation(keys=keys, magnitude=magnitude, scale=attention.scale, **arrays)


@dataclass(frozen=True)
class LearnedPositions:
    table: Array  # [position, dimension]: the first rows and columns
    token: Array  # [d_model]
    position: Array  # [d_model]
    total: Array  # [d_model], what enters the first layer


def learned_positions(walk: Walk, position: int) -> LearnedPositions:
    table = walk.model.position_table
    if table is None:
        raise InputError(f"{walk.info.name} has no table of positions.")
    edits = walk.run.edits
    arrays = to_host_by_name(
        table=table[:, :48],
        token=walk.model.embeddings[walk.ids[position]],
        position=table[position + edits.first_position] * (not edits.no_positions),
        total=walk.trace.stream(0)[position],
    )
    return LearnedPositions(**arrays)


@dataclass(frozen=True)
class Shifted:
    keys: range
    before: Array  # [key], scores
    after: Array  # [key]


def shifted(walk: Walk, layer: int, head: int, position: int, shift: int) -> Shifted:
    """Run the whole model again with every position `shift` later, and compare one row's scores."""
    keys, edits = _keys_before(walk, layer, position), walk.run.edits
    moved = walk.but(edits=replace(edits, first_position=edits.first_position + shift), window=None)
    rows = (w.trace.replay(layer, [position])["attn_scores"][head, 0] for w in (walk, moved))
    return Shifted(keys, *to_host(*(row[keys.start : keys.stop] for row in rows)))


@dataclass(frozen=True)
class Reading:
    tokens: tuple[Token, ...]
    scores: Array  # [query, key], NaN where masked
    prediction: tuple[Candidate, ...]


def reading(walk: Walk, prompt: str, layer: int, head: int) -> Reading:
    """One head's scores on a short text of its own, and what the model expects next."""
    other = walk.bench.open(on_example(walk.run, prompt))
    taps = other.trace.replay(layer, range(len(other.ids)))
    scores, mask, logits = to_host(taps["attn_scores"][head], taps["mask"], other.trace.logits())
    return Reading(other.tokens, np.where(mask == 0, scores, np.nan), best_of(other, logits, 3))


def score_with_first_word(walk: Walk, word: str, head: int) -> float:
    """The score of a word's query and the first word's key, in the first layer that has scores."""
    text = walk.run.prompt
    encoding = walk.tokenizer.encoding(text, walk.run.plain_specials)
    query, key = (encoding.char_to_token(at) for at in (text.index(word) + len(word) - 1, 0))
    scores = walk.trace.replay(walk.info.cached_layers[0], [query], ["attn_scores"])["attn_scores"]
    return float(scores[head, 0, key])
