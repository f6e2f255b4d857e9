"""In a notebook, a negative layer, head or position counts from the end, and a wrong one raises."""

import dataclasses

import numpy as np
import pytest

from inference import Edits, InputError
from inference.analyses import attention, experiments, ffn, heads, linear, logits, residual, tiles
from inference.run.edits import Patch
from tests.support import BARKING

# Each argument is a fixed value, or (what it is called, how many there are, the one to take).
LAYER, LINEAR_LAYER = ("layer", 3, 1), ("layer", 3, 2)
HEAD, POSITION = ("head", 6, 4), ("position", 8, 5)
CALLS = [
    (attention.head, LAYER, HEAD, POSITION),
    (attention.projection, LAYER, HEAD, POSITION, "k", ("element", 16, 3)),
    (attention.joined, LAYER, POSITION),
    (tiles.tiled_row, LAYER, HEAD, POSITION),
    (heads.whole_map, LAYER, HEAD, False),
    (heads.reading_weights, "One two", LAYER),
    (linear.linear_head, LINEAR_LAYER, ("head", 8, 6), POSITION),
    (ffn.neurons, LAYER, POSITION, ("pick", 3, 1)),
    (ffn.neuron, LAYER, POSITION, ("expert", 7, 2), ("neuron", 10, 4)),
    (ffn.without, POSITION),
    (ffn.supporter, POSITION),
    (residual.additions, POSITION),
    (residual.worked_norm, LAYER, POSITION),
    (residual.norm_sizes, POSITION),
    (residual.build_up, POSITION),
    (residual.lens, POSITION),
    (residual.credit, POSITION, 99),
    (logits.likeliest, POSITION, 3),
    (logits.worked_logit, POSITION, 99),
    (experiments.outcome, POSITION),
    (experiments.importance, POSITION),
]


@pytest.fixture
def walk(open_run, family):
    """Edits go by layer and position, so a replay in the wrong place would miss them."""
    edits = Edits(
        scaled=((1, "layer", 0.5), (2, "ffn", 2.0)), patch=Patch("resid_pre", 1, 0, 5, (9,) * 6)
    )
    return open_run(family("qwen3_5_moe_text"), BARKING, edits=edits)


def plain(result):
    return dataclasses.asdict(result) if dataclasses.is_dataclass(result) else result


@pytest.mark.parametrize("call", CALLS, ids=lambda call: call[0].__name__)
def test_negative_indices_count_from_the_end_and_wrong_ones_are_named(walk, call):
    analysis, *arguments = call
    forwards = [x[2] if isinstance(x, tuple) else x for x in arguments]
    backwards = [x[2] - x[1] if isinstance(x, tuple) else x for x in arguments]
    np.testing.assert_equal(plain(analysis(walk, *backwards)), plain(analysis(walk, *forwards)))
    for at, argument in enumerate(arguments):
        if isinstance(argument, tuple):
            what, count, _ = argument
            for wrong in (count, -count - 1):
                with pytest.raises(InputError, match=f"no {what} {wrong}: .* 0 to {count - 1}"):
                    analysis(walk, *forwards[:at], wrong, *forwards[at + 1 :])


@pytest.mark.parametrize("positions", [range(-3, 0), range(-1, 2), range(5, 9), range(0, 8, 2)])
def test_a_range_outside_the_text_is_refused(walk, positions):
    with pytest.raises(InputError, match="between 0 and 7"):
        logits.guesses(walk, positions)


def test_the_wrong_kind_of_layer_is_named(walk):
    with pytest.raises(InputError, match="Layer 2 uses linear attention"):
        attention.head(walk, -1, 7, 0)
    with pytest.raises(InputError, match="Layer 1 uses full attention"):
        linear.linear_head(walk, 1, 0, 0)
