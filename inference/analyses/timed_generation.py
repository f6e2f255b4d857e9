"""One generation from nothing, with the decoder and the sampler that every page uses, timed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from inference.analyses.generation import drawer_for
from inference.analyses.stopwatch import Mark, Stopwatch
from inference.base import progress
from inference.base.arrays import Array
from inference.decoding.decoder import Decoder
from inference.decoding.generation import generate
from inference.session.workbench import Walk
from inference.text.token import Token


@dataclass(frozen=True)
class Timed:
    """Pass by pass. The first pass is the prefill."""

    tokens: tuple[Token, ...]
    positions: tuple[int, ...]
    model_seconds: tuple[float, ...]
    sampler_seconds: tuple[float, ...]
    cache_bytes: int


def timed_generation(
    walk: Walk,
    watch: Stopwatch,
    use_cache: bool = True,
    on_logits: Callable[[Array], None] = lambda _: None,
) -> Timed:
    decoder = Decoder.fresh(walk.model, walk.run.edits, use_cache)
    marks: list[Mark] = []  # for each pass: before the model, after it, after the sampler

    def next_logits(ids: Sequence[int]) -> Array:
        doing = f"Generating {'with' if use_cache else 'without'} the cache"
        progress.report(doing, len(decoder.positions) / (walk.run.max_new_tokens or walk.window))
        marks.append(watch.mark())
        logits = decoder.next_logits(ids)
        marks.append(watch.mark())
        on_logits(logits)
        return logits

    drawn = []
    for step in generate(walk, next_logits, drawer_for(walk)):
        marks.append(watch.mark())
        drawn.append(step.run.draws[-1].token)
    laps = watch.laps(marks)
    return Timed(
        tokens=walk.tokenizer.tokens(drawn),
        positions=tuple(decoder.positions),
        model_seconds=tuple(laps[0::3]),
        sampler_seconds=tuple(laps[1::3]),
        cache_bytes=decoder.trace.cache.nbytes if use_cache else 0,
    )


def warm_up(walk: Walk) -> None:
    """The first call at a new size sets up kernels, which later calls do not pay for."""
    progress.report("Warming up")
    decoder = Decoder.fresh(walk.model, walk.run.edits)
    decoder.read(walk.prompt_ids[: min(128, walk.window - 1) or 1])
    if walk.window > 1:
        decoder.decode(walk.prompt_ids[0])
