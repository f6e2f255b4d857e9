"""A model's config, tied to a diagram of the model and to where its parameters are."""

from inference.model.info import ModelInfo
from inference.sizing.size import Size
from pages.architecture.fields import MAIN_FIELDS, explain
from pages.architecture.figures import PART_COLOURS, treemap
from pages.architecture.folds import FOLDS, size_of
from pages.architecture.options import OPTIONS, PART
from ui.components import widgets as w
from ui.state.page_visit import Facts, Page, Slide, Visit
from ui.state.presets import short_name
from viz.markup import Node, el, go
from viz.numbers import percent, short_count

PLACES = {
    "Embedding": "embeddings",
    "Attention": "attention matrices",
    "FFN": "FFNs",
    "Norms": "norms",
    "Head": "unembedding",
}
MOST_FIELDS = 7  # that fit without scrolling


def show(visit: Visit) -> Slide:
    size, chosen, info = size_of(visit), visit.read(PART), visit.info
    totals = {name: sum(n for owner, _, n in size.parts if owner == name) for name in PART_COLOURS}
    shares = {name: percent(total / size.parameters) for name, total in totals.items()}
    lit = "Embedding" if chosen == "Head" and not totals["Head"] else chosen  # tied
    named = lit if totals.get(lit) else max(totals, key=lambda name: totals[name])
    boxes = w.stack(
        w.heading("Parameters", "each counted once"),
        w.chart(treemap(size.parts, lit), "Where the parameters are", "part"),
    )
    return Slide(
        "A model is a plan plus learned numbers. A few sizes in config.json fix the whole plan."
        " Click a part to see its sizes.",
        w.columns(
            "210px 7fr 6fr",
            w.target("diagram", _diagram(info, chosen, is_tied=not totals["Head"])),
            w.target("config", _fields(size, chosen)),
            w.target("parameters", boxes),
        ),
        w.say(
            f"{short_name(info.base or info.name)} has {size.parameters:,} parameters, and ",
            w.strong(shares[named], PART_COLOURS[named]),
            f" of them are in the {PLACES[named]}.",
        ),
        [
            w.unfold("All fields of the config", "config"),
            w.unfold("What does the class name mean?", "name"),
            w.unfold("Llama 8B and 70B", "compare", go(left="Llama-3.1-8B", right="Llama-3.1-70B")),
            w.unfold(
                "Base and instruct",
                "compare",
                go(left="Llama-3.1-8B", right="Llama-3.1-8B-Instruct"),
            ),
            w.unfold("What does a LoRA add?", "lora"),
        ],
        facts=_facts(info, size, totals, shares),
    )


def _facts(info: ModelInfo, size: Size, totals: dict[str, int], shares: dict[str, str]) -> Facts:
    d_ffn, count = info.layers[0].d_ffn, 3 if info.gated else 2
    return {
        "parameters": short_count(size.parameters),
        "ffn_share": shares["FFN"],
        "attention_share": shares["Attention"],
        "matrices": str(count),
        "d_ffn": f"{d_ffn:,}",
        "ffn_matrices": f"{info.n_layers * count * info.d_model * d_ffn:,}",
        "n_experts": str(max(layer.n_experts for layer in info.layers)),
        "table": short_count(info.vocab_size * info.d_model),
        "tied": not totals["Head"],
    }


def _fields(size: Size, chosen: str) -> Node:
    """The main sizes, or the fields of one part. A fold has them all."""
    fields = [
        (name, value)
        for name, value in size.fields
        if (explain(name)[0] == chosen if chosen else name in MAIN_FIELDS)
    ]
    fields.sort(key=lambda x: MAIN_FIELDS.index(x[0]) if x[0] in MAIN_FIELDS else len(MAIN_FIELDS))
    rows = [
        el(
            f"div.setting.{PART_COLOURS.get(explain(name)[0], 'muted')}",
            el("code", name),
            el("b", value, title=value),
            el("span.note", explain(name)[1]),
        )
        for name, value in fields[:MOST_FIELDS]
    ]
    aside = f"{len(rows)} of its {len(size.fields)} fields"
    empty = w.note("This config has no field for this part, so the defaults apply.")
    return w.stack(w.heading("config.json", aside), w.scrolling(rows or empty, name="Fields"))


def _diagram(info: ModelInfo, chosen: str, is_tied: bool) -> Node:
    def box(name: str, title: str, detail: str = "") -> Node:
        return el(
            f"button.part.{PART_COLOURS.get(name, 'ink')}",
            el("b", title),
            el("small", detail),
            go=go(part=None if name == chosen else name),
            aria_pressed=str(name == chosen).lower(),
        )

    def with_norms(sublayer: Node) -> list[Node]:
        norm = box("Norms", info.norm)
        return [*[norm] * info.norm_before, sublayer, *[norm] * info.norm_after]

    linear = info.n_layers - len(info.cached_layers)
    heads = f"{info.n_heads} heads of size {info.d_head}, {info.n_kv_heads} KV"
    ffn = info.layers[(info.routed_layers or [0])[0]]
    width = (
        f"{ffn.n_chosen} of {ffn.n_experts} experts" if ffn.n_experts else f"{ffn.d_ffn:,} neurons"
    )
    return el(
        "div.model",
        box("Embedding", "Embedding", f"{info.vocab_size:,} × {info.d_model:,}"),
        el(
            f"div.block.{'crowded' * (info.norm_before and info.norm_after)}",
            box("Layers", f"Repeated in {info.n_layers} layers"),
            with_norms(
                box(
                    "Attention",
                    "Attention",
                    heads + f" ({linear} layers are linear)" * bool(linear),
                )
            ),
            with_norms(box("FFN", "FFN, beside attention" if info.parallel else "FFN", width)),
        ),
        box("Norms", info.norm),
        box(
            "Head",
            "Unembedding",
            "the embedding table again" if is_tied else f"{info.d_model:,} × {info.vocab_size:,}",
        ),
    )


PAGE = Page(
    "architecture",
    "Architecture",
    "What is this model made of?",
    show,
    FOLDS,
    options=OPTIONS,
)
