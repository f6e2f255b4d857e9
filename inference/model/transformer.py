"""The whole model: ids in, logits out."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import torch
from torch import Tensor

from inference.base.picture_id import PictureId
from inference.base.scheduling import turn
from inference.model.attention import Attention
from inference.model.batch import Ids, Text, joined, spans
from inference.model.block import Block
from inference.model.cache import KVCache, LayerCache
from inference.model.edits import edits_by_tap
from inference.model.experts import Experts
from inference.model.linear import Linear
from inference.model.norm import Norm
from inference.model.positions import Positions
from inference.model.tap import Tap
from inference.run.edits import Edits, Patch

RECORDED = ("resid_pre", "experts")  # besides the keys and values, which the cache holds


@dataclass(frozen=True)
class Recorded:
    """What a trace keeps of a pass."""

    streams: Tensor  # [depth, token, d_model]: what enters each layer, then what leaves the last
    picks: Tensor | None  # [layer with experts, token, chosen]
    logits: Tensor | None  # [text, vocab], after each text's last token

    def of_text(self, index: int, span: slice) -> "Recorded":
        picks = None if self.picks is None else self.picks[:, span]
        logits = None if self.logits is None else self.logits[index : index + 1].clone()
        return Recorded(self.streams[:, span], picks, logits)


@dataclass(frozen=True)
class Transformer:
    embeddings: Tensor  # [vocab, d_model]
    blocks: tuple[Block, ...]
    final_norm: Norm
    unembedding: Linear
    position_table: Tensor | None = None  # [window, d_model], in models without RoPE
    embedding_scale: float = 1.0
    logit_scale: float = 1.0
    logit_cap: float | None = None  # logits are squashed smoothly to stay within this
    _donors: dict[Patch, Tensor] = field(default_factory=dict, init=False)

    @torch.inference_mode()
    def forward(self, ids: Ids, positions: Positions, cache: KVCache, tap: Tap) -> Tensor:
        """Send new tokens through all layers. Earlier tokens take part through the cache."""
        stream = self.embed(ids, positions.numbers, tap)  # [token, d_model]
        return self.run_layers(stream, positions, cache, tap)

    def run_layers(
        self, stream: Tensor, positions: Positions, cache: KVCache, tap: Tap, start: int = 0
    ) -> Tensor:
        for layer in range(start, len(self.blocks)):
            stream = self.blocks[layer](stream, positions, cache.layers[layer], tap.in_layer(layer))
        return stream  # [token, d_model]

    def embed(self, ids: Ids, positions: Tensor, tap: Tap) -> Tensor:
        """An id picks one row of the table."""
        rows = torch.as_tensor(ids, device=self.device)  # [token]
        vectors = self.embeddings[rows] * self.embedding_scale  # [token, d_model]
        for at, token in enumerate(ids):
            if isinstance(token, PictureId):  # a square of a picture brings its own vector
                vectors[at] = token.vector
        vectors = tap("embedding", vectors)
        if self.position_table is not None:
            vectors = vectors + tap("position_embedding", self.position_table[positions])
        return vectors  # [token, d_model]

    def logits(self, stream: Tensor) -> Tensor:
        """Score every token of the vocabulary as the next one."""
        normed = self.final_norm(stream)  # [token, d_model]
        logits = self.unembedding(normed).float() * self.logit_scale  # [token, vocab]
        return (logits / self.logit_cap).tanh() * self.logit_cap if self.logit_cap else logits

    @torch.inference_mode()
    def record(self, texts: Sequence[Text]) -> list[Recorded]:
        """One pass for all of these texts. Their taps must keep what is in RECORDED."""
        return self.record_joined(joined(texts), texts)

    def record_joined(self, batch: Text, texts: Sequence[Text]) -> list[Recorded]:
        streams, picks = self.recorded_pass(batch)
        if len(texts) == 1:  # its logits may never be asked for
            return [Recorded(streams, picks, None)]
        each = spans(texts)
        whole = Recorded(streams, picks, self.logits(streams[-1, [x.stop - 1 for x in each]]))
        return [whole.of_text(index, span) for index, span in enumerate(each)]

    def recorded_pass(self, text: Text) -> tuple[Tensor, Tensor | None]:
        """The streams and the picks, as `Recorded` holds them."""
        last, kept = self.forward(text.ids, text.positions, text.cache, text.tap), text.tap.recorded
        streams = [kept[f"layers.{layer}.resid_pre"] for layer in range(len(self.blocks))]
        picks = [kept[f"layers.{layer}.experts"] for layer in self.routed_layers]
        return torch.stack([*streams, last]), torch.stack(picks) if picks else None

    def fresh_pass(self, ids: Ids, edits: Edits, tap: Tap | None = None) -> Tensor:
        """The last layer's stream for a whole text, from an empty cache that is then dropped."""
        turn().claim(len(ids))  # of memory, when the engine is shared
        positions = Positions.after(0, len(ids), self.device, edits.first_position)
        tap = tap or self.tap(edits, range(len(ids)))
        return self.forward(ids, positions, self.empty_cache(), tap)

    def tap(self, edits: Edits, rows: Sequence[int], keep: Collection[str] = ()) -> Tap:
        """A tap for a pass over these rows: it makes a run's edits, and records what is named."""
        donor = self._donor(edits.patch) if edits.patch and edits.patch.token in rows else None
        return Tap(keep, edits_by_tap(edits, len(self.blocks), rows, donor))

    def _donor(self, patch: Patch) -> Tensor:
        """The patched tap on the second prompt, in the unedited model. The last one is kept."""
        if patch not in self._donors:
            tap = Tap([patch.tap])
            self.fresh_pass(patch.source[: patch.token + 1], Edits(), tap)
            self._donors.clear()
            self._donors[patch] = tap.recorded[f"layers.{patch.layer}.{patch.tap}"]
        return self._donors[patch]

    def rest(self, short_of_memory: bool) -> None:
        """Free what is kept only for speed."""
        if short_of_memory:
            self._donors.clear()

    @property
    def fault(self) -> str:
        """Why a fast path had to be given up, if one had."""
        return ""

    def empty_cache(self) -> KVCache:
        return KVCache([LayerCache() for _ in self.blocks])

    @cached_property
    def cached_layers(self) -> dict[int, Attention]:
        """The layers that keep keys and values, each with its attention."""
        mixers = enumerate(block.attention for block in self.blocks)
        return {layer: mixer for layer, mixer in mixers if isinstance(mixer, Attention)}

    @cached_property
    def routed_layers(self) -> list[int]:
        """The layers that have experts."""
        return [i for i, block in enumerate(self.blocks) if isinstance(block.ffn, Experts)]

    @property
    def device(self) -> torch.device:
        return self.embeddings.device
