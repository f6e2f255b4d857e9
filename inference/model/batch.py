"""Many texts in one pass, so that the weights are read once for all of them.

Their new tokens are laid end to end. Every step but one works on each token alone and cannot tell
the difference. The exception is reading earlier tokens, which each text does from its own cache.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, pairwise

import torch
from torch import Tensor

from inference.model.cache import KVCache, LayerCache, Read
from inference.model.positions import Positions
from inference.model.tap import Edit, Tap

Ids = Sequence[int]


@dataclass(frozen=True)
class Text:
    """What a pass needs to know about one text."""

    ids: Ids  # its new tokens
    positions: Positions
    cache: KVCache
    tap: Tap


def joined(texts: Sequence[Text]) -> Text:
    """The texts as one. None may have a patch or lack the mask: those need a pass of their own."""
    if len(texts) == 1:
        return texts[0]
    ids = [token for text in texts for token in text.ids]
    positions = Positions(torch.cat([text.positions.numbers for text in texts]), n_keys=0)
    return Text(ids, positions, batch_cache(texts), _batch_tap(texts))


def spans(texts: Sequence[Text]) -> list[slice]:
    """Where each text's tokens lie among those of the pass."""
    edges = accumulate((len(text.ids) for text in texts), initial=0)
    return [slice(start, stop) for start, stop in pairwise(edges)]


def batch_cache(texts: Sequence[Text]) -> KVCache:
    members = list(zip(texts, spans(texts), strict=True))
    layers = range(len(texts[0].cache.layers))
    return KVCache([BatchLayer(members=members, layer=layer) for layer in layers])


@dataclass(kw_only=True)
class BatchLayer(LayerCache):
    """One layer's caches of all texts in a batch."""

    members: Sequence[tuple[Text, slice]]
    layer: int

    def for_each_text(
        self, read: Read, inputs: Sequence[Tensor], positions: Positions, tap: Tap
    ) -> Tensor:
        """The only step that keeps the texts apart."""
        results = []
        for text, span in self.members:
            own = [x[..., span, :] for x in inputs]  # each [..., token, width]
            results.append(read(*own, text.positions, text.cache.layers[self.layer], tap))
        return torch.cat(results, dim=1)  # [head, token, d_head]


def _batch_tap(texts: Sequence[Text]) -> Tap:
    """Each text's edits reach its own tokens and no others."""
    by_name: dict[str, list[tuple[slice, Edit]]] = {}
    for text, span in zip(texts, spans(texts), strict=True):
        for name, edit in text.tap.edits.items():
            by_name.setdefault(name, []).append((span, edit))
    edits = {name: partial(_edit_spans, each) for name, each in by_name.items()}
    return Tap(texts[0].tap.keep, edits)


def _edit_spans(edits: Sequence[tuple[slice, Edit]], tensor: Tensor) -> Tensor:
    edited = tensor.clone()  # [..., token, width]
    for span, edit in edits:
        edited[..., span, :] = edit(tensor[..., span, :])
    return edited
