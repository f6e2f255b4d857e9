"""What the model predicts without the activations, and without the FFNs."""

from inference.analyses.ffn import without
from inference.analyses.logits import Candidate
from ui.components import widgets as w
from ui.state.page_visit import Slide, Visit
from viz.charts import candidate_bars
from viz.markup import Node
from viz.numbers import percent


def show(visit: Visit) -> Slide:
    found = visit.ask(without, visit.position)
    favourite, parts = found.whole[0], "activation or gate" if visit.info.gated else "activation"
    sides = {
        "whole": ("The whole model", "Attention and FFNs take turns.", found.whole),
        "absent": ("Without the FFNs", "Only attention is left, in every layer.", found.absent),
        "linear": (f"With no {parts}", "Each FFN collapses into one matrix.", found.linear),
    }
    reach = max(best[0].probability for *_, best in sides.values())

    def side(name: str, title: str, meaning: str, best: tuple[Candidate, ...]) -> Node:
        figure = candidate_bars(best, favourite.token.id)
        figure.layout.xaxis.range = [0, 1.6 * reach]
        figure.layout.xaxis.title.text = "probability"
        chart = w.chart(figure, f"Likeliest next tokens: {title}")
        lit = "absent linear" if name == "whole" else name  # the two are compared with it
        return w.target(lit, w.stack(w.heading(title), w.note(meaning), chart))

    whole, absent, linear = (
        next(percent(c.probability) for c in best if c.token == favourite.token)
        for *_, best in sides.values()
    )
    name = w.named(favourite.token, "generated")
    return Slide(
        "To see what a part does, take it out. The model was trained with that part, and is not"
        " trained again here.",
        w.columns("1fr 1fr 1fr", [side(key, *rest) for key, rest in sides.items()]),
        w.say(
            ("After ", w.named(visit.token), ", the model gives ", name, f" {whole}."),
            (" Without the FFNs it gets ", w.strong(absent, "ffn")),
            (f", and with no {parts} ", w.strong(linear, "ffn"), "."),
        ),
        [],
        {"favourite": name, "whole": whole, "absent": absent, "linear_share": linear},
    )
