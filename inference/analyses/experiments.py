"""What an edit does to the model, and which heads matter."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from inference.analyses.heads import repeated_ids
from inference.analyses.indices import position_index
from inference.analyses.logits import Candidate, as_candidates, best_of, guess_standings, standings
from inference.base import progress
from inference.base.arrays import Array, precise, to_host, to_numpy
from inference.model.info import ModelInfo
from inference.run.edits import Edits
from inference.session.workbench import Walk
from inference.text.token import Token

if TYPE_CHECKING:
    from torch import Tensor

    from inference.model.transformer import Transformer

LENGTH = 8
MEASURED = 64


@dataclass(frozen=True)
class Outcome:
    prediction: tuple[Candidate, ...]
    continuation: tuple[Token, ...]  # greedy
    surprise: float | None  # the cross-entropy of the later half of the text, in bits per token


def outcome(walk: Walk, position: int = -1) -> Outcome:
    """What follows `position`. No sampler setting takes part."""
    n, position = len(walk.ids), position_index(walk, position)
    _, later = guess_standings(walk, range(max(n // 2, n - 1 - MEASURED), n - 1))
    actual, logits = to_host(later, walk.trace.logits(position))
    bits = _bits(walk, actual)
    ids, room = [*walk.ids[: position + 1], int(logits.argmax())], walk.but(window=None).window
    for _step in progress.counted(range(LENGTH - 1), "Continuing the text"):
        if ids[-1] in walk.info.stop_ids or len(ids) >= room:
            break
        ids.append(int(walk.next_logits(ids).argmax()))
    continuation = walk.tokenizer.tokens(ids[position + 1 :])
    return Outcome(
        best_of(walk, logits, 5), continuation, float(bits.mean()) if len(bits) else None
    )


@dataclass(frozen=True)
class Repeat:
    """How well the model predicts random tokens that come twice."""

    tokens: tuple[Token, ...]  # both copies
    bits: Array  # [token]: −log₂ of the probability that the model gave each

    @property
    def cross_entropy(self) -> float:
        """Of the second copy, without its first token: nothing announces that a repeat begins."""
        return float(self.bits[len(self.tokens) // 2 + 1 :].mean())


def repeat(walk: Walk) -> Repeat:
    """Uses other tokens than those on which `find_heads` chose the heads."""
    import torch

    ids = repeated_ids(walk, 16, seed=1)
    logits = walk.model.logits(walk.trace_of(ids).stream(-1)[:-1])
    found = standings(logits, torch.tensor(ids[1:], device=logits.device))
    return Repeat(walk.tokenizer.tokens(ids[1:]), _bits(walk, to_numpy(found)))


def _bits(walk: Walk, rows: Array) -> Array:
    return np.array([-np.log2(max(c.probability, 1e-300)) for c in as_candidates(walk, rows)])


def random_control(edits: Edits, info: ModelInfo, seed: int) -> Edits | None:
    """As many edits of the same kinds and strengths, in other places. None if none has a place."""
    random = np.random.default_rng(seed)
    wanted = [*((layer, head, 0.0) for layer, head in edits.zeroed_heads), *edits.scaled]
    taken, control = (
        {(layer, part) for layer, part, _ in wanted},
        replace(edits, zeroed_heads=(), scaled=()),
    )
    for _, kind, factor in wanted:
        places = [
            (i, part)
            for i, layer in enumerate(info.layers)
            for part in (range(layer.n_heads) if isinstance(kind, int) else [kind])
            if (i, part) not in taken
        ]
        if places:
            place = places[random.integers(len(places))]
            taken.add(place)
            control = control.with_factor(*place, factor)
    if edits.patch:  # the same place, filled from random tokens
        noise = random.integers(info.vocab_size, size=len(edits.patch.source))
        control = replace(control, patch=replace(edits.patch, source=tuple(noise.tolist())))
    return control if wanted or edits.patch else None


def importance(walk: Walk, position: int = -1) -> Array:
    """[layer, head]: KL divergence, in nats, of the next token when that one head is off."""
    layers, position = walk.info.layers, position_index(walk, position)
    heads = [(i, head) for i, layer in enumerate(layers) for head in range(layer.n_heads)]
    before = walk.trace.logits(position)
    found = precise(before).new_zeros(len(layers), max(layer.n_heads for layer in layers))
    for layer, head in progress.counted(heads, "Switching off each head in turn"):
        edits = walk.run.edits.with_factor(layer, head, 0)
        logits = logits_of_variant(walk, walk.model, edits, position)
        found[layer, head] = divergence(before, logits)
    return to_numpy(found).astype(np.float64)


def divergence(before: Tensor, after: Tensor) -> Tensor:
    """The KL divergence, in nats, from one row of logits to another, or to each of several."""
    p, q = (precise(logits).log_softmax(dim=-1) for logits in (before, after))
    return (p.exp() * (p - q)).sum(dim=-1)


def logits_of_variant(walk: Walk, model: Transformer, edits: Edits, position: int) -> Tensor:
    """One position's logits under another model or other edits. No trace is left behind."""
    position = position_index(walk, position)
    ids = walk.ids if edits.no_mask else walk.ids[: position + 1]
    return model.logits(model.fresh_pass(ids, edits)[position][None])[0]  # [vocab]
