"""The sampler of `inference/decoding`, on the model's device. No step reads a value on the host."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from inference.arrays import precise
from inference.decoding.sampler import ROUNDING, check_token
from inference.decoding.settings import Sampling


class DeviceSampler:
    """For one generation: it remembers its own draws, for the repetition penalty."""

    def __init__(
        self, settings: Sampling, seen: Sequence[int], vocab_size: int, device: torch.device
    ) -> None:
        self._settings = settings
        self._bias = self._seen = None
        if settings.logit_bias:
            bias = np.zeros(vocab_size, np.float32)
            for token, amount in settings.logit_bias:
                check_token(token, vocab_size)
                bias[token] += amount
            self._bias = torch.as_tensor(bias, device=device)
        if settings.repetition_penalty != 1:
            self._seen = torch.as_tensor(np.isin(np.arange(vocab_size), seen), device=device)

    def draw(self, logits: Tensor, random: float) -> Tensor:
        """[1]: the token, or -1 if all are banned. That is still a row of the embeddings."""
        if self._bias is not None:
            logits = logits + self._bias
        if self._seen is not None:
            penalty = self._settings.repetition_penalty
            penalised = torch.where(logits > 0, logits / penalty, logits * penalty)
            logits = torch.where(self._seen, penalised, logits)
        if self._settings.temperature == 0:
            best, token = logits.max(dim=0, keepdim=True)
        else:
            ranked, ids = logits.sort(descending=True, stable=True)
            best, token = ranked[:1], ids[_raffle(self._chances(precise(ranked)), random)]
        if self._seen is not None:
            self._seen.scatter_(0, token, True)
        return torch.where(best > -torch.inf, token, -1)

    def _chances(self, ranked: Tensor) -> Tensor:
        settings = self._settings
        temperature = max(settings.temperature, torch.finfo(ranked.dtype).tiny)  # 1 ÷ it is finite
        ranked = ranked - ranked[0]
        if not settings.temperature_last:
            ranked = ranked / temperature
        if settings.top_k > 0:
            ranked = ranked.masked_fill(ranked < ranked[: settings.top_k][-1], -torch.inf)
        if settings.top_p < 1:
            reached = ranked.softmax(dim=0).cumsum(dim=0) >= settings.top_p - ROUNDING
            ranked = ranked.masked_fill(reached.cumsum(dim=0) > 1, -torch.inf)
        if settings.min_p > 0:
            ranked = ranked.masked_fill(ranked.exp() < settings.min_p * (1 - ROUNDING), -torch.inf)
        return (ranked / temperature if settings.temperature_last else ranked).softmax(dim=0)


def _raffle(chances: Tensor, random: float) -> Tensor:
    """[1]: the winner's place. The line of chances may end just short of 1."""
    landed = (chances.cumsum(dim=0) <= random).sum(dim=0, keepdim=True)
    return landed.minimum((chances > 0).sum() - 1)
