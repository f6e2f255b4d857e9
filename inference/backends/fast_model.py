"""Swap a model's parts for faster ones, without ever holding its weights twice."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, TypeVar

import torch

from inference.backends.batcher import Batcher
from inference.backends.chunked_delta import ChunkedDeltaAttention
from inference.backends.fused import FusedAttention, FusedFeedForward, FusedNorm
from inference.backends.packed_matrices import OneDnnLinear, packed_linear, packed_together
from inference.backends.stacked_experts import stacked
from inference.model.attention import Attention
from inference.model.batch import Text
from inference.model.block import Block
from inference.model.delta import DeltaAttention
from inference.model.experts import Experts
from inference.model.ffn import FeedForward
from inference.model.linear import Linear
from inference.model.norm import Norm
from inference.model.transformer import Recorded, Transformer

T = TypeVar("T")
LARGEST_COPY = 256 * 2**20  # bytes: pages need the unembedding unpacked too


@dataclass(frozen=True)
class FastTransformer(Transformer):
    @cached_property
    def batcher(self) -> Batcher:
        return Batcher(self.device)

    @torch.inference_mode()
    def record(self, texts: Sequence[Text]) -> list[Recorded]:
        return self.batcher.record(self, texts)

    def rest(self, short_of_memory: bool) -> None:
        """Graphs take long to capture again, so they stay unless their memory is needed."""
        super().rest(short_of_memory)
        if short_of_memory or not self.batcher.capture:
            self.batcher.clear()

    @property
    def fault(self) -> str:
        return self.batcher.fault


def take_apart(model: Transformer) -> tuple[Transformer, list[Block]]:
    """Once the caller lets go of the model, each block's weights are freed as it is packed."""
    return replace(model, blocks=()), list(model.blocks)


def packed(shell: Transformer, blocks: list[Block]) -> FastTransformer:
    def pack(layer: int) -> None:
        blocks[layer] = fast_block(blocks[layer])

    with ThreadPoolExecutor(min(4, torch.get_num_threads())) as pool:  # packing uses one core
        table = pool.submit(_unembedding, shell.unembedding)
        list(pool.map(pack, range(len(blocks))))
    ends = {"final_norm": _fused(shell.final_norm), "unembedding": table.result()}
    return _as(FastTransformer, shell, blocks=tuple(blocks), **ends)


def fast_block(block: Block) -> Block:
    ffn = _fast_experts(block.ffn) if isinstance(block.ffn, Experts) else _fast_ffn(block.ffn)
    norms = {name: _fused(x) for name, x in vars(block).items() if isinstance(x, Norm)}
    return _as(Block, block, attention=_fast_attention(block.attention), ffn=ffn, **norms)


def bytes_spared(model: Transformer) -> int:
    """How much less than its float32 size a pass reads, for matrices that are held in 16 bits."""
    parts = [part for block in model.blocks for part in (block.attention, block.ffn)]
    matrices = [model.unembedding, *(value for part in parts for value in vars(part).values())]
    return sum(getattr(x, "bytes_spared", 0) for x in matrices)


def _fast_attention(plain: Attention | DeltaAttention) -> Attention | DeltaAttention:
    if isinstance(plain, DeltaAttention):
        return _as(ChunkedDeltaAttention, plain, norm=_fused(plain.norm), **_packed(plain))
    norms = plain.head_norms and tuple(map(_fused, plain.head_norms))
    return _as(FusedAttention, plain, head_norms=norms, **_packed(plain, "query", "key", "value"))


def _fast_ffn(plain: FeedForward) -> FeedForward:
    together = ("expand", "content") if plain.content else ()
    return _as(FusedFeedForward, plain, **_packed(plain, *together))


def _fast_experts(plain: Experts) -> Experts:
    """On a CPU they are not packed: there are so many that it would double the time to load."""
    if not plain.router.weight.is_cpu:
        return stacked(plain)
    each = (
        _as(FeedForward, x, **{name: OneDnnLinear(m.weight, m.bias) for name, m in _matrices(x)})
        for x in plain.experts
    )
    return replace(plain, experts=tuple(each))


def _packed(part: object, *together: str) -> dict[str, Linear]:
    """A part's matrices by name. Those named in `together` read the same input, and become one."""
    matrices = dict(_matrices(part))
    joined = packed_together([matrices.pop(name) for name in together]) if together else []
    alone = {name: packed_linear(x.weight, x.bias) for name, x in matrices.items()}
    return alone | dict(zip(together, joined, strict=True))


def _matrices(part: object) -> list[tuple[str, Linear]]:
    return [(name, x) for name, x in vars(part).items() if isinstance(x, Linear)]


def _fused(norm: Norm) -> Norm:
    return _as(FusedNorm, norm) if type(norm) is Norm else norm


def _as(kind: type[T], part: Any, **changes: Any) -> T:
    """The same fields, but for the changes, in another class."""
    same = {field.name: getattr(part, field.name) for field in fields(part) if field.init}
    return kind(**same | changes)


def _unembedding(plain: Linear) -> Linear:
    if plain.weight.nbytes > LARGEST_COPY:
        return OneDnnLinear(plain.weight, plain.bias)
    return packed_linear(plain.weight, plain.bias, keep_plain=True)
