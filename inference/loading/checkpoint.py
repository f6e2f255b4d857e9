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
from inference.base.errors import ConsentNeededError, InputError, ModelError, quoted
from inference.base.reading import parse_json, read_file
from inference.base.scheduling import turn
from inference.base.units import decimal_bytes
from inference.families import family_of, gemma3, idefics3, phi3
from inference.loading import adapter
from inference.loading.config import text_config
from inference.loading.config_faults import check_runnable
from inference.loading.describe import describe
from inference.loading.hub import CONFIG, ModelFiles, download_key
from inference.loading.memory import (
    check_fits,
    count_parameters,
    free_bytes,
    hand_back_memory,
)
from inference.loading.weights import read_weights
from inference.model.info import ModelInfo
from inference.model.transformer import Transformer
from inference.text.picture_marks import picture_shapes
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
    config, described = read_config(base), base.config()
    needed = check_fits(files.name, count_parameters(config), dtype, free_bytes(device) + held)
    if not base.may_download():
        size = base.download_size()
        raise ConsentNeededError(
            download_key(base.name),
            f"{base.name} is a download of {decimal_bytes(size) if size else 'unknown size'}, "
            f"and needs {decimal_bytes(needed)} of memory.",
        )
    files.tokenizer_folder()
    check_unquantized(base)
    if (folder := base.weights()) != described and base.config() != described:
        return fetch(files, device, dtype, held)  # the hub has a newer commit than that config's
    return config, folder, needed


def read_config(files: ModelFiles) -> Any:
    text = read_file(files.config() / CONFIG)
    try:
        fields = parse_json(text, "The config")
        if isinstance(fields, dict) and "model_type" in fields:
            family = family_of(fields["model_type"])
            if fields.get("quantization_config"):
                raise _quantized("quantization_config", fields["quantization_config"])
        config = text_config(text)
        check_runnable(config)
    except InputError as error:
        raise ModelError(f"Cannot run {files.name}. {error}") from None
    family.check(config)
    if family is phi3:
        phi3.keep_short_window(config)
    return config


def check_unquantized(files: ModelFiles) -> None:
    """NVIDIA's tools say so only in a file of their own."""
    if file := files.quantization_file():
        fields = parse_json(read_file(file), file.name)
        how = fields.get("quantization", fields) if isinstance(fields, dict) else None
        raise ModelError(f"Cannot run {files.name}. {_quantized(file.name, how)}")


def _quantized(where: str, fields: Any) -> ModelError:
    keys = ("quant_algo", "quant_method", "kv_cache_quant_algo") if isinstance(fields, dict) else ()
    kind = next((f" as {quoted(fields[key])}" for key in keys if fields.get(key)), "")
    return ModelError(
        f"Its {where} says that it is quantized{kind}, which is not supported. Use the original"
        " model. To see that model quantized, choose the weights q8_0 or q4_0."
    )


def _read(files: ModelFiles, config: Any, folder: Path, dtype: str, merged: bool = True) -> Any:
    checkpoint = read_weights(
        transformers.AutoModelForCausalLM,
        files.base().name,
        folder,
        config=config,
        renamed=TEXT_KEYS.get(config.model_type),
        dtype=dtype,
        experts_implementation="eager",
    )
    if files.base() is files:
        return checkpoint
    has_encoder = picture_shapes(folder / CONFIG) is not None
    wrapped = adapter.attach(checkpoint, files.name, files.adapter(), has_encoder)
    return adapter.merge(wrapped, files.name) if wrapped and merged else checkpoint
