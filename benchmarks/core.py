"""One visitor's work beside the peers: decoding, tracing, growth, and two commands' memory.

python -m benchmarks.core [--device cuda] [decode] [trace] [profile] [growth] [commands]
"""

import statistics
import subprocess
import sys
from functools import partial

import psutil
import torch
import transformers

from benchmarks import peers
from benchmarks.common import PeakMemory, in_turns, machine, parser_with_device, seconds_of
from inference import DEFAULT_MODEL, Edits, Run, Sampling, Workbench
from inference.analyses.generation import next_draws
from inference.analyses.timing import pass_cost
from inference.backends.packed_matrices import packed_linear
from inference.session.trace_store import TraceStore
from ui.state.presets import GPT2, GRANITE

TOKENS = 32


def reference(device, name=DEFAULT_MODEL):
    return transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).to(device)


def a_token_of_theirs(model, ids, **options):
    options |= {"min_new_tokens": TOKENS, "max_new_tokens": TOKENS, "do_sample": False}
    tokens = torch.tensor([ids], device=model.device)
    return seconds_of(partial(model.generate, tokens, **options)) / TOKENS


def a_token_of_ours(walk):
    """With the trace recorded, and the sampler. As theirs, it includes the prompt's pass."""
    walk.bench.traces, steps = TraceStore(10**9), []
    seconds = seconds_of(lambda: steps.extend(next_draws(walk, TOKENS)))
    assert len(steps) == TOKENS
    return seconds / TOKENS


def decode(bench):
    for name in (DEFAULT_MODEL, GPT2):
        walk = bench.open(Run(name, sampling=Sampling(temperature=0), max_new_tokens=TOKENS))
        weights = torch.ones(walk.info.parameters, device=bench.device)
        peer = reference(bench.device, name)
        contestants = {
            "Tokenwalk, recording": partial(a_token_of_ours, walk),
            "transformers generate": partial(a_token_of_theirs, peer, walk.ids),
            "reading float32 weights once": partial(seconds_of, weights.sum),
        }
        threads, folder = torch.get_num_threads(), bench.files(name).weights()
        has_llama = name == DEFAULT_MODEL and bench.device == "cpu"  # we install its CPU build
        if has_llama and (llama := peers.llama_cpp(folder, threads, TOKENS)):
            contestants["llama.cpp f32"] = llama
        print(f"A generated token, {name}")
        in_turns(contestants, 9)


def a_trace(model, ids, sizes):
    def work():
        trace = TraceStore(0).trace(model, Edits(), ids)
        trace.logits()
        sizes["ours"] = trace.nbytes

    return seconds_of(work)


def at_full_speed(flops, device):
    """Scaled from large square products, which keep the arithmetic units busiest."""
    side = 1536 if device == "cpu" else 4096
    square = torch.randn(side, side, device=device)
    product = packed_linear(square, None)
    seconds = statistics.median(seconds_of(product, square) for _ in range(3))
    return seconds * flops / (2 * side**3)


def trace(bench):
    walk = bench.open(Run())
    model, sizes = walk.model, {}
    lens = peers.TransformerLens(DEFAULT_MODEL, torch.get_num_threads(), bench.device)
    for length, repeats in ((128, 45), (1024, 9)):
        ids = tuple(range(100, 100 + length))

        def theirs(ids=ids):
            seconds, sizes["theirs"] = lens.run_with_cache(ids)
            return seconds

        print(f"A trace of {length} tokens")
        ours = partial(a_trace, model, ids, sizes)
        floor = partial(at_full_speed, pass_cost(walk, length, length).flops, bench.device)
        in_turns(
            {
                "Tokenwalk": ours,
                "TransformerLens run_with_cache": theirs,
                "its FLOP at this machine's peak": floor,
            },
            repeats,
        )
        print(f"  recorded: {sizes['ours'] / 1e6:.1f} MB against {sizes['theirs'] / 1e6:.0f} MB")
    lens.close()


def profile(bench):
    """Where the time goes, by torch's own clock on each operation. It sees only one thread."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    model, kinds = bench.open(Run()).model, {"matrix products": "linear", "attention": "attention"}
    known = TraceStore(0).trace(model, Edits(), tuple(range(20)))
    works = {"a decode step": partial(one_more, known)}
    for length in (128, 1024):
        works[f"a trace of {length}"] = partial(a_trace, model, tuple(range(length)), {})
    for name, work in works.items():
        work()
        if bench.device != "cpu":
            print(f"In {name}:", kernels_of(work))
            continue
        with torch.profiler.profile() as found:
            whole = sum(seconds_of(work) for _ in range(5))
        events = found.key_averages()
        shares = {
            kind: sum(x.self_cpu_time_total for x in events if word in x.key) / 1e6 / whole
            for kind, word in kinds.items()
        }
        shares["all else"] = 1 - sum(shares.values())
        print(f"In {name}:", ", ".join(f"{kind} {share:.0%}" for kind, share in shares.items()))
    torch.set_num_threads(threads)


def kernels_of(work):
    """A GPU waits for the host whenever starting a kernel takes longer than running it."""
    whole = statistics.median(seconds_of(work) for _ in range(9))
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as found:
        seconds_of(work)
    kernels = [x for x in found.events() if x.device_type == torch.autograd.DeviceType.CUDA]
    busy = sum(x.device_time for x in kernels) / 1e6
    return (
        f"{len(kernels)} kernels keep the GPU busy for {busy / whole:.0%} of {whole * 1e3:.1f} ms"
    )


@torch.inference_mode()
def growth(bench):
    model, peer, sizes = bench.open(Run()).model, reference(bench.device), {}
    for length in (20, 200, 2000):
        ids = tuple(range(100, 100 + length))
        forward = partial(peer, torch.tensor([ids], device=bench.device), logits_to_keep=1)
        print(f"A pass over {length} tokens")
        in_turns(
            {
                "Tokenwalk, recording": partial(a_trace, model, ids, sizes),
                "transformers, not recording": partial(seconds_of, forward),
            },
            3,
        )
        print(f"  the trace holds {sizes['ours'] / 1e6:.1f} MB\nOne more token after them")
        ours, cache = TraceStore(0).trace(model, Edits(), ids), forward().past_key_values
        in_turns(
            {
                "Tokenwalk, recording": partial(seconds_of, one_more, ours),
                "transformers, not recording": partial(
                    seconds_of, partial(peer, torch.tensor([[5]], device=bench.device), cache=cache)
                ),
            },
            9,
        )


def one_more(trace):
    trace.feed([5])
    trace.logits()


def commands(bench):
    hello = ["trace", "Hello", "--model", GRANITE, "--device", bench.device]
    for words in (["size", "DeepSeek-V3"], hello):
        command = [sys.executable, "-m", "tokenwalk", *words]
        process = psutil.Popen(command, stdout=subprocess.DEVNULL)
        with PeakMemory(lambda process=process: [process]) as memory:
            seconds = seconds_of(process.wait)
        print(f"tokenwalk {' '.join(words)}: {seconds:.1f} s, peak {memory}")


def main():
    parts = {part.__name__: part for part in (decode, trace, profile, growth, commands)}
    parser = parser_with_device(__doc__)
    parser.add_argument("parts", nargs="*", default=parts)
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - parts.keys():
        parser.error(f"there is no part called {min(unknown)}")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    print(f"{machine(arguments.device)}, {torch.get_num_threads()} threads")
    for name in arguments.parts:
        parts[name](Workbench(arguments.device))


if __name__ == "__main__":
    main()
