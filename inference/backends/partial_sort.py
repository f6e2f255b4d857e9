"""Most draws land among the likeliest tokens, and then the rest need not be sorted."""

from __future__ import annotations

import numpy as np

from inference.base.arrays import Array
from inference.decoding import generation, sampler
from inference.run import Draw
from inference.run.sampling import Sampling

LEADING = 2048  # tokens
MARGIN = 2e-6  # well above what float32 can move a ticket's edge by


def fast_draw(walk: generation.OpenRun, logits: Array) -> Draw:
    """What `generation.draw` gives."""
    settings = walk.run.sampling
    adjusted = sampler.adjust(logits, walk.ids, settings, generation.allowed_next(walk))
    random = float(sampler.random_numbers(settings.seed, 1, skip=len(walk.run.draws))[0])
    token = quick_draw(adjusted, settings, random)
    return generation.draw(walk, logits) if token is None else Draw(token, settings, random)


def quick_draw(logits: Array, settings: Sampling, random: float) -> int | None:
    """The token that the full raffle would draw, or None where only it can tell."""
    if settings.temperature == 0:
        return int(logits.argmax())
    has_cuts = settings.top_k > 0 or settings.top_p < 1 or settings.min_p > 0
    if has_cuts or len(logits) <= LEADING or not 0.01 <= settings.temperature <= 100:
        return None
    tickets = np.exp((logits - logits.max()) / np.float32(settings.temperature))
    leading = np.sort(np.partition(logits, -LEADING)[-LEADING:])[::-1]
    own_tickets = np.exp((leading.astype(np.float64) - leading[0]) / settings.temperature)
    edges = own_tickets.cumsum() / tickets.sum(dtype=np.float64)
    place = int(np.searchsorted(edges, random, side="right"))
    if place == LEADING or np.abs(edges - random).min() < MARGIN:
        return None
    return sampler.token_at(place, leading, logits)
