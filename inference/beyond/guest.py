"""Loading a model that only `transformers` runs."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from inference.base import progress
from inference.base.bounded_cache import BoundedCache
from inference.base.errors import ConsentNeededError, InputError
from inference.loading.hub import CONFIG, download_key
from inference.session.workbench import Walk

MAX_TOKENS = 24  # so that every token has a readable row


@dataclass(frozen=True)
class Guest:
    model: Any
    tokenizer: Any
    folder: Path

    @property
    def nbytes(self) -> int:
        return 4 * int(self.model.num_parameters())

    def encode(self, text: str) -> Any:
        ids = self.tokenizer(text, return_tensors="pt").input_ids
        if ids.shape[1] > MAX_TOKENS:
            raise InputError(
                f"The text is {ids.shape[1]:,} tokens; the limit here is {MAX_TOKENS}."
            )
        return ids.to(self.model.device)


def guest(
    walk: Walk, name: str, kind: str, megabytes: int, *more_files: str, has_tokenizer: bool = True
) -> Guest:
    """`kind` is a class of `transformers`. Nothing is downloaded before someone asks for it."""
    guests: BoundedCache[str, Guest] = walk.bench.guests
    if known := guests.get(name):
        return known
    files = walk.bench.files(name)
    if not files.may_download():
        why = f"This runs {name}, a download of about {megabytes} MB."
        raise ConsentNeededError(download_key(name), why)
    progress.report(f"Loading {name}")
    import transformers

    from inference.loading.device import pick_device
    from inference.loading.weights import read_weights

    folder = files.weights()
    for file in (CONFIG, *more_files):
        files.need(file)
    tokenizer = walk.bench.tokenizer(name).wrapped if has_tokenizer else None
    model = read_weights(getattr(transformers, kind), name, folder, dtype="float32")
    device = pick_device(walk.bench.device, walk.bench.cpu_fallback)
    return guests.put(name, Guest(model.to(device), tokenizer, folder))
