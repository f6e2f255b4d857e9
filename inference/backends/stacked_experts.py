"""Experts for a GPU: the host never has to learn which of them were chosen.

The readable code reads the picks and then launches each chosen expert, so the GPU waits for the
host several times a layer. Here all experts lie in two tensors, and the picks index them.
"""

from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

from inference.model.experts import Experts
from inference.model.ffn import FeedForward
from inference.model.linear import Linear

MOST_TOKENS = 64  # beyond this, the waits cost less than running experts that were not chosen


@dataclass(frozen=True)
class StackedExperts(Experts):
    expansions: Tensor = field(kw_only=True)  # [expert, 2 × d_ffn, d_model]
    projections: Tensor = field(kw_only=True)  # [expert, d_model, d_ffn]
    stacked: tuple[FeedForward, ...] = field(kw_only=True)  # a copy may have other `experts`

    def mix(self, x: Tensor, chosen: Tensor, weights: Tensor) -> Tensor:
        if len(x) > MOST_TOKENS or self.experts is not self.stacked:
            return super().mix(x, chosen, weights)
        if 3 * chosen.numel() < len(self.experts):  # a gathered matrix is read, written and read
            picks, rows = chosen.flatten(), x.repeat_interleave(self.n_chosen, dim=0)[:, None]
            each = self._run(rows, self.expansions[picks], self.projections[picks])
            outputs = each.reshape(*chosen.shape, -1)
        else:
            each = self._run(x.expand(len(self.experts), -1, -1), self.expansions, self.projections)
            outputs = each[chosen, torch.arange(len(x), device=x.device)[:, None]]
        return (weights[..., None] * outputs).sum(dim=1)  # from [token, chosen, d_model]

    def _run(self, x: Tensor, expansions: Tensor, projections: Tensor) -> Tensor:
        wide, content = (x @ expansions.mT).chunk(2, dim=-1)  # each [expert, token, d_ffn]
        return (self.experts[0].activation.apply(wide) * content) @ projections.mT


def stacked(ffn: Experts) -> StackedExperts:
    """In every family, experts are gated and have no biases. Each becomes a view of the stack."""
    halves = [(x.expand.weight, x.content.weight) for x in ffn.experts if x.content]
    expansions = torch.stack([half for both in halves for half in both])
    expansions = expansions.reshape(len(ffn.experts), -1, expansions.shape[-1])
    projections = torch.stack([x.project.weight for x in ffn.experts])
    views = tuple(
        FeedForward(Linear(gate), ffn.experts[0].activation, Linear(project), Linear(content))
        for gate, content, project in zip(*expansions.chunk(2, dim=1), projections, strict=True)
    )
    same = vars(replace(ffn, experts=views))
    return StackedExperts(**same, expansions=expansions, projections=projections, stacked=views)
