"""Published measurements from one GPU to eight, beside the expected time and the bound."""

from inference.sizing.calibration import CREDIT, N_MEASUREMENTS, PUBLISHED, PUBLISHED_GPUS
from inference.sizing.deployment import Deployment
from inference.sizing.devices import DEVICES
from inference.sizing.service import Service
from pages.cost.case import example, size_of
from pages.cost.options import SERIES
from ui.components import controls
from ui.components import widgets as w
from ui.state.page_visit import Slide, Visit
from viz.charts import Series, columns
from viz.markup import el, go
from viz.numbers import plural
from viz.theme import axis

LEDE = (
    "Twice the GPUs halve the bound. But much of a real step does not get shorter, so a real server"
    " gains far less."
)


def show(visit: Visit) -> Slide:
    by_model = {one.model: one for one in PUBLISHED}
    choice = SERIES.among(list(by_model))
    one = by_model[visit.read(choice)]
    size, context = size_of(visit, one.model), one.input_tokens + one.output_tokens
    plan = Deployment(size, DEVICES[one.gpu], context, one.users, size.stored_as(one.weights))
    timings = [
        Service(plan).with_plan(n_devices=n, output_tokens=one.output_tokens).token_time()
        for n in PUBLISHED_GPUS
    ]
    bounds = [1000 * timing.bound_seconds for timing in timings]
    expected = [1000 * timing.seconds for timing in timings]
    at = range(len(PUBLISHED_GPUS))
    bars = (
        ("the bound, calculated", bounds, "neutral"),
        ("expected", expected, "stream"),
        ("measured", list(one.milliseconds), "generated"),
    )
    figure = columns(
        [Series(name, at, ms, tint, marks=[f"{x:.1f}" for x in ms]) for name, ms, tint in bars],
        axis("", tickvals=list(at), ticktext=[plural(n, "GPU") for n in PUBLISHED_GPUS]),
        axis("ms per output token", range=[0, 1.15 * max(*expected, *one.milliseconds)]),
    )
    ideal, ours, real = (f"{ms[0] / ms[-1]:.1f}×" for _, ms, _ in bars)
    picture = el(
        "div.stack.sized",
        controls.pills(choice, one.model),
        w.target("published", w.chart(figure, "Measured time per token, from one GPU to eight")),
        w.note(
            f"{one.server} on the {one.gpu}, in {one.weights}, for {one.users} users with"
            f" {one.input_tokens:,} tokens in and {one.output_tokens:,} out. Published by {CREDIT}."
            f" These are among the {N_MEASUREMENTS:,} measurements that our formula was fitted to."
        ),
    )
    finding = w.say(
        f"From one GPU to eight, the bound promises {ideal} the speed. The real server gained ",
        w.strong(real, "generated"),
        f", and we expect {ours}.",
    )
    case = example(
        sized=one.model,
        sized_weights=one.weights,
        gpu=one.gpu,
        gpus=PUBLISHED_GPUS[-1],
        batch=one.users,
        input_tokens=one.input_tokens,
        output_tokens=one.output_tokens,
        measured=one.milliseconds[-1],
    )
    why = w.pill("Where does the time go on 8 GPUs?", case | go("optimize"))
    return Slide(LEDE, picture, finding, [why], {"ideal_gain": ideal, "real_gain": real})
