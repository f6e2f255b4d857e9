"""The feed-forward network (FFN): it works on each token alone."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from torch import Tensor
from torch.nn import functional

from inference.model.linear import Linear
from inference.model.tap import Tap


@dataclass(frozen=True)
class Activation:
    name: str
    formula: str
    apply: Callable[[Tensor], Tensor]


_TANH_GELU = Activation(
    "GELU",
    "x/2 × (1 + tanh(√(2/π) × (x + 0.044715 x³)))",
    partial(functional.gelu, approximate="tanh"),
)
_SILU = Activation("SiLU", "x ÷ (1 + e^−x)", functional.silu)
ACTIVATIONS = {  # by their names in config.json
    "silu": _SILU,
    "swish": _SILU,
    "relu": Activation("ReLU", "max(x, 0)", functional.relu),
    "gelu": Activation("GELU", "x/2 × (1 + erf(x/√2))", functional.gelu),
    "gelu_new": _TANH_GELU,
    "gelu_pytorch_tanh": _TANH_GELU,
}


@dataclass(frozen=True)
class FeedForward:
    expand: Linear
    activation: Activation
    project: Linear
    content: Linear | None = None  # a second expansion, for which the first acts as a gate

    def __call__(self, x: Tensor, tap: Tap) -> Tensor:
        wide = tap("ffn_pre", self.expand(x))  # [token, d_ffn]
        neurons = tap("ffn_bent", self.activation.apply(wide))
        if self.content is not None:
            neurons = neurons * tap("ffn_content", self.content(x))
        return self.project(tap("ffn_act", neurons))  # [token, d_model]
