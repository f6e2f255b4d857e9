"""The numbers for the guide: what ui/web/sampler.js draws, worked out by the Python sampler."""

from collections.abc import Callable
from functools import cache

import numpy as np

from inference import InputError
from inference.base.arrays import softmax
from inference.decoding.sampler import raffle, random_numbers, stages
from pages.sampler.folds import contenders, settings_of
from pages.sampler.options import RAFFLE
from ui.components import widgets as w
from ui.state.page_visit import Facts, Visit
from viz.markup import go
from viz.numbers import percent, plural

STEPS = ("temperature", "top_k", "top_p", "min_p")
NAMES = (
    *("choices", "favourite", "favourite_probability", "leader", "leader_at_end"),
    *("random", "winner", "winner_probability", "winner_rank"),
    *(f"{step}_{what}" for step in STEPS for what in ("before", "after", "left", "reached")),
)


def facts(visit: Visit) -> Facts:
    """The chart may be late or refused, so the numbers are computed only when a card asks."""
    settings = visit.run.sampling
    not_greedy = go(temperature=None) if settings.temperature == 0 else go()
    numbers = cache(lambda: _numbers(visit))

    def fact(name: str) -> Callable[[], object]:
        return lambda: numbers().get(name)

    return {
        **{name: fact(name) for name in NAMES},
        "is_made_up": visit.has(RAFFLE),
        "seed": str(settings.seed),
        "has_own_seed": settings.seed != 0,
        "use_top_k": go(top_k=3) | not_greedy,
        "use_top_p": go(top_p=0.5, top_k=None) | not_greedy,
    }


def _numbers(visit: Visit) -> Facts:
    try:
        field = contenders(visit)
    except InputError:  # the chart's place says why
        return {}
    settings, own = settings_of(visit), softmax(field.raw)
    steps, favourite = stages(field.ranked, settings), int(own.argmax())
    random = random_numbers(settings.seed, field.step + 1)[-1]
    winner = int(raffle(steps[-1].chances, random))
    found = {
        "choices": plural(len(own), "token"),
        "favourite": w.named(field.labels[favourite]) if favourite in field.labels else None,
        "favourite_probability": percent(own[favourite]),
        "leader": w.named(field.labels[0]),  # another token than the favourite after a bias
        "leader_at_end": percent(steps[-1].chances[0]),
        "random": f"{random:.3f}",
        "winner": w.named(field.labels[winner], "generated"),
        "winner_probability": percent(steps[-1].chances[winner]),
        "winner_rank": f"{winner + 1:,}",
    }
    before = softmax(field.ranked)
    for stage in steps:
        name, left = stage.name.replace("-", "_"), int(np.count_nonzero(stage.chances))
        found |= {
            f"{name}_before": percent(before[0]),
            f"{name}_after": percent(stage.chances[0]),
            f"{name}_left": plural(left, "token"),
            f"{name}_reached": percent(before[:left].sum()),
        }
        before = stage.chances
    return found
