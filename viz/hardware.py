"""A device's memory, a model cut between devices, and where a pass spends its time."""

from collections.abc import Sequence

import plotly.graph_objects as go

from inference.sizing import work
from inference.sizing.deployment import LINK, Deployment, Step
from inference.sizing.remedies import DRAFTING
from viz.markup import Node, el
from viz.numbers import digits, duration, memory, with_unit
from viz.theme import COLOUR, Spec, axis, figure

PART_COLOURS = {
    work.PROJECTIONS: "query",
    work.FULL: "attention",
    work.LINEAR: "value",
    work.FFN: "ffn",
    work.EXPERTS: "key",
    work.HEAD: "generated",
    LINK: "ink",
    DRAFTING: "muted",
}


def operations(flops: float) -> str:
    return with_unit(flops, ("", "k", "M", "G", "T", "P", "E"))


def speed(tokens_per_second: float) -> str:
    return digits(tokens_per_second, 3)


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


def trade_off(plans: Sequence[Deployment], batch: int) -> go.Figure:
    """One point per batch size. A hollow one does not fit in memory."""
    totals = [plan.decode.tokens_per_second for plan in plans]
    each = [total / plan.batch for total, plan in zip(totals, plans, strict=True)]
    colours = [COLOUR["generated" if plan.batch == batch else "stream"] for plan in plans]
    points = {
        "type": "scatter",
        "mode": "lines+markers+text",
        "x": totals,
        "y": each,
        "text": _spaced_labels(plans, totals, each, batch),
        "textposition": "top right",
        "textfont": {"color": colours, "size": 13},
        "cliponaxis": False,
        "line": {"color": COLOUR["neutral"], "width": 1.5},
        "marker": {
            "color": [
                c if p.fits else COLOUR["paper"] for c, p in zip(colours, plans, strict=True)
            ],
            "size": [14 if plan.batch == batch else 10 for plan in plans],
            "line": {"color": colours, "width": 2},
            "opacity": 1,
        },
        "customdata": [[plan.batch] for plan in plans],
        "hovertemplate": "batch %{customdata[0]}: %{y:,.3~r} per user, %{x:,.3~r} in total"
        "<extra></extra>",
    }
    return figure(
        [points],
        xaxis=axis("tokens per second, all users together", range=[0, max(totals) * 1.14]),
        yaxis=axis("tokens/s per user", range=[0, max(each) * 1.22]),
    )


def _spaced_labels(
    plans: Sequence[Deployment], x: Sequence[float], y: Sequence[float], batch: int
) -> list[str]:
    """The chosen batch is always named, and the others where there is room."""
    named: list[int] = []
    for i in sorted(range(len(plans)), key=lambda i: plans[i].batch != batch):
        apart = (
            abs(x[i] - x[j]) > 0.07 * max(x) or abs(y[i] - y[j]) > 0.15 * max(y) for j in named
        )
        named += [i] * all(apart)
    return [f"{plan.batch:,}" * (i in named) for i, plan in enumerate(plans)]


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


def time_strips(steps: dict[str, Step], tokens: float) -> go.Figure:
    """Each step as one stacked bar: the time that it needs for so many tokens."""
    data: list[Spec] = []
    for row, step in enumerate(steps.values()):
        lengths = [part.seconds * tokens / step.tokens for part in step.parts]
        data += [
            {
                "type": "bar",
                "orientation": "h",
                "name": part.name,
                "x": [seconds * 1000],
                "y": [row],
                "marker": {
                    "color": COLOUR[PART_COLOURS[part.name]],
                    "line": {"color": COLOUR["paper"], "width": 1},
                    "opacity": 1 if row == len(steps) - 1 else 0.4,
                },
                "text": [part.name * (row == len(steps) - 1)],
                "textposition": "inside",
                "insidetextanchor": "middle",
                "textangle": 0,
                "textfont": {"color": COLOUR["paper"], "size": 14, "weight": 600},
                "hovertext": [f"{part.name}: {duration(seconds)}"],
                "hoverinfo": "text",
            }
            for part, seconds in zip(step.parts, lengths, strict=True)
        ]
    longest = max(step.seconds * tokens / step.tokens for step in steps.values()) * 1000
    names = {"tickvals": list(range(len(steps))), "ticktext": list(steps), "ticklabelstandoff": 6}
    return figure(
        data,
        xaxis=axis(visible=False, range=[0, longest]),
        yaxis=axis("", visible=len(steps) > 1, showgrid=False, zeroline=False, **names)
        | {"range": [len(steps) - 0.5, -0.5]},
        barmode="stack",
        uniformtext={"minsize": 13, "mode": "hide"},
        bargap=0.18,
        barcornerradius=0,
        margin={"l": 0, "r": 0, "t": 0, "b": 0},
    )
