"""What each fast path earns: the same work with that one path taken out, in turns with all in.

python -m benchmarks.backends
"""

from dataclasses import fields, replace
from functools import partial
from unittest.mock import patch

import torch

from benchmarks.common import in_turns, machine, seconds_of
from benchmarks.core import a_trace, one_more
from inference import Edits, Run, Workbench
from inference.backends import batcher, fast_model
from inference.backends.chunked_delta import chunked_delta_rule
from inference.backends.packed_matrices import OneDnnLinear
from inference.backends.partial_sort import fast_draw
from inference.backends.readable import readable
from inference.decoding.generation import draw
from inference.model.attention import Attention
from inference.model.delta import delta_rule, unit
from inference.model.linear import Linear
from inference.model.trace import feed_together
from inference.session.trace_store import TraceStore
from ui.state.presets import GPT2

TEXTS = 30


def compare(title, fast, without, repeats=9):
    print(title)
    in_turns({"with the path": fast, "without": without}, repeats)


def decoding(model):
    known = TraceStore(0).trace(model, Edits(), tuple(range(20)))
    return lambda: seconds_of(lambda: [one_more(known) for _ in range(8)]) / 8


def matrices():
    for name in (Run.model, GPT2):
        fast = Workbench("cpu").loaded(name).model
        with patch("inference.backends.packed_matrices._works", return_value=False):
            without = fast_model.packed(*fast_model.take_apart(readable(fast)))
        compare(f"Packed matrices: a decode step of {name}", decoding(fast), decoding(without))
        passes = (partial(a_trace, x, tuple(range(TEXTS)), {}) for x in (fast, without))
        compare(f"Packed matrices: a pass over {TEXTS} tokens", *passes)
        compare(
            f"All fast parts: a decode step of {name}", decoding(fast), decoding(readable(fast))
        )
    weights, x = torch.randn(256, 512, 1024), torch.randn(8, 1024)  # as large as Granite's experts
    each = ([kind(weight) for weight in weights] for kind in (OneDnnLinear, Linear))
    works = (partial(seconds_of, lambda all=all: [one(x) for one in all]) for all in each)
    compare("oneDNN: 8 tokens through each of 256 experts' matrices", *works)


def attention(model):
    names = [field.name for field in fields(Attention) if field.init]
    plain = (
        Attention(**{name: getattr(x.attention, name) for name in names}) for x in model.blocks
    )
    blocks = tuple(replace(x, attention=one) for x, one in zip(model.blocks, plain, strict=True))
    models, ids = (model, replace(model, blocks=blocks)), tuple(range(1024))
    compare("Fused attention: 1,024 tokens", *(partial(a_trace, x, ids, {}) for x in models), 3)
    q, k, v = unit(torch.randn(3, 16, 256, 128))  # the sizes of Qwen3.5-0.8B
    inputs = (q, k, v, *(0.9 + torch.rand(2, 16, 256) / 10), torch.zeros(16, 128, 128))
    rules = (partial(seconds_of, rule, *inputs) for rule in (chunked_delta_rule, delta_rule))
    compare("Linear attention in chunks: one layer's rule on 256 tokens", *rules)


def a_class(walk):
    def stepping(shared=True, longest_in_slot=batcher.LONGEST, drawer=fast_draw):
        texts = [walk.trace.first(5) for _ in range(TEXTS)]

        def step():
            feeds = [(text, [5]) for text in texts]
            with patch.object(batcher, "LONGEST", longest_in_slot):
                for together in [feeds] if shared else ([feed] for feed in feeds):
                    feed_together(together)
            for _ in texts:
                drawer(walk, logits)

        return partial(seconds_of, step)

    logits = walk.next_logits(walk.ids)
    compare(f"A shared pass: a step of {TEXTS} texts", stepping(), stepping(shared=False), 5)
    compare("Their attention in one call", stepping(), stepping(longest_in_slot=0), 15)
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
