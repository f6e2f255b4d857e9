"""A sound's ids as more tokens of the vocabulary, and their price against text."""

import math

from inference.analyses.beyond import Heard
from inference.analyses.recordings import recorded
from inference.analyses.sound_tokens import Coded, count_tokens
from pages.multimodal.options import CLIP, WORDS
from pages.multimodal.sound import coded, frame_of, framed, unready
from ui.components import controls
from ui.components import widgets as w
from ui.state.page_visit import Slide, Visit
from viz.charts import ranked_bars
from viz.markup import Child, Node, el
from viz.numbers import plural

SPOKEN = 8  # codebooks in the illustration
LEDE = (
    "If a codec's ids are added to the vocabulary, the same loop can speak: it draws ids, and the"
    " codec turns them into sound. No model here generates them."
)


def show(visit: Visit) -> Slide:
    if waiting := unready(visit, LEDE):
        return waiting
    found, size = coded(visit), visit.info.vocab_size
    words = visit.read(WORDS.with_default("" if visit.has(CLIP) else recorded(Heard).text))
    count, spoken = visit.ask(count_tokens, words), min(SPOKEN, len(found.ids))
    rates = {  # tokens per second, and bits per token
        plural(n, "codebook"): (n * found.frame_rate, math.log2(found.codebook_size))
        for n in (found.counts[0], spoken, len(found.ids))
    }
    if count:
        rates = {"as text": (count / found.seconds, math.log2(size))} | rates
    colours = ["stream"] * bool(count) + ["value"] * (len(rates) - bool(count))
    tokens, bits = [x for x, _ in rates.values()], [x * each for x, each in rates.values()]
    charts = [
        w.chart(ranked_bars([*rates], values, texts, title, colours), title.partition(" =")[0])
        for values, texts, title in (
            (tokens, [f"{x:,.1f}" for x in tokens], "tokens per second"),
            (bits, [f"{x:,.0f}" for x in bits], "bits per second = tokens × log₂ choices"),
        )
    ]
    speech = f"{spoken * found.frame_rate:g}"
    against: Child = " Type the words that are said, to compare them as text."
    if count:
        against = (" The same words as text take ", w.strong(f"{tokens[0]:.1f}", "stream"), ".")
    return Slide(
        LEDE,
        framed(
            visit,
            w.target("vocabulary", _vocabulary(found, size, spoken, frame_of(visit, found))),
            el("div.origin", controls.field(WORDS, words)),
            w.columns("1fr 1fr", *charts),
        ),
        w.say(
            f"With {plural(spoken, 'codebook')}, speech takes ",
            w.strong(f"{speech} tokens per second", "value"),
            ".",
            against,
        ),
        [],
        {"speech_rate": speech, "spoken": str(spoken)},
    )


def _vocabulary(found: Coded, size: int, spoken: int, frame: int) -> Node:
    """Each codebook's ids follow those of the text and of the codebooks before it."""
    starts = [size + at * found.codebook_size for at in range(spoken)]
    blocks = [
        el(
            "div.value",
            el("b", f"Codebook {at + 1}"),
            el("span", f"{start:,}"),
            el("span", f"+ {own:,}"),
            el("strong.value", f"= {start + own:,}"),
        )
        for at, (start, own) in enumerate(zip(starts, found.ids[:spoken, frame], strict=True))
    ]
    text = el("div.stream", el("b", "Text"), el("span", "ids 0 to"), el("span", f"{size - 1:,}"))
    aside = f"an illustration: each block's first id, plus the id in frame {frame}"
    return w.stack(w.heading("A longer vocabulary", aside), el("div.blocks", text, blocks))
