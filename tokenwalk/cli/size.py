"""Count a model's parameters and KV bytes from its config, and what serving it takes."""

import argparse
import json
from typing import Any

from inference.analyses.cost import DEFAULT_CONTEXT, DEFAULT_GPU, size_report
from inference.base.reading import parse_integer
from inference.sizing.deployment import ALLOWANCE, PARALLELISMS
from inference.sizing.devices import DEVICES
from inference.sizing.known import KNOWN

NUMBERS = {  # option: (its value in the help, what it is)
    "--gpus": ("N", "how many GPUs share the model (1)"),
    "--batch": ("B", "sequences that are served at once (1)"),
    "--context": ("T", f"tokens in each sequence ({DEFAULT_CONTEXT:,})"),
    "--weight-bits": ("BITS", "bits per weight (16)"),
    "--kv-bits": ("BITS", "bits per number in the KV cache (16)"),
}
SIZES = {
    "parameters": "Parameters",
    "active_parameters": "Active for one token",
    "kv_bytes_per_token": "KV bytes per token, 16-bit",
    "state_bytes": "Recurrent state per sequence, bytes",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source",
        metavar="CONFIG.json | M",
        help=f"a config file, a Hugging Face name, a folder, or one of: {', '.join(KNOWN)}",
    )
    parser.add_argument("--gpu", metavar="NAME", help=f"{', '.join(DEVICES)} ({DEFAULT_GPU})")
    for option, (value, meaning) in NUMBERS.items():
        parser.add_argument(option, metavar=value, help=meaning)
    parser.add_argument("--parallelism", choices=PARALLELISMS, help="how GPUs share it (tensor)")
    parser.add_argument("--json", action="store_true")


def run(arguments: argparse.Namespace) -> int:
    numbers: dict[str, Any] = {}
    for option in NUMBERS:
        name = option.removeprefix("--").replace("-", "_")
        if (typed := getattr(arguments, name)) is not None:
            numbers[name] = parse_integer(typed, option)
    found = size_report(
        arguments.source, arguments.gpu, parallelism=arguments.parallelism, **numbers
    )
    if arguments.json:
        print(json.dumps(found, indent=2))
        return 0
    print(f"{found['model_type']}, {found['layers']} layers (calculated)")
    _print_rows({label: f"{found[key]:,}" for key, label in SIZES.items() if found[key]})
    if "fits" in found:
        _print_deployment(found)
    for note in found["notes"]:
        print(note)
    return 0


def _print_deployment(found: dict[str, Any]) -> None:
    split = f" with {found['parallelism']} parallelism" * (found["gpus"] > 1)
    print(
        f"On {found['gpus']:,} x {found['gpu']}{split}, a batch of {found['batch']:,} at"
        f" {found['context']:,} tokens, {found['weight_bits']}-bit weights,"
        f" {found['kv_bits']}-bit cache"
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
    print(
        "These times are bounds. They assume peak bandwidth and arithmetic, and leave out"
        " activations,\nstarting each kernel, the interconnect's latency, sampling and scheduling."
    )


def _print_rows(rows: dict[str, str]) -> None:
    print("\n".join(f"  {label:<40}{value:>18}" for label, value in rows.items()))
