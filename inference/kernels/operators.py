"""The operators that some code calls, each with the line of ours that called it."""

import inspect
import linecache
from collections.abc import Callable
from pathlib import Path
from types import FrameType
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

import inference
from inference.kernels.timeline import Operator
from inference.model.attention import Attention
from inference.model.block import Block
from inference.model.delta import DeltaAttention
from inference.model.norm import Norm
from inference.model.transformer import Transformer

_OURS = Path(inference.__file__).parent
_ONLY_ALLOCATE = ("aten::empty", "aten::empty_like", "aten::new_empty", "aten::empty_strided")


def operators_of(work: Callable[[], object]) -> list[Operator]:
    """Listing them takes far longer than running them, so nothing here is timed."""
    with torch.inference_mode(), _Listing() as listing:
        work()
    found: list[Operator] = listing.found
    return found


class _Listing(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.found: list[Operator] = []

    def __torch_dispatch__(
        self, call: Any, _: Any, arguments: Any = (), keywords: Any = None
    ) -> Any:
        result = call(*arguments, **keywords or {})
        name = call._schema.name
        inputs, outputs = _tensors([arguments, list((keywords or {}).values())]), _tensors(result)
        known = set(map(_address, inputs))
        written = [x for x in outputs if call._schema.is_mutable or _address(x) not in known]
        computes = any(x.numel() for x in written) and name not in _ONLY_ALLOCATE
        self.found.append(
            Operator(
                name,
                computes,
                sum(x.nbytes for x in inputs),
                sum(x.nbytes for x in written),
                float(written[0].flatten()[0]) if computes else 0,
                *_caller(inspect.currentframe()),
            )
        )
        return result


def _tensors(value: Any) -> list[Tensor]:
    if isinstance(value, list | tuple):
        return [tensor for each in value for tensor in _tensors(each)]
    return [value] if isinstance(value, Tensor) and value.layout == torch.strided else []


def _address(tensor: Tensor) -> int:
    """A view shares it with the tensor that it looks into."""
    return tensor.untyped_storage().data_ptr()


def _caller(frame: FrameType | None) -> tuple[str, str, int | None, str]:
    """The innermost line of ours and its text, then the layer and the part of it."""
    place, code, layer, part, inner = "", "", None, "", None
    while frame := frame and frame.f_back:
        file, number = frame.f_code.co_filename, frame.f_lineno
        if not place and file.startswith(str(_OURS)) and file != __file__:
            place = f"{Path(file).relative_to(_OURS.parent).as_posix()}, line {number}"
            code = linecache.getline(file, number).strip()
        if frame.f_code is Block.__call__.__code__:
            part = _part(inner.f_locals.get("self") if inner else None, frame.f_locals["self"])
        elif frame.f_code is Transformer.run_layers.__code__:
            layer = frame.f_locals["layer"]
            break
        inner = frame
    return place, code, layer, part


def _part(called: object, block: Block) -> str:
    if isinstance(called, Norm):
        return "norm"
    if isinstance(called, Attention | DeltaAttention):
        return "attention"
    return "FFN" if called is block.ffn else "add"
