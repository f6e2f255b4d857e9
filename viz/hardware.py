"""The colours and units of a pass on a GPU."""

from inference.sizing.deployment import LINK
from inference.sizing.weights import EXPERTS, FFN, HEAD, PROJECTIONS
from inference.sizing.work import FULL, RECURRENT
from viz.numbers import digits, with_unit

PART_COLOURS = {
    PROJECTIONS: "query",
    FULL: "attention",
    **dict.fromkeys(RECURRENT, "value"),
    FFN: "ffn",
    EXPERTS: "key",
    HEAD: "generated",
    LINK: "ink",
}


def operations(flops: float) -> str:
    return with_unit(flops, ("", "k", "M", "G", "T", "P", "E"))


def speed(tokens_per_second: float) -> str:
    return digits(tokens_per_second, 3)


def times(factor: float) -> str:
    return f"{factor:,.2f}×" if factor < 100 else f"{factor:,.0f}×"
