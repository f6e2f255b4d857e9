"""A device's memory, speed against throughput, and a model cut between devices."""

from collections.abc import Sequence

import plotly.graph_objects as go

from inference.sizing.deployment import Deployment
from inference.sizing.service import Service
from viz.markup import Node, el
from viz.numbers import memory
from viz.theme import COLOUR, axis, figure


def memory_bar(plan: Deployment) -> Node:
    """The fullest device. Free memory is ruled into the sequences that would still fit."""
    used, capacity = plan.memory, plan.device.memory
    whole, free = max(used.total, capacity), max(0, capacity - used.total)
    sequences = plan.group if plan.parallelism == "expert" else plan.batch
    one = (used.cache + used.state) / sequences
    ruling = f"--slot:{one / free:.4%}" if free and one / whole > 0.006 else ""
    pieces = (
        ("weights", "stream", "Weights", used.weights),
        ("cache", "key", "KV cache", used.cache),
        ("state", "value", "Recurrent state", used.state),
        ("free", "muted", "Free", free),
        ("allowance", "muted", f"{plan.allowance * 100:g}% allowance", used.allowance),
    )
    bars, legend = [], []
    for name, colour, label, size in pieces:
        if size:
            style = f"width:{size / whole:.4%};{ruling * (name == 'free')}"
            bars.append(el(f"div.piece.{name}.{colour}", style=style, title=label))
            swatch = el(f"i.piece.{name}.{colour}")
            legend.append(el("span", swatch, f"{label} ", el("b", memory(size)), data_part=name))
    edge = el("div.capacity", style=f"width:{capacity / whole:.4%}")
    described = f"{memory(used.total)} are needed, of {memory(capacity)}"
    return el(
        "div.memory-bar",
        el(
            f"div.track.{'overfull' * (not plan.fits)}",
            bars,
            edge,
            role="img",
            aria_label=described,
        ),
        el("div.key-line", legend),
    )


def trade_off(services: Sequence[Service], users: int) -> go.Figure:
    """One point for each number of users. A hollow one does not fit in memory."""
    counts = [service.plan.batch for service in services]
    totals = [service.tokens_per_second for service in services]
    each = [1 / service.token_time().seconds for service in services]
    colours = [COLOUR["generated" if count == users else "stream"] for count in counts]
    fills = [
        c if x.replica.fits else COLOUR["paper"] for c, x in zip(colours, services, strict=True)
    ]
    points = {
        "type": "scatter",
        "mode": "lines+markers+text",
        "x": totals,
        "y": each,
        "text": _spaced_labels(counts, totals, each, users),
        "textposition": "top right",
        "textfont": {"color": colours, "size": 14},
        "cliponaxis": False,
        "line": {"color": COLOUR["neutral"], "width": 1.5},
        "marker": {
            "color": fills,
            "size": [14 if count == users else 10 for count in counts],
            "line": {"color": colours, "width": 2},
            "opacity": 1,
        },
        "customdata": [[count] for count in counts],
        "hovertemplate": "%{customdata[0]} users: %{y:,.3~r} each, %{x:,.3~r} in total"
        "<extra></extra>",
    }
    return figure(
        [points],
        xaxis=axis("tokens per second, all users together", range=[0, max(totals) * 1.14]),
        yaxis=axis("tokens/s per user", range=[0, max(each) * 1.22]),
    )


def _spaced_labels(
    counts: Sequence[int], x: Sequence[float], y: Sequence[float], users: int
) -> list[str]:
    """The chosen number is always named, and the others where there is room."""
    named: list[int] = []
    for i in sorted(range(len(counts)), key=lambda i: counts[i] != users):
        apart = (
            abs(x[i] - x[j]) > 0.07 * max(x) or abs(y[i] - y[j]) > 0.15 * max(y) for j in named
        )
        named += [i] * all(apart)
    return [f"{count:,}" * (i in named) for i, count in enumerate(counts)]


def model_slice(parallelism: str, start: float, end: float) -> Node:
    """A model as four layers, each attention and then FFN, with what one device holds filled in."""
    shapes = []
    for layer in range(4):
        for left, width, colour in ((0, 38, "attention"), (42, 58, "ffn")):
            top = layer * 10
            x, y, wide, high = left + start * width, float(top), (end - start) * width, 8.0
            if parallelism == "pipeline":
                first, last = (min(1, max(0, 4 * edge - layer)) for edge in (start, end))
                x, y, wide, high = left, top + 8 * first, width, 8 * (last - first)
            elif parallelism == "expert" and colour == "attention":
                x, wide = left, width
            shapes.append(el("rect.absent", x=left, y=top, width=width, height=8))
            shapes.append(el(f"rect.{colour}", x=x, y=y, width=wide, height=high))
    return el(
        "svg.model-slice",
        shapes,
        viewBox="0 0 100 38",
        preserveAspectRatio="none",
        aria_hidden="true",
    )
