"""The size of a model that is never loaded, and the case that a caller's options describe."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from inference.base.errors import InputError, quoted
from inference.base.reading import compact_json, read_file
from inference.loading.hub import CONFIG, QUANTIZATION_FILE
from inference.run import Run
from inference.session.workbench import Walk, Workbench
from inference.sizing.deployment import (
    MOST_DEVICES,
    MOST_TOKENS,
    MOST_USERS,
    PARALLELISMS,
    Deployment,
)
from inference.sizing.devices import DEVICES, device_name
from inference.sizing.known import KNOWN
from inference.sizing.measurement import Measurement, is_benchmark, parse_time, read_benchmark
from inference.sizing.remedies import Case
from inference.sizing.service import Service
from inference.sizing.size import Size
from inference.sizing.weights import FORMATS, Weights

Source = str | os.PathLike[str]
DEFAULT_GPU, DEFAULT_CONTEXT, DEFAULT_TOKENS = "H100 SXM", 8192, 1024
MOST = {
    **dict.fromkeys(("gpus", "replicas"), MOST_DEVICES),
    **dict.fromkeys(("context", "input_tokens", "output_tokens"), MOST_TOKENS),
    **dict.fromkeys(("weight_bits", "kv_bits"), 32),
    "batch": MOST_USERS,
}


def size_of_config(_: Walk | None, text: str, quantization: str | None = None) -> Size:
    from inference.sizing.count import count

    return count(text, quantization)


def size_of_model(walk: Walk, name: str) -> Size:
    """A well-known architecture, a folder, or a Hugging Face name: only its config is fetched."""
    if name in KNOWN:
        return size_of_config(walk, compact_json(KNOWN[name]))
    files = walk.bench.files(name).base()
    return _size_of_files(files.config() / CONFIG, files.quantization_file())


def size_of_source(source: Source) -> Size:
    """A model, a config's file, or its text."""
    source = os.fspath(source)
    if source.lstrip().startswith("{"):
        return size_of_config(None, source)
    path = os.path.expanduser(source)
    is_file = os.path.exists(path) or path.lower().endswith(".json")
    if not is_file or os.path.isdir(path) or "://" in source:
        return size_of_model(Workbench().open(Run()), source.strip())
    file = Path(path)
    prefix = "" if file.name == CONFIG else f"{file.stem}."
    beside = file.with_name(prefix + QUANTIZATION_FILE)
    return _size_of_files(source, beside if beside.is_file() else None)


def _size_of_files(config: str | Path, quantization: Path | None) -> Size:
    settings = read_file(quantization) if quantization else None
    return size_of_config(None, read_file(config), settings)


@dataclass(frozen=True)
class Options:
    """Those of `tokenwalk size`. None leaves an option at its default."""

    gpu: str | None = None
    gpus: int | None = None
    batch: int | None = None
    context: int | None = None
    weight_bits: int | None = None
    kv_bits: int | None = None
    parallelism: str | None = None
    weights: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    replicas: int | None = None
    measured: float | Source | Mapping[str, Any] | None = None
    max_token_ms: float | None = None
    max_first_token_ms: float | None = None

    def __post_init__(self) -> None:
        for name, most in MOST.items():
            if (value := getattr(self, name)) is None:
                continue
            if isinstance(value, bool) or not isinstance(value, Integral) or not 0 < value <= most:  # type: ignore[operator]
                raise InputError(
                    f"{name} must be a whole number from 1 to {most:,}, not {quoted(value)}."
                )
            object.__setattr__(self, name, int(value))  # NumPy's would overflow
        for name, choices in (("parallelism", PARALLELISMS), ("weights", tuple(FORMATS))):
            if (value := getattr(self, name)) not in (None, *choices):
                raise InputError(
                    f"{name} must be one of {', '.join(choices)}, not {quoted(value)}."
                )
        if self.weights and self.weight_bits:
            raise InputError("Give either weights or weight_bits, not both.")

    @property
    def gpu_name(self) -> str:
        return DEFAULT_GPU if self.gpu is None else device_name(self.gpu)

    @property
    def limits(self) -> dict[str, float]:
        """In seconds, as `layouts` takes them."""
        given = {"token_limit": self.max_token_ms, "first_token_limit": self.max_first_token_ms}
        return {key: parse_time(str(ms), "A limit") for key, ms in given.items() if ms is not None}

    def case_of(self, size: Size) -> Case:
        """A benchmark's result supplies those parts of the workload that are not given."""
        found = None if self.measured is None else _measurement(self.measured)
        options = self
        if found:
            options = replace(
                self,
                batch=self.batch or found.users,
                input_tokens=self.input_tokens or found.input_tokens,
                output_tokens=self.output_tokens or found.output_tokens,
            )
        return Case(
            Service(options._deployment(size), self.replicas or 1),
            measured=found.token_seconds if found else None,
            measured_first=found.first_token_seconds if found else None,
        )

    def _deployment(self, size: Size) -> Deployment:
        bits, read, made = self.weight_bits, self.input_tokens, self.output_tokens
        context = self.context or DEFAULT_CONTEXT
        if read or made:
            rest = self.context - (read or made or 0) if self.context else DEFAULT_TOKENS
            if min(read or rest, made or rest) < 1:
                raise InputError(f"A context of {context:,} must hold both input and output.")
            context, made = (read or rest) + (made or rest), made or rest
        return Deployment(
            size,
            DEVICES[self.gpu_name],
            context,
            self.batch or 1,
            Weights.uniform(bits) if bits else size.stored_as(self.weights),
            self.kv_bits or size.cache_bits,
            self.gpus or 1,
            self.parallelism or "tensor",
            output_tokens=made or 0,
        )


def _measurement(given: float | Source | Mapping[str, Any]) -> Measurement:
    """Milliseconds per token, such a time as text, or a benchmark's result or its file."""
    if isinstance(given, Mapping):
        return read_benchmark(compact_json(dict(given)))
    text = os.fspath(given) if isinstance(given, os.PathLike) else str(given)
    if is_benchmark(text):
        return read_benchmark(text)
    is_number = isinstance(given, Real) or text.strip()[:1] in "0123456789.-"
    if is_number and not isinstance(given, os.PathLike) and not os.path.isfile(text):
        return Measurement(parse_time(text, "The measured time"))
    return read_benchmark(read_file(text))
