"""Below the picture: every wait as a table, the real run, and the method."""

import pandas as pd

from inference.analyses.serving import SYSTEM, can_share, measured, server_run
from inference.text.token import joined
from pages.serving import settings as server
from pages.serving.figures import REASONS, passes_of
from pages.serving.memory import CANNOT_SHARE
from pages.serving.options import BATCHING, MEMORY
from pages.serving.times import CALCULATED
from ui.components import widgets as w
from ui.components.tables import table
from ui.components.worked_examples import measured_note
from ui.state.page_visit import Visit
from viz.markup import Node
from viz.numbers import milliseconds


def _in_force(settings: server.Settings) -> str:
    policy = settings.policy
    return (
        f"Memory: {MEMORY.choices[policy.memory].lower()}. Arrival gap: {settings.gap}."
        f" Batch limit: {policy.batch_limit}. Block size: {policy.block_size}."
        f" Pool size: {policy.pool_size}."
    )


def waits(visit: Visit) -> Node:
    settings, rows = server.read(visit), []
    for batching, name in reversed([*BATCHING.choices.items()]):
        schedule = settings.replay(batching=batching)
        times = schedule.times(visit.info)
        for request, text in enumerate(settings.recording.texts):
            given, waited = schedule.token_passes(request), schedule.waits(request)
            why = "; ".join(f"{REASONS[reason]} ({n})" for reason, n in waited.items())
            passes = (schedule.requests[request].arrival + 1, given[0] + 1, given[-1] + 1)
            rows.append(
                (name, text, *passes, waited.total(), 1000 * times.first_token[request], why)
            )
    columns = ["batching", "request", "arrives", "first token", "last token", "waits"]
    frame = pd.DataFrame(rows, columns=[*columns, "TTFT, ms", "why"])
    return w.stack(
        w.say(
            "The table gives the pass in which each request arrives and gets its first and last"
            " token, and the number of passes that it waits. TTFT is its time to first token."
        ),
        table(frame, "serving-waits", {"TTFT, ms": ",.1f"}),
        w.note(f"{_in_force(settings)} {CALCULATED}"),
    )


def check(visit: Visit) -> Node:
    settings, run = server.read(visit), server_run(visit.run)
    requests, texts = settings.replay().requests, settings.recording.texts
    alone, first = visit.measure(run, measured, settings.recording.requests, None)
    together, second = visit.measure(run, measured, requests, settings.policy)
    same = [a == b for a, b in zip(alone.replies, together.replies, strict=True)]
    frame = pd.DataFrame(
        {"request": texts, "same as alone": same, "reply": map(joined, together.replies)}
    )
    return w.stack(
        w.say(
            "The picture replays the scheduler on recorded replies. Here the real model runs with"
            " your settings, and attention reads through the block tables. Each request also runs"
            " alone, on an ordinary cache. ",
            w.strong(f"{sum(same)} of the {len(same)} replies are the same both ways.", "value"),
            None
            if all(same)
            else " A batch adds numbers in another order, and that rounding can decide a near tie.",
        ),
        table(frame, "serving-replies"),
        w.sums(
            (f"Each request alone, {passes_of(alone.passes)}", milliseconds(alone.seconds)),
            (
                f"{BATCHING.choices[settings.policy.batching]}, {passes_of(together.passes)}",
                milliseconds(together.seconds),
            ),
            colour="generated",
        ),
        w.row(
            w.pill("Measure again", visit.measure_again()),
            measured_note(max(first, second, key=lambda taken: taken.disturbance)),
        ),
        w.note(_in_force(settings)),
    )


def method(visit: Visit) -> Node:
    info = visit.info
    return w.stack(
        w.say(
            f"Every request begins with the same system prompt: “{SYSTEM}” The model always takes"
            " the top token. A reply ends with a stop token or at its own token limit. Your prompt"
            " and your sampler settings play no part on this page."
        ),
        w.say(
            "The first two requests arrive together, and the arrival gap is the number of passes"
            " between later ones. The scheduler starts requests in the order of their arrival."
            " With reserved memory, each one gets enough blocks for the longest possible request."
            " With paging, it gets blocks for its prompt, and one more whenever the last is full."
            f" One slot of this model holds {info.kv_bytes_per_token:,} bytes."
        ),
        w.formula(
            "slot of a token = block table[position ÷ block size, rounded down] × block size"
            " + remainder\ntime of a pass  = the larger of FLOP ÷ arithmetic and bytes read ÷"
            " bandwidth\nbytes read      = the weights, once + the cached rows of each request"
        ),
        w.note(CALCULATED),
        w.say(
            "A large server does more. It keeps the blocks of finished requests for later ones,"
            " and its attention reads the blocks where they lie. Ours frees a block with its last"
            " holder, and copies a request's rows together before attention."
        ),
        w.say(
            "This model has sliding windows. The mask hides rows outside a window, but their"
            " blocks stay in the pool until the request ends."
        )
        if any(layer.window for layer in info.layers)
        else None,
        None if can_share(info) else w.say(CANNOT_SHARE),
    )
