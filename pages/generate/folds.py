"""Every generated token, with the settings that drew it."""

import pandas as pd

from inference.analyses.generation import sampled_by_other_model
from inference.analyses.logits import guesses
from pages.generate.passes import loop_of
from ui.components import widgets as w
from ui.components.tables import table
from ui.state.page_visit import Visit
from viz.markup import Node


def every_draw(visit: Visit) -> Node:
    run, first = loop_of(visit).run, visit.outline.n_prompt - 1
    found = visit.ask_about(run, guesses, range(first, first + len(run.draws)))
    picked = [guess.actual for guess in found if guess.actual]
    settings = [draw.sampling for draw in run.draws]
    outdated = visit.ask(sampled_by_other_model, range(len(visit.run.draws)))
    frame = pd.DataFrame(
        {
            "pass": range(1, len(picked) + 1),
            "kind": [
                "preview" if step >= len(visit.run.draws) else "decode" if step else "prefill"
                for step in range(len(picked))
            ],
            "token": [each.token.label for each in picked],
            "id": [each.token.id for each in picked],
            "probability": [each.probability for each in picked],
            "rank": [each.rank for each in picked],
            "random number": [draw.random for draw in run.draws],
            "temperature": [each.temperature for each in settings],
            "top-k": [each.top_k for each in settings],
            "top-p": [each.top_p for each in settings],
            "seed": [each.seed for each in settings],
        }
    )
    if outdated:
        frame["sampled before the model changed"] = frame.index.isin(outdated)
    return w.stack(
        w.say(
            "The probability and the rank come from the model as it is now, before any sampler"
            " setting. A forced token has no random number."
        ),
        table(frame, "draws", {"probability": ".2%", "temperature": "g", "top-p": "g"}),
    )
