"""`transformers` reads the config and the weights; a family hands them to our forward pass."""

import gc
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers

from inference.backends import fast_model
from inference.base import progress
from inference.base.commands import command
from inference.base.errors import ConsentNeededError, InputError, ModelError, first_line
from inference.base.reading import parse_json, read_file
from inference.base.scheduling import turn
from inference.base.units import decimal_bytes
from inference.families import family_of, gemma3, idefics3, phi3
from inference.loading import adapter
from inference.loading.config import text_config
from inference.loading.describe import describe
from inference.loading.device import is_out_of_memory
from inference.loading.hub import CONFIG, ModelFiles, download_key
from inference.loading.memory import (
    BUILDING,
    check_fits,
    count_parameters,
    free_bytes,
    hand_back_memory,
)
from inference.model.info import ModelInfo
from inference.model.transformer import Transformer
from inference.text.tokenizer import eos_id

CPU = torch.device("cpu")
TEXT_KEYS = {
    "gemma3_text": gemma3.TEXT_KEYS,
    "llama": idefics3.TEXT_KEYS,
}  # beside a vision encoder


@dataclass(frozen=True)
class Loaded:
    model: Transformer
    info: ModelInfo

    @property
    def nbytes(self) -> int:
        return self.info.parameters * self.info.value_bytes


def load(
    files: ModelFiles,
    device: torch.device,
    dtype: str,
    held: int,
    evict_for: Callable[[int], None],
    backend: str = "fast",
) -> Loaded:
    """`evict_for` is told the size once the files are there, and may free up to `held` bytes."""
    config, folder, needed = fetch(files, device, dtype, held)
    evict_for(needed)
    progress.report(f"Loading {files.name} ({decimal_bytes(needed)})")
    checkpoint = turn().aside(partial(_read(files, config, folder, dtype).to, device))
    model = family_of(config.model_type).build(checkpoint)
    base = files.base()
    eos = eos_id(files.tokenizer_folder())
    info = describe(files.name, None if base is files else base.name, model, checkpoint, eos)
    if backend == "plain":
        return Loaded(model, info)
    shell, blocks = fast_model.take_apart(model)
    del model, checkpoint
    gc.collect()  # the checkpoint's modules refer to each other
    model = turn().aside(partial(fast_model.packed, shell, blocks))
    turn().aside(hand_back_memory)
    return Loaded(model, replace(info, backend=backend))


def load_reference(files: ModelFiles, device: torch.device) -> Any:
    """The model as `transformers` runs it: float32, with attention weights available.

    An adapter stays beside the weights, unmerged, as `peft` runs it.
    """
    config, folder, _ = fetch(files, device)
    return _read(files, config, folder, "float32", merged=False).to(device)


def fetch(
    files: ModelFiles, device: torch.device = CPU, dtype: str = "float32", held: int = 0
) -> tuple[Any, Path, int]:
    """The config, the folder of the weights, and their size in memory.

    What we cannot run, or cannot hold, is refused before any weights are downloaded.
    """
    base = files.base()
    config = read_config(base)
    needed = check_fits(files.name, count_parameters(config), dtype, free_bytes(device) + held)
    if not base.may_download():
        size = base.download_size()
        raise ConsentNeededError(
            download_key(base.name),
            f"{base.name} is a download of {decimal_bytes(size) if size else 'unknown size'}, "
            f"and needs {decimal_bytes(needed)} of memory.",
        )
    files.tokenizer_folder()
    return config, base.weights(), needed


def read_config(files: ModelFiles) -> Any:
    text = read_file(files.config() / CONFIG)
    try:
        fields = parse_json(text, "The config")
        if isinstance(fields, dict) and "model_type" in fields:
            family = family_of(fields["model_type"])
            if fields.get("quantization_config"):
                raise ModelError("The config option quantization_config is not supported.")
        config = text_config(text)
    except InputError as error:
        raise ModelError(f"Cannot run {files.name}. {error}") from None
    family.check(config)
    if family is phi3:
        phi3.keep_short_window(config)
    return config


def _read(files: ModelFiles, config: Any, folder: Path, dtype: str, merged: bool = True) -> Any:
    checkpoint = read_weights(
        transformers.AutoModelForCausalLM,
        files.base().name,
        folder,
        config=config,
        key_mapping=TEXT_KEYS.get(config.model_type),
        dtype=dtype,
        experts_implementation="eager",
    )
    if files.base() is files:
        return checkpoint
    wrapped = adapter.attach(checkpoint, files.name, files.adapter())
    return adapter.merge(wrapped, files.name) if merged else checkpoint


def read_weights(auto: Any, name: str, folder: Path, **options: Any) -> Any:
    """For any other dtype, `transformers` changes torch's default, which all threads share."""
    read = partial(_read_weights, auto, name, folder, **options)
    with turn().exclusively(BUILDING):
        return turn().aside(read) if options.get("dtype") == "float32" else read()


def _read_weights(auto: Any, name: str, folder: Path, **options: Any) -> Any:
    transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    try:
        checkpoint, report = auto.from_pretrained(
            folder,
            attn_implementation="eager",
            use_safetensors=True,
            trust_remote_code=False,
            local_files_only=True,
            output_loading_info=True,
            **options,
        )
    except Exception as error:  # safetensors and transformers raise many kinds
        if is_out_of_memory(error):
            raise
        raise ModelError(
            f"The weights of {name} are damaged or do not fit its config: {first_line(error)}"
            + _remedy(name, folder)
        ) from None
    if missing := sorted(report["missing_keys"]):  # transformers would fill them with noise
        raise ModelError(f"The weights of {name} lack {len(missing)} tensors: {missing[0]}…")
    for part, weight in checkpoint.requires_grad_(False).named_parameters():
        if weight.numel() and not all(extreme.isfinite() for extreme in weight.aminmax()):
            raise ModelError(
                f"The weights of {name} are damaged: {part} holds values that are not numbers."
                + _remedy(name, folder)
            )
    return checkpoint


def _remedy(name: str, folder: Path) -> str:
    is_cached = folder.parent.name == "snapshots"
    removal = command("hf", "cache", "rm", f"model/{name}")
    return f" To download them afresh, first run: {removal}" * is_cached
