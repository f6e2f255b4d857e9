"""Read what someone measured: a time that they typed, or the result of a server's benchmark."""

import re
from dataclasses import dataclass
from typing import Any

from inference.base.errors import InputError, quoted
from inference.base.reading import parse_json, parse_number

_SECONDS = {"": 1e-3, "ms": 1e-3, "s": 1, "sec": 1, "us": 1e-6, "µs": 1e-6, "μs": 1e-6}
_TIME = re.compile(r"^(.*?) ?(ms|s|sec|us|µs|μs)?(?: ?(?:/|per |a )(?:output )?tok(?:en)?)?$")
_SPEED = re.compile(r"(.*?) ?(?:t|tok|tokens?)(?:/| per )(?:s|sec|second)")
_PRINTED = {  # the line that vLLM or SGLang prints: its key in their JSON
    "successful requests": "completed",
    "maximum request concurrency": "max_concurrency",
    "max request concurrency": "max_concurrency",
    "benchmark duration (s)": "duration",
    "total input tokens": "total_input_tokens",
    "total generated tokens": "total_output_tokens",
    "mean ttft (ms)": "mean_ttft_ms",
    "mean tpot (ms)": "mean_tpot_ms",
    "mean e2e latency (ms)": "mean_e2e_latency_ms",
}
_LINE = re.compile(rf"({'|'.join(map(re.escape, _PRINTED))}): *(-?[\d.,]+)", re.IGNORECASE)
_WHAT = "The benchmark's result"
_KEPT_FULL = 0.75  # a benchmark starts and ends with fewer users than its limit


@dataclass(frozen=True)
class Measurement:
    """What it does not say is None."""

    token_seconds: float
    first_token_seconds: float | None = None
    users: int | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None


def parse_time(text: str, what: str) -> float:
    """Seconds, from 20 (milliseconds), 20 ms, 0.02 s or one user's 50 tokens/s."""
    typed = " ".join(text.lower().split())[:100]
    try:
        if speed := _SPEED.fullmatch(typed):
            seconds = 1 / parse_number(speed[1], what, is_large=True)
        else:
            number, unit = _TIME.findall(typed)[0]
            seconds = parse_number(number, what, is_large=True) * _SECONDS[unit]
    except (InputError, ZeroDivisionError):
        raise InputError(f"{what} must be a time such as 20 ms, not {quoted(text)}.") from None
    if not 1e-6 <= seconds <= 3600:
        raise InputError(f"{what} must lie between 1 µs and an hour, not {quoted(text)}.")
    return seconds


def read_benchmark(text: str) -> Measurement:
    """The result of `vllm bench serve` or of SGLang's benchmark, as printed or as JSON."""
    fields = _from_json(text) if text.lstrip().startswith(("{", "[{")) else _from_print(text)
    numbers = {
        key: float(value)
        for key, value in fields.items()
        if type(value) in (int, float) and 0 < value < 1e15
    }
    if fields.get("completed") == 0:
        raise InputError(f"{_WHAT} has no successful request.")
    done, first = numbers.get("completed"), numbers.get("mean_ttft_ms")
    read, made = (
        numbers[key] / done if done and key in numbers else None
        for key in ("total_input_tokens", "total_output_tokens")
    )
    token, whole = numbers.get("mean_tpot_ms"), numbers.get("mean_e2e_latency_ms")
    if token is None and whole and first and whole > first and made and made > 1:
        token = (whole - first) / (made - 1)  # some versions of SGLang print no TPOT
    if token is None:
        raise InputError(
            f"{_WHAT} gives no mean time per output token. Give all that `vllm bench serve` or"
            " SGLang's benchmark printed, or its JSON file."
        )
    users = numbers.get("max_concurrency")
    if done and made and "duration" in numbers:  # Little's law: the requests in flight on average
        in_flight = done * ((first or 0) + (made - 1) * token) / 1000 / numbers["duration"]
        users = users if users and in_flight >= _KEPT_FULL * users else in_flight
    counts = (None if x is None else max(1, round(min(x, 1e15))) for x in (users, read, made))
    return Measurement(token / 1000, first and first / 1000, *counts)


def _from_print(text: str) -> dict[str, Any]:
    found = [(_PRINTED[name.lower()], number) for name, number in _LINE.findall(text)]
    _only_one(sum(key == "mean_ttft_ms" for key, _ in found))
    return {key: parse_number(number, key, is_large=True) for key, number in found}


def _from_json(text: str) -> dict[str, Any]:
    """Both benchmarks can add each new result to their file, as one more line."""
    lines = [line for line in text.splitlines() if line.strip()]
    if all(line.startswith("{") and line.rstrip().endswith("}") for line in lines):
        _only_one(len(lines))
    found = parse_json(text, _WHAT)
    if isinstance(found, list):
        _only_one(len(found))
        found = found[0]
    return dict(found)


def _only_one(count: int) -> None:
    if count > 1:
        raise InputError(f"This holds the results of {count:,} benchmarks. Give only one of them.")


def is_benchmark(text: str) -> bool:
    """Rather than a typed time, or the name of a file."""
    return text.lstrip().startswith(("{", "[{")) or "\n" in text.strip() or bool(_LINE.search(text))
