"""The whole model before and after quantizing."""

from inference.analyses.quantization import bytes_at, shapes
from inference.analyses.quantized_quality import FIXED_TEXT, Version, before_and_after
from inference.base.arrays import shared_prefix
from inference.run.weight_formats import FORMAT_OF
from pages.quantization.common import (
    bit_tabs,
    chosen_bits,
    divergence_text,
    figures,
    perplexity_text,
    speed_limit,
)
from pages.quantization.figures import ROUNDED, paired_bars
from ui.components import widgets as w
from ui.state.page_visit import Slide, Visit
from viz.markup import Child, Node, el, go
from viz.numbers import memory, percent


def whole_model(visit: Visit) -> Slide:
    bits, every = chosen_bits(visit), visit.ask(shapes)
    name, (exact, rounded) = FORMAT_OF[bits], visit.ask(before_and_after, bits)
    chart = paired_bars(
        [candidate.token.label for candidate in exact.candidates],
        {
            "exact weights": ([c.probability for c in exact.candidates], "neutral"),
            f"{bits} bits ({name})": ([c.probability for c in rounded.candidates], ROUNDED),
        },
        "probability of coming next",
    )
    sizes = [memory(bytes_at(every, n)) for n in (16, bits)]
    perplexities = [perplexity_text(x.quality.perplexity) for x in (exact, rounded)]
    divergence, gain = (
        divergence_text(rounded.quality.divergence),
        f"{speed_limit(visit, bits):.1f}×",
    )
    measures = figures(
        ["", "exact", w.strong(name, ROUNDED)],
        [
            [(w.term("KL divergence"), " of the next token"), "0", divergence],
            [(w.term("Perplexity", "perplexity"), " on a fixed text"), *perplexities],
            ["Size of the matrices (calculated)", *sizes],
            ["Speed at best (calculated)", "1×", gain],
        ],
        "Before and after",
    )
    fork = shared_prefix(exact.greedy, rounded.greedy)
    is_used = visit.run.edits.weights == name
    return Slide(
        "Now every matrix in the layers is rounded, and the model runs again. The small errors add"
        " up from layer to layer.",
        w.columns(
            "1fr 1.15fr",
            w.stack(
                bit_tabs(bits),
                w.target("before-after", w.chart(chart, "The next token before and after")),
            ),
            w.stack(
                w.target("measures", measures),
                w.note(
                    "Tokenwalk computes with the rounded values as floats, so it gets no faster."
                    " Size and speed are compared with 16 bits per weight. A small model suffers"
                    " more than a large one."
                ),
                w.scrolling(_continuations(exact, rounded, name, fork), name="Greedy texts"),
            ),
        ),
        w.say(f"At {bits} bits ", _top_token(exact, rounded), _departure(exact, rounded, fork)),
        [
            w.pill(
                "Use these weights on every page",
                go(weights=None if is_used else name),
                is_used,
                ROUNDED,
            ),
            w.unfold("How this is measured", "measures"),
        ],
        {
            "bits": str(bits),
            "top_change": _as_node(_top_token(exact, rounded)),
            "divergence": divergence,
            "exact_perplexity": perplexities[0],
            "perplexity": perplexities[1],
            "full_size": sizes[0],
            "small_size": sizes[1],
            "gain": gain,
        },
    )


def _as_node(words: Child) -> Node:
    return el("span", words)


def _continuations(exact: Version, rounded: Version, name: str, fork: int) -> Node | None:
    if not exact.greedy:
        return w.note("The run has stopped, so there is no text to continue.")
    return w.stack(
        w.heading("Continued with exact weights", "always taking the top token"),
        w.chips(exact.greedy, "small"),
        w.heading(f"Continued with {name}"),
        w.forked_chips(rounded.greedy, fork),
    )


def _top_token(exact: Version, rounded: Version) -> Child:
    before, after = exact.quality.top, rounded.quality.top
    if before.token == after.token:
        change = f"{percent(before.probability)} to {percent(after.probability)}"
        return "the top token stays ", w.named(before.token), f", and goes from {change}"
    return (
        "the top token changes from ",
        w.named(before.token),
        " to ",
        w.named(after.token, ROUNDED),
    )


def _departure(exact: Version, rounded: Version, fork: int) -> Child:
    if not exact.greedy:
        return "."
    if exact.greedy == rounded.greedy:
        return ". The greedy text shown is the same."
    return ". The greedy text first differs at ", w.strong(f"token {fork + 1}", "generated"), "."


def how_measured(_: Visit) -> Node:
    return w.stack(
        w.say(
            "The KL divergence compares the exact model's probabilities p with the quantized"
            " model's q, over the whole vocabulary. It is 0 only if they are equal."
        ),
        w.formula("KL divergence = Σ p × ln(p ÷ q)"),
        w.say(
            "Perplexity asks how well a model predicts a real text. We use the short text below, so"
            " the figure is good for comparing widths, and not for comparing with other people's."
        ),
        w.formula(
            "perplexity = e ^ (mean of −ln(probability of the token that really comes next))"
        ),
        w.note(FIXED_TEXT),
        w.say(
            "The speed is calculated, not measured. A decode step of one user mostly waits for"
            " memory, so it can gain as much as the bytes that it reads shrink. The embeddings, the"
            " output head, the norms and any routers stay as they are. A real engine needs special"
            " code that multiplies the integers directly."
        ),
        w.formula("speed at best = bytes of weights read per token at 16 bits ÷ bytes read now"),
        w.say(
            "A small model suffers more than a large one. For Llama-3-8B, the llama.cpp project"
            " reports a perplexity of 6.233 at 16 bits, 6.234 with q8_0 and 6.700 with q4_0."
            " Methods that tune the rounding on sample text lose less than plain rounding does."
        ),
    )
