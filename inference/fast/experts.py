"""A mixture of experts for a GPU. The host never learns the picks, so it never has to wait.

Each expert's picks fill groups of one fixed size. However the router decides, that takes at most
two groups for each expert there is, so every shape is known beforehand.
"""

import math
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

from inference.model.experts import Experts
from inference.model.ffn import FeedForward
from inference.model.linear import Linear


@dataclass(frozen=True)
class GroupedExperts(Experts):
    stacks: dict[str, Tensor] = field(default_factory=dict)  # by matrix: [expert, d_out, d_in]

    def mix(self, x: Tensor, chosen: Tensor, weights: Tensor) -> Tensor:
        picks, n_experts = chosen.flatten(), len(self.experts)  # [pick]
        size, n_groups = math.ceil(len(picks) / n_experts), min(len(picks), 2 * n_experts)
        so_far = (picks[:, None] == torch.arange(n_experts, device=x.device)).cumsum(dim=0)
        place = so_far.gather(1, picks[:, None])[:, 0] - 1  # [pick]: among those of its expert
        needed = (so_far[-1] + size - 1) // size  # [expert]: groups
        group, slot = (needed.cumsum(dim=0) - needed)[picks] + place // size, place % size
        owner = picks.new_zeros(n_groups).scatter_(0, group, picks)  # [group]: its expert
        rows = x.new_zeros(n_groups, size, x.shape[1])  # [group, slot, d_model]
        rows[group, slot] = x.repeat_interleave(self.n_chosen, dim=0)

        def through(matrix: str, inputs: Tensor) -> Tensor:
            return inputs @ self.stacks[matrix][owner].mT

        gate = self.experts[0].activation.apply(through("expand", rows))
        outputs = through("project", gate * through("content", rows))[group, slot]
        return (outputs.view(*chosen.shape, -1) * weights[..., None]).sum(dim=1)

    def expert(self, index: Tensor) -> FeedForward:
        own = {name: Linear(stack[index[None]][0]) for name, stack in self.stacks.items()}
        return replace(self.experts[0], **own)  # type: ignore[arg-type]


def grouped(plain: Experts) -> Experts:
    """For gated experts without biases. Each one becomes a view of the stacks."""
    names = ("expand", "content", "project")
    matrices = {name: [getattr(ffn, name) for ffn in plain.experts] for name in names}
    if any(x is None or x.bias is not None for each in matrices.values() for x in each):
        return plain
    stacks = {name: torch.stack([x.weight for x in each]) for name, each in matrices.items()}
    views = tuple(
        FeedForward(Linear(expand), plain.experts[0].activation, Linear(project), Linear(content))
        for expand, content, project in zip(*stacks.values(), strict=True)
    )
    return GroupedExperts(**vars(replace(plain, experts=views)), stacks=stacks)
