"""A mixture of experts: many small FFNs, of which a router picks a few for each token."""

from dataclasses import dataclass

import torch
from torch import Tensor

from inference.model.ffn import FeedForward
from inference.model.linear import Linear
from inference.model.tap import Tap


@dataclass(frozen=True)
class Experts:
    router: Linear
    experts: tuple[FeedForward, ...]
    n_chosen: int
    renormalise: bool = True  # make the chosen experts' weights add up to 1
    shared: FeedForward | None = None  # an expert that every token goes to
    shared_gate: Linear | None = None

    def __call__(self, x: Tensor, tap: Tap) -> Tensor:
        scores = tap("router_scores", self.router(x).float().softmax(dim=-1))  # [token, expert]
        chosen = tap("experts", scores.topk(self.n_chosen).indices)  # [token, chosen]
        weights = scores.gather(-1, chosen)
        if self.renormalise:
            weights = weights / weights.sum(dim=-1, keepdim=True)
        weights = tap("expert_weights", weights.type_as(x))  # [token, chosen]

        out = self.mix(x, chosen, weights)  # [token, d_model]
        if self.shared and self.shared_gate:
            out = out + tap("shared_out", self.shared_gate(x).sigmoid() * self.shared(x, Tap()))
        return out

    def mix(self, x: Tensor, chosen: Tensor, weights: Tensor) -> Tensor:
        """Each expert works on the tokens that chose it, and adds its weighted output to theirs."""
        out = torch.zeros_like(x)  # [token, d_model]
        for expert in sorted(set(chosen.flatten().tolist())):  # the others are not even read
            tokens, slot = torch.where(chosen == expert)
            out[tokens] += weights[tokens, slot, None] * self.experts[expert](x[tokens], Tap())
        return out

    def expert(self, index: Tensor) -> FeedForward:
        return self.experts[int(index)]
