"""The loop: compute logits, draw a token, append it, until something says stop."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import takewhile
from typing import Protocol, Self, TypeVar

import numpy as np

from inference.base.arrays import Array
from inference.decoding import sampler
from inference.decoding.grammar import allowed_tokens
from inference.model.info import ModelInfo
from inference.run import Draw, Run
from inference.text.tokenizer import Tokenizer


class OpenRun(Protocol):
    """What the loop needs to know about a run. The workbench's `Walk` is one."""

    @property
    def run(self) -> Run: ...
    @property
    def ids(self) -> tuple[int, ...]: ...
    @property
    def window(self) -> int: ...
    @property
    def info(self) -> ModelInfo: ...
    @property
    def tokenizer(self) -> Tokenizer: ...
    def then(self, draw: Draw) -> Self: ...


AnyRun = TypeVar("AnyRun", bound=OpenRun)


def draw(walk: OpenRun, logits: Array) -> Draw:
    """Turn the logits into probabilities, and let the seed's next random number pick a token."""
    settings = walk.run.sampling
    logits = sampler.adjust(logits, walk.ids, settings, allowed_next(walk))
    random = sampler.random_numbers(settings.seed, len(walk.run.draws) + 1)[-1]
    ranked = -np.sort(-logits)  # likeliest first
    chances = sampler.stages(ranked, settings)[-1].chances
    token = sampler.token_at(int(sampler.raffle(chances, random)), ranked, logits)
    return Draw(token, settings, float(random))


def generate(
    walk: AnyRun,
    next_logits: Callable[[Sequence[int]], Array],
    draw: Callable[[AnyRun, Array], Draw] = draw,
) -> Iterator[AnyRun]:
    """Yield the run after each new token. The last token drawn is never fed to the model."""
    while stop_reason(walk) is None:
        logits = next_logits(walk.ids)  # [vocab]
        walk = walk.then(draw(walk, logits))
        yield walk


def stop_reason(walk: OpenRun) -> str | None:
    """The model never decides to stop. A stop token is drawn like any other, or a rule applies."""
    run = walk.run
    if _ends_in_stop_token(walk):
        return "stop_token"
    if run.stop_strings and _first_stop_string(walk) is not None:
        return "stop_string"
    if run.max_new_tokens is not None and len(run.draws) >= run.max_new_tokens:
        return "max_tokens"
    if len(walk.ids) >= walk.window:
        return "context_window"
    return None


def output_text(walk: OpenRun) -> str:
    """What a user would be shown: no stop token, and nothing from a stop string on."""
    return _written(walk)[: _first_stop_string(walk)]


def allowed_next(walk: OpenRun) -> Array | None:
    """What the schema allows next. The JSON began with the first token drawn under it."""
    schema = walk.run.sampling.schema
    if not schema:
        return None
    under_schema = takewhile(lambda d: d.sampling.schema == schema, reversed(walk.run.draws))
    written = [d.token for d in under_schema][::-1]
    return allowed_tokens(schema, written, walk.tokenizer, walk.info)


def _ends_in_stop_token(walk: OpenRun) -> bool:
    return bool(walk.run.draws) and walk.run.draws[-1].token in walk.info.stop_ids


def _written(walk: OpenRun) -> str:
    ids = walk.run.generated_ids
    return walk.tokenizer.text(ids[:-1] if _ends_in_stop_token(walk) else ids)


def _first_stop_string(walk: OpenRun) -> int | None:
    text = _written(walk)  # searched as text, since a stop string may span tokens
    return min((text.find(stop) for stop in walk.run.stop_strings if stop in text), default=None)
