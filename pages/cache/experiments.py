"""Three experiments on the cache: switch it off, reuse a prefix, round it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from inference import Message, Run
from inference.analyses.cache import race, reuse
from inference.analyses.rounding import (
    LENGTH,
    MEASURED,
    SCALE_BYTES,
    Damage,
    bytes_per_token,
    continuation,
    damage,
)
from inference.arrays import Array
from inference.run import CACHE_BITS
from inference.text.token import Token, joined
from inference.traces import shared_prefix
from pages.cache.rows import full_focus
from ui import actions
from ui import widgets as w
from ui.parts import part
from ui.tables import table
from ui.visit import Slide, Visit
from ui.worked import measured_note
from viz.charts import Series, columns, lines, ranked_bars
from viz.markup import Node, el, go
from viz.numbers import digits, duration, plural
from viz.theme import axis, label_axis
from viz.vectors import bars
from viz.work import work_grid

RACE_LENGTH = 20
FATES = {"muted": "unusable", "generated": "computed"}


def switched_off(visit: Visit) -> Slide:
    found = visit.ask_about(visit.run.rewound(0), race, RACE_LENGTH, visit.ticket())
    runs = {"With the cache": found.cached, "Without": found.uncached}
    sides = [
        w.panel(
            f"{name}: {plural(sum(run.positions), 'position')}",
            w.chart(
                work_grid(visit.outline.n_prompt, run.positions), f"Positions computed: {name}"
            ),
            el("p.sample", el("bdi", joined(run.tokens))),
            aside=duration(sum(run.model_seconds)),
        )
        for name, run in runs.items()
    ]
    series = [
        Series(
            name.lower(),
            range(len(run.positions)),
            np.array(run.model_seconds) * 1000,
            colour,
            dash=dash,
        )
        for (name, run), colour, dash in zip(
            runs.items(), ("generated", "stream"), ("solid", "dot"), strict=True
        )
    ]
    times = lines(series, axis("pass (0 is the prefill)"), axis("milliseconds", rangemode="tozero"))
    same = found.cached.tokens == found.uncached.tokens
    return Slide(
        "Without a cache, every pass computes all earlier positions again: the grey triangle."
        " The cache saves that work, and approximates nothing.",
        w.columns(
            "1fr 1fr 1fr",
            sides,
            w.stack(
                w.heading("Time a pass"),
                w.chart(times, "Time of each pass"),
                measured_note(found.disturbance),
            ),
        ),
        w.say(
            (
                f"The same {plural(len(found.cached.tokens), 'token')} from "
                if same
                else "A near tie in the raffle made the texts part. They took "
            ),
            w.strong(f"{sum(found.cached.positions):,}", "generated"),
            " positions against ",
            w.strong(f"{sum(found.uncached.positions):,}"),
            f", counted in the model. The logits differ by at most {digits(found.logit_gap, 1)}:"
            " rounding.",
        ),
        [
            w.pill("Measure again", visit.measure_again()),
            w.pill("A 4-token prompt", actions.use_prompt("The capital of France")),
        ],
    )


def _changed(visit: Visit) -> tuple[Run, Node]:
    """The next request: a chat gets another turn, and a raw text is edited."""
    run = visit.run
    if run.messages:
        text = visit.options.get("next_turn") or "And why is that?"
        reply = [Message("assistant", visit.outline.output)] if run.draws else []
        longer = replace(run, messages=(*run.messages, *reply, Message("user", text)), draws=())
        return longer, w.field("Add a turn to the chat", "next_turn", text)
    words = run.prompt.split(" ")
    text = visit.options.get("edited") or " ".join([*words[:-2], "under", *words[-1:]])
    return run.with_prompt(text), w.field("Edit the prompt", "edited", text)


def prefix_reuse(visit: Visit) -> Slide:
    changed, editor = _changed(visit)
    found = visit.ask(reuse, changed, *full_focus(visit))
    kept = len(found.tokens) - found.computed
    start = max(0, kept - 4)

    def request(title: str, tokens: Sequence[Token], keys: Array, rest: str) -> Node:
        shown = range(start, min(start + 7, len(tokens)))
        rows = [
            el(
                "div.pass",
                w.chip(tokens[at], "stream filled" if at < kept else rest),
                bars(keys[at], "key"),
                el("small", f"row {at}: " + ("kept" if at < kept else FATES[rest])),
            )
            for at in shown
        ]
        aside = f"{plural(len(tokens), 'row')}; under each token, its stored key"
        return w.panel(title, el("div.reused", rows), aside=aside)

    counts = [len(found.tokens), found.computed]
    figure = ranked_bars(
        ["from nothing", "with reuse"],
        counts,
        [f"{n:,}" for n in counts],
        "positions computed",
        ["neutral", "generated"],
    )
    chat = [Message("user", "What is gravity?")]
    return Slide(
        "A row depends only on the tokens up to it. So a new request keeps every row before its"
        " first change (filled), and computes all rows after it.",
        w.columns(
            "1fr 330px",
            w.stack(
                request("In the cache", visit.tokens, found.keys[0], "muted"),
                editor,
                request("The next request", found.tokens, found.keys[1], "generated"),
            ),
            w.stack(
                w.heading("Work for the next request", "counted"),
                w.note("The linear layers also rebuild their state over the kept rows.")
                if len(visit.info.cached_layers) < visit.info.n_layers
                else None,
                w.chart(figure, "Positions computed with and without reuse", height=140),
            ),
        ),
        w.say(
            w.strong(f"{kept:,} of {plural(len(found.tokens), 'row')}", "stream"),
            " survive, and the engine computed ",
            w.strong(f"{found.computed:,}", "generated"),
            f". The logits differ from a fresh run by {digits(found.logit_gap, 1)}.",
        ),
        [
            w.pill("Add a chat turn", actions.use_messages(chat))
            if visit.outline.has_template and not visit.run.messages
            else None
        ],
    )


def _damage(visit: Visit) -> tuple[Damage, ...]:
    run = visit.run.rewound(0)
    exact = visit.ask_about(run, continuation, 0, False)
    return visit.ask_about(run, damage, tuple(token.id for token in exact))


def rounded(visit: Visit) -> Slide:
    info, run = visit.info, visit.run.rewound(0)
    bits, rotation = (
        int(visit.choice("bits", [str(b) for b in CACHE_BITS], "4")),
        visit.flag("rotate"),
    )
    exact, text = (
        visit.ask_about(run, continuation, *way) for way in ((0, False), (bits, rotation))
    )
    shared, size = shared_prefix(exact, text), bytes_per_token(info, bits)

    def output(tokens: Sequence[Token]) -> Node:
        return el(
            "div.chips",
            [
                w.chip(
                    t, "small", "generated filled" if i == shared else "generated" * (i > shared)
                )
                for i, t in enumerate(tokens)
            ],
        )

    both = [info.kv_bytes_per_token, size]
    title = "bytes a token, scales included (calculated)"
    sizes = ranked_bars(
        ["exact", f"{bits} bits"], both, [f"{n:,}" for n in both], title, ["neutral", "key"]
    )
    generation = w.panel(
        None,
        w.row(
            w.tabs("bits", {str(b): f"{b} bits" for b in CACHE_BITS}, str(bits), "key"),
            w.toggle("Rotate first", "rotate", rotation, "key"),
        ),
        w.heading("On the exact cache"),
        output(exact),
        w.heading(f"On {bits} bits"),
        output(text),
        w.chart(sizes, "Bytes a token, exact and rounded"),
        w.row(
            w.pill(
                "Use this cache on every page",
                go(cache_bits=bits, cache_rotation=1 if rotation else None),
            )
        ),
    )
    return Slide(
        "Fewer bits a value make the cache smaller, and wrong. A random rotation first spreads each"
        " vector's few huge values, so the rest round better.",
        w.columns("480px 1fr", generation, part(visit, _errors)),
        w.say(
            f"At {bits} bits the cache is ",
            w.strong(f"{info.kv_bytes_per_token / size:.1f}× smaller", "key"),
            (
                f", and all {len(text)} tokens come out the same."
                if exact == text
                else (
                    ", and the text first departs at ",
                    w.strong(f"token {shared + 1}", "generated"),
                    f" of {len(exact)}.",
                )
            ),
        ),
        [],
    )


def _errors(visit: Visit) -> Node:
    found = _damage(visit)
    x = label_axis([str(bits) for bits in CACHE_BITS], "bits a value")

    def chart(title: str, measure: str, y: dict[str, object]) -> Node:
        series = [
            Series(
                name,
                range(len(CACHE_BITS)),
                [getattr(d, measure) for d in found if d.rotation == rotation],
                colour,
            )
            for name, rotation, colour in (
                ("as it is", False, "neutral"),
                ("rotated first", True, "key"),
            )
        ]
        return w.stack(w.heading(title), w.chart(columns(series, x, y), title))

    return w.columns(
        "1fr 1fr",
        chart(
            "Error in attention",
            "attention_moved",
            axis("weight moved to other keys", tickformat=".0%"),
        ),
        chart("Shift in the prediction", "divergence", axis("KL divergence, nats (0 is none)")),
    )


def rounding_numbers(visit: Visit) -> Node:
    rows = [
        (d.bits, d.rotation, bytes_per_token(visit.info, d.bits), d.attention_moved, d.divergence)
        for d in _damage(visit)
    ]
    frame = pd.DataFrame(
        rows, columns=["bits", "rotated", "bytes a token", "attention moved", "KL, nats"]
    )
    return w.stack(
        w.say(
            "Each key and value vector is snapped to evenly spaced levels between its lowest and"
            f" highest value, which take {SCALE_BYTES} more bytes. The model really runs on the"
            " rounded numbers, but they are kept as floats, so the sizes are calculated."
        ),
        w.say(
            "The rotation is the idea behind TurboQuant. The paper goes further: it fits its levels"
            " to the bell curve that a rotation produces, stores only each vector's length, and can"
            " spend one more bit on the remaining error to keep dot products unbiased. We do none"
            " of that."
        ),
        w.note(
            f"Means over the last {MEASURED} positions at most of the prompt and its {LENGTH} exact"
            " tokens, and over all heads."
        ),
        table(
            frame, "rounding", {"bytes a token": ",", "attention moved": ".1%", "KL, nats": ".4f"}
        ),
    )
