"""One norm as several kernels and as one, with the bytes that each reads and writes."""

from collections.abc import Sequence

from inference.analyses.kernels import fusion
from inference.kernels.timeline import Operator
from ui.components import widgets as w
from ui.components.worked_examples import figures_table
from ui.state.page_visit import Slide, Visit
from viz.markup import Node, el
from viz.numbers import digits, plural

LEDE = (
    "Each kernel reads its input from memory, and writes its result back. A fused kernel does"
    " several steps at once, and writes only the last result."
)
_DOES = {
    "square": "Square each number",
    "mean": "Take their mean",
    "sub": "Subtract it",
    "sqrt": "Take the root",
    "div": "Divide the gains by it",
    "mul": "Multiply the vector",
    "rms_norm": "RMSNorm",
    "layer_norm": "LayerNorm",
}


def show(visit: Visit) -> Slide:
    found = visit.ask(fusion, visit.position)
    plain, fused = _moved(found.plain), _moved(found.fused)
    picture = w.stack(
        w.columns(
            "1fr 0.8fr",
            w.target("plain", _side("Plain", found.plain)),
            w.target("fused", _side("Fused", found.fused)),
        ),
        w.note(
            "This is the model's last norm, on the vector of ",
            w.named(visit.token),
            f": {visit.info.d_model:,} numbers of 4 bytes. The first is"
            f" {digits(found.first_input)}, its gain is {digits(found.first_gain)}, and epsilon is"
            f" {found.epsilon:g}.",
        ),
    )
    finding = w.say(
        f"Fusing turns {len(found.plain)} launches into ",
        w.strong(str(len(found.fused)), "generated"),
        f", and {plain:,} bytes moved into ",
        w.strong(f"{fused:,}", "generated"),
        ". The result is the same.",
    )
    facts = {"plain_kernels": str(len(found.plain)), "plain_bytes": f"{plain:,}"}
    return Slide(LEDE, picture, finding, [], facts | {"fused_bytes": f"{fused:,}"})


def _moved(operators: Sequence[Operator]) -> int:
    return sum(each.bytes_read + each.bytes_written for each in operators)


def _side(title: str, operators: Sequence[Operator]) -> Node:
    rows = []
    for at, each in enumerate(operators):
        adds = "Add the bias" if at == len(operators) - 1 else "Add epsilon"
        name = each.name.removeprefix("aten::")
        moved = f"{each.bytes_read:,}", f"{each.bytes_written:,}"
        does = adds if name == "add" else _DOES.get(name, name)
        rows.append((does, *moved, digits(each.first_value)))
    table = figures_table(["Kernel", "reads", "writes", "first result"], rows)
    aside = f"{plural(len(operators), 'kernel')}, {_moved(operators):,} bytes"
    return w.panel(title, el("div.kernel-rows", table), aside=aside)
