"""Calls into torch's fused kernels, each equal to a few lines of the readable code."""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional


def linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """`x @ weight.T + bias`. On x86, oneDNN does it faster than torch's default."""
    if x.is_cpu and x.dtype == torch.float32 and x.dim() == 2 and _onednn_works():
        return onednn_linear(x, weight, bias)
    return functional.linear(x, weight, bias)


def onednn_linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    out: Tensor = torch.ops.mkldnn._linear_pointwise.default(x, weight, bias, "none", [], "")
    return out


@cache
def _onednn_works() -> bool:
    """The operator is private to torch, so it has to prove itself before we use it."""
    if torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"):
        return False
    weight = torch.arange(12.0, device="cpu").reshape(4, 3)
    try:
        return torch.allclose(onednn_linear(weight, weight, None), weight @ weight.T)
    except (AttributeError, RuntimeError):
        return False


def attend_masked(q: Tensor, k: Tensor, v: Tensor, scale: float, mask: Tensor) -> Tensor:
    """`attend` without ever holding the [head, query, key] grid. K and V come by KV head."""
    return _attend(q, k, v, scale, attn_mask=mask.type_as(q))


def attend_causally(
    q: Tensor, k: Tensor, v: Tensor, scale: float, mask: Callable[[], Tensor]
) -> Tensor:
    """For a text's last tokens. FlashAttention takes no mask, so this avoids one where it can."""
    n_queries, n_keys = q.shape[1], k.shape[1]
    if n_queries == 1:  # it sees every key, so the heads of a KV head can act as its queries
        return _attend(q.reshape(len(k), -1, q.shape[2]), k, v, scale).reshape(q.shape)
    if n_queries == n_keys:
        return _attend(q, k, v, scale, is_causal=True)
    if q.is_cuda and q.dtype != torch.float32:
        from torch.nn.attention.bias import causal_lower_right

        return _attend(q, k, v, scale, attn_mask=causal_lower_right(n_queries, n_keys))
    return attend_masked(q, k, v, scale, mask())


def attend_in_slots(q: Tensor, k: Tensor, v: Tensor, mask: Tensor, scale: float) -> Tensor:
    """q is [head, slot, d_head], and K and V are [slot, kv_head, key, d_head]."""
    queries = q.transpose(0, 1).reshape(*k.shape[:2], -1, q.shape[2])  # a KV head's heads
    heads = functional.scaled_dot_product_attention(queries, k, v, mask, scale=scale)
    return heads.flatten(1, 2).transpose(0, 1)  # [head, slot, d_head]


def _attend(q: Tensor, k: Tensor, v: Tensor, scale: float, **options: Any) -> Tensor:
    return functional.scaled_dot_product_attention(
        q[None], k[None], v[None], scale=scale, enable_gqa=len(q) != len(k), **options
    )[0]
