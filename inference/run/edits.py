"""Changes to what the model computes. They belong to a run; the loaded weights never change."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from inference.base.errors import InputError, quoted
from inference.base.limits import MAX_EDITS
from inference.base.reading import parse_number
from inference.run.weight_formats import WEIGHT_BITS

CACHE_BITS = (8, 4, 3, 2)
MAX_FACTOR = 100
PATCHABLE = {
    "resid_pre": "the stream",
    "head_out": "a head's output",
    "k": "a key",
    "v": "a value",
    "ffn_out": "the FFN's output",
}
Scaling = tuple[int, int | str, float]  # layer; a head, "ffn" or "layer"; the factor


@dataclass(frozen=True)
class Patch:
    """One token's activation is replaced by what it is on a second prompt."""

    tap: str  # one of PATCHABLE
    layer: int
    head: int  # the KV head for a key or a value; unused for the stream and the FFN
    token: int
    source: tuple[int, ...]  # the second prompt's ids


@dataclass(frozen=True)
class Edits:
    zeroed_heads: tuple[tuple[int, int], ...] = ()  # (layer, head)
    cache_bits: int = 0  # round K and V to this many bits; 0 keeps them exact
    cache_rotation: bool = False  # turn them by a fixed random rotation before rounding
    first_position: int = 0  # number the tokens from here
    rerouted: tuple[tuple[int, int, int, int], ...] = ()  # (layer, token, from expert, to expert)
    scaled: tuple[Scaling, ...] = ()
    no_positions: bool = False  # neither RoPE nor a learned position
    no_mask: bool = False  # later tokens then change earlier rows, so nothing can be cached
    patch: Patch | None = None
    weights: str = ""  # the format that the blocks' matrices are rounded to, such as "q4_0"

    def __post_init__(self) -> None:
        if self.cache_bits not in (0, *CACHE_BITS):
            raise InputError(f"The cache rounds to 8, 4, 3 or 2 bits, not {self.cache_bits}.")
        if self.weights not in ("", *WEIGHT_BITS):
            raise InputError(
                f"The weights can be quantized to {', '.join(WEIGHT_BITS)};"
                f" {quoted(self.weights)} is not one of these."
            )
        if (count := len(self.zeroed_heads) + len(self.scaled) + len(self.rerouted)) > MAX_EDITS:
            raise InputError(f"These are {count:,} edits; the limit is {MAX_EDITS:,}.")
        if any(not abs(factor) <= MAX_FACTOR for _, _, factor in self.scaled):
            raise InputError(f"A part can be scaled by −{MAX_FACTOR} to {MAX_FACTOR}.")

    def with_factor(self, layer: int, part: int | str, factor: float) -> Edits:
        others = tuple(each for each in self.scaled if each[:2] != (layer, part))
        zeroed = tuple(each for each in self.zeroed_heads if each != (layer, part))
        return replace(
            self, zeroed_heads=zeroed, scaled=others + ((layer, part, factor),) * (factor != 1)
        )

    def factor(self, layer: int, part: int | str) -> float:
        if (layer, part) in self.zeroed_heads:
            return 0.0
        return next((factor for *where, factor in self.scaled if where == [layer, part]), 1.0)


def parse_dotted(text: str, form: str | None) -> tuple[int, ...]:
    """Whole numbers with dots between them: as many as `form` has names, or any number."""
    parts = text.strip().split(".")
    fits = form is None or len(parts) == form.count(".") + 1
    if not fits or not all(re.fullmatch("[0-9]{1,7}", part) for part in parts):
        raise InputError(f"{quoted(text)} should be whole numbers in the form {form or 'A.B.C'}.")
    return tuple(map(int, parts))


def parse_head(text: str) -> tuple[int, int]:
    layer, head = parse_dotted(text, "LAYER.HEAD")
    return layer, head


def parse_scaling(text: str) -> Scaling:
    """Such as `13.8*0.5`, `13.ffn*0` or `13.layer*2`."""
    if not (parts := re.fullmatch(r"([0-9]{1,6})\.([0-9]{1,6}|ffn|layer)\*(.+)", text.strip())):
        raise InputError(f"{quoted(text)} should look like 13.8*0.5, 13.ffn*0 or 13.layer*0.")
    part = int(parts[2]) if parts[2].isdigit() else parts[2]
    return int(parts[1]), part, parse_number(parts[3], "A factor")


def parse_patch(text: str) -> Patch:
    """`TAP:LAYER.HEAD.TOKEN:IDS`."""
    tap, *rest = text.split(":")
    if tap not in PATCHABLE or len(rest) != 2:
        raise InputError(f"A patch looks like TAP:LAYER.HEAD.TOKEN:IDS, not {quoted(text)}.")
    layer, head, token = parse_dotted(rest[0], "LAYER.HEAD.TOKEN")
    return Patch(tap, layer, head, token, parse_dotted(rest[1], None))
