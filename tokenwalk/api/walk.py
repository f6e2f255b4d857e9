"""One text in a model: its tokens, its tensors and what comes next."""

import html
import json
import os
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

import inference
from inference import InputError, Sampling
from inference.analyses.expected import expected_answer
from inference.analyses.generation import next_draws
from inference.analyses.logits import likeliest
from inference.base.arrays import Array, to_numpy
from inference.base.errors import quoted
from inference.decoding.generation import output_text, stop_reason
from inference.decoding.schema import read_schema
from inference.session.speculating import DRAFT_LENGTH, speculative_draws
from inference.session.tensor_file import BY_HEAD, BY_TOKEN
from tokenwalk.api.arguments import index_in, whole_number
from tokenwalk.api.plots import Plots
from ui.state.link import write_link, write_query

if TYPE_CHECKING:
    from tokenwalk.api.model import Model

_CHIP = "font-family:monospace;border:1px solid #8888;border-radius:5px;padding:1px 5px;margin:1px"


class Speculation(NamedTuple):
    """What one call of `generate` with a drafter took."""

    target_passes: int
    drafted: int
    accepted: int


class Expected(NamedTuple):
    """How likely the model finds an answer, before any sampler setting."""

    ids: list[int]
    probability: float  # of all of them in turn
    tokens: pd.DataFrame  # id, text, probability and rank of each


class Walk:
    """It never changes: `generate` returns a new one."""

    def __init__(self, core: inference.Walk, speculation: Speculation | None = None) -> None:
        self.core = core  # what the functions in `tokenwalk.inference.analyses` take
        self.speculation = speculation
        _ = core.ids  # bad input is refused here, and not at the first use

    @property
    def ids(self) -> list[int]:
        return list(map(int, self.core.ids))

    @property
    def tokens(self) -> list[str]:
        return [token.text for token in self.core.tokens]

    @property
    def text(self) -> str:
        """What was generated, without a stop token."""
        return output_text(self.core)

    @property
    def stop_reason(self) -> str | None:
        return stop_reason(self.core)

    @cached_property
    def logits(self) -> Array:
        """[token, vocabulary]: each position's scores for the token after it."""
        logits = to_numpy(self.core.model.logits(self.core.trace.stream(-1)))
        logits.flags.writeable = False
        return logits

    @property
    def plot(self) -> Plots:
        return Plots(self.core)

    def __getitem__(self, name: str) -> Array:
        if name == "logits":
            return self.logits
        found = re.fullmatch(r"layers\.([0-9]{1,6})\.(\w+)", str(name))
        n_layers = self.core.info.n_layers
        if not found or int(found[1]) >= n_layers:
            raise KeyError(
                f"{name!r} is neither 'logits' nor 'layers.N.NAME' with N from 0 to {n_layers - 1}."
            )
        layer, tap = int(found[1]), found[2]
        if tap not in (names := self._names_in(layer)):
            raise KeyError(f"Layer {layer} has no tensor {tap!r}. It has: {', '.join(names)}.")
        tensor = self.core.trace.replay(layer, range(len(self.core.ids)), [tap])[tap]
        return to_numpy(tensor).copy()

    def keys(self) -> list[str]:
        """The names of all tensors."""
        layers = range(self.core.info.n_layers)
        return [*(f"layers.{i}.{name}" for i in layers for name in self._names_in(i)), "logits"]

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def top(self, count: int = 5, position: int = -1) -> pd.DataFrame:
        """The likeliest tokens after a position, before any sampler setting."""
        position = index_in(position, len(self.core.ids), "position")
        best = likeliest(self.core, position, whole_number(count, "The count", 1))
        rows = [(each.token.id, each.token.text, each.probability) for each in best]
        return pd.DataFrame(rows, columns=["id", "text", "probability"])

    def expect(self, text: str, position: int = -1) -> Expected:
        """Rate `text` as what follows a position. A word gets its leading space by itself."""
        if not isinstance(text, str):
            raise InputError(f"The expected answer must be a string, not {quoted(text)}.")
        position = index_in(position, len(self.core.ids), "position")
        answer = expected_answer(self.core, position, text)
        rows = [(x.token.id, x.token.text, x.probability, x.rank) for x in answer.steps]
        tokens = pd.DataFrame(rows, columns=["id", "text", "probability", "rank"])
        return Expected(list(answer.ids), answer.probability, tokens)

    def generate(
        self,
        count: int,
        *,
        temperature: float = 1.0,
        top_k: int = 0,
        top_p: float = 1.0,
        min_p: float = 0.0,
        seed: int = 0,
        repetition_penalty: float = 1.0,
        logit_bias: Mapping[int, float] | None = None,
        temperature_last: bool = False,
        schema: Mapping[str, Any] | str | None = None,
        stop: Sequence[str] | str = (),
        draft: "str | os.PathLike[str] | Model | None" = None,
        draft_tokens: int = DRAFT_LENGTH,
    ) -> "Walk":
        """A longer walk, by `count` tokens unless a stop comes first.

        `draft` switches speculative decoding on: it is "lookup", or a smaller model.
        """
        schema = json.dumps(schema) if isinstance(schema, Mapping) else schema or ""
        for note in read_schema(schema).notes if schema else ():
            warnings.warn(note, stacklevel=2)
        sampling = Sampling(
            temperature=temperature,
            top_k=whole_number(top_k, "Top-k"),
            top_p=top_p,
            min_p=min_p,
            seed=whole_number(seed, "The seed"),
            repetition_penalty=repetition_penalty,
            logit_bias=tuple((int(i), float(x)) for i, x in (logit_bias or {}).items()),
            temperature_last=temperature_last,
            schema=schema,
        )
        stops = (stop,) if isinstance(stop, str) else tuple(stop)
        start = self.core.but(sampling=sampling, stop_strings=stops)
        count = whole_number(count, "The count", 0)
        if draft is None:
            return Walk(start.but(draws=start.run.draws + next_draws(start, count)))
        length = whole_number(draft_tokens, "The draft length")
        done = speculative_draws(start, count, _drafter_name(draft), length)
        counts = Speculation(done.target_passes, done.drafted, done.accepted)
        return Walk(start.but(draws=start.run.draws + done.draws), counts)

    def link(self, page: str = "", *, app: str = "http://localhost:8501", **view: object) -> str:
        """This run in the app. `view` sets the focus and options, as in `layer=3, head=0`."""
        from pages import PAGES

        path = "" if page == "overview" else page.strip("/")
        if path not in PAGES:
            known = ", ".join(name or "overview" for name in PAGES)
            raise InputError(f"There is no page {quoted(page)}. The pages are: {known}.")
        info = self.core.info
        counts = {"token": len(self.core.ids), "layer": info.n_layers}
        counts["head"] = max(layer.n_heads for layer in info.layers)
        for name in counts.keys() & view.keys():
            view[name] = index_in(view[name], counts[name], name)  # type: ignore[arg-type]
        options = {name: str(int(x) if isinstance(x, bool) else x) for name, x in view.items()}
        return f"{app.rstrip('/')}/{path}?{write_query(write_link(self.core.run) | options)}"

    def _names_in(self, layer: int) -> list[str]:
        return list(self.core.trace.replay(layer, [0], BY_TOKEN + BY_HEAD))

    def __repr__(self) -> str:
        text, generated = "".join(self.tokens), len(self.core.run.draws)
        shown = text if len(text) <= 48 else f"{text[:24]}…{text[-23:]}"
        count = f"{len(self.core.ids):,} tokens" + f", {generated:,} generated" * bool(generated)
        return f"<Walk of {count}: {shown!r}>"

    def _repr_html_(self) -> str:
        """In a notebook: the tokens, with the generated ones in bold."""
        n_prompt = len(self.core.prompt_ids)
        chips = (
            f'<span title="position {at}, id {token.id}" style="display:inline-block;{_CHIP}'
            f'{";font-weight:700" * (at >= n_prompt)}">{html.escape(token.label)}</span>'
            for at, token in enumerate(self.core.tokens)
        )
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(chips)}</div>'


def _drafter_name(draft: object) -> str:
    from tokenwalk.api.model import Model

    if isinstance(draft, Model):
        return draft.name
    if isinstance(draft, str | os.PathLike):
        return str(draft)
    raise InputError(f'The drafter must be "lookup" or a model, not {quoted(draft)}.')
