"""`transformers` reads the config and the weights; a family hands them to our forward pass."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers

from inference import progress
from inference.errors import ModelError, first_line
from inference.families import family_of
from inference.loading.hub import CONFIG, ModelFiles
from inference.model.info import ModelInfo
from inference.model.transformer import Transformer
from inference.reading import parse_json, read_file


@dataclass(frozen=True)
class Loaded:
    model: Transformer
    info: ModelInfo


def load(files: ModelFiles, device: torch.device) -> Loaded:
    checkpoint = load_reference(files, device)
    model = family_of(checkpoint.config.model_type).build(checkpoint)
    return Loaded(model, _describe(files.name, model, checkpoint))


def fetch(files: ModelFiles) -> tuple[Any, Path]:
    """The config, and the folder of the weights. What we cannot run is refused before those."""
    config = read_config(files)
    files.tokenizer()
    return config, files.weights()


def load_reference(files: ModelFiles, device: torch.device) -> Any:
    """The model as `transformers` runs it: float32, with attention weights available."""
    config, folder = fetch(files)
    progress.report(f"Loading {files.name}")
    transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    auto: Any = transformers.AutoModelForCausalLM
    try:
        checkpoint, report = auto.from_pretrained(
            folder,
            config=config,
            dtype=torch.float32,
            attn_implementation="eager",
            use_safetensors=True,
            trust_remote_code=False,
            local_files_only=True,
            output_loading_info=True,
        )
    except Exception as error:  # safetensors and transformers raise many kinds
        raise ModelError(
            f"The weights of {files.name} are damaged or do not fit its config: {first_line(error)}"
        ) from None
    if missing := sorted(report["missing_keys"]):  # transformers would fill them with noise
        raise ModelError(f"The weights of {files.name} lack {len(missing)} tensors: {missing[0]}…")
    return checkpoint.requires_grad_(False).to(device)


def read_config(files: ModelFiles) -> Any:
    transformers.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    what = f"{CONFIG} of {files.name}"
    fields = parse_json(read_file(files.config() / CONFIG), what)
    if not isinstance(fields, dict) or "model_type" not in fields:
        raise ModelError(f"{files.name} is not a model: its {CONFIG} has no model_type.")
    family = family_of(fields["model_type"])
    if fields.get("quantization_config"):
        raise ModelError("The config option quantization_config is not supported.")
    try:
        config = transformers.CONFIG_MAPPING[fields["model_type"]].from_dict(fields)
    except Exception as error:  # each config class validates in its own way
        raise ModelError(f"{what} is not valid: {' '.join(str(error).split())[:300]}") from None
    family.check(config)
    return config


def _describe(name: str, model: Transformer, checkpoint: Any) -> ModelInfo:
    attention, ffn = model.blocks[0].attention, model.blocks[0].ffn
    vocab_size, d_model = model.embeddings.shape
    stop = checkpoint.generation_config.eos_token_id
    if stop is None:
        stop = checkpoint.config.eos_token_id
    stop_ids = [stop] if isinstance(stop, int) else stop or []
    return ModelInfo(
        name=name,
        family=checkpoint.config.model_type,
        device=model.device.type,
        n_layers=len(model.blocks),
        n_heads=len(attention.query.weight) // attention.d_head,
        n_kv_heads=len(attention.key.weight) // attention.d_head,
        d_model=d_model,
        d_head=attention.d_head,
        d_ffn=len(ffn.expand.weight),
        vocab_size=vocab_size,
        window=checkpoint.config.max_position_embeddings,
        parameters=sum(parameter.numel() for parameter in checkpoint.parameters()),
        value_bytes=model.embeddings.element_size(),
        norm="LayerNorm" if model.final_norm.subtracts_mean else "RMSNorm",
        activation=ffn.activation.name,
        gated=ffn.content is not None,
        rope=model.rope is not None,
        tied=checkpoint.get_output_embeddings().weight is checkpoint.get_input_embeddings().weight,
        stop_ids=tuple(i for i in stop_ids if 0 <= i < vocab_size),
    )
