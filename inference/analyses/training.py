"""Gradient descent on a copy of the unembedding. The model's own weights are only read."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from inference.analyses.expected import expected_answer
from inference.analyses.indices import checked_index
from inference.base import progress
from inference.base.arrays import Array, largest, to_host, to_numpy
from inference.base.errors import InputError
from inference.session.workbench import Walk
from inference.text.token import Token

if TYPE_CHECKING:
    from torch import Tensor

STEPS = 8
MOST_POSITIONS = 256  # each holds a row of logits
FIRST_RISE = 2.0  # the rate that is tried first would raise a position's own logit by about this
RIVALS = 4


@dataclass(frozen=True)
class Batch:
    """Positions of a text, each with the token that it should predict."""

    positions: tuple[int, ...]  # of the tokens that are predicted
    targets: Tensor  # [position]
    finals: Tensor  # [position, d_model]: after the final norm, so what the unembedding reads
    products: Tensor  # [position, vocab]: the unembedding's output, before any step
    scale: float
    cap: float | None


def errors(batch: Batch, products: Tensor) -> tuple[Tensor, Tensor]:
    """The log-probabilities, and the loss's slope along each product: probabilities − one-hot."""
    logits, slope = products * batch.scale, batch.scale  # the scale is 1 in most models
    if batch.cap:
        squashed = (logits / batch.cap).tanh()
        logits = squashed * batch.cap
    log_chances = logits.log_softmax(dim=-1)  # [position, vocab]
    error = log_chances.exp()
    error[range(len(error)), batch.targets] -= 1
    if batch.cap:
        error *= 1 - squashed**2
    return log_chances, error * slope


def descend(batch: Batch, rate: float, watched: Tensor) -> tuple[Array, Array]:
    """Before each step and after the last: each target's surprise, and the watched probabilities.

    A step is `weights -= rate * error.T @ finals / n`. Only the products `finals @ weights.T` are
    needed, so the step is applied to them, and the copy of the matrix takes no memory.
    """
    products, n = batch.products.clone(), len(batch.finals)
    overlaps = batch.finals @ batch.finals.T  # [position, position]
    surprises, chances = [], []
    for _ in progress.counted(range(STEPS + 1), "Taking steps of gradient descent"):
        log_chances, error = errors(batch, products)
        surprises.append(to_numpy(-log_chances[range(n), batch.targets]))
        chances.append(to_numpy(log_chances[0, watched].exp()))
        products -= rate / n * overlaps @ error  # [position, vocab]
    return np.array(surprises, dtype=float), np.array(chances, dtype=float)


@dataclass(frozen=True)
class Training:
    positions: tuple[int, ...]
    targets: tuple[Token, ...]
    n_left_out: int  # earlier positions, in a long text
    rate: float
    surprises: Array  # [step, position]: −ln of the target's probability; step 0 is before any
    watched: tuple[Token, ...]  # the first target, and the tokens that were likeliest in its place
    chances: Array  # [step, watched]

    @property
    def losses(self) -> Array:
        losses: Array = self.surprises.mean(axis=1)
        return losses


def train(walk: Walk, taught: str) -> Training:
    """On the whole text or, as in fine-tuning, only on an answer that is `taught` to follow it."""
    import torch

    batch, n_left_out = _batch(walk, taught)
    target = int(batch.targets[0])
    rivals = [i for i in largest(to_numpy(batch.products[0]), RIVALS + 1) if i != target][:RIVALS]
    watched = torch.tensor([target, *rivals], device=batch.targets.device)
    size = float(batch.finals.square().sum(dim=1).mean()) * batch.scale**2
    rate = FIRST_RISE * len(batch.positions) / max(size, 1e-12)
    for _ in range(12):  # too long a step overshoots, and the loss rises
        rate = round(rate, -math.floor(math.log10(rate)))  # one digit, for those who check by hand
        surprises, chances = descend(batch, rate, watched)
        if all(after <= before + 1e-6 for before, after in pairwise(surprises.mean(axis=1))):
            break
        rate /= 3
    targets, shown = (walk.tokenizer.tokens(x.tolist()) for x in (batch.targets, watched))
    return Training(batch.positions, targets, n_left_out, rate, surprises, shown, chances)


@dataclass(frozen=True)
class WorkedGradient:
    """For one row of the unembedding, at the first step: gradient = errors @ finals ÷ positions."""

    token: Token
    probabilities: Array  # [position]: of the row's token
    errors: Array  # [position]: probability − one-hot, times the slope of any scale or softcap
    finals: Array  # [position, d_model]
    row: Array  # [d_model]

    @property
    def gradient(self) -> Array:
        gradient: Array = self.errors.astype(float) @ self.finals / len(self.errors)
        return gradient


def worked_gradient(walk: Walk, taught: str, token: int) -> WorkedGradient:
    token = checked_index(token, walk.info.vocab_size, "token id")
    batch, _ = _batch(walk, taught)
    log_chances, error = errors(batch, batch.products)
    row = walk.model.unembedding.weight[token]
    arrays = to_host(log_chances[:, token].exp(), error[:, token], batch.finals, row)
    return WorkedGradient(walk.tokenizer.token(token), *arrays)


def _batch(walk: Walk, taught: str) -> tuple[Batch, int]:
    import torch

    first = len(walk.ids) if taught else 1
    text = walk.with_ids(walk.ids + (expected_answer(walk, -1, taught).ids if taught else ()))
    predicted = [at for at in range(first, len(text.ids)) if not text.tokens[at].square]
    if not predicted:
        raise InputError("Training needs two tokens: one to read, and one to predict.")
    positions, model = predicted[-MOST_POSITIONS:], walk.model
    finals = model.final_norm(text.trace.stream(-1)[[at - 1 for at in positions]])
    batch = Batch(
        tuple(positions),
        torch.tensor([text.ids[at] for at in positions], device=model.device),
        finals.float(),
        model.unembedding(finals).float(),
        model.logit_scale,
        model.logit_cap,
    )
    return batch, len(predicted) - len(positions)
