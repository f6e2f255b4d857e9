"""Sizes from configs, against published totals and against real tensors."""

import json

import pytest
import torch
import transformers

from inference import InputError
from inference.sizing.count import count
from inference.sizing.known import KNOWN

pytestmark = pytest.mark.slow

LLAMA = KNOWN["Llama-3.1-8B"]


@pytest.mark.parametrize(
    ("name", "parameters", "active_billions", "kv_bytes", "window"),
    [
        ("SmolLM2-135M", 134_515_008, None, 23_040, 8192),
        ("Qwen3-0.6B", 596_049_920, None, 114_688, 40_960),
        ("Llama-3.1-8B", 8_030_261_248, None, 131_072, 131_072),
        ("Llama-3.1-70B", 70_553_706_496, None, 327_680, 131_072),
        ("Qwen3-235B-A22B", 235_093_634_560, 22.19, 192_512, 40_960),
        ("Qwen3.5-27B", 26_895_998_464, None, 65_536, 262_144),
        ("DeepSeek-V3", 671_026_404_352, 37.55, 70_272, 163_840),
    ],
)
def test_published_totals(name, parameters, active_billions, kv_bytes, window):
    size = count(json.dumps(KNOWN[name]))
    assert (size.parameters, size.kv_bytes_per_token, size.window) == (parameters, kv_bytes, window)
    if active_billions:
        assert round(size.active_parameters / 1e9, 2) == active_billions
    else:
        assert size.active_parameters == parameters


def test_a_nested_or_flat_text_config_counts_the_text_model_only():
    text = KNOWN["Qwen3.5-27B"]
    unnamed = {key: value for key, value in text.items() if key != "model_type"}
    for fields in ({"text_config": text, "vision_config": {}}, {"text_config": unnamed}, unnamed):
        size = count(json.dumps({"model_type": "qwen3_5", **fields}))
        assert (size.parameters, size.state_bytes) == (26_895_998_464, 144 * 2**20)
        assert size.sequence_bytes(1000, 16) == 144 * 2**20 + 1000 * 65_536


CORE = {
    "num_hidden_layers": 4,
    "hidden_size": 48,
    "num_attention_heads": 6,
    "vocab_size": 99,
    "pad_token_id": 0,
}
GROUPED = {"num_key_value_heads": 2, "intermediate_size": 20}


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("gpt2", {}),
        ("gpt_neox", {"intermediate_size": 20}),
        ("gpt_bigcode", {"multi_query": True}),
        ("falcon", {"multi_query": True}),
        ("phi3", GROUPED),
        ("qwen3", GROUPED | {"head_dim": 20}),
        ("olmoe", GROUPED | {"num_experts": 5, "num_experts_per_tok": 2}),
        ("gemma3_text", GROUPED | {"head_dim": 16}),
    ],
)
def test_unlisted_models_match_their_real_tensors(kind, options):
    config = transformers.AutoConfig.for_model(kind, **CORE, **options)
    model = transformers.AutoModelForCausalLM.from_config(config)
    cache = model(torch.arange(7)[None], use_cache=True).past_key_values
    size = count(config.to_json_string(use_diff=False))
    assert size.parameters == model.num_parameters()
    assert size.sequence_bytes(7, 32) == sum(x.keys.nbytes + x.values.nbytes for x in cache.layers)


def test_sliding_layers_stop_growing():
    kinds = ["sliding_attention"] * 3 + ["full_attention"]
    fields = CORE | GROUPED | {"head_dim": 8, "sliding_window": 10, "layer_types": kinds}
    size = count(json.dumps({"model_type": "gemma3_text", **fields}))
    assert size.sequence_bytes(100, 16) == (3 * 10 + 100) * 2 * 2 * 8 * 2


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ("nonsense", "not JSON"),
        ([], "no model_type"),
        (LLAMA | {"model_type": "unheard_of"}, "unknown"),
        (LLAMA | {"num_hidden_layers": 10**6}, "1,000,000; the limit"),
        (LLAMA | {"num_labels": 10**12}, "the limit"),
        (KNOWN["DeepSeek-V3"] | {"n_routed_experts": 10**9}, "the limit"),
        (LLAMA | {"hidden_size": "big"}, "whole number"),
        (LLAMA | {"num_attention_heads": 0}, "above 0"),
        (LLAMA | {"intermediate_size": -4}, "No model can be built"),
        (CORE | {"model_type": "t5"}, "not a decoder-only"),
        (CORE | {"model_type": "bert"}, "not a decoder-only"),
        *(
            ({key: value for key, value in LLAMA.items() if key != name}, f"does not give.*{name}")
            for name in ("num_hidden_layers", "hidden_size", "num_attention_heads", "vocab_size")
        ),
    ],
)
def test_bad_configs_name_their_fault(config, cause):
    with pytest.raises(InputError, match=cause):
        count(config if isinstance(config, str) else json.dumps(config))
