"""Whether a model will fit, known from its config before anything large is fetched."""

import ctypes
import sys
from typing import Any

import psutil
import torch
import transformers

from inference.base.errors import ModelError, first_line
from inference.base.scheduling import turn
from inference.base.units import decimal_bytes

BUILDING = "building a model"  # `transformers` patches its own classes meanwhile, for all threads
MARGIN = 1.1  # for traces and the work of loading


def count_parameters(config: Any) -> int:
    return int(without_weights(config).num_parameters())


def without_weights(config: Any) -> Any:
    """The model with all of its shapes and no memory: on torch's meta device."""
    try:
        with turn().exclusively(BUILDING), torch.device("meta"):
            auto: Any = transformers.AutoModelForCausalLM
            return auto.from_config(config, trust_remote_code=False)
    except Exception as error:  # whatever this architecture makes of sizes that do not fit
        raise ModelError(f"No model can be built from this config: {first_line(error)}") from None


def free_bytes(device: torch.device) -> int:
    """Weights pass through the computer's own memory on their way to a GPU."""
    free = psutil.virtual_memory().available
    if device.type != "cuda":
        return free
    kept_for_reuse = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return min(free, torch.cuda.mem_get_info(device)[0] + kept_for_reuse)


def check_fits(name: str, parameters: int, dtype: str, free: int) -> int:
    """The bytes that the weights will take, if that much memory is free."""
    needed = parameters * (4 if dtype == "float32" else 2)
    if needed * MARGIN <= free:
        return needed
    advice = "Choose a smaller model."
    if dtype == "float32":
        verdict = "which fits" if needed / 2 * MARGIN <= free else "which is still too much"
        advice = f"Started with --dtype bfloat16 it needs {decimal_bytes(needed // 2)}, {verdict}."
    raise ModelError(
        f"{name} will not fit: its {parameters:,} parameters need {decimal_bytes(needed)} in"
        f" {dtype}, and {decimal_bytes(free)} are free. {advice}"
    )


def hand_back_memory() -> None:
    """glibc keeps what loading has freed, a few hundred MB, unless it is told to let go."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
