"""The workbench holds loaded models and traces; a walk is one run opened on it."""

from __future__ import annotations

import copy
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import psutil

from inference.backends import pick_backend
from inference.base import progress
from inference.base.arrays import Array, to_numpy
from inference.base.bounded_cache import BoundedCache
from inference.base.errors import InputError, ModelError
from inference.base.limits import MAX_TOKENS, check_text
from inference.base.scheduling import turn
from inference.decoding.sampler import check_token
from inference.loading.hub import ModelFiles, tidy_name
from inference.loading.shelf import Shelf, ShelvedFiles
from inference.model.edit_checks import check_edits
from inference.model.info import ModelInfo
from inference.run import Draw, Run
from inference.session.quantized_models import QuantizedModels
from inference.session.trace_store import TraceStore
from inference.session.vision import Vision
from inference.text.template import prompt_ids
from inference.text.token import Token
from inference.text.tokenizer import Tokenizer

if TYPE_CHECKING:
    from inference.loading.checkpoint import Loaded
    from inference.model.trace import Trace
    from inference.model.transformer import Transformer

MB = 2**20


class Workbench:
    """Everything it holds is a cache bounded in bytes, so it can be thrown away at any time."""

    def __init__(
        self,
        device: str = "auto",
        token_limit: int = MAX_TOKENS,
        dtype: str = "float32",
        cpu_fallback: bool = False,
        shelf: Shelf | None = None,
        backend: str = "auto",
    ) -> None:
        self.device = device
        self.token_limit = token_limit
        self.dtype = dtype
        self.backend = pick_backend(backend)
        self.cpu_fallback = cpu_fallback  # go on with the CPU if the device is not there
        self.allowed: Collection[str] | None = None  # see ModelFiles
        self.shelf = shelf
        self.traces = self._shared_traces = TraceStore(512 * MB)  # see `Walk.afresh`
        self.guests: BoundedCache[str, Any] = BoundedCache(400 * MB, lambda guest: guest.nbytes)
        self.vision = Vision()
        self._tokenizers: BoundedCache[str, Tokenizer] = BoundedCache(500 * MB, lambda t: t.nbytes)
        budget = psutil.virtual_memory().total // 2 if shelf else 0  # a class uses several at once
        self._models: BoundedCache[str, Loaded] = BoundedCache(
            max(budget, 1200 * MB), lambda loaded: loaded.nbytes
        )
        # Apart from the others, or a drafter and its target could keep pushing each other out.
        self._drafters: BoundedCache[str, Loaded] = BoundedCache(0, lambda loaded: loaded.nbytes)
        self._quantized = QuantizedModels(max(budget // 2, 900 * MB))
        self._own_tokenizers: dict[str, Tokenizer] = {}  # each stays as long as its model does

    def open(self, run: Run) -> Walk:
        return Walk(self, run)

    def files(self, name: str) -> ModelFiles:
        if self.shelf:
            return ShelvedFiles(tidy_name(name), shelf=self.shelf)
        return ModelFiles(tidy_name(name), self.allowed)

    def tokenizer(self, name: str) -> Tokenizer:
        if own := self._own_tokenizers.get(name):
            return own
        if not (known := self._tokenizers.get(name)):
            files = self.files(name)
            read = partial(Tokenizer, files.tokenizer_folder(), name, files.base_folder())
            with turn().exclusively(f"reading the tokenizer of {name}"):
                known = self._tokenizers.get(name) or turn().aside(read)
                self._tokenizers.put(name, known)
        if name in self._held():
            self._own_tokenizers[name] = known
        return known

    def loaded(self, name: str) -> Loaded:
        return self._load(name, self._models)

    def drafter(self, name: str) -> Loaded:
        """A model that stays beside the others, until another one drafts."""
        loaded = self._load(name, self._drafters)
        if not self._drafters.get(name):
            self._drafters.put(name, loaded)
            self._let_go()
        return loaded

    def model(self, name: str, weights: str = "") -> Transformer:
        """The model as it was loaded, or a copy of it with its weights in this format."""
        loaded = self.loaded(name)
        if not weights:
            return loaded.model
        return self._quantized.get((name, weights), loaded, self._let_go)

    def _load(self, name: str, cache: BoundedCache[str, Loaded]) -> Loaded:
        def evict_for(size: int) -> None:
            cache.evict_for(size)
            self._let_go()

        if self.shelf:
            self.shelf.check_model(name)
        if known := self._known(name):
            return known
        progress.report(f"Loading {name}")
        from inference.loading.checkpoint import load
        from inference.loading.device import gpu_bytes, pick_device

        with turn().exclusively("loading a model"):  # so that each sees the memory really left
            if known := self._known(name):
                return known
            device = pick_device(self.device, self.cpu_fallback)
            self._fit_budgets(gpu_bytes(device))
            tokenizer = self._tokenizers.get(name)
            loaded = load(
                self.files(name), device, self.dtype, cache.nbytes, evict_for, self.backend
            )
            if tokenizer:
                self._own_tokenizers[name] = tokenizer
            return cache.put(name, loaded)

    def window(self, name: str) -> int:
        """Known from the config, so that a text can be refused before any weights are fetched."""
        if known := self._known(name):
            return known.info.window
        if self.shelf:
            self.shelf.check_model(name)
        from inference.loading.checkpoint import read_config

        return int(read_config(self.files(name).base()).max_position_embeddings)

    def rest(self, short_of_memory: bool = False) -> None:
        """Free what only makes the next decode step quicker."""
        for model in self._all_models():
            model.rest(short_of_memory)

    def for_visitors(self, error: InputError) -> InputError:
        """In a class, an error names no path on the server."""
        if not self.shelf:
            return error
        kind = ModelError if isinstance(error, ModelError) else InputError
        return kind(self.shelf.without_paths(str(error)))

    def _fit_budgets(self, gpu_memory: int) -> None:
        """The budgets suit a laptop. A GPU that has more memory gets more of each."""
        self._models.raise_budget(gpu_memory // 2)
        self._quantized.raise_budget(gpu_memory // 8)
        self._shared_traces.raise_budget(gpu_memory // 8)

    def _known(self, name: str) -> Loaded | None:
        return self._models.get(name) or self._drafters.get(name)

    def _held(self) -> dict[str, Loaded]:
        return dict(self._models.items() + self._drafters.items())

    def _let_go(self) -> None:
        """Free all that belongs to a model which is no longer held."""
        held = self._held()
        self._quantized.keep_only(held)
        for name in self._own_tokenizers.keys() - held.keys():
            del self._own_tokenizers[name]
        for store in (self.traces, self._shared_traces):
            store.keep_only(self._all_models())

    def _all_models(self) -> list[Transformer]:
        return [kept.model for kept in self._held().values()] + self._quantized.models


@dataclass(frozen=True)
class Walk:
    """A run with its model, tokens and trace. Each is made when first asked for."""

    bench: Workbench
    run: Run

    @cached_property
    def model(self) -> Transformer:
        return self.bench.model(self.run.model, self.run.edits.weights)

    @cached_property
    def info(self) -> ModelInfo:
        return self.bench.loaded(self.run.model).info

    @property
    def files(self) -> ModelFiles:
        return self.bench.files(self.run.model)

    @cached_property
    def tokenizer(self) -> Tokenizer:
        return self.bench.tokenizer(self.run.model)

    @cached_property
    def window(self) -> int:
        """The most tokens, prompt and output together, that this run may hold."""
        room = self.bench.window(self.run.model) - self.run.edits.first_position
        return min(room, self.bench.token_limit, self.run.window or room)

    @cached_property
    def prompt_ids(self) -> tuple[int, ...]:
        if not (self.run.messages or self.run.prompt or self.run.pictures):
            raise InputError("The prompt is empty. The model needs at least one token to go on.")
        check_text(self.run.prompt, "The prompt")
        _ = self.window  # a model that we cannot run is refused before its tokenizer is fetched
        ids = tuple(prompt_ids(self.tokenizer, self.run))
        if not ids:
            raise InputError("The prompt is empty once tokenized: its characters are all dropped.")
        self._check_length(len(ids), "The prompt")
        check_edits(self.run.edits, self.info)
        return self.bench.vision.placed(self, list(ids)) if self.run.pictures else ids

    @cached_property
    def ids(self) -> tuple[int, ...]:
        """The prompt's ids, then the generated ones."""
        ids = self.prompt_ids + self.run.generated_ids
        self._check_length(len(ids), "The prompt with its output")
        for token in (min(ids), max(ids)):
            check_token(token, self.info.vocab_size)
        return ids

    @cached_property
    def tokens(self) -> tuple[Token, ...]:
        return self.tokenizer.tokens(self.ids)

    @cached_property
    def trace(self) -> Trace:
        return self.trace_of(self.ids)

    def trace_of(self, ids: Sequence[int]) -> Trace:
        return self.bench.traces.trace(self.model, self.run.edits, tuple(ids))

    def next_logits(self, ids: Sequence[int]) -> Array:
        return to_numpy(self.bench.traces.next_logits(self.model, self.run.edits, tuple(ids)))

    def then(self, draw: Draw) -> Walk:
        longer = self.bench.open(self.run.then(draw))
        vars(longer)["prompt_ids"] = self.prompt_ids  # spares tokenizing again at every step
        return longer

    def but(self, **changes: object) -> Walk:
        """The same run with some of its fields changed."""
        return self.bench.open(replace(self.run, **changes))  # type: ignore[arg-type]

    def with_prompt(self, prompt: str) -> Walk:
        return self.bench.open(self.run.with_prompt(prompt))

    def with_ids(self, ids: tuple[int, ...]) -> Walk:
        """The same model and edits on a prompt that is given as ids. `but` would undo this."""
        other = self.but(draws=(), window=None)
        vars(other)["prompt_ids"] = ids
        return other

    def afresh(self) -> Walk:
        """The same run and model, with a store of its own: no trace is reused or left behind."""
        bench = copy.copy(self.bench)
        bench.traces = TraceStore(0)
        return bench.open(self.run)

    def _check_length(self, length: int, what: str) -> None:
        if length <= self.window:
            return
        if self.window == self.bench.token_limit < self.bench.window(self.run.model):
            limit = f"the limit is {self.window:,} tokens a run (--token-limit raises it)"
        else:
            limit = f"the context window holds {self.window:,}"
        raise InputError(f"{what} is {length:,} tokens long; {limit}.")
