"""What quantized weights do to the model's predictions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from inference.analyses.generation import next_draws
from inference.analyses.logits import Candidate, candidates
from inference.analyses.quantization import shapes
from inference.base import progress
from inference.base.arrays import Array, largest, to_numpy
from inference.base.scheduling import turn
from inference.run.sampling import Sampling
from inference.run.weight_formats import FORMAT_OF
from inference.session.workbench import Walk
from inference.text.token import Token

if TYPE_CHECKING:
    from torch import Tensor

FIXED_TEXT = (
    "The train left the station early in the morning, when most of the town was still asleep. "
    "Maria found a seat by the window and opened her book, but she was too tired to read. "
    "She watched the fields go by instead, and thought about what she would say to her brother."
)
GREEDY_TOKENS = 8
SHOWN = 6  # candidates
Way = tuple[int, str | None]  # the bits, and the one kind of matrix to round, or None for all


@dataclass(frozen=True)
class Quality:
    top: Candidate  # after the run's text
    exact_top: Candidate  # the exact model's top token, as this model rates it
    divergence: float  # KL(exact ‖ this) of the next token after the run's text, in nats
    text_divergence: float  # the same, as the mean over the fixed text
    perplexity: float  # on the fixed text


@dataclass(frozen=True)
class Version:
    quality: Quality
    candidates: tuple[Candidate, ...]  # the same tokens in both versions
    greedy: tuple[Token, ...]


def before_and_after(walk: Walk, bits: int) -> tuple[Version, Version]:
    """The run with exact weights, and with all of them at this width. Other edits stay."""
    with turn().exclusively("comparing widths"):  # each holds a whole copy of the weights
        return _before_and_after(walk, bits)


def _before_and_after(walk: Walk, bits: int) -> tuple[Version, Version]:
    pair = [walk.but(edits=replace(walk.run.edits, weights=x)) for x in ("", FORMAT_OF[bits])]
    text = _fixed_ids(walk)
    nexts = [each.next_logits(each.ids) for each in pair]
    fixed = [to_numpy(each.model.logits(each.trace_of(text).stream(-1))) for each in pair]
    leaders = zip(*(largest(logits, SHOWN) for logits in nexts), strict=True)
    shown = list(dict.fromkeys(token for rank in leaders for token in rank))[:SHOWN]
    shown.sort(key=lambda token: -nexts[0][token])
    exact, rounded = (
        Version(
            _quality(walk, (nexts[0], fixed[0]), (logits, on_text), text),
            candidates(walk, logits, shown),
            _greedy(each),
        )
        for each, logits, on_text in zip(pair, nexts, fixed, strict=True)
    )
    return exact, rounded


def every_width(walk: Walk) -> dict[int, Quality]:
    """By bits. 16 stands for the exact model."""
    exact, *others = _sweep(walk, [(bits, None) for bits in FORMAT_OF])
    return {16: exact, **dict(zip(FORMAT_OF, others, strict=True))}


def every_matrix(walk: Walk, bits: int) -> dict[str, Quality]:
    """By kind of matrix: the model with only that kind quantized, in every layer."""
    kinds = list(dict.fromkeys(shape.kind for shape in shapes(walk)))
    return dict(zip(kinds, _sweep(walk, [(bits, kind) for kind in kinds])[1:], strict=True))


def _sweep(walk: Walk, ways: Sequence[Way]) -> list[Quality]:
    """The exact model, then each way. All go on layer by layer, so no copy of a model is held."""
    import torch

    from inference.model.cache import LayerCache
    from inference.model.linear import Linear
    from inference.model.positions import Positions
    from inference.model.quantization import quantized_block, with_matrices

    model, edits = walk.bench.model(walk.run.model), walk.run.edits
    texts = (walk.ids, _fixed_ids(walk))
    turn().claim(len(walk.ids))
    taps = [model.tap(edits, range(len(ids))) for ids in texts]
    positions = [Positions.after(0, len(ids), model.device, edits.first_position) for ids in texts]
    first = [model.embed(texts[i], positions[i].numbers, taps[i]) for i in (0, 1)]
    streams: list[list[Tensor]] = [list(first) for _ in range(len(ways) + 1)]
    for layer in progress.counted(range(len(model.blocks)), "Quantizing in every way"):
        exact = with_matrices(model.blocks[layer], lambda _, x: Linear(x.weight, x.bias))
        for own, way in zip(streams, [None, *ways], strict=True):
            with torch.inference_mode():
                block = quantized_block(exact, *way) if way else exact
                for i in (0, 1):
                    own[i] = block(own[i], positions[i], LayerCache(), taps[i].in_layer(layer))
    logits = [(to_numpy(model.logits(a[-1:])[0]), to_numpy(model.logits(b))) for a, b in streams]
    return [_quality(walk, logits[0], each, texts[1]) for each in logits]


def _fixed_ids(walk: Walk) -> tuple[int, ...]:
    return walk.with_prompt(FIXED_TEXT).ids


def _quality(
    walk: Walk, exact: tuple[Array, Array], own: tuple[Array, Array], text: Sequence[int]
) -> Quality:
    """A pair is the logits after the run's text [vocab], and on the fixed one [token, vocab]."""
    (p_next, p_text), (q_next, q_text) = (map(_log_softmax, pair) for pair in (exact, own))
    top, exact_top = candidates(walk, own[0], [int(own[0].argmax()), int(exact[0].argmax())])
    surprise = -q_text[np.arange(len(text) - 1), list(text[1:])]  # [token - 1], in nats
    return Quality(
        top,
        exact_top,
        _divergence(p_next, q_next),
        _divergence(p_text, q_text),
        float(np.exp(min(float(surprise.mean()), 700))),  # beyond which a float overflows
    )


def _log_softmax(logits: Array) -> Array:
    shifted = logits - logits.max(axis=-1, keepdims=True)
    logs: Array = shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))
    return logs


def _divergence(log_p: Array, log_q: Array) -> float:
    return max(0.0, float((np.exp(log_p) * (log_p - log_q)).sum(axis=-1).mean()))


def _greedy(walk: Walk) -> tuple[Token, ...]:
    def report(count: int) -> bool:
        progress.report("Generating", count / GREEDY_TOKENS)
        return False

    start = walk.but(sampling=Sampling(temperature=0), max_new_tokens=None, stop_strings=())
    return walk.tokenizer.tokens(draw.token for draw in next_draws(start, GREEDY_TOKENS, report))
