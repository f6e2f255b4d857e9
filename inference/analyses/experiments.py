"""What an edit does to the model, and which heads matter."""

from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from inference import progress
from inference.analyses.logits import Candidate, guesses, likeliest
from inference.arrays import Array, softmax
from inference.decoding.generation import generate
from inference.decoding.passes import Passes
from inference.edits import Edits
from inference.model.info import ModelInfo
from inference.text.token import Token
from inference.workbench import Walk

LENGTH = 8
MEASURED = 64


@dataclass(frozen=True)
class Outcome:
    prediction: tuple[Candidate, ...]
    continuation: tuple[Token, ...]  # greedy
    surprise: float | None  # bits a token, over the later half of the text


def outcome(walk: Walk) -> Outcome:
    n = len(walk.ids)
    later = guesses(walk, range(max(n // 2, n - 1 - MEASURED), n - 1))
    bits = [-np.log2(max(g.actual.probability, 1e-300)) for g in later if g.actual]
    greedy = walk.but(sampling=replace(walk.run.sampling, temperature=0), max_new_tokens=None)
    steps = islice(generate(greedy, greedy.next_logits), LENGTH)
    continuation = walk.tokenizer.tokens(step.run.draws[-1].token for step in steps)
    return Outcome(likeliest(walk, -1, 5), continuation, float(np.mean(bits)) if bits else None)


def random_control(edits: Edits, info: ModelInfo, seed: int) -> Edits | None:
    """As many edits of the same kinds and strengths, in other places. None if none has a place."""
    random = np.random.default_rng(seed)
    wanted = [*((layer, head, 0.0) for layer, head in edits.zeroed_heads), *edits.scaled]
    taken, control = (
        {(layer, part) for layer, part, _ in wanted},
        replace(edits, zeroed_heads=(), scaled=()),
    )
    for _, kind, factor in wanted:
        places = [
            (i, part)
            for i, layer in enumerate(info.layers)
            for part in (range(layer.n_heads) if isinstance(kind, int) else [kind])
            if (i, part) not in taken
        ]
        if places:
            place = places[random.integers(len(places))]
            taken.add(place)
            control = control.with_factor(*place, factor)
    if edits.patch:  # the same place, filled from random tokens
        noise = random.integers(info.vocab_size, size=len(edits.patch.source))
        control = replace(control, patch=replace(edits.patch, source=tuple(noise.tolist())))
    return control if wanted or edits.patch else None


def importance(walk: Walk) -> Array:
    """[layer, head]: KL divergence, in nats, of the next token when that one head is off."""
    layers = walk.info.layers
    heads = [(i, head) for i, layer in enumerate(layers) for head in range(layer.n_heads)]
    before = np.maximum(softmax(walk.next_logits(walk.ids)), 1e-300)
    found = np.zeros((len(layers), max(layer.n_heads for layer in layers)))
    for layer, head in progress.counted(heads, "Switching off each head in turn"):
        logits = Passes(walk.model, walk.run.edits.with_factor(layer, head, 0)).prefill(walk.ids)
        found[layer, head] = (before * np.log(before / np.maximum(softmax(logits), 1e-300))).sum()
    return found
