"""A server's schedule: requests against passes or against time, and the pool of blocks."""

import math
from collections.abc import Callable, Sequence
from itertools import accumulate

import plotly.graph_objects as plotly

from inference.serving.schedule import Block, Schedule
from viz.markup import Child, Go, Node, el
from viz.numbers import duration, plural
from viz.theme import COLOUR, Spec, axis, figure, literal

TINTS = ("query", "key", "value", "attention", "ffn", "generated", "ink")  # by request
REASONS = {
    "full": "the batch is full",
    "static": "the running batch must finish first",
    "memory": "too few blocks are free",
    "preempted": "it was preempted to free its blocks",
}
FEWEST_COLUMNS = 24
MOST_LABELLED = 48  # blocks


def tint(request: int) -> str:
    return f"--tint:var(--{TINTS[request % len(TINTS)]})"


def passes_of(count: int) -> str:
    return f"{count:,} {'pass' if count == 1 else 'passes'}"


def timeline(
    schedule: Schedule,
    now: int,
    names: Sequence[str],
    sayings: Sequence[Child],
    to_pass: Callable[[int], Go],
) -> Node:
    """One row per request and one column per pass. Passes after `now` are paler."""
    n_columns, lanes = max(len(schedule.passes), FEWEST_COLUMNS), []
    for request, (name, saying) in enumerate(zip(names, sayings, strict=True)):
        waited = schedule.waits(request).total()
        wait = el("small", f"waits {passes_of(waited)}" if waited else "does not wait")
        indent = el("i", style=f"width:{schedule.requests[request].arrival / n_columns:.2%}")
        cells = [_cell(schedule, request, at, now) for at in range(len(schedule.passes))]
        lanes.append(
            el(
                "div.request",
                el("div.who", el("bdi", name, title=name), wait),
                el("div.course", el("div.pass-cells", cells), el("div.said", indent, saying)),
                style=tint(request),
            )
        )
    columns = [
        el(f"i.{'now' * (at == now)}", go=to_pass(at), title=f"pass {at + 1}")
        for at in range(len(schedule.passes))
    ]
    style = f"--passes:{n_columns};--between:{2 if n_columns <= 48 else 1}px"
    grid = el("div.requests", lanes, el("div.pass-columns", columns), style=style)
    return el("div.chart", grid, role="group", aria_label="The requests in each pass")


def _cell(schedule: Schedule, request: int, at: int, now: int) -> Node | None:
    work, why = schedule.work(request, at), schedule.passes[at].waiting.get(request)
    if work:
        kind = "prefill" if work.is_prefill else "decode"
    elif why:
        kind = "preempted" if why == "preempted" else "waits"
    else:
        return None
    return el(f"i.{kind}.{'later' * (at > now)}", style=f"grid-column:{at + 1}")


def legend(with_preemption: bool) -> Node:
    words = {"prefill": "prefill", "decode": "decode", "waits": "waiting"}
    words |= {"preempted": "preempted"} if with_preemption else {}
    return el(
        "div.pass-legend", [el("span", el(f"i.{kind}"), word) for kind, word in words.items()]
    )


def pool(blocks: Sequence[Block], block_size: int, rows_per_column: float = 0.8) -> Node:
    """Each block has its holder's colour, and one mark per slot."""
    n_columns = math.ceil(math.sqrt(len(blocks) / rows_per_column))

    def tile(number: int, block: Block) -> Node:
        kind = {0: "free", 1: "held"}.get(len(block.holders), "shared")
        word = f" {kind}" * (kind != "held" and n_columns <= 5)
        return el(
            f"div.cache-block.{kind}",
            el("span", f"{number}{word}") if len(blocks) <= MOST_LABELLED else None,
            el("i", style=f"--filled:{block.filled / block_size:.2%}"),
            style=tint(block.holders[0]) if kind == "held" else None,
            title=f"block {number}, {kind}: {block.filled} of {plural(block_size, 'slot')} filled",
        )

    tiles = [tile(*each) for each in enumerate(blocks)]
    kind = "dense" * (n_columns > 5)
    return el(f"div.block-pool.{kind}", tiles, style=f"--across:{n_columns};--slots:{block_size}")


def slots_over_passes(schedule: Schedule, longest: int, now: int) -> plotly.Figure:
    """The held slots of each pass: those filled, and above them those empty."""
    held, filled = zip(*map(schedule.slots, range(len(schedule.passes))), strict=True)
    x, total = list(range(1, len(held) + 1)), schedule.policy.n_blocks * schedule.policy.block_size
    empty = [a - b for a, b in zip(held, filled, strict=True)]
    bars = [
        {
            "type": "bar",
            "name": name,
            "x": x,
            "y": list(y),
            "marker": {"color": COLOUR[colour]},
            "hovertemplate": f"pass %{{x}}: %{{y}} slots {name}<extra></extra>",
        }
        for name, y, colour in (("filled", filled, "neutral"), ("empty", empty, "positive"))
    ]
    line = {"type": "line", "x0": now + 1, "x1": now + 1, "y0": 0, "y1": total}
    ends: Spec = {"tickvals": [len(x)], "ticktext": [f"pass {len(x)}"], "showgrid": False}
    return figure(
        bars,
        xaxis=axis(range=[0.4, longest + 0.6], **ends),
        yaxis=axis(range=[0, total], tickvals=[0, total], ticktext=["0", f"{total} slots"]),
        barmode="stack",
        bargap=0,
        barcornerradius=0,
        shapes=[line | {"line": {"color": COLOUR["ink"], "width": 1.5}}],
        margin={"l": 4, "r": 24, "t": 8, "b": 4},
    )


def in_time(
    schedule: Schedule, seconds: Sequence[float], end: float, names: Sequence[str] = ()
) -> plotly.Figure:
    """The timeline with each pass as wide as it is long. Without names it has no axes."""
    starts = [1000 * start for start in (0, *accumulate(seconds))]
    works = [(at, work) for at, each in enumerate(schedule.passes) for work in each.batch]
    bars = {
        "type": "bar",
        "orientation": "h",
        "base": [starts[at] for at, _ in works],
        "x": [1000 * seconds[at] for at, _ in works],
        "y": [work.request for _, work in works],
        "marker": {
            "color": [COLOUR[TINTS[work.request % len(TINTS)]] for _, work in works],
            "opacity": [1 if work.is_prefill else 0.5 for _, work in works],
            "line": {"color": COLOUR["paper"], "width": 1.5 if names else 0.5},
        },
        "hovertext": [
            f"pass {at + 1}, {duration(seconds[at])}: {plural(len(work.ids), 'token')}"
            for at, work in works
        ],
        "hoverinfo": "text",
    }
    waits = [(at, request) for at, each in enumerate(schedule.passes) for request in each.waiting]
    dots = {
        "type": "scatter",
        "mode": "lines",
        "x": [x for at, _ in waits for x in (starts[at], starts[at + 1], None)],
        "y": [y for _, request in waits for y in (request, request, None)],
        "line": {"color": COLOUR["neutral"], "width": 1.5, "dash": "2px,2px"},
        "hoverinfo": "skip",
    }
    lanes: Spec = {"tickvals": list(range(len(names))), "ticktext": [literal(x, 22) for x in names]}
    shown: Spec = {"visible": bool(names), "zeroline": False}
    return figure(
        [bars, dots] if waits else [bars],
        xaxis=axis("milliseconds (calculated)", range=[0, 1000 * end], **shown),
        yaxis=axis(
            range=[len(schedule.requests) - 0.5, -0.5],
            showgrid=False,
            ticklabelstandoff=8,
            **lanes,
            **shown,
        ),
        barmode="overlay",
        bargap=0.2,
        barcornerradius=3 if names else 0,
    )
