"""What a picture costs, against text."""

from collections.abc import Sequence

from inference.analyses.pictures import cost
from pages.multimodal.sight import sight_of
from ui.components import widgets as w
from ui.components.worked_examples import measured_note
from ui.state.page_visit import Slide, Visit
from viz.markup import Node, el
from viz.numbers import duration, memory

PROMPTS = ("The question alone", "With the picture", "A text of that length")


def show(visit: Visit) -> Slide:
    sight = sight_of(visit)
    if sight.recording:
        found = sight.recording.cost()
        source = w.note("The times were recorded on a processor with two cores.")
    else:
        found, taken = visit.measure(visit.run, cost)
        again = w.pill("Measure again", visit.measure_again())
        source = w.row(measured_note(taken), again)
    encoding = (0, found.encoder_seconds, 0)
    seconds = [a + b for a, b in zip(found.prefill_seconds, encoding, strict=True)]
    columns = [
        _bars(found.tokens, [f"{count:,}" for count in found.tokens]),
        _bars(found.cache_bytes, [*map(memory, found.cache_bytes)]),
        _bars(seconds, [*map(duration, seconds)], encoding),
    ]
    head = [el("th", x, scope="col") for x in ("Prompt", "Tokens", "KV cache", "Time to read it")]
    rows = [
        el("tr", el("th", name, scope="row"), cells)
        for name, *cells in zip(PROMPTS, *columns, strict=True)
    ]
    more = found.tokens[1] - found.tokens[0]
    explained = w.say(
        "With the picture, the ",
        w.strong("vision encoder", "generated"),
        f" takes {duration(found.encoder_seconds)}, and then the ",
        w.strong("prefill", "stream"),
        f" takes {duration(found.prefill_seconds[1])}. The encoder runs only once. After that, a"
        " picture's token costs the same as a word's.",
    )
    return Slide(
        "A picture's tokens fill the context window and the KV cache as words do. Before that, the"
        " vision encoder has to run.",
        sight.framed(el("table.price", el("tr", head), rows), explained, source),
        w.say(
            "The picture adds " if len(sight.run.pictures) == 1 else "The pictures add ",
            w.strong(f"{more:,} tokens"),
            " (with the markers) and ",
            w.strong(memory(found.cache_bytes[1] - found.cache_bytes[0])),
            " of KV cache. Reading takes ",
            w.strong(f"{seconds[1] / seconds[2]:,.1f} times"),
            " as long as for a text of that length.",
        ),
        [],
    )


def _bars(
    values: Sequence[float], texts: Sequence[str], tinted: Sequence[float] = (0, 0, 0)
) -> list[Node]:
    def bar(value: float, colour: str) -> Node:
        return el(f"i.{colour}", style=f"width:{100 * value / max(values):.1f}%")

    return [
        el("td", el("div.lengths", bar(own, "generated"), bar(value - own, "stream")), text)
        for value, text, own in zip(values, texts, tinted, strict=True)
    ]
