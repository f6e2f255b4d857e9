"""One focus on the real models, and what transformers computes there."""

from functools import cache

import pytest
import torch

from tests.support import BARKING, GPT2, HEAD, LAYER, SMOL, TOKEN, mostly_large


@pytest.fixture(params=mostly_large([SMOL, GPT2], SMOL), ids=["smollm2", "gpt2"])
def model(request, bench):
    """Without --large, GPT-2 is left to the tests of the core and to the sweep of all pages."""
    return request.param


@pytest.fixture
def page(screens, model):
    focus = {"model": model, "prompt": BARKING, "layer": LAYER, "head": HEAD, "token": TOKEN}
    return lambda path, **more: screens(path, **(focus | more))


@pytest.fixture
def ids(open_run, model):
    return open_run(model, BARKING).ids


@pytest.fixture
def wanted(expected, model, ids):
    return expected(model, ids)


@pytest.fixture
def inside(reference, model, ids):
    return _inside(reference, model, ids)


@cache
def _inside(reference, model, ids):
    """What transformers' own modules took and gave in one layer: [token, width]."""
    theirs, seen = reference(model), {}
    if model == GPT2:
        layer = theirs.transformer.h[LAYER]
        modules = {"norm": layer.ln_1, "attn": layer.attn.c_proj, "ffn": layer.mlp.c_proj}
        modules["qkv"] = layer.attn.c_attn
    else:
        layer = theirs.model.layers[LAYER]
        attention = layer.self_attn
        modules = {
            "norm": layer.input_layernorm,
            "attn": attention.o_proj,
            "ffn": layer.mlp.down_proj,
        }
        modules |= {"q": attention.q_proj, "k": attention.k_proj, "v": attention.v_proj}
    hooks = [
        module.register_forward_hook(
            lambda _, taken, given, name=name: seen.update(
                {f"{name} in": taken[0][0], name: given[0]}
            )
        )
        for name, module in modules.items()
    ]
    seen["cache"] = theirs(torch.tensor([ids])).past_key_values.layers[LAYER]
    for hook in hooks:
        hook.remove()
    if model == GPT2:
        seen["q"], seen["k"], seen["v"] = seen["qkv"].chunk(3, dim=-1)
    seen["kv head"] = HEAD if model == GPT2 else 1  # SmolLM2's query head 5 reads KV head 1
    return seen
