"""Byte-pair encoding (BPE), one merge at a time."""

from collections.abc import Iterator, Mapping
from itertools import pairwise


def merge_steps(
    pieces: list[str], ranks: Mapping[tuple[str, str], int]
) -> Iterator[tuple[int, int, list[str]]]:
    """Keep joining the neighbours whose merge was learned earliest, until none has a merge."""
    while known := [(ranks[pair], at) for at, pair in enumerate(pairwise(pieces)) if pair in ranks]:
        rank, at = min(known)
        pieces = [*pieces[:at], pieces[at] + pieces[at + 1], *pieces[at + 2 :]]
        yield rank, at, pieces
