"""Two ways to read the stream: the logit lens, and each part's share of a logit."""

import numpy as np

from inference.analyses.logits import likeliest
from inference.analyses.residual import lens
from inference.base.arrays import largest
from pages.residual.folds import credit_for_target, parts_of
from pages.residual.options import CENTRED
from ui.components import controls
from ui.components import widgets as w
from ui.components.worked_examples import span_note
from ui.state.page_visit import Slide, Visit
from viz.arithmetic import printed, total
from viz.charts import Series, candidate_bars, columns, grid, ranked_bars
from viz.numbers import fixed
from viz.theme import axis, literal

LENS_COLUMNS = 9


def show_lens(visit: Visit) -> Slide:
    found, last = visit.ask(lens, visit.position), visit.info.n_layers - 1
    layers = sorted({round(x) for x in np.linspace(0, last, LENS_COLUMNS)} | {visit.layer})
    rows = range(len(found.rows))
    cells = [[found.best[layer][row] for layer in layers] for row in rows]
    mine = found.rows.index(visit.position)
    figure = grid(
        np.array([[c.probability for c in row] for row in cells]),
        visit.labels(found.rows),
        [str(layer) for layer in layers],
        (
            "position",
            f"after layer ({len(layers)} of {last + 1}; a stronger colour is a higher probability)",
        ),
        "generated",
        [[f"{literal(c.token.label, 9)}<br>{c.probability:.0%}" for c in row] for row in cells],
        [[[at, layer] for layer in layers] for at in found.rows],
        (mine, layers.index(visit.layer)),
        ("ink", "ink"),
        slant=0,
    )
    guesses = [layer[mine].token for layer in found.best]
    settled = next((i + 1 for i in range(last, -1, -1) if guesses[i] != guesses[-1]), 0)
    finding = w.say(
        "After ",
        w.named(visit.token),
        f", layer {visit.layer} would predict ",
        w.named(guesses[visit.layer]),
        ". The final prediction, ",
        w.named(guesses[-1], "generated"),
        ", leads from ",
        w.strong(f"layer {settled}"),
        " on.",
    )
    lede = (
        "The logit lens asks what each position would predict if the model ended early. It is only"
        " a rough reading: the real prediction is the last column."
    )
    window = span_note(found.rows, len(visit.tokens))
    return Slide(
        lede,
        w.stack(
            w.target(
                "lens",
                w.wide(w.chart(figure, "Each layer's likeliest next token", "token", "layer")),
            ),
            w.note(window) if window else None,
        ),
        finding,
        [],
        {
            "guess": w.named(guesses[visit.layer]),
            "answer": w.named(guesses[-1], "generated"),
        },
    )


def show_credit(visit: Visit) -> Slide:
    found, layers = credit_for_target(visit), range(visit.info.n_layers)
    chosen, parts, is_centred = found.chosen, parts_of(found), visit.read(CENTRED)
    series = [
        Series("attention", layers, found.heads.sum(axis=1), "attention", clicks=layers),
        Series("FFN", layers, found.ffns, "ffn", clicks=layers),
    ]
    by_layer = columns(series, axis("layer"), axis("added to the logit"), "relative")
    top = parts.iloc[largest(parts["logit"].abs().to_numpy(), 7)]
    colours = [{"h": "attention", "F": "ffn"}.get(name[0], "stream") for name in top["part"]]
    biggest = ranked_bars(
        list(top["part"]),
        top["logit"].to_numpy(),
        [fixed(x, 1) for x in top["logit"]],
        "added to the logit",
        colours,
    )
    low, high = min(0.0, top["logit"].min()), max(0.0, top["logit"].max())
    room = 0.8 * (high - low or 1.0)  # the chart is narrow, so its figures take much of it
    biggest.layout.xaxis.range = [low - room * (low < 0), high + room * (high > 0)]
    n_heads = sum(layer.n_heads for layer in visit.info.layers)
    groups = {
        "Embedding": found.embedding,
        f"{n_heads} heads": found.heads.sum(),
        f"{len(found.ffns)} FFNs": found.ffns.sum(),
        **({"Biases": found.biases} if found.biases else {}),
        **({"The patch": found.patched} if found.patched else {}),
    }
    terms = {name: printed(x, 4) for name, x in groups.items()}
    recorded = "Recorded" if abs(found.total - chosen.logit) < 1e-3 else "Recorded, before its cap"
    recorded = "Recorded − mean logit" if is_centred else recorded
    options = candidate_bars(
        visit.ask(likeliest, visit.position, 3, chosen.token.id), chosen.token.id
    )
    options.layout.xaxis.range = [0, 1.8 * max(options.data[0].x)]
    options.layout.xaxis.title.text = ""
    picture = w.columns(
        "1fr 250px 270px",
        w.stack(
            w.heading("Layer by layer"),
            w.chart(by_layer, "What each layer adds to the logit", "layer"),
        ),
        w.stack(
            w.heading("The largest parts"), w.chart(biggest, "The parts that add most to the logit")
        ),
        w.target(
            "parts",
            w.panel(
                ("The logit of ", w.named(chosen.token, "generated")),
                w.chart(options, "Click a token to explain it", "target"),
                w.sums(
                    *((name, term.text) for name, term in terms.items()),
                    ("Sum", total(terms.values()).rounded(3).text),
                    (recorded, fixed(found.total)),
                    colour="generated",
                ),
            ),
        ),
    )
    finding = w.say(
        "The largest single part of the logit of ",
        w.named(chosen.token, "generated"),
        ", less the mean logit," * is_centred,
        " comes from ",
        w.strong(top["part"].iloc[0], colours[0]),
        f": {fixed(top['logit'].iloc[0], 1)}, in a total of {fixed(found.total, 1)}.",
    )
    lede = (
        "The stream is a sum, so a token's score (its logit) is a sum too. This is what each part"
        " adds to it directly, with the final norm's divisor held fixed."
    )
    if is_centred:
        lede = (
            "The stream is a sum, so a token's logit is a sum too. Raising all logits alike changes"
            " no probability, so we subtract their mean."
        )
    facts = {
        "answer": w.named(chosen.token, "generated"),
        "largest_part": top["part"].iloc[0],
    }
    centred = controls.toggle(CENTRED, is_centred)
    return Slide(lede, picture, finding, [centred], facts)
