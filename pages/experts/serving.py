"""What routing means for many tokens: load, batches, and several GPUs."""

import numpy as np
import pandas as pd

from inference.analyses.experts import experts_touched, place
from inference.base.arrays import Array
from inference.sizing.known import KNOWN
from inference.sizing.size import experts_reached
from pages.experts.options import DEVICES
from pages.experts.source import Shown, Source, source_of
from ui.components import controls
from ui.components import widgets as w
from ui.components.tables import table
from ui.state.page_visit import Visit
from viz.charts import Series, columns, grid, lines
from viz.markup import Node, el
from viz.numbers import memory
from viz.theme import axis

LARGE = "Qwen3-235B-A22B"
BATCHES = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64)


def _all_tokens(source: Source) -> Array:
    return np.concatenate(list(source.samples().values()), axis=1)


def load(source: Source) -> Shown:
    n = source.mixture.n_experts
    shares = {
        name: np.bincount(x[source.row].ravel(), minlength=n) / x.shape[1]
        for name, x in source.samples().items()
    }
    is_common = np.min(list(shares.values()), axis=0) > 0
    colours = ["ffn" if common else "neutral" for common in is_common]
    y = axis(tickformat=".0%", range=[0, 1.05], tickvals=[0, 0.5, 1])
    charts = [
        el(
            "div.text-load",
            el("b", name[0].upper() + name[1:]),
            w.chart(
                columns([Series(name, range(n), share, colours)], axis(), y),
                f"The load on each expert for {name}",
            ),
        )
        for name, share in shares.items()
    ]
    legend = w.note(
        "Each bar is one expert, and its height is the share of the text's tokens that chose it."
        " A grey expert is missed by at least one text."
    )
    finding = w.say(
        w.strong(f"{is_common.sum()} of the {n} experts", "ffn"),
        f" in layer {source.layer} get tokens from all three texts.",
    )
    lede = "Is there an expert for code and one for French? Compare three short texts."
    picture = w.target("load", el("div.stack.loads", charts, legend))
    return Shown(lede, picture, finding, {"common": str(is_common.sum())})


def _uniform(name: str, n_experts: int, n_chosen: int) -> Series:
    counts = [experts_reached(n_experts, n_chosen, size) for size in BATCHES]
    return Series(name, BATCHES, counts, "neutral", dash="dash")


def _per_batch(source: Source) -> list[Series]:
    mixture, tokens = source.mixture, _all_tokens(source)
    sizes = [size for size in BATCHES if size <= tokens.shape[1]]
    return [
        Series("real routing", sizes, [experts_touched(tokens, size) for size in sizes], "ffn"),
        _uniform("random routing (calculated)", mixture.n_experts, mixture.n_chosen),
    ]


def _touched(title: str, aside: str, series: list[Series], n_experts: int, alt: str) -> Node:
    y = axis("distinct experts per layer", range=[0, n_experts * 1.04])
    figure = lines(series, axis("tokens in the batch"), y)
    figure.layout.showlegend = True
    return w.stack(w.heading(title, aside), w.chart(figure, alt))


def batch(source: Source) -> Shown:
    n, k, series = source.mixture.n_experts, source.mixture.n_chosen, _per_batch(source)
    name = "Granite" if source.is_recorded else "This model"
    own = _touched(name, f"{k} of {n} per token", series, n, "Distinct experts against batch size")
    large_n, large_k = KNOWN[LARGE]["num_experts"], KNOWN[LARGE]["num_experts_per_tok"]
    large = _touched(
        LARGE,
        f"{large_k} of {large_n} per token",
        [_uniform("random routing (calculated)", large_n, large_k)],
        large_n,
        f"Distinct experts in {LARGE}",
    )
    at_eight = f"{series[0].y[BATCHES.index(8)]:.1f}"
    finding = w.say(
        f"One token needs {k} experts per layer. A batch of 8 tokens already needs ",
        w.strong(f"{at_eight} of the {n}", "ffn"),
        ", on average.",
    )
    lede = (
        "A server computes the tokens of many users at once. Each token chooses its own experts,"
        " so a batch soon needs most of them."
    )
    picture = w.columns("1fr 1fr", w.target("batch", own), large)
    return Shown(lede, picture, finding, {"at_eight": at_eight}, uses_layer=False)


def batch_table(visit: Visit) -> Node:
    source = source_of(visit)
    n, k, (real, uniform) = source.mixture.n_experts, source.mixture.n_chosen, _per_batch(source)
    rows = list(zip(real.x, real.y, uniform.y, strict=False))
    frame = pd.DataFrame(rows, columns=["tokens in the batch", real.name, uniform.name])
    return w.stack(
        w.say(
            "For real routing, we draw 20 batches from the tokens of the three texts, count the"
            " distinct experts in every layer, and take the mean. If each token chose at random,"
            " the count would be:"
        ),
        w.formula(f"{n} × (1 − (1 − {k}/{n})^batch)"),
        table(frame, "batches", dict.fromkeys(frame.columns[1:], ".1f")),
    )


def devices(source: Source) -> Shown:
    mixture, tokens = source.mixture, _all_tokens(source)
    most = min(DEVICES.high, mixture.n_experts)
    n = source.visit.read(DEVICES.between(1, most))
    found, names = place(tokens, mixture.n_experts, n), [str(i) for i in range(n)]
    elsewhere = mixture.expert_parameters * (mixture.n_experts - found.experts)
    held = (mixture.parameters - elsewhere) * mixture.value_bytes
    texts = [[f"{count:,}" for count in row] for row in found.sent] if n <= 4 else None
    shares, x = found.sent / max(1, found.sent.max()), axis("GPU", dtick=1)
    charts = {
        "Memory": columns(
            [Series("GiB", range(n), held / 2**30, "stream")], x, axis("GiB of weights")
        ),
        "Work": columns([Series("runs", range(n), found.load, "ffn")], x, axis("expert runs")),
        "Vectors sent": grid(
            shares, names, names, ("from GPU", "to GPU"), "ffn", texts, slant=0, size=12
        ),
    }
    picture = w.stack(
        w.row(
            w.note(f"Simulated on the routing of {tokens.shape[1]} tokens. Number of GPUs:"),
            controls.pills(DEVICES.as_choice(range(1, most + 1)), str(n), "ffn"),
        ),
        w.columns(
            "1fr 1fr 1fr",
            [w.stack(w.heading(title), w.chart(figure, title)) for title, figure in charts.items()],
        ),
    )
    moved = 2 * found.sent.sum() * mixture.d_model * mixture.value_bytes / tokens.shape[1]
    finding = w.say(
        "The busiest GPU does ",
        w.strong(f"{found.load.max() / found.load.mean():.2f}×", "ffn"),
        " the mean work. For each token, ",
        w.strong(memory(moved)),
        " travel between the GPUs, there and back.",
    )
    lede = (
        "If the experts do not fit on one GPU, each GPU holds some of them, and a token's vector is"
        " sent to the GPUs of its experts."
    )
    return Shown(lede, picture, finding, {}, uses_layer=False)
