"""Ways to make a pass faster, and the most that each can gain."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from inference.sizing.deployment import Deployment, Part, Step

REMEDIES = ("weights", "cache", "speculation", "reuse", "tiles", "devices", "batching")
BITS = 4  # of quantized weights, and of a quantized cache
GUESSES = 4  # per pass
GUESS_COST = 0.05  # of a plain decode step
BATCH_FACTOR = 8
DRAFTING = "Drafting"


@dataclass(frozen=True)
class Case:
    """A deployment in one phase, before any remedy. Its attention is not tiled."""

    deployment: Deployment
    is_prefill: bool = False
    acceptance: float = 0.8  # of a drafter's guesses
    reused: float = 0.75  # the share of a prompt that an earlier request has left in the cache

    def deployed(self, remedies: Collection[str]) -> Deployment:
        new = self.deployment
        if "weights" in remedies:
            new = replace(new, weight_bits=min(BITS, new.weight_bits))
        if "cache" in remedies:
            new = replace(new, cache_bits=min(BITS, new.cache_bits))
        if "devices" in remedies:
            new = replace(new, n_devices=2 * new.n_devices)
        if "batching" in remedies:  # as far as memory allows
            batch = min(BATCH_FACTOR * new.batch, new.largest_batch)
            new = replace(new, batch=max(new.batch, batch))
        return new

    def step(self, remedies: Collection[str] = ()) -> Step:
        new = self.deployed(remedies)
        if self.is_prefill:
            unseen = max(1, round(new.context * (1 - self.reused * ("reuse" in remedies))))
            one = replace(new.prefill_pass, new=unseen, tiled="tiles" in remedies)
            return Step(new.parts(one), new.batch * new.context)
        if "speculation" not in remedies:
            return new.decode
        checking = replace(new.decode_pass, new=1 + GUESSES, context=max(new.context, 1 + GUESSES))
        drafting = Part(DRAFTING, 0, 0, GUESSES * GUESS_COST * new.decode.seconds, "assumed")
        return Step((*new.parts(checking), drafting), new.batch * self.tokens_per_pass)

    @property
    def tokens_per_pass(self) -> float:
        """With speculation. A guess counts only if all guesses before it were accepted too."""
        return sum(self.acceptance**n for n in range(1 + GUESSES))


@dataclass(frozen=True)
class Gain:
    """A remedy makes a share of the time so many times faster, and leaves the rest as it was."""

    remedy: str
    share: float
    speedup: float

    @property
    def factor(self) -> float:
        return amdahl(self.share, self.speedup)


def amdahl(share: float, speedup: float) -> float:
    """Amdahl's law: how many times faster the whole becomes."""
    return 1 / ((1 - share) + share / speedup)


def gain_of(case: Case, remedy: str, others: Collection[str] = ()) -> Gain:
    """Compare each part's time per token with the remedy and without, the others being on."""
    steps = case.step({*others} - {remedy}), case.step({*others, remedy})
    before, after = ({x.name: x.seconds / step.tokens for x in step.parts} for step in steps)
    same = sum(t for name, t in before.items() if abs(after.get(name, 0) - t) <= 1e-9 * t)
    touched, left = sum(before.values()) - same, sum(after.values()) - same
    if touched <= 1e-9 * same:
        return Gain(remedy, 0, 1)
    return Gain(remedy, touched / (touched + same), touched / left)


def ranked(case: Case, switched_on: Collection[str] = ()) -> list[Gain]:
    """The best first. Batching comes last: it serves more users, but makes none of them faster."""
    gains = (gain_of(case, remedy, switched_on) for remedy in REMEDIES)
    return sorted(gains, key=lambda gain: (gain.remedy == "batching", -round(gain.factor, 9)))
