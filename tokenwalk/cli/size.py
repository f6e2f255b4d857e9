"""Count a model's parameters and KV bytes from its config, and what serving it takes."""

import argparse
import json
from typing import Any

from inference.analyses.cost import DEFAULT_CONTEXT, DEFAULT_GPU, DEFAULT_TOKENS
from inference.analyses.cost_report import size_report
from inference.base.reading import parse_integer
from inference.sizing.deployment import ALLOWANCE, PARALLELISMS
from inference.sizing.devices import DEVICES
from inference.sizing.known import KNOWN
from inference.sizing.server_settings import VERSIONS
from inference.sizing.weights import FORMATS

NUMBERS = {  # option: (its value in the help, what it is)
    "--gpus": ("N", "how many GPUs share one replica of the model (1)"),
    "--replicas": ("R", "copies of the model, between which the users are divided (1)"),
    "--batch": ("B", "users who are served at once (1)"),
    "--input-tokens": ("I", f"tokens in each prompt ({DEFAULT_TOKENS:,} with --output-tokens)"),
    "--output-tokens": ("O", f"tokens in each reply ({DEFAULT_TOKENS:,} with --input-tokens)"),
    "--context": ("T", f"tokens in each sequence (I + O, or else {DEFAULT_CONTEXT:,})"),
    "--weight-bits": ("BITS", "instead of --weights: so many bits for everything, without scales"),
    "--kv-bits": ("BITS", "bits per number in the KV cache (as published, mostly 16)"),
}
TEXTS = {
    "--gpu": ("NAME", f"{', '.join(DEVICES)} ({DEFAULT_GPU})"),
    "--measured": (
        "MS | FILE",
        "your time per token, or the result of vLLM's or SGLang's benchmark",
    ),
    "--max-token-ms": ("MS", "find the best layout within this time per output token"),
    "--max-first-token-ms": ("MS", "find the best layout within this time to first token"),
}
SIZES = {
    "parameters": "Parameters",
    "active_parameters": "Active for one token",
    "weight_bytes": "Weights in {weights}, bytes",
    "kv_bytes_per_token": "KV bytes per token, 16-bit",
    "state_bytes": "Recurrent state per sequence, bytes",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source",
        metavar="CONFIG.json | M",
        help=f"a config file, a Hugging Face name, a folder, or one of: {', '.join(KNOWN)}",
    )
    parser.add_argument(
        "--weights", type=str.lower, choices=FORMATS, help="how they are stored (as published)"
    )
    for option, (value, meaning) in (NUMBERS | TEXTS).items():
        parser.add_argument(option, metavar=value, help=meaning)
    parser.add_argument("--parallelism", choices=PARALLELISMS, help="how GPUs share it (tensor)")
    parser.add_argument("--json", action="store_true")


def run(arguments: argparse.Namespace) -> int:
    options: dict[str, Any] = {}
    for option in (*NUMBERS, *TEXTS, "--weights", "--parallelism"):
        name = option.removeprefix("--").replace("-", "_")
        if (typed := getattr(arguments, name)) is not None:
            options[name] = parse_integer(typed, option) if option in NUMBERS else typed
    found = size_report(arguments.source, **options)
    if arguments.json:
        print(json.dumps(found, indent=2))
        return 0
    print(f"{found['model_type']}, {found['layers']} layers (calculated)")
    _print_rows({x.format(**found): f"{found[key]:,}" for key, x in SIZES.items() if found[key]})
    if "fits" in found:
        _print_deployment(found)
        _print_expected(found)
    if "best_layout" in found:
        _print_layout(found["best_layout"])
    if found["notes"]:
        print("", *found["notes"], sep="\n")
    if found.get("output_tokens") or "measured" in found:
        _print_advice(found)
    return 0


def _print_deployment(found: dict[str, Any]) -> None:
    split = f" with {found['parallelism']} parallelism" * (found["gpus"] > 1)
    copies = f"{found['replicas']:,} replicas of " * (found["replicas"] > 1)
    print(
        f"\nOn {copies}{found['gpus']:,} x {found['gpu']}{split}, a batch of {found['batch']:,} at"
        f" {found['context']:,} tokens, {found['kv_bits']}-bit cache"
    )
    used, there = (found[key] / 2**30 for key in ("bytes_per_device", "device_bytes"))
    _print_rows(
        {
            f"Fits, with {ALLOWANCE:.0%} kept free": "yes" if found["fits"] else "no",
            "GiB per GPU, that allowance included": f"{used:,.1f} of {there:,.1f}",
            "Largest batch": f"{found['largest_batch']:,}",
            "Largest batch beside the weights alone": f"{found['largest_batch_beside_weights']:,}",
            "Fewest GPUs for this batch": str(found["fewest_gpus"] or "none is enough"),
            "Bytes per decode step, all GPUs": f"{found['bytes_per_step']:,}",
            "Decode step, at least": f"{found['step_seconds'] * 1000:,.3f} ms",
            "Tokens per second in total, at most": f"{found['tokens_per_second']:,.1f}",
            "Time to first token, at least": f"{found['prefill_seconds'] * 1000:,.3f} ms",
        }
    )
    print("These times are bounds, at peak bandwidth and arithmetic. No server reaches them.")


def _print_expected(found: dict[str, Any]) -> None:
    def spread(key: str) -> str:
        return "{} to {}".format(*map(_ms, found[f"expected_{key}_range"]))

    made = f"and {found['output_tokens']:,} out" if found["output_tokens"] else "and no new prompts"
    print(f"\nExpected of a real server, with {found['input_tokens']:,} tokens in {made}")
    _print_rows({name: _ms(seconds) for name, seconds in found["expected_token_parts"].items()})
    _print_rows(
        {
            "Time per output token": _ms(found["expected_token_seconds"]),
            "  for eight in ten servers": spread("token"),
            "Time to first token": _ms(found["expected_first_token_seconds"]),
            "  for eight in ten servers ": spread("first_token"),
            "Tokens per second in total": f"{found['expected_tokens_per_second']:,.1f}",
        }
    )


def _print_layout(best: dict[str, Any] | None) -> None:
    if best is None:
        print("\nNo layout of these GPUs can serve a user within the limits.")
        return
    print("\nThe layout with the most throughput within the limits")
    _print_rows(
        {
            "Replicas x GPUs": f"{best['replicas']:,} x {best['gpus']:,}",
            f"Users, limited by {best['limit']}": f"{best['users']:,}",
            "Time per output token": _ms(best["token_seconds"]),
            "Time to first token": _ms(best["first_token_seconds"]),
            "Tokens per second in total": f"{best['tokens_per_second']:,.1f}",
        }
    )


def _print_advice(found: dict[str, Any]) -> None:
    if mine := found.get("measured"):
        gap = mine["unexplained_seconds"]
        rest = f", with {_ms(gap)} unexplained" * (gap > 0)
        print(f"\nYour {_ms(mine['seconds'])} is {mine['words']}{rest}. Likely causes:")
        print(*(f"  {x['cause']}\n      {x['test']}" for x in mine["causes"]), sep="\n")
    print(f"\nRemedies, with their gain {'on your time' if mine else 'expected'} ({VERSIONS})")
    for x in found["remedies"]:
        default = "; on by default" * x["on_by_default"]
        print(f"  {x['gain']:.2f}x {x['title']} ({x['assumes']}{default})")
        print(f"      vLLM: {x['vllm']}\n      SGLang: {x['sglang']}\n      Risk: {x['risk']}")
    print("\nTo measure this workload:", *found["benchmark_commands"].values(), sep="\n  ")


def _ms(seconds: float) -> str:
    return f"{1000 * seconds:,.2f} ms"


def _print_rows(rows: dict[str, str]) -> None:
    print("\n".join(f"  {label:<40}{value:>24}" for label, value in rows.items()))
