"""Generating ahead of the host. On a GPU, each token is drawn there and fed straight back in.

The host sees all of a request's tokens at once, applies the stop rules, and drops any that came
after a stop. A schema's grammar runs on the host and must see every token, so it gets the plain
loop, as does a CPU.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING

from inference.arrays import Array, to_host
from inference.decoding import sampler
from inference.decoding.generation import generate, stop_reason
from inference.errors import InputError
from inference.run import Draw
from inference.turns import turn
from inference.workbench import Walk

if TYPE_CHECKING:
    from torch import Tensor

    from inference.model.trace import Trace

IsEnough = Callable[[int], bool]  # asked after each token, with how many there are


@dataclass(frozen=True)
class Drawn:
    """Tokens that may still be on the device. `unseen` goes to the host with other results."""

    unseen: Tensor | None  # [token]
    settle: Callable[[Array], tuple[Draw, ...]]  # from the host's copy of `unseen`

    def now(self) -> tuple[Draw, ...]:
        return self.settle(*to_host(self.unseen))


def draw_ahead(walk: Walk, most: int, is_enough: IsEnough = lambda _: False) -> Drawn:
    """The draws of `generate`, up to `most`, on top of the workbench's traces."""
    run = walk.run
    if most < 1 or stop_reason(walk):
        return Drawn(None, lambda _: ())
    if run.sampling.schema or not _is_on_gpu(walk):
        draws = _one_by_one(walk, most, is_enough)
        return Drawn(None, lambda _: draws)
    most = min(most, walk.window - len(walk.ids))
    if run.max_new_tokens is not None:
        most = min(most, run.max_new_tokens - len(run.draws))
    randoms = sampler.random_numbers(run.sampling.seed, most, skip=len(run.draws)).tolist()
    unseen, trace = _on_the_device(walk, randoms, is_enough)

    def settle(tokens: Array) -> tuple[Draw, ...]:
        if tokens.min() < 0:
            raise InputError(sampler.ALL_BANNED)
        walk.bench.traces.adopt(trace, (*walk.ids, *tokens[:-1].tolist()), len(walk.ids))
        longer = walk
        for token, random in zip(tokens.tolist(), randoms, strict=False):
            longer = longer.then(Draw(token, run.sampling, random))
            if stop_reason(longer):
                break
        return longer.run.draws[len(run.draws) :]

    return Drawn(unseen, settle)


def _one_by_one(walk: Walk, most: int, is_enough: IsEnough) -> tuple[Draw, ...]:
    draws = []
    for longer in islice(generate(walk, walk.next_logits), most):
        draws.append(longer.run.draws[-1])
        if is_enough(len(draws)):
            break
    return tuple(draws)


def _on_the_device(
    walk: Walk, randoms: Sequence[float], is_enough: IsEnough
) -> tuple[Tensor, Trace]:
    """The tokens, and a trace that has been fed all but the last of them."""
    import torch

    from inference.fast.raffle import DeviceSampler

    model, edits = walk.model, walk.run.edits
    raffle = DeviceSampler(walk.run.sampling, walk.ids, walk.info.vocab_size, model.device)
    trace, tokens = walk.trace_of(walk.ids), []
    for random in randoms:
        tokens.append(raffle.draw(trace.logits(), random))
        if is_enough(len(tokens)) or len(tokens) == len(randoms):
            break
        turn().claim(len(walk.ids) + len(tokens))
        new = tokens[-1]
        if edits.no_mask:  # every row depends on the whole text
            trace = trace.first(0)
            new = torch.cat([torch.tensor(walk.ids, device=model.device), *tokens])
        turn().feed(trace, new)
        walk.bench.traces.positions_computed += len(new)
    return torch.cat(tokens), trace


def _is_on_gpu(walk: Walk) -> bool:
    return walk.model.device.type != "cpu"
