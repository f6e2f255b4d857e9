"""The whole pass as one diagram: tokens are rows, and the stages run left to right.

Places are given for a picture of WIDTH × HEIGHT and written as percentages, so that the diagram
fills any room that it gets while its text keeps its size.
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from unicodedata import east_asian_width

from inference.analyses.overview import Snapshot
from inference.base.arrays import Array
from inference.model.info import ModelInfo
from inference.text.token import Token
from viz.contrast import legible_on
from viz.markup import Go, Node, el, go
from viz.numbers import percent
from viz.vectors import bars

WIDTH, HEIGHT = 878, 380
VALUES = 12  # of each vector
TOP, BOTTOM = 82, 316  # of the rows
SHEET_LEFT, SHEET_RIGHT = 204, 684
ATTENTION_LEFT, ATTENTION_WIDTH = 364, 165
NAMED_COLUMN = 26  # the narrowest attention column that has room for a name
PREDICTION_LEFT, PREDICTION_RIGHT = 730, 872
STRIPS = (  # field of the snapshot, heading, colour, left, width, page, order in the animation
    ("embedding", "Embedding", "stream", 134, 56, "embeddings", 1),
    ("query", "Query", "query", 214, 42, "qkv", 2),
    ("key", "Key", "key", 263, 42, "qkv", 2),
    ("value", "Value", "value", 312, 42, "qkv", 2),
    ("neurons", "Feed-forward", "ffn", 553, 46, "ffn", 4),
    ("stream", "Stream", "stream", 630, 46, "residual", 5),
)


def diagram(
    shot: Snapshot,
    tokens: Sequence[Token],
    n_prompt: int,
    info: ModelInfo,
    focus: tuple[int, int, int],
    playing: str,
) -> Node:
    """`focus` is (position, layer, head). `playing` is "", "prefill" or "decode"."""
    position, layer, head = focus
    pitch = min(48, (BOTTOM - TOP) / len(shot.rows))
    middles = [TOP + pitch * (i + 0.5) for i in range(len(shot.rows))]
    caption = f"Layer {layer}, head {head}. Bars show each vector's first {VALUES} numbers."
    width = SHEET_RIGHT - SHEET_LEFT
    drawing = el(
        f"svg.flow.{playing}",
        [el("rect.sheet", rx=12, **_box(SHEET_LEFT + d, 14 - d, width, 328)) for d in (9, 4.5)],
        el("rect.sheet.front", rx=12, **_box(SHEET_LEFT, 14, width, 328)),
        _text(SHEET_LEFT + 12, 333, caption, "note", "start"),
        _text(SHEET_RIGHT - 12, 333, f"× {info.n_layers} layers", "count", "end"),
        _headings(shot, tokens, info, bool(info.layers[layer].n_experts)),
        [
            _row(shot, i, tokens, at >= n_prompt, at == position, y, pitch)
            for i, (at, y) in enumerate(zip(shot.rows, middles, strict=True))
        ],
        _prediction(shot, info, middles[shot.rows.index(position)]),
        _loop(middles[-1] + pitch / 2),
        _part("tokens", 3, 20, 112, 296),
        _part("layers", 122, 6, SHEET_RIGHT - 113, 336),
        _part("prediction", PREDICTION_LEFT - 4, 20, PREDICTION_RIGHT - PREDICTION_LEFT + 6, 298),
        key=f"{playing}{len(tokens) if playing else ''}",
    )
    name = "One pass through the model, with a row for each token"
    return el("div.diagram", drawing, role="group", aria_label=name, listing=_table(shot, tokens))


def _table(shot: Snapshot, tokens: Sequence[Token]) -> list[list[object]]:
    """Every number that the diagram draws."""
    rows: list[list[object]] = [["stage", "token", "of", "value"]]
    for i, at in enumerate(shot.rows):
        label = f"{at} {tokens[at].label}"
        for field, name, *_ in STRIPS:
            values = getattr(shot, field)[i, :VALUES].tolist()
            rows += [[name, label, f"dimension {d}", x] for d, x in enumerate(values)]
        keys = ["keep", "write"] if shot.gates is not None else [tokens[j].label for j in shot.rows]
        cells = zip(keys, _cells(shot)[i].tolist(), strict=True)
        rows += [["Attention", label, key, x] for key, x in cells]
    best = [["Next token", c.token.label, "probability", c.probability] for c in shot.prediction]
    return [*rows, *map(list, best)]


def _headings(
    shot: Snapshot, tokens: Sequence[Token], info: ModelInfo, routed: bool
) -> Iterator[Node]:
    first, last, cell = shot.rows[0], shot.rows[-1], _cell(shot)
    is_whole = len(shot.rows) == len(tokens)
    which = "and their ids" if is_whole else f"{first:,}–{last:,} of {len(tokens):,}"
    yield _heading(60, "Tokens", which, "ink", "tokens")
    notes = {
        "embedding": f"{info.d_model:,} numbers" if info.rope else "+ position",
        "query": "asks",
        "key": "offers",
        "value": "is read",
        "neurons": "first expert" if routed else "processes",
        "stream": "sums up",
    }
    for field, name, colour, left, width, page, _ in STRIPS:
        yield _heading(left + width / 2, name, notes[field], colour, page)
    middle = (PREDICTION_LEFT + PREDICTION_RIGHT) / 2
    yield _heading(middle, "Next token", "and its probability", "generated", "logits")
    middle = ATTENTION_LEFT + ATTENTION_WIDTH / 2
    if shot.gates is None:
        yield _heading(middle, "Attention", "% read from each row", "attention", "attention")
        names = (tokens[at].label for at in shot.rows)
        labels = [name.lstrip("·") or name for name in names]
    else:
        yield _heading(middle, "Linear attention", "updates a memory", "attention", "attention")
        labels = ["keep", "write"]
    for i, label in enumerate(labels if cell >= NAMED_COLUMN else []):
        x = ATTENTION_LEFT + cell * (i + 0.5)
        yield _text(x, 78, _clipped(label, int(cell / 8.1), ""), "column.key")


def _heading(x: float, name: str, note: str, colour: str, page: str) -> Node:
    words = (_text(x, 38, name, f"heading.{colour}"), " ", _text(x, 58, note, "note"))
    return el("g", words, **_button(go(page)))


def _row(
    shot: Snapshot,
    i: int,
    tokens: Sequence[Token],
    generated: bool,
    focused: bool,
    y: float,
    pitch: float,
) -> Node:
    at, height = shot.rows[i], min(34, pitch - 4)
    token = tokens[at]
    chip = el(
        f"g.token.{'generated' * generated}",
        el("title", token.label),
        el("rect", rx=6, **_box(5, y - height * 0.42, 74, height * 0.84)),
        _text(42, y + 5, _clipped(token.label, 8), "label"),
        go=go(token=at),
    )
    strips = [
        el(
            f"g.stage.{field}",
            el("rect.target", **_box(left, y - height / 2, width, height)),
            bars(
                getattr(shot, field)[i, :VALUES],
                colour,
                None,
                **_box(left, y - height / 2, width, height),
            ),
            style=f"--order:{order}",
            go=go(page, token=at),
        )
        for field, _, colour, left, width, page, order in STRIPS
    ]
    adds = [
        el(
            "g.add",
            el("title", "The result is added to the token's vector."),
            el("circle", cx=_x(x), cy=_y(y), r=8.5),
            _text(x, y + 5, "+"),
            go=go("residual", token=at),
        )
        for x in (541, 614)
    ]
    weights = [
        _weight(shot, tokens, i, j, y, height)
        for j, x in enumerate(_cells(shot)[i])
        if j <= i or x or shot.gates is not None
    ]
    return el(
        f"g.row.{'focused' * focused}",
        el("rect.band", rx=8, **_box(2, y - pitch / 2 + 1, SHEET_RIGHT - 2, pitch - 2)),
        el("line.wire", x1=_x(128), x2=_x(SHEET_RIGHT - 6), y1=_y(y), y2=_y(y)),
        chip,
        _text(83, y + 5, str(token.id), "note", "start"),
        strips,
        el("g.stage", weights, style="--order:3"),
        adds,
    )


def _weight(
    shot: Snapshot, tokens: Sequence[Token], i: int, j: int, y: float, height: float
) -> Node:
    weight, cell = float(_cells(shot)[i, j]), _cell(shot)
    box = _box(ATTENTION_LEFT + cell * j + 0.5, y - height / 2, cell - 1, height)
    source = f" is read from {tokens[shot.rows[j]].label}" if shot.gates is None else None
    return el(
        "g.weight",
        el("title", percent(weight), source),
        el("rect.under", rx=3, **box),
        el("rect.over", rx=3, fill_opacity=f"{weight:.3f}", **box),
        el(
            "text",
            f"{weight * 100:.0f}" + "%" * (cell > 40),
            x=_x(ATTENTION_LEFT + cell * (j + 0.5)),
            y=_y(y + 4.5),
            style=f"fill:var(--{legible_on('paper', 'attention', weight)})",
        ),
        go=go("attention", token=shot.rows[i], key=shot.rows[j] if shot.gates is None else None),
    )


def _prediction(shot: Snapshot, info: ModelInfo, source: float) -> Node:
    best, rows = max(c.probability for c in shot.prediction), []
    left, right = PREDICTION_LEFT, PREDICTION_RIGHT
    for i, c in enumerate(shot.prediction):
        y, share, is_drawn = 91 + 36 * i, c.probability / best, c.token.id == shot.drawn
        ribbon = f"M{SHEET_RIGHT - 6} {source}C{left - 12} {source} {left - 34} {y} {left - 5} {y}"
        rows.append(
            el(
                f"g.candidate.{'drawn' * is_drawn}.{'best' * (i == 0)}",
                el("title", f"{c.token.label} has rank {c.rank:,}." + " It is drawn." * is_drawn),
                _curves(el("path.ribbon", d=ribbon, stroke_width=f"{1.5 + 7 * share:.1f}")),
                _text(left, y, _clipped(c.token.label, 10), "label", "start"),
                _text(right, y, percent(c.probability), "share", "end"),
                el("rect", rx=3, **_box(left, y + 6, max(2.0, (right - left) * share), 7)),
                go=go("logits", target=c.token.id),
            )
        )
    rest = max(0.0, 1 - sum(c.probability for c in shot.prediction))
    return el(
        "g.stage.prediction",
        rows,
        _text(left, 308, f"{info.vocab_size - len(rows):,} others", "note", "start"),
        _text(right, 308, percent(rest), "note", "end"),
        style="--order:6",
    )


def _loop(end: float) -> Node:
    path = f"M800 320V352q0 12-12 12H672M218 364H54q-12 0-12-12V{end + 4}"
    words = "One token is chosen and added to the text. Then the model runs again."
    return el(
        "g.stage.loop",
        _curves(el("path", d=path), el("path.arrow", d=f"M37 {end + 10}l5-8 5 8")),
        _text(445, 369, words, "generated"),
        _part("loop", 34, 354, 774, 21),
        style="--order:7",
        **_button(go("generate")),
    )


def _cell(shot: Snapshot) -> float:
    return min(55, ATTENTION_WIDTH / len(shot.rows)) if shot.gates is None else ATTENTION_WIDTH / 2


def _cells(shot: Snapshot) -> Array:
    cells = shot.attention if shot.gates is None else shot.gates
    assert cells is not None
    return cells


def _button(target: Go) -> dict[str, object]:
    return {"go": target, "role": "button", "tabindex": 0}


def _x(x: float) -> str:
    return f"{100 * x / WIDTH:.2f}%"


def _y(y: float) -> str:
    return f"{100 * y / HEIGHT:.2f}%"


def _box(x: float, y: float, width: float, height: float) -> dict[str, str]:
    return {"x": _x(x), "y": _y(y), "width": _x(width), "height": _y(height)}


def _curves(*paths: Node) -> Node:
    """A path cannot be given in percentages, so it gets a canvas that is stretched."""
    return el("svg.curves", paths, viewBox=f"0 0 {WIDTH} {HEIGHT}", preserveAspectRatio="none")


def _part(name: str, x: float, y: float, width: float, height: float) -> Node:
    """An area that a guide can light up."""
    return el("rect.part", data_part=name, **_box(x, y, width, height))


def _text(x: float, y: float, text: str, style: str = "", anchor: str = "middle") -> Node:
    return el(f"text.{style}", text, x=_x(x), y=_y(y), text_anchor=anchor)


def _clipped(text: str, most: int, mark: str = "…") -> str:
    """At most as wide as so many Latin letters. Chinese characters and emoji count twice."""
    widths = list(accumulate(1 + (east_asian_width(letter) in "WF") for letter in text))
    if not text or widths[-1] <= most:
        return text
    return text[: bisect_right(widths, most - len(mark))] + mark
