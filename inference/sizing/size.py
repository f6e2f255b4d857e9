"""What an architecture weighs, and what it keeps for each sequence. All calculated."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

from inference.base.errors import InputError
from inference.sizing.weights import EMBEDDINGS, EXPERTS, FFN, FORMATS, HEAD, PROJECTIONS, Weights

LINEAR, MAMBA, CONVOLUTION = "Linear attention", "Mamba", "Convolution"


def experts_reached(n_experts: int, n_chosen: int, tokens: float) -> float:
    """How many of a layer's experts so many tokens reach, if each picks at random."""
    return float(n_experts * (1 - (1 - n_chosen / n_experts) ** tokens)) if n_experts else 0.0


@dataclass(frozen=True)
class LayerMemory:
    """What one layer keeps for each sequence."""

    values_per_token: int = 0  # K and V together, or the latent that stands for them
    window: int | None = None  # a sliding window keeps only so many tokens
    state_bytes: int = 0  # a recurrent layer keeps a state of fixed size
    latent: bool = False
    rule: str = LINEAR  # by which that state is updated


@dataclass(frozen=True)
class LayerShape:
    """What decides the work of one layer. The first three are counts of parameters."""

    projections: int  # attention's matrices
    ffn: int  # what every token goes through after attention, routers and shared experts too
    experts: int  # all routed experts together
    heads: int  # 0 in a layer that is only an FFN
    kv_heads: int  # 1 for a latent, which all heads share
    d_key: int
    d_value: int
    d_latent: int = 0
    # Sparse attention: an indexer scores small keys of its own, and the heads read only the best.
    d_index: int = 0
    index_heads: int = 0
    top_k: int | None = None


@dataclass(frozen=True)
class Shape:
    d_model: int = 0
    vocab_size: int = 0
    layers: tuple[LayerShape, ...] = ()
    n_experts: int = 0
    n_chosen: int = 0
    gated: bool = True  # an FFN has three matrices, not two
    rope: bool = True

    @property
    def head(self) -> int:
        """The parameters of the output head."""
        return self.vocab_size * self.d_model

    def has_dense_ffn(self, layer: LayerShape) -> bool:
        """Or a shared expert. Norms and the router count as FFN too, but they hold far less."""
        return layer.ffn > (16 + self.n_experts * (layer.experts > 0)) * self.d_model

    def experts_read(self, tokens: int) -> float:
        return experts_reached(self.n_experts, self.n_chosen, tokens)


@dataclass(frozen=True)
class Size:
    model_type: str
    parameters: int
    active_parameters: int  # for one token, embeddings included
    window: int | None
    layers: tuple[LayerMemory, ...]
    shape: Shape
    architecture: str = ""  # the class name
    fields: tuple[tuple[str, str], ...] = ()  # of the config as it was written, each value as JSON
    parts: tuple[tuple[str, str, int], ...] = ()  # (part, kind of matrix, parameters)
    matrices: tuple[tuple[str, int, int], ...] = ()  # in layers: (kind, count, all rows + columns)
    notes: tuple[str, ...] = ()  # sentences on what was assumed, and what was left out
    has_mtp: bool = False  # it comes with layers that draft further tokens
    published: Weights = Weights()  # noqa: RUF009 - it is frozen
    unknown_format: str = ""  # why `published` could not be read
    cache_bits: int = 16  # as it is published
    quantizable: tuple[tuple[str, float], ...] = ()  # the share of each part that lies in matrices

    @cached_property
    def kinds_of_layer(self) -> Counter[tuple[LayerMemory, LayerShape]]:
        """Most layers are alike, so each kind is worked out once."""
        return Counter(zip(self.layers, self.shape.layers, strict=True))

    @property
    def kv_bytes_per_token(self) -> int:
        """At 16 bits a value, while no sliding window is full."""
        return 2 * sum(layer.values_per_token for layer in self.layers)

    @property
    def state_bytes(self) -> int:
        return sum(layer.state_bytes for layer in self.layers)

    @property
    def is_hybrid(self) -> bool:
        """Whether it has a recurrent state in some layers, and a KV cache in others."""
        return self.state_bytes > 0 and self.kv_bytes_per_token > 0

    def with_full_attention(self) -> "Size":
        """The same model, with a copy of its full attention in place of each linear one."""
        pairs = list(zip(self.layers, self.shape.layers, strict=True))
        memory, full = next(pair for pair in pairs if pair[0].values_per_token)
        memory = replace(memory, state_bytes=0)
        shapes = tuple(
            replace(full, ffn=shape.ffn, experts=shape.experts) if kept.state_bytes else shape
            for kept, shape in pairs
        )
        more = sum(x.projections for x in shapes) - sum(x.projections for x in self.shape.layers)
        return replace(
            self,
            parameters=self.parameters + more,
            active_parameters=self.active_parameters + more,
            layers=tuple(memory if kept.state_bytes else kept for kept in self.layers),
            shape=replace(self.shape, layers=shapes),
        )

    @property
    def parameters_by_part(self) -> dict[str, int]:
        layers = self.shape.layers
        parts = {
            PROJECTIONS: sum(layer.projections for layer in layers),
            FFN: sum(layer.ffn for layer in layers),
            EXPERTS: sum(layer.experts for layer in layers),
            HEAD: self.shape.head,
        }
        return parts | {EMBEDDINGS: self.parameters - sum(parts.values())}

    def stored_as(self, name: str | None = None) -> Weights:
        """In one of `FORMATS`, or as it is published. Embeddings and the head keep 16 bits."""
        if name is None and self.unknown_format:
            choices = ", ".join(FORMATS)
            raise InputError(f"{self.unknown_format} Choose its weights from {choices}.")
        if name is None or name == self.published.name:
            return self.published
        return Weights.quantized(name, dict(self.quantizable))

    def bytes_by_part(self, weights: Weights) -> dict[str, float]:
        return {part: n * weights.of(part).bits / 8 for part, n in self.parameters_by_part.items()}

    def weight_bytes(self, weights: Weights) -> int:
        return round(sum(self.bytes_by_part(weights).values()))

    def sequence_bytes(self, context: int, bits: int) -> int:
        """The KV cache and any fixed state of one sequence."""
        kept = (min(context, x.window or context) * x.values_per_token for x in self.layers)
        return sum(kept) * bits // 8 + self.state_bytes
