"""Find a model's files in a folder or the Hugging Face cache, and download what is missing."""

import os
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from inference.base.errors import ConsentNeededError, ModelError, quoted
from inference.base.reading import parse_json, read_file
from inference.loading import snapshots, tokenizer_files
from inference.loading.download import download, newest_snapshot, size_of, status_of, why_not
from inference.loading.snapshots import ADAPTER_CONFIG, ADAPTER_WEIGHTS, TOKENIZER, WEIGHTS_INDEX
from inference.loading.snapshots import CONFIG as CONFIG
from inference.loading.snapshots import WEIGHTS as WEIGHTS

T = TypeVar("T")
DOWNLOAD = "weights of "
QUANTIZATION_FILE = "hf_quant_config.json"  # where NVIDIA's tools say how a model is quantized
_SMALL_FILES = (*tokenizer_files.NAMES, "generation_config.json", QUANTIZATION_FILE)
_OUT_OF_REACH: set[Path] = set()  # usable snapshots about which the hub could not be asked
_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?", re.ASCII)
_HUB_URL = re.compile(
    r"(?:https?://)?(?:www\.)?(?:huggingface|hf)\.co/"
    r"([^/?#]+(?:/(?!(?:tree|blob|resolve)/)[^/?#]+)?).*"
)


def tidy_name(typed: str) -> str:
    """A model name as people paste it: with spaces, quotes or the whole address of its page."""
    name = typed.strip().strip("\"'")
    if address := _HUB_URL.fullmatch(name):
        return address[1]
    return name if os.path.isdir(name) else cached_name(name) or name


def cached_name(folder: str) -> str | None:
    """The Hugging Face cache keeps the model owner/name in a folder models--owner--name."""
    parts = re.fullmatch(r"models--(\w[\w.-]*)", folder, re.ASCII)
    return parts[1].replace("--", "/", 1) if parts else None


def download_key(name: str) -> str:
    """Allowing a name opens its folder and small files. Allowing this fetches its weights too."""
    return DOWNLOAD + name


@dataclass(frozen=True)
class ModelFiles:
    """Each method makes sure some files are on disk, and returns the folder that holds them."""

    name: str
    allowed: Collection[str] | None = None  # names and download keys; None allows everything
    # By name, once the hub has been asked: the snapshot into which all further files go.
    _pinned: dict[str, Path] = field(default_factory=dict, init=False, compare=False, repr=False)

    def config(self) -> Path:
        return self.need(CONFIG).parent

    def quantization_file(self) -> Path | None:
        """Few models have one. A model whose config is here already opens without the hub too."""
        found = self._on_disk(QUANTIZATION_FILE)
        with suppress(ModelError):
            return found or (None if self.is_on_disk() else self._fetch(QUANTIZATION_FILE))
        return None

    def tokenizer(self) -> Path:
        self._fetch_small_files(enough=(TOKENIZER, tokenizer_files.CONFIG))
        if not self._on_disk(TOKENIZER):
            self.config()  # if this is no model at all, that is the better message
        return self.need(TOKENIZER).parent

    def tokenizer_folder(self) -> Path:
        """An adapter's own tokenizer and chat template where it has them, else the base model's."""
        base = self.base()
        if base is self:
            return self.tokenizer()
        own = self._tokenizer_files()
        if TOKENIZER in own and tokenizer_files.template(own) is not None:
            return own[TOKENIZER].parent
        folder = base.tokenizer()
        if not own:
            return folder
        inherited = {
            file: folder / file for file in tokenizer_files.NAMES if (folder / file).is_file()
        }
        return tokenizer_files.combined(self.name, inherited, own)

    def _tokenizer_files(self) -> dict[str, Path]:
        """An adapter's. Once its weights are here, it opens without the hub too."""
        self._fetch_small_files(enough=(ADAPTER_WEIGHTS,))
        return {file: path for file in tokenizer_files.NAMES if (path := self._on_disk(file))}

    def weights(self) -> Path:
        if not self.is_on_disk():
            self._prepare_download()
        if not (files := self._weight_files()):
            self._refuse_gguf()
            raise ModelError(f"{self.name} has no {WEIGHTS}. Weights load from safetensors only.")
        first, *_ = map(self.need, files)
        return first.parent

    def base(self) -> "ModelFiles":
        """These files, or those of the model underneath if these are a LoRA adapter's."""
        if not self._on_disk(ADAPTER_CONFIG) and not self._on_disk(CONFIG):
            self._pin()  # which brings whichever of the two there is
        if not self._on_disk(ADAPTER_CONFIG):
            self.config()
            return self
        fields = parse_json(read_file(self.need(ADAPTER_CONFIG)), ADAPTER_CONFIG)
        fields = fields if isinstance(fields, dict) else {}
        if fields.get("peft_type") != "LORA" or not fields.get("base_model_name_or_path"):
            raise ModelError(f"{self.name} is not a LoRA adapter that names its base model.")
        return self._named(str(fields["base_model_name_or_path"]))

    def base_folder(self) -> Path | None:
        """For an adapter: where the config of its base model is."""
        return self.base().config() if self._on_disk(ADAPTER_CONFIG) else None

    def adapter(self) -> Path:
        if not self._on_disk(ADAPTER_WEIGHTS):
            self._prepare_download()
        return self.need(ADAPTER_WEIGHTS).parent

    def is_on_disk(self) -> bool:
        has_list = self._on_disk(WEIGHTS) or self._on_disk(WEIGHTS_INDEX)
        return bool(has_list) and all(map(self._on_disk, self._weight_files()))

    def may_download(self) -> bool:
        """Whether the weights are here already, or someone has agreed to fetch them."""
        agreed = self.allowed is None or download_key(self.name) in self.allowed
        return agreed or self._folder is not None or self.is_on_disk()

    def download_size(self) -> int:
        self._pin()
        return sum(self._ask(file, size_of) or 0 for file in self._weight_files())

    def _named(self, name: str) -> "ModelFiles":
        return ModelFiles(name, self.allowed)

    def _weight_files(self) -> list[str]:
        if self._on_disk(WEIGHTS):
            return [WEIGHTS]
        found = self._on_disk(WEIGHTS_INDEX) or self._fetch(WEIGHTS_INDEX)
        if found is None:
            return [] if self._ask(WEIGHTS, size_of) is None else [WEIGHTS]
        return snapshots.shards(found, self.name)

    def _prepare_download(self) -> None:
        """The small files come first, so that a snapshot with weights is complete."""
        self._pin()
        self._fetch_small_files()

    def _fetch_small_files(self, enough: Collection[str] = ()) -> None:
        """Another tool may have cached only some. Without the hub, those in `enough` will do."""
        here = self._snapshot
        if self._folder or (here and all(snapshots.is_settled(here, x) for x in _SMALL_FILES)):
            return
        is_usable = bool(enough) and all(map(self._on_disk, enough))
        if is_usable and here in _OUT_OF_REACH:
            return
        try:
            self._pin()
            for file in _SMALL_FILES if (pinned := self._pinned.get(self.name)) else ():
                assert pinned
                if not snapshots.is_settled(pinned, file) and not self._fetch(file):
                    snapshots.mark_absent(pinned, file)
        except ModelError as error:
            if not (here and is_usable):
                raise
            self._pinned.clear()
            if not isinstance(error, ConsentNeededError):
                _OUT_OF_REACH.add(here)

    def _refuse_gguf(self) -> None:
        folder = self._folder
        if any(folder.glob("*.gguf")) if folder else "gguf" in self.name.lower():
            raise ModelError(
                f"{self.name} is in GGUF, the format of llama.cpp and Ollama, and Tokenwalk reads"
                " safetensors. Use the model that it was made from: its Hugging Face name, or a"
                " folder with its config.json. To see that model quantized, choose the weights"
                " q8_0 or q4_0."
            )

    def need(self, file: str) -> Path:
        found = self._on_disk(file) or self._fetch(file)
        if found is None:
            self._refuse_gguf()
            raise ModelError(f"{self.name} is not a model that Tokenwalk can read: no {file}.")
        return found

    @property
    def _permitted(self) -> bool:
        keys = (self.name, download_key(self.name))
        return self.allowed is None or any(key in self.allowed for key in keys)

    @property
    def _folder(self) -> Path | None:
        path = Path(os.path.expanduser(self.name))
        if not (self._permitted and self.name and os.path.isdir(path)):
            return None
        return path if (path / CONFIG).exists() else snapshots.best_snapshot(path, True) or path

    @property
    def _snapshot(self) -> Path | None:
        if self._pinned or not _HUB_NAME.fullmatch(self.name):
            return self._pinned.get(self.name)
        try:
            return snapshots.best_snapshot(snapshots.cache_folder(self.name))
        except OSError:  # a name that is too long for a folder
            return None

    def _pin(self) -> None:
        self._ask(CONFIG, lambda name, file, commit: commit)

    def _commit(self) -> str:
        """That of the weights on disk, or else the hub's newest. It is resolved once."""
        if not self._pinned:
            here = self._snapshot
            is_kept = here and snapshots.has_weights(here)
            self._pinned[self.name] = here if here and is_kept else newest_snapshot(self.name)
        return self._pinned[self.name].name

    def _on_disk(self, file: str) -> Path | None:
        folder = self._folder or self._snapshot
        return folder / file if folder and (folder / file).is_file() else None

    def _fetch(self, file: str) -> Path | None:
        return self._ask(file, download)

    def _ask(self, file: str, request: Callable[[str, str, str], T]) -> T | None:
        """Ask the hub about one file. None means that the model exists but has no such file."""
        if not self._permitted:
            why = f"{self.name} has not been opened here yet. It has to be looked up first."
            raise ConsentNeededError(self.name, why)
        if self._folder:
            return None
        if not _HUB_NAME.fullmatch(self.name) or self.name.lower().endswith(".gguf"):
            self._refuse_gguf()
            raise ModelError(
                f"{quoted(self.name, 200)} is neither a folder nor a Hugging Face model name."
            )
        from huggingface_hub import errors

        try:
            return request(self.name, file, self._commit())
        except errors.RemoteEntryNotFoundError:
            return None
        except Exception as error:  # the client raises its HTTP library's errors too
            if self._pinned and status_of(error) == 404:  # a mirror does not say what is missing
                return None
            raise ModelError(why_not(self.name, error)) from None
