"""The stream adding up, and the norm that keeps what a layer reads at a steady size."""

import numpy as np

from inference.analyses.residual import additions, norm_sizes, worked_norm
from inference.base.arrays import Array
from pages.residual.options import DIMENSION
from ui.components import controls
from ui.components import widgets as w
from ui.components.worked_examples import probability_when_scaled
from ui.state.actions import use_edits
from ui.state.page_visit import Slide, Visit
from viz.arithmetic import printed, significant
from viz.charts import Series, lines, mark_x
from viz.markup import Node
from viz.numbers import fixed, percent
from viz.theme import Spec, axis

STRIP = 48  # values of each vector


def _log_axis(title: str) -> Spec:
    return axis(f"{title} (log scale)", type="log", dtick="D2", minorloglabels="complete")


def show_sum(visit: Visit) -> Slide:
    found, layer, edits = visit.ask(additions, visit.position), visit.layer, visit.run.edits
    before, after = found.before[layer, :STRIP], found.after[layer, :STRIP]
    attention, ffn = found.attention[layer, :STRIP], found.ffn[layer, :STRIP]
    reach = float(np.abs([before, attention, ffn, after]).max())
    at = int((np.abs(attention) * np.abs(ffn)).argmax())
    layers = range(visit.info.n_layers)
    lengths = [np.linalg.norm(x, axis=1) for x in (found.after, found.attention, found.ffn)]
    styles = (
        ("the stream", "stream", "solid"),
        ("attention adds", "attention", "dot"),
        ("the FFN adds", "ffn", "dash"),
    )
    series = [
        Series(name, layers, y, colour, dash=dash, clicks=layers)
        for y, (name, colour, dash) in zip(lengths, styles, strict=True)
    ]
    growth = lines(series, axis("layer (click one)"), _log_axis("length of the vector"))
    mark_x(growth, layer)
    added = printed(before[at], 4) + printed(attention[at], 4) + printed(ffn[at], 4)
    panel = w.panel(
        (f"Layer {layer}, for ", w.named(visit.token)),
        w.vector("stream in", before, "stream", reach),
        w.vector("+ attention", attention, "attention", reach),
        w.vector("+ FFN", ffn, "ffn", reach),
        w.vector("= stream out", after, "stream", reach),
        w.sums((f"Dimension {at}", added.rounded(3).line), ("Recorded", fixed(after[at]))),
        aside=f"the first {len(before)} of {visit.info.d_model} numbers",
    )
    chart = w.chart(growth, "Lengths of the stream and of what is added", "layer")
    entering = fixed(float(np.linalg.norm(found.before[layer])), 1)
    leaving, by_attention, by_ffn = (fixed(x[layer], 1) for x in lengths)

    return Slide(
        "No layer replaces a token's vector. Attention adds to it, and so does the FFN. This"
        " running sum is called the residual stream.",
        w.columns(
            "480px 1fr",
            w.target("sum", panel),
            w.target("lengths", w.stack(w.heading("Through all layers"), chart)),
        ),
        w.say(
            (f"The vector that enters layer {layer} has length ", w.strong(entering, "stream")),
            (". Attention adds a vector of length ", w.strong(by_attention, "attention")),
            (", and the FFN one of ", w.strong(by_ffn, "ffn"), f". The sum has length {leaving}."),
        ),
        [],
        {
            "entering": entering,
            "by_attention": by_attention,
            "by_ffn": by_ffn,
            "skip": use_edits(edits.with_factor(layer, "layer", 0)),
            "is_skipped": not edits.factor(layer, "layer"),
            "layer_matters": lambda: _how_much_it_matters(visit),
            "with_layer": lambda: percent(probability_when_scaled(visit, "layer", 1)),
            "without_layer": lambda: percent(probability_when_scaled(visit, "layer", 0)),
        },
    )


def _how_much_it_matters(visit: Visit) -> str:
    before, after = (probability_when_scaled(visit, "layer", factor) for factor in (1, 0))
    if before / 2 <= after <= before * 2:
        return "The other layers still make a similar prediction."
    return "So this prediction depends on what this layer adds. Other layers may matter less."


def _norm_input(visit: Visit) -> str:
    return "the stream" if visit.info.norm_before else "attention's result"


def _span(sizes: Array) -> str:
    low, high = (f"{float(f'{x:.2g}'):,g}" for x in (sizes.min(), sizes.max()))
    return f"always {low}" if low == high else f"between {low} and {high}"


def show_norm(visit: Visit) -> Slide:
    before, divided, after = visit.ask(norm_sizes, visit.position)
    layers, layer = range(len(before)), visit.layer
    series = [
        Series(_norm_input(visit), layers, before, "stream", clicks=layers),
        Series("÷ size", layers, divided, "attention", clicks=layers),
        Series("× gain", layers, after, "neutral", dash="dot", clicks=layers),
    ]
    figure = lines(series, axis("layer (click one)"), _log_axis("root mean square"))
    mark_x(figure, layer)
    chart = w.chart(figure, "Sizes before and after the norm", "layer")
    sizes = {"size_before": _span(before), "size_divided": _span(divided)}
    return Slide(
        f"A layer works best with numbers of a steady size. So {visit.info.norm} divides a vector"
        " by its own size, and then multiplies it by a learned gain.",
        w.columns(
            "1fr 470px",
            w.target("sizes", w.stack(w.heading("The typical size of one number"), chart)),
            w.target("norm", norm_panel(visit)),
        ),
        w.say(
            f"Across the layers, the size of {_norm_input(visit)} is ",
            w.strong(sizes["size_before"], "stream"),
            ". After the division it is ",
            w.strong(sizes["size_divided"], "attention"),
            ".",
        ),
        [],
        {**sizes, "norm": visit.info.norm, "norm_input": _norm_input(visit)},
    )


def norm_panel(visit: Visit) -> Node:
    info, found = visit.info, visit.ask(worked_norm, visit.layer, visit.position)
    at = visit.read(DIMENSION.below(info.d_model))
    x, mean = significant(found.stream[at], 5), significant(found.mean, 5)
    centred = (x - mean).significant(5) if found.mean else x
    square = significant(float(((found.stream.astype(np.float64) - found.mean) ** 2).mean()), 6)
    size = (square + found.epsilon).sqrt().significant(6)
    normed = centred / size * significant(found.gain[at], 5)
    normed = normed if found.bias is None else normed + printed(found.bias[at], 4)
    return w.panel(
        f"{info.norm} in layer {visit.layer}",
        w.vector("before", found.stream, "stream"),
        w.vector("after", found.normed, "attention"),
        w.sums(
            ("Subtract the mean", centred.line) if found.mean else None,
            (f"Mean of the {info.d_model} squares", square.text),
            ("Size", size.line),
            ("Normed", normed.rounded(4).line),
            ("Recorded", fixed(found.normed[at], 4)),
            colour="attention",
        ),
        controls.slider(DIMENSION, at, (0, info.d_model - 1, 1), eager=True),
        aside="number ÷ size × gain" + " + bias" * (found.bias is not None),
    )
