"""One block of real weights, rounded."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from inference.analyses.quantization import (
    Shape,
    Stretch,
    bytes_at,
    matrix_name,
    shapes,
    stretch,
    weight_count,
)
from inference.run.weight_formats import BLOCK, SCALE_BYTES, block_bytes
from pages.quantization.common import chosen_bits
from pages.quantization.figures import ROUNDED, block_chart
from pages.quantization.options import BITS, BLOCK_NUMBER, LOG_SIZE, MATRIX, OUTLIER, PICK
from ui.components import controls
from ui.components import widgets as w
from ui.components.tables import table
from ui.state.page_visit import Slide, Visit
from viz.markup import Node, el, go
from viz.numbers import digits, fixed, memory, plural, short_count

SIZES = {float(power): str(2**power) for power in range(2, 7)}


@dataclass(frozen=True)
class Chosen:
    shape: Shape
    matrix: str
    matrices: list[str]
    number: int | None  # None for the block with the worst outlier
    bits: int
    size: int
    found: Stretch
    picked: int

    def block_of(self, index: int) -> range:
        start = index // self.size * self.size
        return range(start, min(start + self.size, len(self.found.weights)))

    @property
    def divisor(self) -> int:
        return 127 if self.bits == 8 else -(1 << (self.bits - 1))

    @property
    def n_blocks(self) -> int:
        return self.shape.rows * -(-self.shape.columns // BLOCK)


def _chosen(visit: Visit) -> Chosen:
    by_name = {matrix_name(x.kind, visit.info.gated): x for x in visit.ask(shapes, visit.layer)}
    name = visit.read(MATRIX.among(by_name))
    shape, bits, size = by_name[name], chosen_bits(visit), 2 ** visit.read(LOG_SIZE)
    count = shape.rows * -(-shape.columns // BLOCK)
    number = None if visit.read(OUTLIER) else visit.read(BLOCK_NUMBER.below(count))
    found = visit.ask(stretch, visit.layer, shape.kind, number, bits, size)
    # A smaller block size shows fewer weights, which is no reason for a message.
    picked = min(visit.read(PICK.below(64)), len(found.weights) - 1)
    return Chosen(shape, name, list(by_name), number, bits, size, found, picked)


def one_block(visit: Visit) -> Slide:
    it, every = _chosen(visit), visit.ask(shapes)
    found, count, is_outlier = it.found, len(it.found.weights), it.number is None
    where = f"row {found.row:,}, columns {found.start:,} to {found.start + count - 1:,}"
    where += " of the first expert" * bool(
        visit.info.layers[visit.layer].n_experts and "FFN" in it.matrix
    )
    chart = block_chart(found, it.bits, it.size, it.picked, is_outlier)
    sliders = el(
        "div.block-controls",
        controls.slider(BITS, it.bits, (2, 8, 1), eager=True),
        controls.slider(LOG_SIZE, it.size.bit_length() - 1, (2, 6, 1), "", SIZES, True),
        controls.select(MATRIX.among(it.matrices), it.matrix, go(block=None)),
    )
    picture = w.stack(
        w.heading(f"{count} real weights", f"{where}. Click one."),
        w.target("weights", w.wide(w.chart(chart, "Weights and their rounded values", "pick"))),
        sliders,
    )
    stored = -(-count // it.size) * block_bytes(it.bits, it.size)
    error = digits(float(np.abs(found.errors).mean()), 2)
    neighbours = [i for i in it.block_of(found.largest) if i != found.largest]
    n_zero = int((found.integers[neighbours] == 0).sum())
    zeros = f"{n_zero} of its {plural(len(neighbours), 'neighbour')}"
    finding = w.say(
        f"At {it.bits} bits these {count} weights take ",
        w.strong(f"{stored} bytes instead of {2 * count}", ROUNDED),
        ". Rounding moves a weight by ",
        w.strong(error, "key"),
        f" on average; a typical weight has size {digits(float(np.abs(found.weights).mean()), 2)}.",
    )
    with_it, without = (
        digits(float(np.abs(errors[neighbours]).sum()) / max(1, len(neighbours)), 2)
        for errors in (found.errors, found.errors_alone)
    )
    if is_outlier:
        finding = w.say(
            "The outlier sets the scale, and ",
            w.strong(f"{zeros} round to 0", "key"),
            f". Their mean error is {with_it}; without the outlier it would be {without}.",
        )
    following = 0 if it.number is None else (it.number + max(1, it.size // BLOCK)) % it.n_blocks
    return Slide(
        "To make a token, the model reads its weights from memory. With fewer bits there is less to"
        " read, but each weight must be rounded.",
        w.columns("1fr 346px", picture, w.target("by-hand", _by_hand(it))),
        finding,
        [
            controls.toggle(OUTLIER, is_outlier, "key"),
            w.pill("Another block", go(block=following, outlier=None)),
        ],
        {
            "n_weights": short_count(weight_count(every)),
            "full_size": memory(bytes_at(every, 16)),
            "n_shown": str(count),
            "bits": str(it.bits),
            "n_levels": str(2**it.bits),
            "size": str(it.size),
            "mean_error": error,
            "n_zero": str(int((found.integers == 0).sum())),
            "outlier": digits(found.weights[found.largest], 4) if is_outlier else None,
            "zeros": zeros,
            "bits_per_weight": f"{8 * block_bytes(it.bits, it.size) / it.size:g}",
        },
    )


def _value(text: str) -> float:
    return float(text.replace("−", "-").replace(",", ""))


def _after(text: str) -> str:
    return f"({text})" if text.startswith("−") else text


def _by_hand(it: Chosen) -> Node:
    """Each result is worked out from the printed numbers before it."""
    found, block = it.found, it.found.weights[it.block_of(it.picked)]
    extreme = float(block[np.abs(block).argmax()])
    largest = digits(abs(extreme) if it.bits == 8 else extreme, 4)
    scale, stored = digits(_value(largest) / it.divisor, 4), digits(found.scales[it.picked], 4)
    weight, integer = digits(found.weights[it.picked], 4), int(found.integers[it.picked])
    ratio = _value(weight) / _value(scale) if _value(scale) else 0.0
    restored = digits(integer * _value(stored), 4)
    places = max(len(text.partition(".")[2].partition("e")[0]) for text in (weight, restored))
    error = fixed(_value(restored) - _value(weight), places)
    how = "Round to an integer"
    if abs(round(ratio, 2) - integer) > 0.5:
        is_capped = ratio > integer == 2 ** (it.bits - 1) - 1
        how = "Take the largest integer" if is_capped else "Round, with all digits"
    size, n_bytes = it.size, block_bytes(it.bits, it.size)
    return w.panel(
        f"Weight {it.picked}, by hand",
        w.sums(
            (
                "Largest magnitude in its block"
                if it.bits == 8
                else "Farthest from 0 in its block",
                largest,
            ),
            ("Scale", f"{largest} ÷ {_after(fixed(it.divisor, 0))} = {scale}"),
            ("Scale, stored in 16 bits", stored) if stored != scale else None,
            ("Divide", f"{weight} ÷ {_after(scale)} = {fixed(ratio, 2)}" if _value(scale) else "0"),
            (how, fixed(integer, 0)),
            ("Restore", f"{fixed(integer, 0)} × {_after(stored)} = {restored}"),
            (
                "Error",
                f"{restored} − {_after(weight)} = {error}",
            ),
            (
                "Block",
                f"{size} × {it.bits} ÷ 8 + {SCALE_BYTES} {'=' if size * it.bits % 8 == 0 else '→'}"
                f" {n_bytes} bytes",
            ),
            colour=ROUNDED,
        ),
        w.note(
            f"The scale takes {SCALE_BYTES} bytes: {8 * n_bytes / size:g} bits per weight in all."
        ),
    )


def block_numbers(visit: Visit) -> Node:
    it = _chosen(visit)
    found, half = it.found, 2 ** (it.bits - 1)
    frame = pd.DataFrame(
        {
            "weight": range(len(found.weights)),
            "exact": found.weights,
            "scale": found.scales,
            "integer": found.integers,
            "rounded": found.rounded,
            "error": found.errors,
        }
    )
    rule = (
        "scale = the largest magnitude in the block ÷ 127\n"
        "integer = the nearest to weight ÷ scale, from −127 to 127; a half goes away from zero"
        if it.bits == 8
        else f"scale = the weight farthest from 0, with its sign ÷ (−{half})\n"
        f"integer = the nearest to weight ÷ scale, from −{half} to {half - 1}; a half goes up"
    )
    return w.stack(
        w.formula(f"{rule}\nrounded weight = integer × scale, with the scale stored in 16 bits"),
        w.say(
            "With blocks of 32, the rules for 8, 5 and 4 bits are those of the GGUF types q8_0,"
            " q5_0 and q4_0. The other widths follow the rule of q4_0. If a row does not end with a"
            " whole block, zeros fill it up."
        ),
        table(frame, "block"),
    )
