"""Attention in tiles: one row with a running maximum and sum, and the bytes that this saves."""

from dataclasses import dataclass

import numpy as np

from inference.analyses.tiles import (
    QUERY_BLOCK,
    TiledRow,
    bytes_in_tiles,
    bytes_with_grid,
    tiled_row,
)
from pages.attention.options import CONTEXT, TILE
from ui.components import widgets as w
from ui.components.code_listing import code_fold
from ui.components.worked_examples import figures_table
from ui.state.page_visit import Facts, Visit
from viz.arithmetic import Printed, printed
from viz.charts import Series, lines, mark_x
from viz.markup import Child, Node, el, go
from viz.numbers import digits, memory, plural
from viz.theme import axis

LEDE = (
    "Writing the whole grid to memory is slow. FlashAttention reads a few keys at a time, and keeps"
    " only a running maximum and running sums."
)
CONTEXTS = (512, 2048, 4096, 8192, 12288, 16384)
PLACES = 5


@dataclass(frozen=True)
class Tile:
    """The running numbers after one tile, calculated from the printed ones of the tile before."""

    largest: Printed
    shrink: Printed | None  # the first tile has no old sums
    total: Printed
    mix: Printed


def _worked(found: TiledRow, at: int) -> list[Tile]:
    largest = found.largest.astype(np.float64)
    sums = np.stack([found.total, found.mix[:, at]], axis=1).astype(np.float64)  # [tile, 2]
    first_total, first_mix = (printed(x, PLACES) for x in sums[0])
    tiles = [Tile(printed(largest[0], PLACES), None, first_total, first_mix)]
    for i in range(1, len(largest)):
        old, new = tiles[-1], printed(largest[i], PLACES)
        shrink = (old.largest - new).exp().rounded(PLACES)
        own = sums[i] - sums[i - 1] * np.exp(largest[i - 1] - largest[i])  # this tile's terms
        total = (old.total * shrink + printed(own[0], PLACES)).rounded(PLACES)
        mix = (old.mix * shrink + printed(own[1], PLACES)).rounded(PLACES)
        tiles.append(Tile(new, shrink, total, mix))
    return tiles


def _found(visit: Visit) -> TiledRow:
    return visit.ask(tiled_row, visit.layer, visit.head, visit.position)


def _traffic(visit: Visit, context: int) -> tuple[int, int]:
    sizes = (context, visit.info.d_head, visit.info.value_bytes)
    return bytes_with_grid(*sizes), bytes_in_tiles(*sizes)


def picture(visit: Visit, label: Node | None = None) -> Node:
    return w.columns(
        "1fr 300px", w.target("tiles", _row(visit, label)), w.target("bytes", _bytes(visit))
    )


def _row(visit: Visit, label: Node | None) -> Node:
    found = _found(visit)
    at = int(np.abs(found.recorded).argmax())
    tiles = _worked(found, at)
    rises = np.diff(found.largest)
    telling = 2 + int(rises.argmax()) if rises.any() else len(tiles)  # where the maximum rises most
    # The row may have fewer tiles than the last one had, which is no reason for a message.
    chosen = min(visit.read(TILE.with_default(telling)), len(tiles)) - 1

    def keys(tile: range) -> Child:
        text = " ".join(visit.labels(tile[:2]))
        return el("bdi", text if len(tile) <= 2 and len(text) < 16 else f"{tile[0]}–{tile[-1]}")

    rows = [
        [
            w.pill(f"Tile {i + 1}", go(tile=i + 1), i == chosen, "attention"),
            keys(span),
            x.largest.text,
            x.total.text,
            x.mix.text,
        ]
        for i, (span, x) in enumerate(zip(found.tiles, tiles, strict=True))
    ]
    tile, last = tiles[chosen], tiles[-1]
    steps = [
        ("Sum of e^(score − max)", tile.total.text),
        ("The same, each × its value", tile.mix.text),
    ]
    if tile.shrink:
        steps = [
            ("Factor for the old sums", tile.shrink.line),
            ("Old sum × factor + this tile", tile.total.line),
            ("Old mix × factor + this tile", tile.mix.line),
        ]
    result = (last.mix / last.total).rounded(3)
    headings = ["After", "Keys", "Max score", "Sum", f"Mix, dim. {at}"]
    return w.stack(
        el("div.title-bar", w.heading(("The row of ", w.named(visit.token, "query"))), label),
        el(
            "div.sideways",
            figures_table(headings, rows, chosen),
            tabindex=0,
        ),
        w.sums(
            *steps,
            ("At the end, mix ÷ sum", result.line),
            ("Recorded by the model", printed(found.recorded[at], 3).text),
            colour="attention",
        ),
    )


def _bytes(visit: Visit) -> Node:
    context = visit.read(CONTEXT)
    contexts = sorted({*CONTEXTS, context})
    grid, tiled = np.array([_traffic(visit, n) for n in contexts]).T
    series = [
        Series(
            name,
            contexts,
            sizes / 2**30,
            colour,
            dash=dash,
            notes=[f"{n:,} tokens: {memory(x)}" for n, x in zip(contexts, sizes, strict=True)],
            clicks=contexts,
        )
        for name, sizes, colour, dash in (
            ("full grid", grid, "neutral", "dash"),
            ("in tiles", tiled, "attention", "solid"),
        )
    ]
    figure = lines(series, axis("tokens in the prompt (click one)"), axis("GiB"))
    mark_x(figure, context)
    at = contexts.index(context)
    return w.panel(
        "Bytes moved",
        w.chart(figure, "Bytes that one head moves as the context grows", "context"),
        w.sums(
            (f"Full grid, {context:,} tokens", memory(grid[at])),
            ("In tiles", memory(tiled[at])),
            colour="attention",
        ),
        aside="per head, calculated",
    )


def finding(visit: Visit) -> Node:
    found, context = _found(visit), visit.read(CONTEXT)
    error = float(np.abs(found.output - found.recorded).max())
    grid, tiled = _traffic(visit, context)
    match = f"within {digits(error, 2)} of" if error else "exactly"
    return w.say(
        f"After {plural(len(found.tiles), 'tile')}, the output is ",
        w.strong(match, "attention"),
        f" the recorded one. At {context:,} tokens, the full grid moves ",
        w.strong(f"{grid / tiled:.1f}× as many bytes"),
        ".",
    )


def facts(visit: Visit) -> Facts:
    context = visit.read(CONTEXT)
    grid, tiled = map(memory, _traffic(visit, context))
    return {"context": f"{context:,}", "grid_bytes": grid, "tiled_bytes": tiled}


def explanation(visit: Visit) -> Node:
    d_head, size = visit.info.d_head, visit.info.value_bytes
    code = code_fold("model.tiled_attention:attend_in_tiles", "model.tiled_attention:Running")
    _, *listings = code.build(visit).children  # this code runs under either backend
    return w.stack(
        w.say(
            "Softmax seems to need the whole row, because it subtracts the largest score and"
            " divides by a sum. But when a larger score appears, one factor corrects everything"
            " that was added so far. Nothing is approximated, so only rounding differs, and the"
            " tiles can come in any order (here the newest keys come first). A GPU can therefore"
            " keep each tile in its small, fast on-chip memory, and never write the grid."
        ),
        listings,
        w.say(
            f"The bytes are calculated for one head that reads a prompt of n tokens, with d ="
            f" {d_head} and {size} bytes per number. The full grid writes and reads the scores, and"
            f" then the weights. The tiled form holds {QUERY_BLOCK} queries on the chip, reads the"
            " keys and values up to the last of them, and goes on to the next block."
        ),
        w.formula(
            f"full grid = (4·n·d + 4·n²) × {size}\n"
            f"in tiles  = (2·n·d + 2·d × the keys that all blocks read) × {size}"
            f"  ≈  (2·n·d + d·n²/{QUERY_BLOCK}) × {size}"
        ),
        w.note(
            "Both still grow with n², but the tiled form needs no memory of that size. The formulas"
            " assume a causal mask without a sliding window."
        ),
    )
