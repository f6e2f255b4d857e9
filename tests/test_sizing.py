"""Sizes from configs, against published totals and against real tensors."""

import json

import pytest
import torch
import transformers

from inference import InputError
from inference.loading.config import text_config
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
        ("Qwen3.5-0.8B", 752_393_024, None, 12_288, 262_144),
        ("Qwen3.5-27B", 26_895_998_464, None, 65_536, 262_144),
        ("DeepSeek-V3", 671_026_404_352, 37.55, 70_272, 163_840),
    ],
)
def test_published_totals(name, parameters, active_billions, kv_bytes, window):
    size = count(json.dumps(KNOWN[name]))
    assert (size.parameters, size.kv_bytes_per_token, size.window) == (parameters, kv_bytes, window)
    assert all("predict further tokens" in note for note in size.notes)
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


def test_gemma_3_takes_the_defaults_of_transformers_and_names_them():
    text = {"num_hidden_layers": 34, "hidden_size": 2560, "intermediate_size": 10240}
    config = {"model_type": "gemma3", "text_config": text, "vision_config": {"patch_size": 14}}
    size = count(json.dumps(config))
    assert (size.parameters, size.kv_bytes_per_token) == (3_880_263_168, 139_264)
    left_out, defaults = size.notes
    assert left_out == "Left out: the vision encoder."
    assert (
        "num_attention_heads 8, num_key_value_heads 4, head_dim 256, vocab_size 262208" in defaults
    )
    assert "hidden_size" not in defaults


@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize("nested", [False, True], ids=["flat", "nested"])
def test_qwen_vl_has_its_head_outside_its_text_model(nested, tied):
    text = {
        key: LLAMA[key] for key in ("hidden_size", "num_attention_heads", "num_key_value_heads")
    }
    text |= {"num_hidden_layers": 36, "intermediate_size": 12288, "vocab_size": 151936}
    outer = {"model_type": "qwen3_vl", "tie_word_embeddings": tied, "vision_config": {}}
    size = count(json.dumps(outer | ({"text_config": text} if nested else text)))
    assert size.parameters == 8_190_735_360 - tied * 151936 * 4096
    assert size.kv_bytes_per_token == 147_456
    assert "Left out: the vision encoder." in size.notes


def test_a_flat_qwen2_5_vl_equals_qwen2_5():
    text = {"num_hidden_layers": 28, "hidden_size": 3584, "intermediate_size": 18944}
    text |= {"num_attention_heads": 28, "num_key_value_heads": 4, "vocab_size": 152064}
    rope = {"rope_scaling": {"type": "mrope", "mrope_section": [16, 24, 24]}}
    size = count(json.dumps({"model_type": "qwen2_5_vl", **text, **rope}))
    assert size.parameters == count(json.dumps({"model_type": "qwen2", **text})).parameters


def test_sparse_attention_caches_its_indexers_keys_too():
    indexer = {"model_type": "deepseek_v32", "index_head_dim": 128, "num_nextn_predict_layers": 1}
    size = count(json.dumps(KNOWN["DeepSeek-V3"] | indexer))
    assert size.kv_bytes_per_token == 61 * (512 + 64 + 128) * 2 == 85_888
    assert size.notes == ("Left out: the layers that predict further tokens.",)


@pytest.mark.parametrize("name", ["kimi_k2", "a_newer_name"])
def test_a_known_architecture_under_another_name(name):
    kimi = KNOWN["DeepSeek-V3"] | {"model_type": name, "architectures": ["DeepseekV3ForCausalLM"]}
    kimi |= {"num_attention_heads": 64, "num_key_value_heads": 64, "vocab_size": 163840}
    size = count(json.dumps(kimi | {"n_routed_experts": 384, "first_k_dense_replace": 1}))
    assert (round(size.parameters / 1e12, 3), size.kv_bytes_per_token) == (1.026, 70_272)
    assert size.notes[0].startswith(f"{name} is sized as deepseek_v3")


def test_a_hybrid_with_full_attention_everywhere_equals_that_config():
    hybrid = KNOWN["Qwen3.5-0.8B"]
    ours = count(json.dumps(hybrid)).with_full_attention()
    built = count(json.dumps(hybrid | {"full_attention_interval": 1}))
    assert ours.layers == built.layers
    assert ours.parameters == pytest.approx(built.parameters, rel=1e-4)  # the small norms differ


def test_a_nested_config_is_held_to_the_limits_too():
    config = {"model_type": "gemma3", "text_config": {"num_hidden_layers": 10**6}}
    with pytest.raises(InputError, match="the limit for layers is 1,024"):
        text_config(json.dumps(config))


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
    layer = size.shape.layers[0]
    assert (layer.heads, layer.kv_heads, layer.d_key) == (6, *cache.layers[0].keys.shape[1::2])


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
        ({"model_type": "clip", "text_config": CORE}, "not a decoder-only"),
        (CORE | {"model_type": "rwkv"}, "cannot size"),
        (LLAMA | {"model_type": ["llama"]}, "unknown"),
        *(
            ({key: value for key, value in LLAMA.items() if key != name}, f"does not give.*{name}")
            for name in ("num_hidden_layers", "hidden_size", "num_attention_heads", "vocab_size")
        ),
    ],
)
def test_bad_configs_name_their_fault(config, cause):
    with pytest.raises(InputError, match=cause):
        count(config if isinstance(config, str) else json.dumps(config))
