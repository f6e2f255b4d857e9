"""What users feel: the schedule in calculated time, by policy and with a long prompt."""

from inference.analyses.serving import WITH_LONG_PROMPT, recorded, server_run
from inference.serving.requests import Policy
from inference.serving.schedule import Times
from inference.sizing.devices import LAPTOP
from pages.serving import figures as pictures
from pages.serving import settings as server
from pages.serving.options import BATCHING, CHUNK
from ui.components import controls
from ui.components import widgets as w
from ui.state.page_visit import Slide, Visit
from viz.markup import Node, el
from viz.numbers import milliseconds, plural

CALCULATED = (
    f"Times are calculated for an example laptop: {LAPTOP.bandwidth / 1e9:g} GB/s,"
    f" {LAPTOP.flops / 1e9:g} GFLOP/s."
)
LONG_ARRIVAL = 6  # passes after the two short requests


def throughput(times: Times, n_tokens: int) -> str:
    """From the total as it is printed."""
    return f"{1000 * n_tokens / max(0.1, round(1000 * times.total, 1)):,.0f}"


def by_policy(visit: Visit) -> Slide:
    settings = server.read(visit)
    schedules = {batching: settings.replay(batching=batching) for batching in BATCHING.choices}
    times = {batching: each.times(visit.info) for batching, each in schedules.items()}
    end = max(each.total for each in times.values())
    n_tokens = sum(map(len, settings.recording.replies))
    heads = (
        ("Time to first token", "mean"),
        ("Time between tokens", "mean"),
        ("Throughput", "tokens per second"),
    )
    rows = [
        el(
            "div.policy",
            el(
                "div",
                el("b", name),
                el("small", f"{n_tokens} tokens in {milliseconds(times[key].total)}"),
            ),
            w.chart(
                pictures.in_time(schedules[key], times[key].passes, end), f"The timeline: {name}"
            ),
            [
                el("div.measure", el("small", title), value)
                for (title, _), value in zip(
                    heads,
                    (
                        milliseconds(times[key].mean_first_token),
                        milliseconds(times[key].mean_gap),
                        throughput(times[key], n_tokens),
                    ),
                    strict=True,
                )
            ],
        )
        for key, name in BATCHING.choices.items()
    ]
    head = el(
        "div.policy.heads",
        el("small", "Each line is one request, and time runs to the right."),
        [el("div", el("b", title), el("small", unit)) for title, unit in heads],
    )
    picture = w.stack(
        server.control_bar(server.memory_choices(visit, settings), el("span.note", CALCULATED)),
        el("div.policies", head, rows, data_part="timeline"),
        server.sliders(settings),
    )
    static, continuous = times["static"], times["continuous"]
    finding = w.say(
        "With continuous batching, the first token comes after ",
        w.strong(milliseconds(continuous.mean_first_token), "generated"),
        " on average. With static batching, it comes after ",
        w.strong(milliseconds(static.mean_first_token)),
        ".",
    )
    lede = (
        "A user cares about latency: the wait for the first token and between tokens. The server's"
        " owner cares about throughput: tokens per second for all."
    )
    return Slide(lede, picture, finding, [server.own_request(visit)])


def chunked(visit: Visit) -> Slide:
    recording = visit.ask_about(server_run(visit.run), recorded, WITH_LONG_PROMPT)
    chunk, n_long = visit.read(CHUNK), len(recording.requests[-1].prompt)
    room = 3 * (recording.longest + Policy.block_size)
    whole, pieces = (
        recording.replay(Policy(memory="paged", pool_size=room, chunk=size), LONG_ARRIVAL)
        for size in (None, chunk)
    )
    before, after = whole.times(visit.info), pieces.times(visit.info)
    names = [*recording.texts[:-1], f"A {n_long}-token prompt"]

    def side(title: str, times: Times, is_chunked: bool) -> Node:
        schedule = pieces if is_chunked else whole
        figure = pictures.in_time(schedule, times.passes, max(before.total, after.total), names)
        aside = (
            f"longest pause for the others: {milliseconds(_stall(times))} · its own time to first"
            f" token: {milliseconds(times.first_token[-1])}"
        )
        return w.stack(w.heading(title, aside), w.chart(figure, f"The timeline: {title}"))

    picture = w.stack(
        el(
            "div.chunk-slider",
            controls.slider(CHUNK, chunk, (8, 192, 8), eager=True),
            el("span.note", f"Dark: prefill. Light: decode. {CALCULATED}"),
        ),
        w.target("timeline", side("The long prompt in one pass", before, False)),
        w.target("chunks", side(f"In chunks of {plural(chunk, 'token')}", after, True)),
    )
    stalls = {"stall": milliseconds(_stall(before)), "chunked_stall": milliseconds(_stall(after))}
    finding = w.say(
        "With the long prompt in one pass, the others wait up to ",
        w.strong(stalls["stall"]),
        f" for a token. With chunks of {chunk} tokens, they wait up to ",
        w.strong(stalls["chunked_stall"], "generated"),
        ".",
    )
    lede = (
        "All requests in a pass wait until that pass ends, so one long prefill can stall them."
        " Chunked prefill spreads it over several shorter passes."
    )
    return Slide(lede, picture, finding, [], {**stalls, "long_prompt": n_long, "chunk": chunk})


def _stall(times: Times) -> float:
    """The longest time between two tokens of a short request."""
    return max((gap for own in times.gaps[:-1] for gap in own), default=0.0)
