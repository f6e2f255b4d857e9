"""An id becomes a vector."""

from dataclasses import replace

import pandas as pd

from inference import InputError
from inference.analyses.embeddings import BANK as BANK
from inference.analyses.embeddings import Lookup, TwoContexts, lookup, token_map, two_contexts
from inference.analyses.example_runs import on_example
from inference.analyses.outline import outline
from inference.base.arrays import Array, window
from pages.embeddings import maps
from pages.embeddings.options import FIRST, OPTIONS, SECOND, WORD
from ui.components import controls
from ui.components import widgets as w
from ui.components.code_listing import code_fold
from ui.components.placeholders import part
from ui.components.tables import table
from ui.components.worked_examples import span_note
from ui.state import actions
from ui.state.page_visit import Fold, Page, Slide, View, Visit, show_view
from viz.charts import Series, grid, lines, ranked_bars
from viz.markup import Node
from viz.markup import go as go
from viz.numbers import fixed, plural
from viz.theme import axis

COLUMNS = 20
EXAMPLE = " cat dog red blue Monday Friday"


def show(visit: Visit) -> Slide:
    return replace(show_view(visit), tries=[w.unfold("Show all numbers", "numbers")])


def _vector(found: Lookup, token: int) -> Array:
    row: Array = found.table_rows[[each.id for each in found.table_tokens].index(token)]
    return row if found.square is None else found.square


def _table(visit: Visit) -> Slide:
    info, token = visit.info, visit.token
    found, count = visit.ask(lookup, visit.position), min(COLUMNS, info.d_model)
    row = [each.id for each in found.table_tokens].index(token.id)
    excerpt = grid(
        found.table_rows[:, :count],
        [f"{each.id} {each.label}" for each in found.table_tokens],
        [str(i) if i % 5 == 0 else "" for i in range(count)],
        ("", f"first {count} numbers (red +, blue −)"),
        None,
        marked=(row, None),
        tints=("generated", "ink"),
        slant=0,
    )
    labels = [each.label for each in found.neighbours]
    similarity = [fixed(value, 2) for value in found.similarity]
    nearest = ranked_bars(labels, found.similarity, similarity, "cosine similarity", "stream")
    vector = _vector(found, token.id)
    whole = "From the picture" if token.square else f"All of row {token.id}"
    rows = w.stack(
        w.heading("The embedding table", f"{info.vocab_size:,} rows of {info.d_model:,} numbers"),
        w.target("table", w.chart(excerpt, f"Rows of the embedding table around id {token.id}")),
        w.target("row", w.vector(whole, vector, "stream")),
    )
    similar = w.stack(
        w.heading("The most similar rows"), w.chart(nearest, "The most similar embeddings")
    )
    facts = {
        "id": str(token.id),
        "from_picture": bool(token.square),
        "adjacent": w.named(found.table_tokens[row - 1 if row else 1]),
        "adjacent_id": str(found.table_tokens[row - 1 if row else 1].id),
        "neighbour": w.named(found.neighbours[0]),
        "similarity": similarity[0],
    }
    return Slide(
        "An id says nothing about meaning. So the model replaces each id with a learned vector, "
        "called the token's embedding.",
        w.columns("5fr 3fr", rows, w.target("similar", similar)),
        w.say(
            "The embedding of ",
            w.named(token, "generated"),
            " comes from the picture, and replaces row " if token.square else " is row ",
            w.strong(str(token.id)),
            f", times {info.embedding_scale:.4g}" * (info.embedding_scale != 1),
            ". The most similar row belongs to ",
            w.named(found.neighbours[0]),
            f", with a cosine similarity of {similarity[0]}.",
        ),
        [],
        facts,
    )


def _maps(visit: Visit) -> Slide:
    tokens = visit.ask_about(example := on_example(visit.run, EXAMPLE), outline).tokens
    theirs = visit.ask_about(example, token_map, range(len(tokens)), False)
    shown = window(visit.position, len(visit.tokens), 8)
    own = visit.ask(token_map, shown)
    example_map = maps.token_map(theirs, [token.id for token in tokens], -1)
    own_map = maps.token_map(own, [visit.tokens[at].id for at in shown], visit.token.id)
    left = w.stack(
        w.example_note("An example: animals, colours and days", actions.use_run(example), "Use it"),
        w.chart(example_map, "The example's words in two dimensions"),
    )
    right = w.stack(
        w.heading("Your text", span_note(shown, len(visit.tokens))),
        w.chart(own_map, "Tokens of the text and their neighbours in two dimensions"),
    )
    kept = [f"{each.variance_kept.sum():.0%}" for each in (theirs, own)]
    return Slide(
        "Each map flattens a few embeddings to the two directions in which they differ most. "
        "Grey dots are tokens that are similar to yours.",
        w.columns("1fr 1fr", w.target("map", left), right),
        w.say(
            f"A flat map cannot show all {visit.info.d_model:,} dimensions. The first keeps ",
            w.strong(kept[0]),
            " of the variance (the spread) of its points, and the second ",
            w.strong(kept[1]),
            ".",
        ),
        [],
    )


def _two_meanings(visit: Visit) -> Slide:
    lede = (
        "The table gives a token one vector, whatever the sentence. The layers then mix in the "
        "words that came before it."
    )
    try:
        found = _in_two_sentences(visit)
    except InputError as error:  # the fields must stay, so that the word can be corrected
        picture = w.stack(_fields(visit), w.message(str(error)))
        return Slide(lede, picture, w.say("Type a word that stands in both sentences."), [])
    facts = {
        "word": w.named(found.tokens[0]),
        "at_start": fixed(found.similarity[0], 2),
        "lowest": fixed(found.similarity.min(), 2),
    }
    chart = w.target("contexts", _similarity_chart(found, 0))
    return Slide(lede, w.stack(_fields(visit), chart), _parting(visit, found), [], facts)


def _sentences(visit: Visit) -> list[str]:
    return [visit.read(option) for option in (WORD, FIRST, SECOND)]


def _in_two_sentences(visit: Visit) -> TwoContexts:
    word, first, second = _sentences(visit)
    return visit.ask(two_contexts, word, first, second)


def _fields(visit: Visit) -> Node:
    word, first, second = _sentences(visit)
    return w.row(
        controls.field(WORD, word, width=100),
        controls.field(FIRST, first),
        controls.field(SECOND, second),
    )


def _similarity_chart(found: TwoContexts, height: int) -> Node:
    alike = Series("similarity", range(len(found.similarity)), found.similarity, "stream")
    figure = lines([alike], axis("layers passed"), axis("cosine similarity of the two vectors"))
    return w.chart(figure, "Similarity of the word's two vectors, layer by layer", height=height)


def _parting(visit: Visit, found: TwoContexts) -> Node:
    lowest, (first, second) = int(found.similarity.argmin()), found.tokens
    has_position = not (visit.info.rope or visit.run.edits.no_positions)
    return w.say(
        ("The two vectors of ", w.named(first))
        if first == second
        else ("The vectors of ", w.named(first), " and ", w.named(second)),
        ", with their positions added," * has_position,
        " start with a similarity of ",
        w.strong(fixed(found.similarity[0], 2)),
        f". It is lowest after {plural(lowest, 'layer')}, at ",
        w.strong(fixed(found.similarity[lowest], 2)),
        ".",
    )


def _contexts(visit: Visit) -> Node:
    return w.stack(
        w.say(
            "The table gives a token one vector. The layers then mix in the words before it, so "
            "the vector can move in a different direction in each sentence."
        ),
        _fields(visit),
        part(visit, _two_paths),
    )


def _two_paths(visit: Visit) -> Node:
    found = _in_two_sentences(visit)
    notes = [f"after {plural(depth, 'layer')}" for depth in range(len(found.similarity))]
    paths = [
        Series(name, path[:, 0], path[:, 1], colour, dash=dash, notes=notes)
        for name, path, colour, dash in zip(
            ("first sentence", "second sentence"),
            found.paths,
            ("ink", "generated"),
            ("solid", "dot"),
            strict=True,
        )
    ]
    start = Series("the embedding", found.paths[:, 0, 0], found.paths[:, 0, 1], "neutral")
    directions = w.chart(
        lines([*paths, start], *maps.plane_axes(found.variance_kept)),
        "The directions of the two vectors through the layers",
        height=280,
    )
    return w.stack(
        w.columns("1fr 1fr", _similarity_chart(found, 280), directions), _parting(visit, found)
    )


def _numbers(visit: Visit) -> Node:
    found = visit.ask(lookup, visit.position)
    row = _vector(found, visit.token.id)
    near = {
        "neighbour": [token.label for token in found.neighbours],
        "id": [token.id for token in found.neighbours],
        "cosine": found.similarity,
    }
    return w.stack(
        w.formula("cosine similarity of a and b = a · b ÷ (length of a × length of b)"),
        w.columns(
            "1fr 1fr",
            table(pd.DataFrame({"dimension": range(len(row)), "value": row}), "embedding"),
            table(pd.DataFrame(near), "neighbours"),
        ),
    )


PAGE = Page(
    "embeddings",
    "Embeddings",
    "How does a number come to mean something?",
    show,
    [
        Fold("contexts", "The same word in two sentences", _contexts),
        Fold("numbers", "The whole embedding, and its most similar rows", _numbers),
        code_fold("model.transformer:Transformer.embed"),
    ],
    options=OPTIONS,
    views=[
        View("table", "The table", _table),
        View("map", "A map of meanings", _maps),
        View("contexts", "One word, two meanings", _two_meanings),
    ],
)
