"""The core beside `transformers`: decoding and tracing; and the peak memory of two commands."""

import statistics
import subprocess
import sys

import psutil
import torch
import transformers

from benchmarks.common import PeakMemory, machine, seconds_of, spread
from inference import DEFAULT_MODEL, Edits, Run, Sampling, Workbench
from inference.decoding.generation import generate
from inference.traces import TraceStore
from ui.presets import GRANITE

TOKENS = 32


def compare(name, ours, theirs, repeats, each=1):
    """Take turns, so that a noisy moment costs both alike. The first turn only warms up."""
    turns = [(seconds_of(ours) / each, seconds_of(theirs) / each) for _ in range(repeats + 1)][1:]
    a, b = zip(*turns, strict=True)
    ratio = statistics.median(b) / statistics.median(a)
    print(
        f"{name}\n  Tokenwalk    {spread(a)}\n  transformers {spread(b)}\n  {ratio:.2f} × as fast"
    )


def main():
    print(machine())
    run = Run(sampling=Sampling(temperature=0), max_new_tokens=TOKENS)
    walk = Workbench("cpu").open(run)
    peer = transformers.AutoModelForCausalLM.from_pretrained(DEFAULT_MODEL, dtype=torch.float32)

    def ours():
        walk.bench.traces = TraceStore(10**9)
        assert len(list(generate(walk, walk.next_logits))) == TOKENS

    def theirs():
        ids = torch.tensor([walk.ids])
        peer.generate(ids, do_sample=False, min_new_tokens=TOKENS, max_new_tokens=TOKENS)

    compare("A generated token, ours with recording on", ours, theirs, 5, TOKENS)
    for length in (20, 200, 2000):
        ids, traces = tuple(range(100, 100 + length)), []

        def trace(ids=ids, traces=traces):
            traces[:] = [TraceStore(0).trace(walk.model, Edits(), ids)]
            traces[0].logits()

        def forward(ids=ids):
            with torch.inference_mode():
                peer(torch.tensor([ids]), logits_to_keep=1)

        compare(
            f"A trace of {length} tokens, against a pass that records nothing", trace, forward, 3
        )
        print(f"  the trace holds {traces[0].nbytes / 1e6:.1f} MB")

    for words in (["size", "DeepSeek-V3"], ["trace", "Hello", "--model", GRANITE]):
        command = [sys.executable, "-m", "tokenwalk", *words]
        process = psutil.Popen(command, stdout=subprocess.DEVNULL)
        with PeakMemory(lambda process=process: [process]) as memory:
            seconds = seconds_of(process.wait)
        print(f"tokenwalk {' '.join(words)}: {seconds:.1f} s, peak {memory}")


if __name__ == "__main__":
    main()
