"""Size against quality over all widths, and the kinds of matrix one by one."""

from inference.analyses.quantization import bytes_at, matrix_name, shapes, weight_count
from inference.analyses.quantized_quality import every_matrix, every_width
from pages.quantization.common import (
    bit_tabs,
    chosen_bits,
    divergence_text,
    figures,
    perplexity_text,
)
from pages.quantization.figures import ROUNDED, size_against_quality
from ui.components import widgets as w
from ui.state.page_visit import Slide, Visit
from viz.charts import ranked_bars
from viz.markup import Child, el, go
from viz.numbers import memory, percent


def widths(visit: Visit) -> Slide:
    found, every = visit.ask(every_width), visit.ask(shapes)
    top = found[16].top.token
    kept = [bits for bits, quality in found.items() if bits < 16 and quality.top.token == top]
    rows: list[list[Child]] = [
        [
            "exact" if bits == 16 else el("button.pill", str(bits), go=go(view="model", bits=bits)),
            memory(bytes_at(every, bits)),
            w.chip(quality.top.token, "small", "" if quality.top.token == top else "changed"),
            percent(quality.top.probability),
            divergence_text(quality.divergence),
            perplexity_text(quality.perplexity),
        ]
        for bits, quality in found.items()
    ]
    chart = size_against_quality(
        list(found),
        [bytes_at(every, bits) for bits in found],
        [x.perplexity for x in found.values()],
    )
    finding = w.say("The top token ", w.named(top), " is lost at every width, even at 8 bits.")
    if kept:
        lost = [str(bits) for bits in found if min(kept) < bits < 16 and bits not in kept]
        finding = w.say(
            "The smallest width that keeps ",
            w.named(top),
            " as the top token is ",
            w.strong(f"{min(kept)} bits", ROUNDED),
            f", but it is lost at {', '.join(lost)} bits." if lost else ".",
        )
    header: list[Child] = [
        "Bits",
        "Size",
        "Top token",
        "Its probability",
        w.term("KL", "KL divergence"),
        "Perplexity",
    ]
    table = figures(header, rows, "Every width")
    return Slide(
        "Each bit removed saves the same number of bytes, but doubles the gap between the allowed"
        " values. So the damage starts slowly, and then grows fast.",
        w.columns(
            "1.45fr 1fr",
            w.target("widths", w.scrolling(table, name="Every width")),
            w.stack(
                w.heading("Size against quality", "labelled with the bits"),
                w.chart(chart, "Perplexity against size"),
                w.note("Calculated sizes. Perplexity on a fixed text, on a log axis."),
            ),
        ),
        finding,
        [w.unfold("How this is measured", "measures")],
    )


def matrices(visit: Visit) -> Slide:
    bits, every = chosen_bits(visit), visit.ask(shapes)
    found = visit.ask(every_matrix, bits)
    kinds = sorted(found, key=lambda kind: -found[kind].text_divergence)
    names = [matrix_name(kind, visit.info.gated) for kind in kinds]
    damage = [found[kind].text_divergence for kind in kinds]
    shares = [
        weight_count(tuple(shape for shape in every if shape.kind == kind)) / weight_count(every)
        for kind in kinds
    ]
    colours = [ROUNDED] + ["neutral"] * (len(kinds) - 1)
    harm = ranked_bars(
        names,
        damage,
        list(map(divergence_text, damage)),
        "mean KL divergence on a fixed text",
        colours,
        most=22,
    )
    size = ranked_bars(
        names,
        shares,
        list(map(percent, shares)),
        "share of the layers' weights",
        colours,
        most=22,
    )
    harm_chart = w.chart(harm, "Damage by kind of matrix")
    touchiest = names[max(range(len(kinds)), key=lambda i: damage[i] / shares[i])]
    return Slide(
        "Here only one kind of matrix is quantized at a time, in every layer. Real formats give"
        " more bits to the kinds that suffer most for their size.",
        w.stack(
            bit_tabs(bits),
            w.columns(
                "1fr 1fr",
                w.target("damage", w.stack(w.heading("The damage it does"), harm_chart)),
                w.stack(w.heading("How large it is"), w.chart(size, "Size by kind of matrix")),
            ),
        ),
        w.say(
            f"At {bits} bits, rounding the ",
            w.strong(f"{names[0]} matrices", ROUNDED),
            " does the most damage. For their size, the ",
            w.strong(f"{touchiest} matrices"),
            " are the most sensitive.",
        ),
        [w.unfold("How this is measured", "measures")],
    )
