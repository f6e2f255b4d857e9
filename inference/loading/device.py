"""Which processor runs the model."""

import logging

import torch

from inference.base.errors import InputError, first_line, quoted

FAULTS: dict[str, str] = {}  # by device that `auto` has tried: why it failed, or nothing
_NO_MEMORY = (
    "out of memory",
    "can't allocate memory",
    "cannot allocate memory",
    "bad_alloc",
    "_status_alloc_failed",
    # Windows: torch's words, then the system's. Its number is the same in every language.
    "not enough memory",
    "bad allocation",
    "paging file is too small",
    "error 1455",
)


def pick_device(wanted: str = "auto", cpu_fallback: bool = False) -> torch.device:
    """`auto` takes the first of CUDA, MPS and the CPU that is there and can compute."""
    present = {
        "cuda": torch.cuda.is_available(),
        "mps": torch.backends.mps.is_available(),
        "cpu": True,
    }
    if wanted == "auto":
        return torch.device(next(name for name, there in present.items() if there and _works(name)))
    if wanted not in present:
        raise InputError(f"The device must be auto, cpu, cuda or mps, not {quoted(wanted)}.")
    if not present[wanted] and not cpu_fallback:
        raise InputError(
            f"--device {wanted} needs a GPU, and torch finds no {wanted.upper()} device here. "
            "Use --device auto or --device cpu."
        )
    return torch.device(wanted if present[wanted] else "cpu")


def _works(name: str) -> bool:
    """torch also lists a GPU that is too old for its kernels, or that a virtual machine feigns."""
    if name != "cpu" and name not in FAULTS:
        try:
            _compute_on(name)
            FAULTS[name] = ""
        except (RuntimeError, AssertionError) as error:
            FAULTS[name] = (
                f"The {name.upper()} device failed a small test ({first_line(error)}), so the"
                " model runs on the CPU."
            )
            logging.getLogger("tokenwalk").warning(FAULTS[name])
    return not FAULTS.get(name)


def _compute_on(name: str) -> None:
    ones = torch.ones(8, 8, device=name)
    if abs(float((ones @ ones).softmax(dim=-1).sum()) - 8) > 1e-3:
        raise RuntimeError("it gave a wrong result")


def gpu_bytes(device: torch.device) -> int:
    """The memory that a device has of its own. Apple's GPUs share the computer's."""
    return torch.cuda.mem_get_info(device)[1] if device.type == "cuda" else 0


def is_out_of_memory(error: Exception) -> bool:
    """CUDA has an error of its own for this. Its libraries, MPS and the CPU only say so."""
    said = any(words in str(error).lower() for words in _NO_MEMORY)
    return said or isinstance(error, MemoryError | torch.OutOfMemoryError)


def is_lost() -> bool:
    """After a fault in a kernel, CUDA refuses all further work from this process."""
    if not torch.cuda.is_initialized():  # type: ignore[no-untyped-call]
        return False
    try:
        torch.cuda.synchronize()
    except RuntimeError:
        return True
    return False
