"""An encoder that fills a blank, and an encoder with a decoder that translates."""

import numpy as np

from inference import Run
from inference.analyses import beyond
from inference.analyses.heads import reading_weights
from inference.analyses.recordings import recorded
from inference.beyond.guest import MAX_TOKENS
from pages.beyond.options import LENGTH, REQUEST, SENTENCE
from pages.beyond.parts import ROWS, Shown, focus, heatmap, origin, paged
from ui.components import controls
from ui.components import widgets as w
from ui.state.page_visit import Visit
from viz.charts import ranked_bars
from viz.markup import Node, el, go
from viz.numbers import percent

RUN_IT = "Type your own text to download the model and run it."


def sentence_field(visit: Visit) -> Node:
    text = visit.read(SENTENCE)
    return controls.field(SENTENCE, text, also=go(row=None))


def request_field(visit: Visit) -> Node:
    text = visit.read(REQUEST)
    return controls.field(REQUEST, text, also=go(row=None, length=None))


def masked(visit: Visit) -> Shown:
    text = visit.read(SENTENCE)
    is_recorded = text == SENTENCE.default
    found = (
        recorded(beyond.Filled) if is_recorded else visit.ask_about(Run(), beyond.fill_blank, text)
    )
    assert found.by_head is not None
    later = slice(found.blank + 1, -1)  # without [SEP], on which idle heads rest
    head = focus(visit, found.by_head, found.by_head[:, :, found.blank, later].sum(axis=-1))
    rows, paging = paged(visit, len(found.labels), found.blank)
    encoder = w.stack(
        w.heading("Encoder", "DistilBERT reads both ways"),
        heatmap(
            head.weights[rows],
            found.labels[rows.start : rows.stop],
            found.labels,
            "The encoder's attention",
            rows.index(found.blank) if found.blank in rows else None,
        ),
    )
    chances = [percent(float(x)) for x in found.chances]
    colours = ["generated"] + ["neutral"] * (len(chances) - 1)
    bars = ranked_bars(found.guesses, found.chances, chances, "probability", colours, most=10)
    bars.layout.xaxis.range = [0, 2.2 * float(found.chances.max())]
    guesses = w.stack(w.heading("The blank"), w.chart(bars, "DistilBERT's guesses"))
    decoder = _decoder(visit, text.replace(beyond.BLANK, found.guesses[0]))
    picture = w.stack(
        w.columns(
            "5fr 6fr 205px" if len(found.labels) <= ROWS else "3fr 6fr 205px",
            w.target("decoder", decoder),
            w.target("encoder", encoder),
            w.target("guesses", guesses),
        ),
        w.row(
            w.note("A row is one token's attention, in %."),
            origin("DistilBERT", is_recorded, RUN_IT),
        ),
    )
    share = f"{head.weights[found.blank, later].sum():.0%}"
    guess = w.named(found.guesses[0], "generated")
    finding = w.say(
        "DistilBERT fills in ",
        guess,
        f". In {head.where}, the blank gives ",
        w.strong(share, "attention"),
        " of its attention to later words.",
    )
    facts = {"guess": guess, "chance": chances[0], "later": share, "where": head.where}
    return Shown(picture, finding, facts, head.pickers, paging)


def _decoder(visit: Visit, text: str) -> Node:
    """The visitor's own model on the same sentence: its middle layer, as the mean of its heads."""
    layers = visit.info.cached_layers
    labels, weights = visit.ask(reading_weights, text, layers[len(layers) // 2])
    n = min(len(labels), 7)
    aside = "your model only looks back" if n == len(labels) else f"the first {n} tokens"
    chart = heatmap(np.array(weights[:n, :n]), labels[:n], labels[:n], "The decoder's attention")
    return w.stack(w.heading("Decoder", aside), chart)


def translating(visit: Visit) -> Shown:
    text = visit.read(REQUEST)
    is_recorded, limit = text == REQUEST.default, visit.read(LENGTH)
    found = (
        recorded(beyond.Translated)
        if is_recorded
        else visit.ask_about(Run(), beyond.translate, text, limit)
    )
    assert found.by_head is not None
    # Inputs that every output rests on are sinks. A telling cell stands out in its own column.
    standing_out = found.by_head - found.by_head.mean(axis=2, keepdims=True)
    head = focus(visit, found.by_head, standing_out.max(axis=-1).mean(axis=-1))
    rows, paging = paged(visit, len(found.outputs), limit - MAX_TOKENS + ROWS // 2)
    weights, outputs = head.weights[rows], found.outputs[rows.start : rows.stop]
    telling = (head.weights - head.weights.mean(axis=0))[rows]
    telling[:, [label in (".", "</s>") for label in found.inputs]] -= 2
    row, col = divmod(int(telling.argmax()), len(found.inputs))
    facts: dict[str, Node | str] = {
        "output": w.named(outputs[row], "query"),
        "input": w.named(found.inputs[col], "key"),
        "cross": f"{weights[row, col]:.0%}",
    }
    cross = w.stack(
        w.heading("Cross-attention", "from each output token (row) to the input tokens, in %"),
        heatmap(weights, outputs, found.inputs, "Attention from output to input", row),
    )
    written = el("p.formula", found.text, tabindex=0)
    picture = w.stack(
        w.columns(
            "1fr 230px",
            w.target("cross", cross),
            w.panel("The decoder writes", written, _ending(found, limit)),
        ),
        origin("Flan-T5 small", is_recorded, RUN_IT),
    )
    finding = w.say(
        "To write ",
        facts["output"],
        f", {head.where} gives ",
        w.strong(str(facts["cross"]), "attention"),
        " of its attention to the input token ",
        facts["input"],
        ".",
    )
    return Shown(picture, finding, facts, head.pickers, paging)


def _ending(found: beyond.Translated, limit: int) -> list[Node]:
    if found.finished:
        return [w.note("It ended by choosing its stop token, </s>.")]
    why = f"The text is not finished: it stopped at the limit of {limit} tokens."
    if limit == LENGTH.high:
        return [w.note(why, " This page goes no further.")]
    more = go(length=min(limit + MAX_TOKENS, LENGTH.high), row=None)
    return [w.note(why), w.row(w.pill("Continue", more, colour="generated"))]
