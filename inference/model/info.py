"""Plain facts about a loaded model. Every sentence about the model is filled in from here."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ModelInfo:
    name: str
    family: str
    device: str
    n_layers: int
    n_heads: int
    n_kv_heads: int
    d_model: int
    d_head: int
    d_ffn: int
    vocab_size: int
    window: int
    parameters: int
    value_bytes: int  # of one number
    norm: str
    activation: str
    gated: bool
    rope: bool
    tied: bool  # the embedding table doubles as the unembedding
    stop_ids: tuple[int, ...]

    def kv_head(self, head: int) -> int:
        """The KV head that a query head reads."""
        return head // (self.n_heads // self.n_kv_heads)

    @property
    def kv_bytes_per_token(self) -> int:
        return 2 * self.n_layers * self.n_kv_heads * self.d_head * self.value_bytes
