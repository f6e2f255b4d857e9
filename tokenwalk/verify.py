"""Check our logits and attention against transformers' own forward pass."""

import argparse

from inference import DEFAULT_MODEL, Run, Workbench
from tokenwalk import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", default=DEFAULT_MODEL, metavar="M", help=options.MODEL_HELP)
    options.add_device(parser)


def run(arguments: argparse.Namespace) -> int:
    from inference.verify import verify

    walk = Workbench(arguments.device).open(Run(model=arguments.model))
    checks = verify(walk)
    print(f"{walk.info.name} on {walk.info.device.upper()}: largest difference from transformers")
    for check in checks:
        verdict = "ok" if check.passed else "FAILED"
        print(f"  {check.name:<26}{check.difference:.1e}  (limit {check.tolerance:.0e})  {verdict}")
    return 0 if all(check.passed for check in checks) else 1
