"""From a fast model back to the readable one, with the same weights, to compare the two."""

from dataclasses import fields
from typing import Any

from inference.backends.fused import FusedNorm
from inference.model.attention import Attention
from inference.model.block import Block
from inference.model.delta import DeltaAttention
from inference.model.experts import Experts
from inference.model.ffn import FeedForward
from inference.model.linear import Linear
from inference.model.norm import Norm
from inference.model.transformer import Transformer

_KINDS = (Transformer, Block, Attention, DeltaAttention, Experts, FeedForward)


def readable(model: Transformer) -> Transformer:
    """Packed matrices are unpacked into a copy. All others are shared."""
    plain: Transformer = _readable(model)
    return plain


def _readable(part: Any) -> Any:
    if isinstance(part, Linear):
        return Linear(part.weight, part.bias)
    if isinstance(part, tuple):
        return tuple(map(_readable, part))
    kinds = [Norm] if type(part) is FusedNorm else [x for x in _KINDS if isinstance(part, x)]
    if not kinds:
        return part
    names = (field.name for field in fields(kinds[0]) if field.init)
    return kinds[0](**{name: _readable(getattr(part, name)) for name in names})
