"""Our forward pass against transformers' own, on the same weights."""

from dataclasses import dataclass

import torch

from inference.loading.checkpoint import load_reference
from inference.model.tap import Tap
from inference.workbench import Walk

TEXT = "The dog that we met today was barking, 12 times, at the café's cat. The dog that we met"
LOGIT_TOLERANCE = 1e-3
ATTENTION_TOLERANCE = 1e-4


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
    checks = []
    for phase, spans in phases.items():
        logit_gaps, attention_gaps = [], []
        for start, stop in spans:
            tap = Tap(keep=["attn_weights"])
            for cache, each in ((watched, tap), (fused, Tap())):
                logits = model.logits(model.forward(ids[start:stop], cache, each))
                logit_gaps.append((logits - expected.logits[0, start:stop]).abs().max())
            weights = torch.stack(list(tap.recorded.values()))
            attention_gaps.append((weights - attention[:, :, start:stop, :stop]).abs().max())
        checks += [
            Check(f"logits, {phase}", float(torch.stack(logit_gaps).max()), LOGIT_TOLERANCE),
            Check(
                f"attention, {phase}", float(torch.stack(attention_gaps).max()), ATTENTION_TOLERANCE
            ),
        ]
    return checks
