"""Read how a model was quantized, from the settings that each quantizing tool writes."""

import fnmatch
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import regex

from inference.base.errors import InputError, quoted
from inference.sizing.weights import EXPERTS, HEAD, Format, Weights

_SKIP_LISTS = (
    *("modules_to_not_convert", "ignore", "exclude_modules", "ignored_layers"),
    "llm_int8_skip_modules",
)
# Checkpoints put their layers under one of these.
_PREFIXES = ("", "model.", "model.language_model.", "language_model.model.", "backbone.")
_PREFIX = re.compile(r"^((model|language_model|backbone|thinker|transformer)\.)+")
_PATTERN_SECONDS = 0.2  # a config comes from anywhere, and a pattern can take for ever


@dataclass(frozen=True)
class Matrix:
    name: str  # of its module
    part: str
    parameters: int
    inputs: int  # the weights in one row


@dataclass(frozen=True)
class Scheme:
    name: str
    bits: int
    group: float = math.inf  # weights that share a scale; 0 for a whole row
    scale_bits: float = 16  # with the zero point, if there is one
    arithmetic: int = 16

    def bits_in(self, matrix: Matrix) -> float:
        return self.bits + self.scale_bits / (self.group or matrix.inputs)


Rule = Callable[[Matrix], Scheme | None]
_FP8 = Scheme("fp8", 8, arithmetic=8)
_MXFP4 = Scheme("mxfp4", 4, 32, 8)
_MODELOPT = {
    "FP8": _FP8,
    "FP8_PER_CHANNEL_PER_TOKEN": Scheme("fp8", 8, 0, 32, 8),
    "FP8_PB_WO": Scheme("fp8", 8, 128**2, 32, 8),
    "MXFP8": Scheme("fp8", 8, 32, 8, 8),
    "NVFP4": Scheme("nvfp4", 4, 16, 8, 4),
    "W4A16_NVFP4": Scheme("nvfp4", 4, 16, 8),
    "W4A16_AWQ": Scheme("int4", 4, 128),
    "W4A8_AWQ": Scheme("int4", 4, 128, arithmetic=8),
    "MXFP4": _MXFP4,
}


def published_weights(
    settings: object, matrices: Sequence[Matrix], totals: Mapping[str, int]
) -> Weights:
    """`totals` are all parameters of each part. What is not quantized keeps 16 bits."""
    if not settings:
        return Weights()
    try:
        fields = _flat(settings)
        rule, is_skipped = _rule(fields), _matcher(_skipped(fields))
        has_head = fields.get("lm_head") is True
        found = [
            (matrix, scheme)
            for matrix in matrices
            if (has_head or matrix.part != HEAD) and not is_skipped(matrix.name)
            if (scheme := rule(matrix))
        ]
    except (TypeError, KeyError, AttributeError, regex.error, TimeoutError) as error:
        raise InputError(f"Its quantization settings cannot be read: {error!r}.") from None
    saved: dict[str, float] = {}
    schemes: dict[str, Counter[Scheme]] = {}
    for matrix, scheme in found:
        bits = matrix.parameters * (16 - scheme.bits_in(matrix))
        saved[matrix.part] = saved.get(matrix.part, 0) + bits
        schemes.setdefault(matrix.part, Counter())[scheme] += matrix.parameters
    if not found:
        return Weights()
    parts = tuple(
        (part, Format(16 - saved[part] / totals[part], used.most_common(1)[0][0].arithmetic))
        for part, used in schemes.items()
    )
    commonest = sum(schemes.values(), Counter[Scheme]()).most_common(1)[0][0]
    return Weights(commonest.name, commonest.bits, parts)


def published_cache_bits(settings: object) -> int:
    """A checkpoint that holds scales for its KV cache is meant to be served with it quantized."""
    fields = _flat(settings) if isinstance(settings, dict) else {}
    scheme = fields.get("kv_cache_quant_algo") or fields.get("kv_cache_scheme")
    bits = scheme.get("num_bits") if isinstance(scheme, dict) else scheme
    return 8 if bits in (8, "FP8", "INT8") else 4 if bits in (4, "NVFP4") else 16


def _flat(settings: Any) -> dict[str, Any]:
    """hf_quant_config.json has its settings one level down."""
    inner = settings.get("quantization")
    return dict(inner if isinstance(inner, dict) else settings)


def _rule(fields: dict[str, Any]) -> Rule:
    method = str(fields.get("quant_method") or "").lower()
    if layers := fields.get("quantized_layers"):
        by_name = {_short(name): _modelopt(each) for name, each in layers.items()}
        by_name |= {name.partition(".experts.")[0] + ".experts": x for name, x in by_name.items()}
        return lambda matrix: by_name.get(_short(matrix.name))
    if groups := fields.get("config_groups"):
        rules = [(_targets(group["targets"]), _compressed(group)) for group in groups.values()]
        return lambda matrix: next((x for applies, x in rules if applies(matrix.name)), None)
    if method == "mxfp4":  # this method converts nothing but experts
        return lambda matrix: _MXFP4 if matrix.part == EXPERTS else None
    scheme = _modelopt(fields) if "quant_algo" in fields else _scheme(method, fields)
    return lambda _: scheme


def _scheme(method: str, fields: dict[str, Any]) -> Scheme:
    if method in ("fp8", "fbgemm_fp8") and not fields.get("expert_dtype"):
        block = fields.get("weight_block_size")
        return Scheme("fp8", 8, math.prod(map(_group, block)) if block else math.inf, 32, 8)
    if method in ("gptq", "awq", "auto-round"):
        bits = _bits(fields.get("bits", fields.get("w_bit")))
        return Scheme(f"int{bits}", bits, _group(fields.get("group_size", 128)), 16 + bits)
    if method == "bitsandbytes" and fields.get("load_in_4bit"):
        return Scheme("nf4", 4, 64, 8.125 if fields.get("bnb_4bit_use_double_quant") else 32)
    if method == "bitsandbytes":
        return Scheme("int8", 8, 0, 32)
    raise InputError(f"It is quantized with {quoted(method or fields)}, which we cannot size.")


def _modelopt(fields: dict[str, Any]) -> Scheme | None:
    name = fields["quant_algo"]
    if name is not None and name not in _MODELOPT:
        raise InputError(f"It is quantized with {quoted(name)}, which we cannot size.")
    return _MODELOPT.get(name)


def _compressed(group: dict[str, Any]) -> Scheme:
    """One of the `config_groups` that compressed-tensors writes."""
    weights, inputs = group["weights"], group.get("input_activations") or {}
    bits, is_float = _bits(weights["num_bits"]), weights.get("type") == "float"
    size: float = _group(weights.get("group_size") or -1)
    if block := weights.get("block_structure"):
        size = math.prod(map(_group, block))
    elif weights.get("strategy") == "tensor":
        size = math.inf
    arithmetic = _bits(inputs.get("num_bits", 16))
    if is_float and bits == 4:
        return Scheme("mxfp4" if size == 32 else "nvfp4", 4, size, 8, arithmetic)
    scale_bits = 16 + bits * (weights.get("symmetric") is False)
    return Scheme(f"{'fp' if is_float else 'int'}{bits}", bits, size, scale_bits, arithmetic)


def _bits(value: object) -> int:
    if type(value) is not int or not 1 <= value <= 16:
        raise InputError(f"Its quantization gives {quoted(value)} bits, where 1 to 16 make sense.")
    return value


def _group(value: object) -> int:
    """Tools write -1 for a whole row."""
    if type(value) is not int or not (value == -1 or 1 <= value <= 2**20):
        raise InputError(f"Its quantization gives a group size of {quoted(value)}.")
    return max(0, value)


def _skipped(fields: dict[str, Any]) -> list[str]:
    listed = [name for key in _SKIP_LISTS for name in fields.get(key) or ()]
    return listed + [f"re:{x[2:]}" for x in fields.get("dynamic") or () if x.startswith("-:")]


def _targets(targets: list[str]) -> Callable[[str], bool]:
    return (lambda _: True) if "Linear" in targets else _matcher(targets)


def _short(name: str) -> str:
    return _PREFIX.sub("", name)


def _matcher(patterns: Iterable[str]) -> Callable[[str], bool]:
    """A pattern is a module's name or a part of it, may hold a *, or is `re:` and a regex."""
    names, globs, regexes = set(), [], []
    for pattern in patterns:
        if pattern.startswith("re:"):
            regexes.append(regex.compile(pattern[3:]))
        elif "*" in pattern:
            globs.append(re.compile(fnmatch.translate(_short(pattern))))
        else:
            names.add(_short(pattern))

    def matches(name: str) -> bool:
        words = _short(name).split(".")
        pieces = [".".join(words[a:b]) for b in range(len(words) + 1) for a in range(b)]
        spellings = [prefix + _short(name) for prefix in _PREFIXES]
        return (
            not names.isdisjoint(pieces)
            or any(glob.match(piece) for glob in globs for piece in pieces)
            or any(x.match(whole, timeout=_PATTERN_SECONDS) for x in regexes for whole in spellings)
        )

    return matches
