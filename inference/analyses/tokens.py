"""How text becomes tokens."""

import difflib
from dataclasses import dataclass
from itertools import islice

from inference.base.arrays import shared_prefix
from inference.base.errors import ConsentNeededError, ModelError
from inference.session.workbench import Walk
from inference.text.merges import merge_steps
from inference.text.template import prompt_text
from inference.text.token import Token
from inference.text.tokenizer import Tokenizer

LONGEST_REPLAY = 200  # pieces


@dataclass(frozen=True)
class RoundTrip:
    text: str
    decoded: str
    changes: tuple[tuple[str, str], ...]  # (what went in, what came back), where they differ


def round_trip(walk: Walk) -> RoundTrip:
    text = prompt_text(walk.tokenizer, walk.run)
    decoded = walk.tokenizer.after_round_trip(text, walk.run.plain_specials)
    return RoundTrip(text, decoded, _changes(text, decoded))


def _changes(text: str, decoded: str) -> tuple[tuple[str, str], ...]:
    """Matching takes quadratic time, so it gets only the stretch in which the two differ."""
    start = shared_prefix(text, decoded)
    end = shared_prefix(text[start:][::-1], decoded[start:][::-1])
    old, new = text[start : len(text) - end], decoded[start : len(decoded) - end]
    blocks = difflib.SequenceMatcher(None, old, new, autojunk=len(old) > 1000).get_opcodes()
    return tuple((old[a:b], new[c:d]) for kind, a, b, c, d in blocks if kind != "equal")


@dataclass(frozen=True)
class Merge:
    rank: int | None  # None for the pieces before any merge
    at: int | None  # which piece it made
    pieces: tuple[Token, ...]


def merges(walk: Walk, position: int) -> tuple[Merge, ...]:
    """The merges of the word around a token. Empty if no merges of ours explain its tokens."""
    tokenizer, ranks = walk.tokenizer, walk.tokenizer.merge_ranks
    ids = _word_around(walk, position)
    if ranks is None or any(token.special or token.unused for token in tokenizer.tokens(ids)):
        return ()
    pieces = [letter for i in ids for letter in tokenizer.backend.id_to_token(i)]
    if len(pieces) > LONGEST_REPLAY or None in map(tokenizer.backend.token_to_id, pieces):
        return ()
    steps = [Merge(None, None, _as_tokens(tokenizer, pieces))]
    for rank, at, merged in merge_steps(pieces, ranks):
        steps.append(Merge(rank, at, _as_tokens(tokenizer, merged)))
    return tuple(steps) if [token.id for token in steps[-1].pieces] == ids else ()


def _word_around(walk: Walk, position: int) -> list[int]:
    """A tokenizer first cuts text into words, and merges only within each."""
    if position >= len(walk.prompt_ids):
        return [walk.ids[position]]
    run, text = walk.run, prompt_text(walk.tokenizer, walk.run)
    plain = run.plain_specials and not run.messages and not run.pictures
    words = walk.tokenizer.encoding(text, plain, framed=not run.messages).word_ids
    return [i for i, word in zip(walk.prompt_ids, words, strict=True) if word == words[position]]


def _as_tokens(tokenizer: Tokenizer, pieces: list[str]) -> tuple[Token, ...]:
    return tokenizer.tokens(map(tokenizer.backend.token_to_id, pieces))


@dataclass(frozen=True)
class Split:
    """One tokenizer's reading of a text."""

    name: str
    tokens: tuple[Token, ...] = ()
    vocab_size: int = 0
    needs_download: bool = False
    problem: str = ""
    changes: tuple[tuple[str, str], ...] = ()  # as in RoundTrip


def splits(walk: Walk, text: str, names: tuple[str, ...]) -> tuple[Split, ...]:
    return tuple(_split(walk, text, name) for name in names)


def _split(walk: Walk, text: str, name: str) -> Split:
    try:
        tokenizer = walk.bench.tokenizer(name)
    except ConsentNeededError:
        return Split(name, needs_download=True)
    except ModelError as error:
        return Split(name, problem=str(walk.bench.for_visitors(error)))
    ids = tokenizer.encode(text, walk.run.plain_specials, framed=False)
    changes = _changes(text, tokenizer.after_round_trip(text, walk.run.plain_specials))
    return Split(name, tokenizer.tokens(ids), tokenizer.backend.get_vocab_size(), changes=changes)


@dataclass(frozen=True)
class Matches:
    total: int
    tokens: tuple[Token, ...]


def search(walk: Walk, typed: str, most: int = 200) -> Matches:
    """Vocabulary entries that hold the text in either case, or have it as their id."""
    wanted = typed.replace("·", " ").encode().lower()
    found = [
        token
        for token in walk.tokenizer.vocabulary
        if wanted in token.bytes.lower() or typed.removeprefix("#") == str(token.id)
    ]
    found.sort(key=lambda token: len(token.bytes))
    return Matches(len(found), tuple(islice(found, most)))
