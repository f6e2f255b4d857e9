"""Find a model's files in a folder or the Hugging Face cache, and download what is missing."""

import json
import os
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from inference.base.errors import ConsentNeededError, ModelError, first_line, quoted
from inference.base.reading import parse_json, read_file
from inference.loading import tokenizer_files
from inference.loading.download import download, size_of, status_of, why_not

T = TypeVar("T")
CONFIG = "config.json"
QUANTIZATION_FILE = "hf_quant_config.json"  # where NVIDIA's tools say how a model is quantized
WEIGHTS = "model.safetensors"
WEIGHTS_INDEX = "model.safetensors.index.json"
ADAPTER_CONFIG = "adapter_config.json"
ADAPTER_WEIGHTS = "adapter_model.safetensors"
MAX_INDEX_BYTES = 256 * 2**20  # it names every tensor, and a mixture of experts has very many
DOWNLOAD = "weights of "
_OPTIONAL = (
    "tokenizer_config.json",
    "special_tokens_map.json",
    "chat_template.jinja",
    "generation_config.json",
)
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


def _snapshot(folder: Path) -> Path:
    """A model's folder in the cache holds one snapshot per version. Take main, or the newest."""
    snapshots = [path for path in folder.glob("snapshots/*") if path.is_dir()]
    if not snapshots or (folder / CONFIG).exists():
        return folder
    ref = folder / "refs" / "main"
    main = ref.read_text(errors="replace").strip() if ref.is_file() else None
    return max(snapshots, key=lambda path: (path.name == main, path.stat().st_mtime))


def download_key(name: str) -> str:
    """Allowing a name opens its folder and small files. Allowing this fetches its weights too."""
    return DOWNLOAD + name


@dataclass(frozen=True)
class ModelFiles:
    """Each method makes sure some files are on disk, and returns the folder that holds them."""

    name: str
    allowed: Collection[str] | None = None  # names and download keys; None allows everything

    def config(self) -> Path:
        return self.need(CONFIG).parent

    def quantization_file(self) -> Path | None:
        """Few models have one. A model whose config is here already opens without the hub too."""
        found = self._on_disk(QUANTIZATION_FILE)
        with suppress(ModelError):
            return found or (None if self.is_on_disk() else self._fetch(QUANTIZATION_FILE))
        return None

    def tokenizer(self) -> Path:
        if cached := self._on_disk("tokenizer.json"):
            return cached.parent
        self.config()
        for file in _OPTIONAL:  # first, so that tokenizer.json on disk means these are too
            self._fetch(file)
        return self.need("tokenizer.json").parent

    def tokenizer_folder(self) -> Path:
        """An adapter's own tokenizer and chat template where it has them, else the base model's."""
        base = self.base()
        if base is self:
            return self.tokenizer()
        own = self._tokenizer_files()
        if "tokenizer.json" in own and tokenizer_files.template(own) is not None:
            return own["tokenizer.json"].parent
        folder = base.tokenizer()
        if not own:
            return folder
        inherited = {
            file: folder / file for file in tokenizer_files.NAMES if (folder / file).is_file()
        }
        return tokenizer_files.combined(self.name, inherited, own)

    def _tokenizer_files(self) -> dict[str, Path]:
        """An adapter's. Once its weights are here, it opens without the hub too."""
        found = {file: path for file in tokenizer_files.NAMES if (path := self._on_disk(file))}
        if "tokenizer.json" in found:
            return found
        try:
            return {
                f: path for f in tokenizer_files.NAMES if (path := found.get(f) or self._fetch(f))
            }
        except ModelError:
            if not self._on_disk(ADAPTER_WEIGHTS):
                raise
            return found

    def weights(self) -> Path:
        files = self._weight_files()
        if not files:
            raise ModelError(f"{self.name} has no {WEIGHTS}. Weights load from safetensors only.")
        first, *_ = map(self.need, files)
        return first.parent

    def base(self) -> "ModelFiles":
        """These files, or those of the model underneath if these are a LoRA adapter's."""
        if not self._on_disk(ADAPTER_CONFIG):
            try:
                self.config()
            except ModelError:
                if not self._permitted or not self._exists(ADAPTER_CONFIG):
                    raise
            else:
                return self
        fields = parse_json(read_file(self.need(ADAPTER_CONFIG)), ADAPTER_CONFIG)
        fields = fields if isinstance(fields, dict) else {}
        if fields.get("peft_type") != "LORA" or not fields.get("base_model_name_or_path"):
            raise ModelError(f"{self.name} is not a LoRA adapter that names its base model.")
        return self._named(str(fields["base_model_name_or_path"]))

    def adapter(self) -> Path:
        return self.need(ADAPTER_WEIGHTS).parent

    def is_on_disk(self) -> bool:
        has_list = self._on_disk(WEIGHTS) or self._on_disk(WEIGHTS_INDEX)
        return bool(has_list) and all(map(self._on_disk, self._weight_files()))

    def may_download(self) -> bool:
        """Whether the weights are here already, or someone has agreed to fetch them."""
        agreed = self.allowed is None or download_key(self.name) in self.allowed
        return agreed or self._folder is not None or self.is_on_disk()

    def download_size(self) -> int:
        return sum(self._ask(file, size_of) or 0 for file in self._weight_files())

    def _named(self, name: str) -> "ModelFiles":
        return ModelFiles(name, self.allowed)

    def _weight_files(self) -> list[str]:
        if self._on_disk(WEIGHTS):
            return [WEIGHTS]
        found = self._on_disk(WEIGHTS_INDEX) or self._fetch(WEIGHTS_INDEX)
        if found is None:
            return [WEIGHTS] if self._exists(WEIGHTS) else []
        try:
            if found.stat().st_size > MAX_INDEX_BYTES:
                raise ValueError(f"it is larger than {MAX_INDEX_BYTES // 2**20} MiB")
            index = json.loads(found.read_bytes())
        except (OSError, ValueError, RecursionError) as error:
            why = first_line(error)
            raise ModelError(f"{WEIGHTS_INDEX} of {self.name} cannot be read: {why}.") from None
        if not isinstance(index, dict) or not isinstance(index.get("weight_map"), dict):
            raise ModelError(f"{WEIGHTS_INDEX} of {self.name} has no weight_map.")
        return sorted(set(map(str, index["weight_map"].values())))

    def _exists(self, file: str) -> bool:
        try:
            return self._ask(file, size_of) is not None
        except ConsentNeededError:
            raise
        except ModelError:
            if file == WEIGHTS:
                raise
            return False

    def need(self, file: str) -> Path:
        found = self._on_disk(file) or self._fetch(file)
        if found is None:
            raise ModelError(f"{self.name} is not a model that Tokenwalk can read: no {file}.")
        return found

    @property
    def _permitted(self) -> bool:
        keys = (self.name, download_key(self.name))
        return self.allowed is None or any(key in self.allowed for key in keys)

    @property
    def _folder(self) -> Path | None:
        path = os.path.expanduser(self.name)
        return _snapshot(Path(path)) if self._permitted and os.path.isdir(path) else None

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
        return self._ask(file, download)

    def _ask(self, file: str, request: Callable[[str, str], T]) -> T | None:
        """Ask the hub about one file. None means that the model exists but has no such file."""
        if not self._permitted:
            why = f"{self.name} has not been opened here yet. It has to be looked up first."
            raise ConsentNeededError(self.name, why)
        if self._folder:
            return None
        if not _HUB_NAME.fullmatch(self.name):
            raise ModelError(
                f"{quoted(self.name, 200)} is neither a folder nor a Hugging Face model name."
            )
        from huggingface_hub import errors

        try:
            return request(self.name, file)
        except errors.RemoteEntryNotFoundError:
            return None
        except Exception as error:  # the client raises its HTTP library's errors too
            if file != CONFIG and status_of(error) == 404:  # a mirror does not say what is missing
                return None
            raise ModelError(why_not(self.name, error)) from None
