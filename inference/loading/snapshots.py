"""The Hugging Face cache keeps a folder for each commit of a model. We open exactly one of them."""

import json
from contextlib import suppress
from pathlib import Path

from inference.base.errors import ModelError, first_line

CONFIG = "config.json"
TOKENIZER = "tokenizer.json"
WEIGHTS = "model.safetensors"
WEIGHTS_INDEX = "model.safetensors.index.json"
ADAPTER_CONFIG = "adapter_config.json"
ADAPTER_WEIGHTS = "adapter_model.safetensors"
MAX_INDEX_BYTES = 256 * 2**20  # it names every tensor, and a mixture of experts has very many


def cache_folder(name: str) -> Path:
    from huggingface_hub import constants

    return Path(constants.HF_HUB_CACHE, f"models--{name.replace('/', '--')}")


def best_snapshot(folder: Path, any_branch: bool = False) -> Path | None:
    """The newest complete one. Failing that, the one from which most can be opened.

    Another branch may hold another model, as each of Pythia's training steps does.
    """
    files = [path for path in folder.glob("refs/**/*") if path.is_file() and path.suffix != ".tmp"]
    refs = {path: path.read_text(errors="replace").strip() for path in files}
    main = refs.get(folder / "refs" / "main")
    branches = set(refs.values()) - {main}
    every = [path for path in folder.glob("snapshots/*") if path.is_dir()]
    snapshots = [x for x in every if x.name not in branches] or (every if any_branch else [])
    if len(snapshots) < 2:
        return next(iter(snapshots), None)

    def rank(path: Path) -> tuple[float, ...]:
        has_config = _holds(path, CONFIG) or _holds(path, ADAPTER_CONFIG)
        tokenizer = [has_config and _holds(path, x) for x in (TOKENIZER, "tokenizer_config.json")]
        return has_weights(path), *tokenizer, has_config, path.name == main, path.stat().st_mtime

    return max(snapshots, key=rank)


def has_weights(snapshot: Path) -> bool:
    """All of them, and the config that describes them."""
    if _holds(snapshot, CONFIG, WEIGHTS) or _holds(snapshot, ADAPTER_CONFIG, ADAPTER_WEIGHTS):
        return True
    try:
        return _holds(snapshot, CONFIG, *shards(snapshot / WEIGHTS_INDEX, "the model"))
    except ModelError:
        return False


def shards(index_file: Path, name: str) -> list[str]:
    """The files over which a large model's weights are spread."""
    try:
        if index_file.stat().st_size > MAX_INDEX_BYTES:
            raise ValueError(f"it is larger than {MAX_INDEX_BYTES // 2**20} MiB")
        index = json.loads(index_file.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        why = first_line(error)
        raise ModelError(f"{WEIGHTS_INDEX} of {name} cannot be read: {why}.") from None
    if not isinstance(index, dict) or not isinstance(index.get("weight_map"), dict):
        raise ModelError(f"{WEIGHTS_INDEX} of {name} has no weight_map.")
    return sorted(set(map(str, index["weight_map"].values())))


def is_settled(snapshot: Path, file: str) -> bool:
    """Whether we have this file, or know that the commit has none."""
    return _holds(snapshot, file) or _absence_mark(snapshot, file).exists()


def mark_absent(snapshot: Path, file: str) -> None:
    with suppress(OSError):  # in a read-only cache, the next start asks again
        (mark := _absence_mark(snapshot, file)).parent.mkdir(parents=True, exist_ok=True)
        mark.touch()


def _absence_mark(snapshot: Path, file: str) -> Path:
    """Where the hub's own client notes this."""
    return snapshot.parent.parent / ".no_exist" / snapshot.name / file


def _holds(snapshot: Path, *files: str) -> bool:
    return all((snapshot / file).is_file() for file in files)
