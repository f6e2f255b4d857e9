"""A LoRA adapter gives what `peft` gives unmerged, or it is refused with the cause."""

import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor

from inference.base.commands import command
from inference.base.errors import ModelError, first_line
from inference.loading.device import is_out_of_memory
from inference.loading.snapshots import ADAPTER_WEIGHTS
from inference.loading.weights import FOR_PICTURES

PREFIX = "base_model.model."
UNSUPPORTED = {
    "alora_invocation_tokens": "it acts only after certain tokens, so it cannot be merged",
    "layer_replication": "it adds layers to the model",
    "arrow_config": "it chooses between several adapters for each token",
}
_HEAD = re.compile(r"^.*?\b(lm_head|embed_out)\b")
Weights = dict[str, Tensor]  # by name, without PREFIX


def attach(checkpoint: Any, name: str, folder: Path, has_encoder: bool = False) -> Any:
    """Put the adapter's matrices beside the checkpoint's own, in place. Returns peft's wrapper.

    That is None for an adapter that changes only the vision encoder, if the model `has_encoder`.
    """
    config, weights, for_pictures = _read(name, folder)
    if not weights and for_pictures and has_encoder:
        return None
    with _refusing(name):
        if not weights:
            raise ValueError("it holds no weights for the text model")
        weights = _renamed(weights, config, checkpoint)
        _resize_vocabulary(checkpoint, weights)
        return _wrap(checkpoint, config, weights)


def merge_into_encoder(encoder: Any, name: str, folder: Path) -> None:
    """The adapter's weights for pictures: low-rank pairs, and tensors that it replaces whole."""

    def ours(key: str) -> str:
        return re.sub(rf"^.*?(?={FOR_PICTURES})", "", key, count=1)

    config, _, weights = _read(name, folder)
    pairs = {key: x for key, x in weights.items() if ".lora_" in key}
    whole = {ours(k).replace(".base_layer", ""): x for k, x in weights.items() if k not in pairs}
    with _refusing(name):
        if surplus := encoder.load_state_dict(whole, strict=False).unexpected_keys:
            raise ValueError(f"the base model has no place for {surplus[0]}")
        if pairs:
            config.modules_to_save = config.trainable_token_indices = None
            config.ensure_weight_tying = False
            _wrap(encoder, config, _retargeted(pairs, config, ours)).merge_and_unload()


def _read(name: str, folder: Path) -> tuple[Any, Weights, Weights]:
    """The config, the weights for the text model, and those for pictures."""
    try:
        import peft
    except ImportError:
        raise ModelError(
            f"{name} is a LoRA adapter, which needs peft: {command('pip', 'install', 'peft')}"
        ) from None
    with _refusing(name):
        config: Any = peft.LoraConfig.from_pretrained(str(folder))
        _check(config)
        stored = {k.removeprefix(PREFIX): x for k, x in load_file(folder / ADAPTER_WEIGHTS).items()}
        for key, tensor in stored.items():
            if not tensor.isfinite().all():
                raise ValueError(f"{key} holds values that are not numbers")
    for_pictures = {key: x for key, x in stored.items() if re.search(FOR_PICTURES, key)}
    return config, {key: x for key, x in stored.items() if key not in for_pictures}, for_pictures


def _wrap(model: Any, config: Any, weights: Weights) -> Any:
    import peft

    config.inference_mode = True
    wrapped = peft.PeftModel(model, config)
    report = peft.set_peft_model_state_dict(wrapped, {PREFIX + k: x for k, x in weights.items()})
    _check_all_loaded(wrapped, report)
    return wrapped.eval().requires_grad_(False)


def merge(wrapped: Any, name: str) -> Any:
    """Add the low-rank products into the weights, and prove that the logits stay the same."""
    checkpoint = wrapped.get_base_model()
    with _refusing(name), torch.no_grad():
        ids = torch.linspace(0, checkpoint.config.vocab_size - 1, 8, device="cpu").long()[None]
        unmerged = checkpoint(ids).logits.float()
        _untie(checkpoint)
        checkpoint = wrapped.merge_and_unload()
        gap = float((checkpoint(ids).logits.float() - unmerged).abs().max())
        tolerance = 1e-3 if checkpoint.dtype == torch.float32 else 0.1
        if not gap <= tolerance * max(1.0, float(unmerged.abs().max())):
            raise ValueError(f"merging it into the weights would change a logit by {gap:.3g}")
    return checkpoint.requires_grad_(False)


@contextmanager
def _refusing(name: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):  # what peft warns of is checked here
            yield
    except Exception as error:  # peft, safetensors and torch raise many kinds
        if is_out_of_memory(error):
            raise
        mismatch = re.search(r"size mismatch for .*", str(error))
        cause = mismatch[0].replace(PREFIX, "")[:300] if mismatch else first_line(error)
        raise ModelError(f"The adapter {name} cannot be used: {cause.rstrip('.')}.") from None


def _check(config: Any) -> None:
    for option, why in UNSUPPORTED.items():
        if getattr(config, option, None):
            raise ValueError(f"its option {option} is not supported, because {why}")
    if config.revision not in (None, "main"):
        raise ValueError(f"it needs revision {config.revision} of its base model, and not main")


def _renamed(weights: Weights, config: Any, checkpoint: Any) -> Weights:
    """An adapter trained on the bare model, or on a multimodal one, names its parts otherwise."""
    parts = "|".join(name for name, _ in checkpoint.base_model.named_children())
    body = re.compile(rf"^(?:\w+\.)*?(?=(?:{parts})\b)")

    def ours(key: str) -> str:
        if _HEAD.match(key):
            return _HEAD.sub("lm_head", key)
        return body.sub(f"{checkpoint.base_model_prefix}.", key)

    is_ours = all(ours(key) == key for key in weights)
    return weights if is_ours else _retargeted(weights, config, ours)


def _retargeted(weights: Weights, config: Any, ours: Callable[[str], str]) -> Weights:
    """Under our names. The config then names each matrix, with that matrix's rank and alpha."""
    from peft.utils.other import get_pattern_key

    targets = {key.partition(".lora_")[0] for key in weights if ".lora_" in key}
    if not config.target_parameters:
        config.target_modules = {ours(target) for target in targets}
        config.exclude_modules = config.layers_to_transform = config.layers_pattern = None
        for option in ("rank_pattern", "alpha_pattern"):
            pattern = getattr(config, option) or {}
            keys = {ours(target): get_pattern_key(list(pattern), target) for target in targets}
            setattr(config, option, {new: pattern[k] for new, k in keys.items() if k in pattern})
    return {ours(key): tensor for key, tensor in weights.items()}


def _resize_vocabulary(checkpoint: Any, weights: Weights) -> None:
    """An adapter that adds tokens has to bring their rows too."""
    table, head = checkpoint.get_input_embeddings(), checkpoint.get_output_embeddings()
    names = [name for name, module in checkpoint.named_modules() if module in (table, head)]
    rows = {
        name: len(tensor)
        for name in names
        for key, tensor in weights.items()
        if re.fullmatch(rf"{name}\.(token_adapter\.)?(base_layer\.)?weight", key)
    }
    size = max(rows.values(), default=len(table.weight))
    if size == len(table.weight):
        return
    lacking = [name for name in names if name not in rows]
    if lacking and size > len(table.weight) and head.weight is not table.weight:
        raise ValueError(f"it adds tokens, but has no rows for them in {lacking[0]}")
    checkpoint.resize_token_embeddings(size, mean_resizing=False)


def _check_all_loaded(wrapped: Any, report: Any) -> None:
    def listed(keys: list[str]) -> str:
        return f"{len(keys):,} tensors, such as {keys[0].removeprefix(PREFIX)}"

    if report.unexpected_keys:
        raise ValueError(f"the base model has no place for {listed(report.unexpected_keys)}")
    tensors, missing = wrapped.state_dict(), set(report.missing_keys)
    loaded = {tensor.data_ptr() for key, tensor in tensors.items() if key not in missing}
    if lacking := [k for k in missing if ".lora_" in k and tensors[k].data_ptr() not in loaded]:
        raise ValueError(f"its config asks for {listed(sorted(lacking))}, which its file lacks")


def _untie(checkpoint: Any) -> None:
    """Tied, what is merged into the embeddings would change the unembedding too, and back."""
    table, head = checkpoint.get_input_embeddings(), checkpoint.get_output_embeddings()
    if not any(type(module).__module__.startswith("peft") for module in (table, head)):
        return
    shared = {id(parameter) for parameter in table.parameters()}
    for module in head.modules():
        if isinstance(module, torch.nn.Linear) and id(module.weight) in shared:
            module.weight = torch.nn.Parameter(module.weight.data.clone(), requires_grad=False)
    checkpoint.config.tie_word_embeddings = False
