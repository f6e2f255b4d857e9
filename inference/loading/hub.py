"""Find a model's files in a folder or the Hugging Face cache, and download what is missing."""

import errno
import io
import os
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from inference import progress
from inference.errors import ConsentNeededError, ModelError, first_line, quoted
from inference.reading import parse_json, read_file

CONFIG = "config.json"
WEIGHTS = "model.safetensors"
WEIGHTS_INDEX = "model.safetensors.index.json"
_OPTIONAL = (
    "tokenizer_config.json",
    "special_tokens_map.json",
    "chat_template.jinja",
    "generation_config.json",
)
_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?", re.ASCII)
_HUB_URL = re.compile(r"(?:https?://)?(?:www\.)?(?:huggingface|hf)\.co/([^/?#]+(?:/[^/?#]+)?).*")


def tidy_name(typed: str) -> str:
    """A model name as people paste it: with spaces, quotes or the whole address of its page."""
    name = typed.strip().strip("\"'")
    return address[1] if (address := _HUB_URL.fullmatch(name)) else name


@dataclass(frozen=True)
class ModelFiles:
    """Each method makes sure some files are on disk, and returns the folder that holds them."""

    name: str
    allowed: Collection[str] | None = None  # names that may be downloaded or opened; None is all

    def config(self) -> Path:
        return self._need(CONFIG).parent

    def tokenizer(self) -> Path:
        if cached := self._on_disk("tokenizer.json"):
            return cached.parent
        self.config()
        for file in _OPTIONAL:  # first, so that tokenizer.json on disk means these are too
            self._fetch(file)
        return self._need("tokenizer.json").parent

    def weights(self) -> Path:
        found = self._on_disk(WEIGHTS) or self._on_disk(WEIGHTS_INDEX)
        found = found or self._fetch(WEIGHTS) or self._fetch(WEIGHTS_INDEX)
        if found is None:
            raise ModelError(f"{self.name} has no {WEIGHTS}. Weights load from safetensors only.")
        if found.name == WEIGHTS_INDEX:
            index = parse_json(read_file(found), WEIGHTS_INDEX)
            if not isinstance(index, dict) or not isinstance(index.get("weight_map"), dict):
                raise ModelError(f"{WEIGHTS_INDEX} of {self.name} has no weight_map.")
            for shard in sorted(set(map(str, index["weight_map"].values()))):
                self._need(shard)
        return found.parent

    def is_on_disk(self) -> bool:
        return bool(self._on_disk(WEIGHTS) or self._on_disk(WEIGHTS_INDEX))

    def _need(self, file: str) -> Path:
        found = self._on_disk(file) or self._fetch(file)
        if found is None:
            raise ModelError(f"{self.name} is not a model that Tokenwalk can read: no {file}.")
        return found

    @property
    def _permitted(self) -> bool:
        return self.allowed is None or self.name in self.allowed

    @property
    def _folder(self) -> Path | None:
        path = os.path.expanduser(self.name)
        return Path(path) if self._permitted and os.path.isdir(path) else None

    def _on_disk(self, file: str) -> Path | None:
        if folder := self._folder:
            return folder / file if (folder / file).is_file() else None
        if not _HUB_NAME.fullmatch(self.name):
            return None
        from huggingface_hub import try_to_load_from_cache

        try:
            cached = try_to_load_from_cache(self.name, file)
        except (ValueError, OSError):
            return None
        return Path(cached) if isinstance(cached, str) else None

    def _fetch(self, file: str) -> Path | None:
        """Download one file. None means that the model exists but has no such file."""
        if not self._permitted:
            raise ConsentNeededError(self.name)
        if self._folder:
            return None
        if not _HUB_NAME.fullmatch(self.name):
            raise ModelError(
                f"{quoted(self.name, 200)} is neither a folder nor a Hugging Face model name."
            )
        from huggingface_hub import errors, get_hf_file_metadata, hf_hub_download, hf_hub_url

        doing = f"Downloading {file} of {self.name}"
        progress.report(doing)
        try:
            # Asking first fails at once without a network, where the download would retry.
            get_hf_file_metadata(hf_hub_url(self.name, file), timeout=20)
            return Path(hf_hub_download(self.name, file, tqdm_class=_progress_bar(doing)))
        except errors.RemoteEntryNotFoundError:
            return None
        except Exception as error:  # the client raises its HTTP library's errors too
            if file != CONFIG and _status(error) == 404:  # a mirror does not say what is missing
                return None
            raise ModelError(self._why_not(error)) from None

    def _why_not(self, error: Exception) -> str:
        from huggingface_hub import errors

        if isinstance(error, errors.GatedRepoError):
            return (
                f"{self.name} is gated. Accept its terms on huggingface.co, "
                "then log in with: hf auth login"
            )
        if _status(error) in (401, 403, 404) or isinstance(error, errors.HFValidationError):
            return (
                f"The model {self.name} was not found: no such folder, and no public model of that "
                "name on huggingface.co. Check the spelling."
            )
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EACCES, errno.EROFS):
            return f"Cannot save {self.name} to the model cache: {first_line(error)}"
        return (
            f"Cannot download {self.name}: the network or huggingface.co cannot be reached. "
            "Connect once to fetch it, or give a folder that holds the model."
        )


def _status(error: Exception) -> int | None:
    return getattr(getattr(error, "response", None), "status_code", None)


def _progress_bar(doing: str) -> Any:
    """None gives the usual bar in the terminal. With a listener, it hears the progress instead."""
    if not progress.is_heard():
        return None
    from tqdm import tqdm

    class Reporting(tqdm):  # type: ignore[misc]
        def __init__(self, *_: Any, **options: Any) -> None:
            total, initial = options.get("total"), options.get("initial", 0)
            super().__init__(total=total, initial=initial, file=io.StringIO())

        def update(self, n: float = 1) -> None:
            super().update(n)
            progress.report(f"{doing} ({self.n / 1e6:,.0f} MB)", self.n / (self.total or 1e18))

    return Reporting
