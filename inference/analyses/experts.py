"""Routing in a mixture of experts, as the model recorded it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from inference.analyses.indices import layer_index, position_index
from inference.analyses.logits import Candidate, best_of
from inference.base import progress
from inference.base.arrays import Array, to_host, to_host_by_name, to_numpy
from inference.base.errors import InputError
from inference.session.workbench import Walk

if TYPE_CHECKING:
    from torch import Tensor

TEXTS = {
    "code": (
        "def merge(left, right):\n    result = []\n    while left and right:\n"
        "        if left[0] <= right[0]:\n            result.append(left.pop(0))\n"
        "        else:\n            result.append(right.pop(0))\n    return result + left + right\n"
    ),
    "prose": (
        "The harbour was quiet that morning. The fishermen sat on the wall mending their nets, "
        "while gulls circled above the grey water and waited for the first boats to come home. "
        "Nobody spoke of the storm, although everyone had heard it in the night."
    ),
    "French": (
        "Le port était calme ce matin-là. Les pêcheurs, assis sur le mur, réparaient leurs filets, "
        "tandis que les mouettes tournaient au-dessus de l'eau grise. Personne ne parlait de la "
        "tempête."
    ),
}


@dataclass(frozen=True)
class Routing:
    """result = the outputs, each times its weight, added up; plus the shared expert's."""

    scores: Array  # [expert]
    chosen: Array  # [chosen]
    weights: Array  # [chosen]
    outputs: Array  # [chosen, d_model]
    shared: Array | None  # [d_model]
    result: Array  # [d_model], as recorded


def routing(walk: Walk, layer: int, position: int) -> Routing:
    """A negative layer or position counts from the end."""
    import torch

    from inference.model.experts import Experts
    from inference.model.tap import Tap

    layer, position = layer_index(walk, layer), position_index(walk, position)
    mixture = walk.model.blocks[layer].ffn
    if not isinstance(mixture, Experts):
        raise InputError(f"Layer {layer} of {walk.info.name} has a dense FFN, and no experts.")
    taps = walk.trace.replay(layer, [position])
    chosen = taps["experts"][0]
    arrays = to_host_by_name(
        scores=taps["router_scores"][0],
        chosen=chosen,
        weights=taps["expert_weights"][0],
        outputs=torch.cat([mixture.expert(i)(taps["ffn_in"], Tap()) for i in chosen]),
        shared=taps["shared_out"][0] if "shared_out" in taps else None,
        result=taps["ffn_result"][0],
    )
    return Routing(**arrays)


def picks(walk: Walk) -> Array:
    """[routed layer, token, chosen], the best first."""
    return to_numpy(_picks(walk))


def sample_picks(walk: Walk) -> dict[str, Array]:
    """The picks on each of TEXTS, by the model without any overridden pick."""
    plain = walk.but(edits=replace(walk.run.edits, rerouted=()))
    names = progress.counted(list(TEXTS), "Routing the sample texts")
    return to_host_by_name(**{name: _picks(plain.with_prompt(TEXTS[name])) for name in names})


def _picks(walk: Walk) -> Tensor:

    if not walk.info.routed_layers:
        raise InputError(f"{walk.info.name} is a dense model: it has no experts.")
    return walk.trace.picks.filled


def before_and_after(walk: Walk) -> tuple[tuple[Candidate, ...], tuple[Candidate, ...]]:
    """The next-token prediction without the overridden picks, and with them."""
    plain = walk.but(edits=replace(walk.run.edits, rerouted=()))
    before, after = to_host(plain.trace.logits(), walk.trace.logits())
    return best_of(walk, before, 5), best_of(walk, after, 5)


def experts_touched(all_picks: Array, batch: int) -> float:
    """Distinct experts in one layer for so many tokens: the mean over layers and 20 samples."""
    random, counts = np.random.default_rng(0), []
    for _ in range(20):
        tokens = random.choice(all_picks.shape[1], batch, replace=False)
        counts += [len(np.unique(layer[tokens])) for layer in all_picks]
    return float(np.mean(counts))


@dataclass(frozen=True)
class Placement:
    """Expert parallelism, simulated: experts in equal runs on the devices, tokens dealt in turn."""

    experts: Array  # [device]: how many of each layer's it holds
    load: Array  # [device]: picks that it computes
    sent: Array  # [from, to]: token vectors that travel; each comes back as one vector


def place(all_picks: Array, n_experts: int, n_devices: int) -> Placement:
    host = np.arange(n_experts) * n_devices // n_experts  # [expert]
    homes = np.arange(all_picks.shape[1]) % n_devices  # [token]
    needs = (host[all_picks][..., None] == np.arange(n_devices)).any(
        axis=2
    )  # [layer, token, device]
    sent = np.stack([needs[:, homes == device].sum(axis=(0, 1)) for device in range(n_devices)])
    np.fill_diagonal(sent, 0)
    load = np.bincount(host[all_picks].ravel(), minlength=n_devices)
    return Placement(np.bincount(host, minlength=n_devices), load, sent)
