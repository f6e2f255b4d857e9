"""Decoding on random weights of three published shapes, beside `transformers`. Nothing is fetched.

python -m benchmarks.gpu --device cuda [--no-compile] [NAME ...]
"""

import tempfile
from functools import partial

import torch
import transformers

from benchmarks.common import in_turns, machine, parser_with_device, seconds_of
from benchmarks.core import TOKENS, a_token_of_ours, a_token_of_theirs, kernels_of, one_more
from inference import Edits, Run, Sampling, Workbench
from inference.session.trace_store import TraceStore
from inference.sizing.known import KNOWN
from inference.sizing.loaded import pass_work
from tests.tiny_models import own_tokenizer

SHAPES = {"SmolLM2-135M": "float32", "Qwen3.5-0.8B": "bfloat16", "Llama-3.1-8B": "bfloat16"}


def random_model(name, device):
    config = transformers.AutoConfig.for_model(**KNOWN[name]).get_text_config()
    torch.manual_seed(0)
    with torch.device(device):
        dtype = getattr(torch, SHAPES[name])
        return transformers.AutoModelForCausalLM.from_config(config, dtype=dtype).eval()


def a_step(walk):
    """The pass alone: without the prompt's pass and the sampler."""
    trace = TraceStore(0).trace(walk.model, Edits(), walk.ids)
    return seconds_of(lambda: [one_more(trace) for _ in range(TOKENS)]) / TOKENS


def measure(name, device, with_compiled, folder):
    peer = random_model(name, device)
    peer.save_pretrained(folder)
    own_tokenizer().save_pretrained(folder)
    run = Run(folder, sampling=Sampling(temperature=0), max_new_tokens=TOKENS)
    walk = Workbench(device, dtype=SHAPES[name]).open(run)
    read = pass_work(walk.info, (1, len(walk.ids) + TOKENS // 2)).bytes
    as_many = torch.ones(int(read) // 4, device=device)
    contestants = {
        "Tokenwalk, recording": partial(a_token_of_ours, walk),
        "its decode step alone": partial(a_step, walk),
        "transformers generate": partial(a_token_of_theirs, peer, walk.ids),
        "reading a step's bytes once": partial(seconds_of, as_many.sum),
    }
    if with_compiled:
        # On CUDA, `generate` compiles the decode step by itself once its cache is static.
        static = partial(a_token_of_theirs, peer, walk.ids, cache_implementation="static")
        contestants["static cache, compiled"] = static
    print(f"A generated token, {name}'s shape in {SHAPES[name]}")
    in_turns(contestants, 7)
    if device == "cuda":
        trace = TraceStore(0).trace(walk.model, Edits(), walk.ids)
        print(f"  {walk.model.fault or 'As a CUDA graph:'} {kernels_of(partial(one_more, trace))}")


def main():
    parser = parser_with_device(__doc__)
    parser.add_argument("names", nargs="*", default=list(SHAPES))
    parser.add_argument("--no-compile", action="store_true", help="compiling takes minutes")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - SHAPES.keys():
        parser.error(f"{min(unknown)} is none of {', '.join(SHAPES)}")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    print(machine(arguments.device))
    for name in arguments.names:
        with tempfile.TemporaryDirectory() as folder:
            measure(name, arguments.device, not arguments.no_compile, folder)


if __name__ == "__main__":
    main()
