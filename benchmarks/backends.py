"""What each fast path earns: the same work with that one path taken out, in turns with all in.

python -m benchmarks.backends
"""

from dataclasses import replace
from functools import partial

import torch
from inference.backends.batching import feed_together

from benchmarks.common import in_turns, machine, seconds_of
from benchmarks.core import a_trace, one_more
from inference import Edits, Run, Workbench
from inference.backends import batched_attention
from inference.backends.chunked_delta import chunked_delta_rule
from inference.backends.packed_matrices import OneDnnLinear
from inference.backends.partial_sort import fast_draw
from inference.decoding.generation import draw
from inference.model.attention import Attention
from inference.model.delta import delta_rule, unit
from inference.model.linear import Linear
from inference.session.trace_store import TraceStore
from ui.state.presets import GPT2

TEXTS = 30


def compare(title, fast, without, repeats=9):
    print(title)
    in_turns({"with the path": fast, "without": without}, repeats)


def decoding(model):
    known = TraceStore(0).trace(model, Edits(), tuple(range(20)))
    return lambda: seconds_of(lambda: [one_more(known) for _ in range(8)]) / 8


def with_plain_matrices(fast, plain):
    blocks = (
        replace(ours, attention=type(ours.attention)(**vars(theirs.attention)), ffn=theirs.ffn)
        for ours, theirs in zip(fast.blocks, plain.blocks, strict=True)
    )
    return replace(plain, blocks=tuple(blocks))


def matrices():
    for name, path in ((Run.model, "16-bit matrices"), (GPT2, "Reordered matrices")):
        fast, plain = (Workbench("cpu", backend=x).loaded(name).model for x in ("fast", "plain"))
        without = with_plain_matrices(fast, plain)
        compare(f"{path}: a decode step of {name}", decoding(fast), decoding(without))
    weights, x = torch.randn(256, 512, 1024), torch.randn(8, 1024)  # as large as Granite's experts
    each = ([kind(weight) for weight in weights] for kind in (OneDnnLinear, Linear))
    works = (partial(seconds_of, lambda all=all: [one(x) for one in all]) for all in each)
    compare("oneDNN: 8 tokens through each of 256 experts' matrices", *works)


def attention(model):
    blocks = tuple(replace(x, attention=Attention(**vars(x.attention))) for x in model.blocks)
    models, ids = (model, replace(model, blocks=blocks)), tuple(range(1024))
    compare("Fused attention: 1,024 tokens", *(partial(a_trace, x, ids, {}) for x in models), 3)
    q, k, v = unit(torch.randn(3, 16, 256, 128))  # the sizes of Qwen3.5-0.8B
    inputs = (q, k, v, *(0.9 + torch.rand(2, 16, 256) / 10), torch.zeros(16, 128, 128))
    rules = (partial(seconds_of, rule, *inputs) for rule in (chunked_delta_rule, delta_rule))
    compare("Linear attention in chunks: one layer's rule on 256 tokens", *rules)


def a_class(walk):
    def stepping(shared=True, lanes=True, drawer=fast_draw):
        texts, seats = [walk.trace.first(5) for _ in range(TEXTS)], batched_attention.Lanes()
        if not lanes:
            seats.seat = lambda _: []

        def step():
            feeds = [(text, [5]) for text in texts]
            for together in [feeds] if shared else ([feed] for feed in feeds):
                feed_together(together, seats)
            for _ in texts:
                drawer(walk, logits)

        return partial(seconds_of, step)

    logits = walk.next_logits(walk.ids)
    compare(f"A shared pass: a step of {TEXTS} texts", stepping(), stepping(shared=False), 5)
    compare("Their attention in one call", stepping(), stepping(lanes=False), 15)
    compare("Their draws without a full sort", stepping(), stepping(drawer=draw), 15)


def main():
    print(f"{machine()}, {torch.get_num_threads()} threads")
    walk = Workbench("cpu").open(Run())
    with torch.inference_mode():
        matrices()
        attention(walk.model)
        a_class(walk)


if __name__ == "__main__":
    main()
