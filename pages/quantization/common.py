"""What the views of the quantization page share."""

from collections.abc import Sequence

from inference.analyses.quantization import bytes_at, shapes, weight_count
from inference.run.weight_formats import FORMAT_OF, WEIGHT_BITS
from pages.quantization.figures import ROUNDED
from pages.quantization.options import BITS
from ui.components import controls
from ui.components import widgets as w
from ui.state.page_visit import Visit
from viz.markup import Child, Node, el
from viz.numbers import digits, fixed, short_count


def chosen_bits(visit: Visit) -> int:
    """By default those of the run's own weights, if they are quantized."""
    return visit.read(BITS.with_default(WEIGHT_BITS.get(visit.run.edits.weights, BITS.default)))


def bit_tabs(bits: int) -> Node:
    tabs = controls.pills(BITS.as_choice(FORMAT_OF), str(bits), ROUNDED)
    return w.row(el("b", "Bits"), tabs)


def speed_limit(visit: Visit, bits: int) -> float:
    """Bytes of weights read per token at 16 bits ÷ those now. The output head stays at 16 bits."""
    info, found = visit.info, visit.ask(shapes)
    read = sum(layer.active_matrices for layer in info.layers)
    head = 2 * info.vocab_size * info.d_model
    return (2 * read + head) / (read * bytes_at(found, bits) / weight_count(found) + head)


def perplexity_text(perplexity: float) -> str:
    if perplexity >= 1e9:
        return digits(perplexity, 2)
    return fixed(perplexity, 2) if perplexity < 100 else short_count(perplexity)


def divergence_text(divergence: float) -> str:
    return fixed(divergence, 4 if divergence < 0.1 else 2)


def figures(header: Sequence[Child], rows: Sequence[Sequence[Child]], name: str) -> Node:
    """A small table inside the picture. Each row begins with its own heading."""
    head = el("tr", [el("th", cell, scope="col") if cell else el("td") for cell in header])
    body = [
        el("tr", el("th", row[0], scope="row"), [el("td", cell) for cell in row[1:]])
        for row in rows
    ]
    return el("table.small-figures", el("thead", head), el("tbody", body), aria_label=name)
