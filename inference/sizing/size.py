"""What an architecture weighs, and what it keeps for each sequence. All calculated."""

from dataclasses import dataclass, replace


def experts_reached(n_experts: int, n_chosen: int, tokens: float) -> float:
    """How many of a layer's experts so many tokens reach, if each picks at random."""
    return float(n_experts * (1 - (1 - n_chosen / n_experts) ** tokens)) if n_experts else 0.0


@dataclass(frozen=True)
class LayerMemory:
    """What one layer keeps for each sequence."""

    values_per_token: int = 0  # K and V together, or the latent that stands for them
    window: int | None = None  # a sliding window keeps only so many tokens
    state_bytes: int = 0  # a linear-attention layer keeps a float32 state of fixed size instead
    latent: bool = False


@dataclass(frozen=True)
class LayerShape:
    """What decides the work of one layer. The first three are counts of parameters."""

    projections: int  # attention's matrices
    ffn: int  # what every token goes through after attention, routers and shared experts too
    experts: int  # all routed experts together
    heads: int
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

    @property
    def kv_bytes_per_token(self) -> int:
        """At 16 bits a value, while no sliding window is full."""
        return 2 * sum(layer.values_per_token for layer in self.layers)

    @property
    def state_bytes(self) -> int:
        return sum(layer.state_bytes for layer in self.layers)

    @property
    def is_hybrid(self) -> bool:
        """Whether it has linear attention in some layers, and a KV cache in others."""
        return self.state_bytes > 0 and self.kv_bytes_per_token > 0

    def with_full_attention(self) -> "Size":
        """The same model, with a copy of its full attention in place of each linear one."""
        pairs = list(zip(self.layers, self.shape.layers, strict=True))
        memory, full = next(pair for pair in pairs if pair[0].values_per_token)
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

    def weight_bytes(self, bits: int) -> int:
        return self.parameters * bits // 8

    def sequence_bytes(self, context: int, bits: int) -> int:
        """The KV cache and any fixed state of one sequence."""
        kept = (min(context, x.window or context) * x.values_per_token for x in self.layers)
        return sum(kept) * bits // 8 + self.state_bytes
