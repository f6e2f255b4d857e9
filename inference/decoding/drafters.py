"""Two ways to guess the next tokens cheaply."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from inference.decoding.decoder import Decoder
from inference.decoding.generation import OpenRun, stop_reason
from inference.decoding.speculation import Guess, Random, certain, distribution, followed_by, pick

LONGEST_MATCH = 3  # tokens


def look_up(walk: OpenRun, count: int, _: Random) -> list[Guess]:
    """Find the text's last tokens earlier in it, and guess that the same tokens follow again."""
    text, guesses = list(map(int, walk.ids)), []
    if (start := after_match(text)) is not None:
        for source in range(start, start + count):
            text.append(text[source])  # so a copy can run on into its own guesses
            guesses.append(Guess(text[-1], certain(text[-1], walk.info.vocab_size), source))
    return guesses


def after_match(text: Sequence[int]) -> int | None:
    """The position after the latest earlier copy of the last 3 tokens; or else of 2, or of 1."""
    for size in range(LONGEST_MATCH, 0, -1):
        for end in range(len(text) - 1, size - 1, -1):
            if text[end - size : end] == text[-size:]:
                return end
    return None


@dataclass(frozen=True)
class SmallModel:
    """A second model whose ids mean the same. It draws with the run's own sampler settings."""

    model: Decoder
    window: int
    vocab_size: int  # its table may be padded to another size than the target's

    def __call__(self, walk: OpenRun, count: int, random: Random) -> list[Guess]:
        guesses: list[Guess] = []
        while len(guesses) < count and (ids := self.readable(walk.ids)) and not stop_reason(walk):
            logits = self.model.last_logits(ids, 1)[0, : walk.info.vocab_size]
            missing = walk.info.vocab_size - len(logits)
            q = distribution(walk, np.pad(logits, (0, missing), constant_values=-np.inf))
            guesses.append(Guess(pick(q, random()), q))
            walk = followed_by(walk, guesses[-1].token)
        return guesses

    def readable(self, ids: Sequence[int]) -> tuple[int, ...]:
        """As plain numbers, without the target's added tokens. Empty if the text is too long."""
        known = tuple(int(token) for token in ids if token < self.vocab_size)
        return known if len(known) <= self.window else ()
