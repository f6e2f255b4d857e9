"""Swap a model's parts for their fast stand-ins, without ever holding its weights twice."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import TypeVar

import torch

from inference.fast.experts import grouped
from inference.fast.fused import FusedTransformer
from inference.fast.layer import can_fuse, fused
from inference.fast.parts import FastAttention, FastFeedForward, FastNorm, Stack, Stacked
from inference.model.attention import Attention
from inference.model.block import Block
from inference.model.experts import Experts
from inference.model.ffn import FeedForward
from inference.model.linear import Linear
from inference.model.norm import Norm
from inference.model.transformer import Transformer

T = TypeVar("T")
LARGEST_COPY = 256 * 2**20  # bytes: pages need the unembedding unpacked too


def take_apart(model: Transformer) -> tuple[Transformer, list[Block]]:
    """Once the caller lets go of the model, each block's weights are freed as it is packed."""
    return replace(model, blocks=()), list(model.blocks)


def packed(shell: Transformer, blocks: list[Block]) -> Transformer:
    if _is_on_gpu(shell):
        for layer, block in enumerate(blocks):
            if isinstance(block.ffn, Experts):
                blocks[layer] = replace(block, ffn=grouped(block.ffn))
    if shell.embeddings.dtype != torch.float32:
        return replace(shell, blocks=tuple(blocks))

    def pack(layer: int) -> None:
        blocks[layer] = _block(blocks[layer])

    with ThreadPoolExecutor(min(4, torch.get_num_threads())) as pool:  # packing uses one core
        table = pool.submit(_unembedding, shell.unembedding)
        list(pool.map(pack, range(len(blocks))))
    norm = _norm(shell.final_norm)
    model = replace(shell, blocks=tuple(blocks), final_norm=norm, unembedding=table.result())
    if not all(map(can_fuse, blocks)):
        return model
    return FusedTransformer(**vars(model), layers=tuple(map(fused, blocks)))


def bytes_spared(model: Transformer) -> int:
    """How much less than its float32 size a pass reads, for matrices that are held in 16 bits."""
    parts = [part for block in model.blocks for part in (block.attention, block.ffn)]
    matrices = [model.unembedding, *(value for part in parts for value in vars(part).values())]
    stacks = {matrix.stack for matrix in matrices if isinstance(matrix, Stacked)}
    return sum(stack.values * (4 - stack.product.value_bytes) for stack in stacks)


def _is_on_gpu(model: Transformer) -> bool:
    return model.device.type != "cpu"


def _unembedding(plain: Linear) -> Linear:
    fits = plain.weight.nbytes <= LARGEST_COPY
    return Stacked(Stack(plain), plain=plain.weight) if fits else plain


def _block(block: Block) -> Block:
    """Experts and linear attention stay as they are."""
    attention, ffn = block.attention, block.ffn
    return Block(
        attention_norm=_norm(block.attention_norm),
        attention=_attention(attention) if isinstance(attention, Attention) else attention,
        ffn_norm=_norm(block.ffn_norm),
        ffn=_ffn(ffn) if isinstance(ffn, FeedForward) else ffn,
        after_attention=_norm(block.after_attention),
        after_ffn=_norm(block.after_ffn),
    )


def _attention(plain: Attention) -> Attention:
    query, key, value = _stacked(plain.query, plain.key, plain.value)
    (output,) = _stacked(plain.output)
    attention = replace(plain, query=query, key=key, value=value, output=output)
    turns_whole_heads = plain.rope and 2 * len(plain.rope.frequencies) == plain.d_head
    suits = turns_whole_heads and not plain.head_norms
    return FastAttention(**vars(attention)) if suits else attention


def _ffn(plain: FeedForward) -> FeedForward:
    expand, *content = _stacked(*filter(None, (plain.expand, plain.content)))
    (project,) = _stacked(plain.project)
    kind = FastFeedForward if content and plain.activation.name == "SiLU" else FeedForward
    return kind(expand, plain.activation, project, *content)


def _stacked(*matrices: Linear) -> list[Stacked]:
    stack = Stack(*matrices)
    return [Stacked(stack, index) for index in range(len(matrices))]


def _norm(part: T) -> T | FastNorm:
    return FastNorm(**vars(part)) if isinstance(part, Norm) else part
