"""Every tensor of a checkpoint is used, is known to be harmless, or is named in a refusal."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import transformers

from inference.base.commands import command
from inference.base.errors import ModelError, first_line
from inference.base.scheduling import turn
from inference.loading.device import is_out_of_memory
from inference.loading.memory import BUILDING

FOR_PICTURES = r"\b(visual|vision_tower|vision_model|multi_modal_projector|connector)\."
HARMLESS = (
    FOR_PICTURES,
    r"\brotary_emb\.(inv_freq|cos_cached|sin_cached)$",  # these follow from the config
    r"\b(attn|attention)\.(masked_)?bias$",  # a stored causal mask
    r"\b(mtp|mtp_layers|medusa_head)\.",  # heads that predict tokens further ahead
    r"^(score|v_head|value_head|multiple_choice_head)\.",  # heads that rate a text
    r"\._extra_state$",  # a trainer's notes
)
# torch.compile and parallel training wrap the model, or each layer, and add this to the names.
_WRAPPER = r"(?:(?:_orig_mod|module|_fsdp_wrapped_module|_checkpoint_wrapped_module)\.)+"
UNWRAPPED = {rf"^{_WRAPPER}": "", rf"\.{_WRAPPER}": "."}


def read_weights(
    auto: Any,
    name: str,
    folder: Path,
    renamed: Mapping[str, str] | None = None,
    unused: Sequence[str] = (),
    **options: Any,
) -> Any:
    """`renamed` and `unused` hold patterns: of names to change, and of tensors to pass over."""
    options["key_mapping"] = UNWRAPPED | dict(renamed or {})
    read = partial(_read, auto, name, folder, "|".join([*HARMLESS, *unused]), **options)
    with turn().exclusively(BUILDING):
        # For any other dtype, `transformers` changes torch's default, which all threads share.
        return turn().aside(read) if options.get("dtype") == "float32" else read()


def _read(auto: Any, name: str, folder: Path, harmless: str, **options: Any) -> Any:
    transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    try:
        checkpoint, report = auto.from_pretrained(
            folder,
            attn_implementation="eager",
            use_safetensors=True,
            trust_remote_code=False,
            local_files_only=True,
            output_loading_info=True,
            ignore_mismatched_sizes=True,  # so that the report names them
            **options,
        )
    except Exception as error:  # safetensors and transformers raise many kinds
        if is_out_of_memory(error):
            raise
        raise ModelError(
            f"The weights of {name} are damaged or do not fit its config: {first_line(error)}"
            + _remedy(name, folder)
        ) from None
    if mismatched := sorted(report["mismatched_keys"]):
        raise _wrong_shape(name, checkpoint.config, *mismatched[0])
    if surplus := sorted(x for x in report["unexpected_keys"] if not re.search(harmless, x)):
        raise _no_place(name, surplus)
    if missing := sorted(report["missing_keys"]):  # transformers would fill them with noise
        raise ModelError(f"The weights of {name} lack {_listed(missing)}.")
    for part, weight in checkpoint.requires_grad_(False).named_parameters():
        if weight.numel() and not all(extreme.isfinite() for extreme in weight.aminmax()):
            raise ModelError(
                f"The weights of {name} are damaged: {part} holds values that are not numbers."
                + _remedy(name, folder)
            )
    return checkpoint


def _wrong_shape(
    name: str, config: Any, tensor: str, stored: Sequence[int], wanted: Sequence[int]
) -> ModelError:
    sizes = {size for size, other in zip(wanted, stored, strict=False) if size != other}
    fields = {k: x for k, x in config.to_dict().items() if type(x) is int and x > 0}
    direct = [k for k, x in fields.items() if x in sizes and not k.endswith("_id")]
    factors = [k for k, x in fields.items() if "head" in k and any(n % x == 0 for n in sizes)]
    is_attention = re.search(r"attn|attention", tensor) and factors
    names = dict.fromkeys([*direct, *factors] if is_attention else direct)
    suspects = ", ".join(f"{k} = {fields[k]}" for k in names)
    return ModelError(
        f"The weights of {name} do not fit its config: {tensor} has the shape {list(stored)}, and"
        f" the config asks for {list(wanted)}." + f" Check {suspects}." * bool(suspects)
    )


def _no_place(name: str, tensors: Sequence[str]) -> ModelError:
    advice = "Its config.json may describe another model."
    if scales := [x for x in tensors if re.search(r"scale|zero|qweight|absmax|SCB", x)]:
        tensors = [*scales, *(x for x in tensors if x not in scales)]
        advice = "Quantized checkpoints, as in FP8 or INT8, have these. Use the original model."
    return ModelError(
        f"The model {name} has no place for {_listed(tensors)}, and leaving weights out would give"
        f" wrong results. {advice}"
    )


def _listed(tensors: Sequence[str]) -> str:
    first, *others = tensors
    return f"{len(tensors):,} tensors, such as {first}" if others else f"the tensor {first}"


def _remedy(name: str, folder: Path) -> str:
    is_cached = folder.parent.name == "snapshots"
    removal = command("hf", "cache", "rm", f"model/{name}")
    return f" To download them afresh, first run: {removal}" * is_cached
