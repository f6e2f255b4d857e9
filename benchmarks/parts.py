"""Whether timing a model's parts with random weights predicts its real step, checked on SmolLM2.

python -m benchmarks.parts [--device cuda]
"""

import statistics
import sys

import numpy as np
import torch

from benchmarks.common import machine, parser_with_device, seconds_of
from inference import Edits, Run, Workbench
from inference.analyses.cost import size_of_model
from inference.analyses.parts import measurable, measure_parts
from inference.analyses.stopwatch import Stopwatch
from inference.decoding.decoder import Decoder

CONTEXTS = (128, 1024)
STEPS = 16
TOLERANCE = 0.25


def real_steps(decoder):
    return [seconds_of(decoder.next_logits, (*decoder.trace.ids, 5)) for _ in range(STEPS)]


def compare(walk, context):
    """Real steps are timed before and after the parts, so that a drift costs both alike."""
    decoder = Decoder.fresh(walk.model, Edits())
    decoder.prefill(list(range(context - STEPS)))
    before = real_steps(decoder)
    size = size_of_model(walk, "SmolLM2-135M")
    found = measure_parts(walk, Stopwatch(walk), size, measurable(1, context, is_prefill=False))
    step, parts = statistics.median(before + real_steps(decoder)), np.median(found.seconds, axis=1)
    print(f"A decode step at {context:,} tokens{'predicted':>19}{'measured':>12}")
    for predicted, seconds in zip(found.predicted, parts, strict=True):
        print(f"  {predicted.name:<34}{predicted.seconds * 1000:8.1f} ms{seconds * 1000:9.1f} ms")
    print(f"  {'their sum':<45}{parts.sum() * 1000:9.1f} ms")
    print(f"  {'the real model':<45}{step * 1000:9.1f} ms   sum ÷ real: {parts.sum() / step:.2f}")
    return abs(parts.sum() / step - 1) <= TOLERANCE


def main():
    device = parser_with_device(__doc__).parse_args().device
    print(f"{machine(device)}, {torch.get_num_threads()} threads")
    walk = Workbench(device).open(Run())
    with torch.inference_mode():
        agree = [compare(walk, context) for context in CONTEXTS]
    print(
        f"The sums are {'' if all(agree) else 'NOT all '}within {TOLERANCE:.0%} of the real step."
    )
    return 0 if all(agree) else 1


if __name__ == "__main__":
    sys.exit(main())
