"""What every page needs to know about a run."""

from dataclasses import dataclass

from inference.decoding.generation import output_text, stop_reason
from inference.model.info import ModelInfo
from inference.session.workbench import Walk
from inference.text.template import prints_date, prompt_text
from inference.text.token import Token


@dataclass(frozen=True)
class Outline:
    info: ModelInfo
    tokens: tuple[Token, ...]
    n_prompt: int
    window: int
    stop_reason: str | None
    output: str
    has_template: bool
    prints_date: bool
    device_asked_for: str
    is_text_changed: bool  # by the tokenizer
    device_fault: str  # why `auto` passed over a GPU, or why its fast path was given up
    reads_pictures: bool


def outline(walk: Walk) -> Outline:
    from inference.loading.device import FAULTS

    tokens, text = walk.tokens, prompt_text(walk.tokenizer, walk.run)
    faults = (*FAULTS.values(), walk.bench.loaded(walk.run.model).model.fault)
    return Outline(
        info=walk.info,
        tokens=tokens,
        n_prompt=len(walk.prompt_ids),
        window=walk.window,
        stop_reason=stop_reason(walk),
        output=output_text(walk),
        has_template=bool(walk.tokenizer.wrapped.chat_template),
        prints_date=prints_date(walk.tokenizer),
        device_asked_for=walk.bench.device,
        is_text_changed=walk.tokenizer.after_round_trip(text, walk.run.plain_specials) != text,
        device_fault=" ".join(filter(None, faults)),
        reads_pictures=walk.tokenizer.picture_shapes is not None,
    )


def warm(walk: Walk) -> int:
    """Load the model and its tokenizer, and make a first pass."""
    return len(walk.trace.ids)


def pulse(walk: Walk) -> str:
    """The least that needs a living engine and a loaded model."""
    return walk.info.name
