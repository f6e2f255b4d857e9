"""A loaded model, from which walks start."""

import json
import operator
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from inference import DEFAULT_MODEL, Edits, InputError, Run, Workbench
from inference.base.errors import quoted
from inference.base.limits import MAX_TOKENS
from inference.model.info import ModelInfo
from inference.run.messages import parse_switch
from inference.session.chat_file import parse_chat
from inference.text.template import left_out
from tokenwalk.api.arguments import PictureSource, index_in, pictures
from tokenwalk.api.walk import Walk


def load(
    model: str | os.PathLike[str] = DEFAULT_MODEL,
    *,
    device: str = "auto",
    backend: str = "auto",
    dtype: str = "float32",
    token_limit: int = MAX_TOKENS,
) -> "Model":
    """Load a model by its Hugging Face name or its folder. What is missing is downloaded."""
    if dtype not in ("float32", "bfloat16"):
        raise InputError(f"The dtype must be float32 or bfloat16, not {quoted(dtype)}.")
    return Model(Workbench(device, token_limit, dtype, backend=backend), os.fspath(model))


class Model:
    def __init__(self, bench: Workbench, name: str) -> None:
        self.name = name
        self.info: ModelInfo = bench.loaded(name).info
        self._bench = bench

    def run(
        self,
        prompt: str | None = None,
        *,
        messages: Sequence[Mapping[str, Any]] | Mapping[str, Any] | str | None = None,
        images: Iterable[PictureSource] | PictureSource = (),
        thinking: bool | None = None,
        zero_heads: Iterable[tuple[int, int]] = (),
        weights: str | None = None,
    ) -> Walk:
        """Send a text, or a chat through its template, into the model.

        `messages` may also be the text of a chat file.
        `images` are files, their bytes or Pillow images. With them, a prompt is sent as a chat.
        """
        if (prompt is None) == (messages is None):
            raise InputError("Give either a prompt or messages, but not both.")
        if prompt is not None and not isinstance(prompt, str):
            raise InputError("The prompt must be a string. For a chat, pass messages=[...].")
        edits = Edits(zeroed_heads=tuple(map(self._head, zero_heads)), weights=weights or "")
        run = Run(self.name, prompt or "", edits=edits, pictures=pictures(images))
        if run.pictures and messages is None:
            messages = [{"role": "user", "content": prompt}]
        notes: tuple[str, ...] = ()
        if messages is not None:
            chat, shown = parse_chat(_as_json(messages))
            run = replace(run, messages=chat.messages, tools=chat.tools, thinking=chat.thinking)
            run, notes = replace(run, pictures=run.pictures + shown), chat.notes
        run = replace(run, thinking=parse_switch(thinking, "thinking") or run.thinking)
        walk = Walk(self._bench.open(run))
        for note in notes + left_out(walk.core.tokenizer, run):
            warnings.warn(note, stacklevel=2)
        return walk

    def _head(self, pair: tuple[int, int]) -> tuple[int, int]:
        try:
            layer, head = map(operator.index, pair)
        except (TypeError, ValueError):
            raise InputError(f"A head is a pair (layer, head), not {quoted(pair)}.") from None
        layer = index_in(layer, self.info.n_layers, "layer")
        return layer, index_in(head, self.info.layers[layer].n_heads, "head")

    def __repr__(self) -> str:
        info = self.info
        return (
            f"<Model {self.name}: {info.n_layers} layers, {info.parameters:,} parameters,"
            f" {info.device}, {info.backend} backend>"
        )


def _as_json(messages: object) -> str:
    try:
        return messages if isinstance(messages, str) else json.dumps(messages, default=dict)
    except (TypeError, ValueError):
        raise InputError("The messages must hold only what JSON can hold.") from None
