"""From pixels to vectors that stand in the prompt."""

import numpy as np

from inference.analyses.pictures import WayIn, way_in
from inference.base.arrays import window
from pages.multimodal.options import SQUARE
from pages.multimodal.sight import shown, sight_of
from ui.components import widgets as w
from ui.state.page_visit import Slide, Visit
from viz.markup import Child, Node, el, go
from viz.vectors import bars

AROUND = 30  # tokens on each side of the picture


def show(visit: Visit) -> Slide:
    sight = sight_of(visit)
    way = sight.recording.way_in() if sight.recording else visit.ask(way_in, sight.which)
    shapes, (count, d_model) = way.shapes, way.vectors.shape
    chosen = visit.read(SQUARE.below(count, (shapes.across + 1) * (shapes.across // 4)))
    patches, merged = f"{shapes.patches_across**2:,}", shapes.merged**2
    lines = el("div.lines", style=f"--across:{shapes.patches_across}")
    steps = [
        _step(
            "Resize",
            shown(sight.picture, "The resized picture"),
            f"{shapes.side} × {shapes.side} × 3",
            "Each pixel is 3 numbers: red, green and blue.",
        ),
        _step(
            "Cut into patches",
            [shown(sight.picture, "The picture, cut into patches"), lines],
            f"{patches} × {3 * shapes.patch**2:,}",
            f"Each patch is a square of {shapes.patch} × {shapes.patch} pixels.",
        ),
        _step(
            "Encode",
            el("img.coarse", src=way.encoded, alt="The encoded patches, as colours"),
            f"{patches} × {shapes.width:,}",
            "Similar vectors are drawn in similar colours.",
        ),
        _step(
            "Merge",
            _squares(way, chosen),
            f"{count} × {merged * shapes.width:,}",
            f"{merged} vectors are joined into one. Click a square.",
        ),
        _step(
            "Project",
            _vectors(way, chosen),
            f"{count} × {d_model:,}",
            "Each is now as wide as a word's embedding.",
        ),
    ]
    span = window(way.start + count // 2, len(way.prompt), count + 2 * AROUND)
    chips = [w.chip(way.prompt[at], "small", "filled" * (at == way.start + chosen)) for at in span]
    cut = f", of which {len(span)} are shown" * (len(span) < len(way.prompt))
    prompt = w.stack(
        el(
            "div.origin",
            w.heading("The prompt", f"{len(way.prompt):,} vectors of {d_model:,} numbers{cut}"),
            el("button.next-square", "Next square ›", go=go(square=(chosen + 1) % count)),
        ),
        w.scrolling(el("div.chips", chips), name="The prompt's tokens"),
    )
    facts = {
        "patches": patches,
        "patch": str(shapes.patch),
        "merged": str(merged),
        "squares": str(count),
        "width": f"{d_model:,}",
        "seer": sight.model.removesuffix("-Instruct"),
    }
    return Slide(
        "The layers work only on vectors. So a model can read a picture, once the picture has been"
        " turned into vectors like those of words.",
        sight.framed(
            sight.exchange(), w.target("steps", el("ol.way", steps)), w.target("mixed", prompt)
        ),
        w.say(
            f"The picture's {3 * shapes.side**2:,} numbers become ",
            w.strong(f"{count} vectors", "stream"),
            f". They fill positions {way.start} to {way.start + count - 1} of a prompt of"
            f" {len(way.prompt):,} tokens.",
        ),
        [],
        facts,
    )


def _step(title: str, picture: Child, shape: str, words: str) -> Node:
    figure = el("div.tile", picture)
    return el("li", el("h2", title), figure, el("span.shape", shape), w.note(words))


def _squares(way: WayIn, chosen: int) -> Node:
    squares = [
        el(
            f"img.{'chosen' * (at == chosen)}",
            src=token.thumbnail,
            alt=token.label,
            go=go(square=at),
        )
        for at, token in enumerate(way.prompt[way.start : way.start + len(way.vectors)])
    ]
    return el("div.squares.apart", squares, style=f"--across:{way.shapes.across}")


def _vectors(way: WayIn, chosen: int) -> Node:
    """Each on its own scale, since a picture's vectors are far longer than a word's."""
    pairs = (
        (way.prompt[way.start + chosen], way.vectors[chosen].astype(float), "generated"),
        (way.word, way.embedding, "stream"),
    )
    rows = [
        (
            w.row(w.chip(token, "small"), w.note(f"length {np.linalg.norm(values):,.0f}")),
            bars(values, colour),
        )
        for token, values, colour in pairs
    ]
    return el("div.two-vectors", rows)
