"""Plain facts about a loaded model. Every sentence about the model is filled in from here."""

from dataclasses import dataclass


@dataclass(frozen=True)
class LayerInfo:
    linear: bool  # keeps a state of fixed size, and no keys and values
    n_heads: int
    window: int | None
    state_bytes: int
    d_ffn: int  # of one expert, if it has experts
    n_experts: int  # 0 for a dense FFN
    n_chosen: int
    expert_parameters: int  # of one expert
    active_matrices: int  # parameters that one token is multiplied by
    rope: bool  # whether this layer turns its queries and keys


@dataclass(frozen=True)
class ModelInfo:
    """Heads are those of the layers with a KV cache; `layers` says how each layer differs."""

    name: str
    family: str
    device: str
    n_layers: int
    n_heads: int
    n_kv_heads: int
    d_model: int
    d_head: int
    vocab_size: int
    window: int
    parameters: int
    value_bytes: int  # of one number
    norm: str
    activation: str
    gated: bool
    rope: bool  # in at least one layer
    tied: bool  # the embedding table doubles as the unembedding
    stop_ids: tuple[int, ...]
    embedding_scale: float
    layers: tuple[LayerInfo, ...]
    base: str | None  # the model under a LoRA adapter
    backend: str  # "plain" or "fast"
    parallel: bool  # the FFN reads the stream from before attention added to it
    norm_before: bool  # attention and the FFN read a normed copy of the stream
    norm_after: bool  # what they compute is normed before it is added
    head_norm: str | None  # queries and keys are normed: "each head" or "all heads"

    def kv_head(self, head: int) -> int:
        """The KV head that a query head reads."""
        return head // (self.n_heads // self.n_kv_heads)

    @property
    def cached_layers(self) -> list[int]:
        return [i for i, layer in enumerate(self.layers) if not layer.linear]

    def nearest_cached_layer(self, layer: int) -> int:
        return min(self.cached_layers, key=lambda i: abs(i - layer))

    @property
    def rope_layers(self) -> list[int]:
        return [i for i, layer in enumerate(self.layers) if layer.rope]

    @property
    def routed_layers(self) -> list[int]:
        return [i for i, layer in enumerate(self.layers) if layer.n_experts]

    @property
    def active_parameters(self) -> int:
        idle = sum((x.n_experts - x.n_chosen) * x.expert_parameters for x in self.layers)
        return self.parameters - idle

    @property
    def kv_bytes_per_token(self) -> int:
        return 2 * len(self.cached_layers) * self.n_kv_heads * self.d_head * self.value_bytes
