"""One head in five steps: the grid at each step, why the step is needed, and one cell of it."""

import math

import numpy as np

from inference.analyses.attention import notable_keys
from inference.base.arrays import largest
from pages.attention.cell import PLACES, Cell, together
from pages.attention.example import row_option
from pages.attention.options import STEP
from ui.components import controls
from ui.components import widgets as w
from ui.components.worked_examples import product_strips
from ui.state.page_visit import Visit
from viz.arithmetic import total
from viz.charts import grid
from viz.markup import Child, Node, el
from viz.numbers import fixed, percent, plural

CAPTIONS = {
    "dot": "To find which tokens matter, compare each query with each key. A large dot product"
    " means a good match.",
    "scale": "A sum of many products is large even by chance, and softmax would follow that chance."
    " Dividing prevents it.",
    "mask": "A token must predict what comes next without seeing it. So the scores of later tokens"
    " are set to −∞.",
    "softmax": "Scores can have any size and sign. Softmax turns each row into positive weights"
    " that add up to 100%.",
    "values": "The weights only say where to read. The information itself is in the values, so add"
    " them up, each times its weight.",
}


def tabs_and_caption(visit: Visit, step: str) -> Node:
    caption, window = CAPTIONS[step], visit.info.layers[visit.layer].window
    if step == "mask" and visit.run.edits.no_mask:
        caption = "The mask would hide later tokens. You have removed it, so every score stays."
    elif step == "mask" and window:
        caption = (
            "A token must not see what comes next, so later tokens get −∞. To save work, so does"
            f" everything outside the last {window:,} tokens."
        )
    return el("div.step-bar", controls.pills(STEP, step, "attention"), el("p.why", caption))


def matrix(visit: Visit, cell: Cell, step: str) -> list[Node | None]:
    head, rows = cell.head, cell.head.rows
    strongest = int(cell.shown_weights[cell.row].argmax())
    keys = notable_keys(cell.shown_weights, [cell.key, strongest])
    visible = head.visible[:, keys]
    is_share = step in ("softmax", "values")
    values = (cell.shown_weights if is_share else head.scores)[:, keys].astype(np.float64)
    if step == "dot":
        values /= head.scale
    if cell.hides_sink:
        visible &= np.array(keys) != 0
    if step not in ("dot", "scale"):
        values[~visible] = np.nan
    places = 1 if np.nanmax(np.abs(values), initial=0) < 100 and len(keys) < 10 else 0
    n = len(visit.tokens)
    is_long = len(rows) < n
    blank = "" if is_share else "−∞"
    texts = [
        [blank if np.isnan(v) else f"{v:.0%}" if is_share else fixed(v, places) for v in row]
        for row in values
    ]
    figure = grid(
        values,
        visit.labels(rows),
        [f"{key} {visit.tokens[key].label}" for key in keys] if is_long else visit.labels(keys),
        ("query", "key"),
        "attention" if is_share else None,
        texts,
        [[[row, key] for key in keys] for row in rows],
        (cell.row, keys.index(cell.key)),
        slant=-35,
        size=13 if len(keys) < 10 else 11,
    )
    if len(rows) > 9:  # a line of the usual size would touch the next
        figure.layout.yaxis.tickfont.size = figure.layout.xaxis.tickfont.size = 12
    notes = [f"Queries {rows[0]:,}–{rows[-1]:,} of {n:,}, and the {len(keys)} keys they read most."]
    notes = notes * is_long + ["The first key is hidden."] * cell.hides_sink
    chart = w.chart(figure, "Attention from each query to each key", row_option(visit), "key")
    return [w.target("grid", chart), w.note(" ".join(notes)) if notes else None]


def worked(visit: Visit, cell: Cell, step: str) -> Node:
    if step == "values":
        return _mixing(visit, cell)
    d_head, score = visit.info.d_head, cell.score(cell.key)
    divisor = f"√{d_head}" if math.isclose(cell.head.scale, d_head**-0.5) else "the model's scale"
    lines = [(f"Add the {d_head} products", cell.dot(cell.key).text)]
    lines += [(f"Divide by {divisor}", score.line)] * (step != "dot")
    recorded = float(cell.head.scores[cell.row, cell.key])
    result = fixed(recorded / cell.head.scale if step == "dot" else recorded, 1)
    title = f"Where {result} comes from"
    if cell.key not in cell.seen and step in ("mask", "softmax"):
        title = "Why this cell is masked"
        lines += [("The mask replaces it with", "−∞")]
        lines += [("Take eˣ, which gives", "0")] * (step == "softmax")
    elif step == "mask":
        lines += [("The mask lets it pass", score.text)]
    elif step == "softmax":
        title, more = _softmax(cell)
        lines += more
    return w.panel(
        title,
        product_strips(cell.query, cell.key_vector, "attention"),
        w.sums(*lines, colour="attention"),
    )


def _softmax(cell: Cell) -> tuple[str, list[tuple[str, str]]]:
    """With the first key hidden, the sum leaves it out too, so the result is the grid's number."""
    if cell.hides_sink and cell.key == 0:
        return "This cell is hidden", [("Its real weight", f"{cell.weights[0]:.0%}")]
    leaves_out = cell.hides_sink and 0 in cell.seen
    keys = cell.seen[1:] if leaves_out else cell.seen
    entries, powers = cell.softmax(keys)
    kind = "other key" if leaves_out else "visible key"
    return f"Where {cell.shown_weights[cell.row, cell.key]:.0%} comes from", [
        ("Shift, take eˣ" if cell.offset(keys) else "Take eˣ", entries[cell.key].power.line),
        (f"Sum of eˣ for {plural(len(keys), kind)}", powers.text),
        ("Its share", entries[cell.key].weight.line),
    ]


def _mixing(visit: Visit, cell: Cell) -> Node:
    """The head's output is the values, each times its weight, added up."""
    (entries, powers), values = cell.softmax(cell.seen), cell.head.values
    keys = [cell.seen[i] for i in largest(cell.weights[cell.seen], 2)]
    reach = float(np.abs(values[keys]).max())
    terms = [entries[key].product for key in keys]
    lines: list[tuple[Child, str]] = [
        (w.named(visit.tokens[key], "value"), entries[key].product.line) for key in keys
    ]
    if others := [entry for key, entry in entries.items() if key not in keys]:
        terms.append(together(others, powers)[-1])
        lines.append((plural(len(others), "other token"), terms[-1].text))
    output = total(terms).rounded(PLACES)
    lines.append((f"Output, dimension {cell.dimension}", output.text))
    if (factor := visit.run.edits.factor(visit.layer, visit.head)) != 1:
        lines.append(("With your edit", (output * factor).rounded(PLACES).line))
    strips = [
        w.vector(
            f"{percent(cell.weights[key])} {visit.tokens[key].label}", values[key], "value", reach
        )
        for key in keys
    ]
    return w.panel(
        ("What ", w.named(visit.token, "query"), " receives"),
        strips,
        w.vector("output", cell.mixed, "attention", reach),
        w.sums(*lines, colour="attention"),
        aside="weights and values",
    )


def finding(visit: Visit, cell: Cell) -> Node:
    query, key = w.named(visit.token, "query"), w.named(visit.tokens[cell.key], "key")
    back, first = visit.position - cell.key, f"{cell.weights[0]:.0%}"
    if back < 0 and cell.key not in cell.seen:
        return w.say(key, " comes after ", query, ", so the mask gives it no attention at all.")
    if cell.key not in cell.seen:
        window = f"{len(cell.seen):,} tokens"
        return w.say(
            key, f" is outside this layer's sliding window of {window}, so it gets nothing."
        )
    if cell.hides_sink and cell.key == 0:
        return w.say("The first token is hidden. It really gets ", first, " from ", query, ".")
    share = w.strong(f"{cell.shown_weights[cell.row, cell.key]:.0%}", "attention")
    distance = f", {plural(abs(back), 'token')} {'back' if back > 0 else 'ahead'}."
    where = (key, distance) if back else "itself."
    if cell.hides_sink:
        start = f"The first token gets {first} and is hidden. Of the rest, "
        return w.say(start, query, " gives ", share, " to ", where)
    is_sink = back > 1 and cell.key == 0 and cell.weights[0] > 0.5
    return w.say(
        f"In layer {visit.layer}, head {visit.head}, ",
        (query, " gives ", share, " of its attention to ", where),
        " The first token is often an attention sink." * bool(is_sink),
    )
