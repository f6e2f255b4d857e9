"""The whole config, a class name, two models side by side, and what a LoRA adapter adds."""

from dataclasses import replace

import pandas as pd

from inference import Run
from inference.analyses.cost import size_of_model
from inference.analyses.logits import likeliest
from inference.loading.hub import tidy_name
from inference.sizing.size import Size
from pages.architecture.fields import explain, name_pieces
from pages.architecture.options import CLASS_NAME, LEFT, RANK, RIGHT
from ui.components import controls
from ui.components import widgets as w
from ui.components.placeholders import part
from ui.components.tables import table
from ui.state.page_visit import Fold, Visit
from ui.state.presets import short_name
from viz.charts import candidate_bars
from viz.markup import Node, el, go
from viz.numbers import percent, short_count


def size_of(visit: Visit, name: str | None = None) -> Size:
    return visit.ask_about(Run(), size_of_model, name or visit.info.base or visit.run.model)


def _config(visit: Visit) -> Node:
    size = size_of(visit)
    rows = [
        el(
            "tr",
            el("th", el("code", name), scope="row"),
            el("td", el("code", value)),
            el("td", explain(name)[1]),
        )
        for name, value in size.fields
    ]
    heads = el("tr", [el("th", title, scope="col") for title in ("field", "value", "meaning")])
    return w.stack(
        map(w.note, size.notes), el("table.whole-config", el("thead", heads), el("tbody", rows))
    )


def _name(visit: Visit) -> Node:
    name = visit.read(CLASS_NAME).strip() or size_of(visit).architecture
    pieces = [
        el("div.spelled", el("span.chip", piece), el("span.note", meaning))
        for piece, meaning in name_pieces(name)
    ]
    return w.stack(
        w.row(
            controls.field(CLASS_NAME, name, width=320),
            w.pill("Qwen3MoeForCausalLM", go(class_name="Qwen3MoeForCausalLM")),
        ),
        el("div.characters", pieces),
        w.note(
            "The name says which code runs the weights. It says nothing of their size, or of what"
            " they were trained on."
        ),
    )


def _compare(visit: Visit) -> Node:
    left = tidy_name(visit.read(LEFT)) or visit.info.base or visit.run.model
    right = tidy_name(visit.read(RIGHT)) or RIGHT.default
    fields = w.row(
        controls.field(LEFT, left),
        controls.field(RIGHT, right),
    )
    return w.stack(
        fields, part(visit, lambda _: _differences(size_of(visit, left), size_of(visit, right)))
    )


def _differences(left: Size, right: Size) -> Node:
    a, b = (
        {
            "parameters": f"{s.parameters:,}",
            "KV bytes per token": f"{s.kv_bytes_per_token:,}",
            **dict(s.fields),
        }
        for s in (left, right)
    )
    rows = [
        (name, _short(a.get(name, "")), _short(b.get(name, "")), a.get(name) != b.get(name))
        for name in a | b
    ]
    frame = pd.DataFrame(
        sorted(rows, key=lambda row: not row[3]), columns=["field", "one", "another", "differs"]
    )
    same = (left.parts, left.layers) == (right.parts, right.layers)
    verdict = (
        "Every matrix has the same size in both. If they behave differently, the cause is in the"
        " learned numbers."
        if same
        else f"{sum(frame['differs'])} of {len(frame)} rows differ. Only the configs were read."
    )
    return w.stack(w.say(verdict), table(frame, "configs"))


def _short(value: str) -> str:
    return value if len(value) <= 40 else value[:39] + "…"


def _lora(visit: Visit) -> Node:
    size, rank = size_of(visit), visit.read(RANK)
    frame = pd.DataFrame(
        [(name, count, rank * edges) for name, count, edges in size.matrices],
        columns=["matrix", "how many", "parameters added"],
    )
    added = int(frame["parameters added"].sum())
    return w.stack(
        w.say(
            "Training a whole model again needs much memory. A LoRA adapter keeps each matrix W"
            " fixed, and learns two thin matrices, A and B, whose short side is called the rank."
            " Their product is added to W, so the architecture does not change."
        ),
        w.formula("W′ = W + B A × scale      added parameters = rank × (rows + columns)"),
        w.columns(
            "1fr 1fr",
            w.stack(
                controls.slider(RANK, rank, (1, 128, 1), eager=True),
                w.say(
                    "On all these matrices it adds ",
                    w.strong(short_count(added), "generated"),
                    f" parameters, {percent(added / size.parameters)} of the model.",
                ),
            ),
            table(frame, "lora", {"parameters added": ","}),
        ),
        (
            _adapter(visit)
            if visit.info.base
            else w.note("To see one at work, open an adapter's name or folder as the model.")
        ),
    )


def _adapter(visit: Visit) -> Node:
    assert visit.info.base
    runs = {
        f"The base, {short_name(visit.info.base)}": replace(visit.run, model=visit.info.base),
        "With the adapter": visit.run,
    }
    charts = (
        w.stack(
            w.heading(title),
            w.chart(
                candidate_bars(visit.ask_about(run, likeliest, visit.position, 6), None),
                title,
                height=200,
            ),
        )
        for title, run in runs.items()
    )
    return w.columns("1fr 1fr", charts)


FOLDS = (
    Fold("config", "Every field of config.json", _config),
    Fold("name", "What the class name means", _name),
    Fold("compare", "Two models side by side", _compare),
    Fold("lora", "What a LoRA adapter adds", _lora),
)
