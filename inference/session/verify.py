"""Our forward pass against transformers' own, on the same weights. An adapter is unmerged there."""

from dataclasses import dataclass
from itertools import product
from typing import Any

import torch

from inference.base.arrays import to_host
from inference.loading.checkpoint import load_reference
from inference.model.positions import Positions
from inference.model.tap import Tap
from inference.session.workbench import Walk

TEXT = "The dog that we met today was barking, 12 times, at the café's cat. The dog that we met"
LOGIT_TOLERANCE = 1e-3
ATTENTION_TOLERANCE = 1e-4
WIDEST_TOLERANCE = 1e-2  # for a model on which transformers disagrees with itself


@dataclass(frozen=True)
class Check:
    name: str
    difference: float  # the largest
    tolerance: float

    @property
    def passed(self) -> bool:
        return self.difference <= self.tolerance


def verify(walk: Walk) -> list[Check]:
    """Prefill half of the tokens, decode the rest from the cache, and compare every position."""
    model, ids = walk.model, walk.tokenizer.encode(TEXT)[: walk.window]
    reference = load_reference(walk.bench.files(walk.run.model), model.device)
    expected = reference(torch.tensor([ids], device=model.device), output_attentions=True)
    attention = torch.cat(
        [x for x in expected.attentions if x is not None]
    )  # [layer, head, query, key]
    half = len(ids) // 2
    phases = {"prefill": [(0, half)], "cached decode": [(i, i + 1) for i in range(half, len(ids))]}
    watched, fused = model.empty_cache(), model.empty_cache()
    gaps = []
    for spans in phases.values():
        logit_gaps, attention_gaps = [], []
        for start, stop in spans:
            tap = Tap(keep=["attn_weights"])
            positions = Positions.after(start, stop - start, model.device)
            for cache, each in ((watched, tap), (fused, Tap())):
                logits = model.logits(model.forward(ids[start:stop], positions, cache, each))
                logit_gaps.append((logits - expected.logits[0, start:stop]).abs().max())
            weights = torch.stack(list(tap.recorded.values()))
            attention_gaps.append((weights - attention[:, :, start:stop, :stop]).abs().max())
        gaps += [torch.stack(logit_gaps).max(), torch.stack(attention_gaps).max()]
    noise, *found = to_host(_own_noise(reference, ids, expected.logits[0], attention), *gaps)
    least = {"logits": LOGIT_TOLERANCE, "attention": ATTENTION_TOLERANCE}
    limits = {
        what: max(limit, min(WIDEST_TOLERANCE, 4 * float(own)))
        for (what, limit), own in zip(least.items(), noise, strict=True)
    }
    return [
        Check(f"{what}, {phase}", gap, limits[what])
        for (phase, what), gap in zip(product(phases, limits), found, strict=True)
    ]


def _own_noise(
    reference: Any, ids: list[int], logits: torch.Tensor, attention: torch.Tensor
) -> torch.Tensor:
    """How far transformers' cached decode is from its own full pass: in logits, and in attention.

    Large scores leave float32 too few digits to agree within the usual limits. Granite's reach the
    thousands, and Pythia-160M's 100,000. The limits then follow this noise.
    """
    tokens, half = torch.tensor([ids], device=attention.device), len(ids) // 2
    cache = reference(tokens[:, :half], use_cache=True).past_key_values
    logit_gaps, gaps = [], []
    for at in range(half, len(ids)):
        step = reference(tokens[:, at : at + 1], cache=cache, output_attentions=True)
        logit_gaps.append((step.logits[0, 0] - logits[at]).abs().max())
        for layer, weights in enumerate(x for x in step.attentions if x is not None):
            whole = attention[layer, :, at, at + 1 - weights.shape[-1] : at + 1]
            gaps.append((weights[0, :, 0] - whole).abs().max())
    return torch.stack([torch.stack(logit_gaps).max(), torch.stack(gaps).max()])
