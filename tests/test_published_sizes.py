"""Models as they are published: quantized, and with layers other than attention."""

import json

import pytest
import torch
import transformers

from inference import InputError
from inference.analyses.cost_report import size_report
from inference.sizing.count import count
from inference.sizing.known import KNOWN

pytestmark = pytest.mark.slow

LLAMA = KNOWN["Llama-3.1-8B"]
TABLES, NORMS = 2 * 128_256 * 4096, 65 * 4096
MATRICES = 8_030_261_248 - TABLES - NORMS
SMALL = {"hidden_size": 64, "num_attention_heads": 4, "num_key_value_heads": 2, "vocab_size": 300}
SMALL |= {"num_hidden_layers": 4, "intermediate_size": 96, "head_dim": 16}
MAMBA = {"mamba_n_heads": 8, "mamba_d_head": 16, "mamba_d_state": 8, "mamba_n_groups": 1}
OTHER_LAYERS = {
    "lfm2": {"full_attn_idxs": [2]},
    "minimax": {"layer_types": ["linear_attention"] * 3 + ["full_attention"]},
    "granitemoehybrid": {"layer_types": ["mamba", "mamba", "attention", "mamba"], **MAMBA},
    "nemotron_h": {"hybrid_override_pattern": "M-*M", "mamba_num_heads": 8, "mamba_head_dim": 16},
}


@pytest.mark.parametrize(
    ("settings", "bits"),
    [
        ({"quant_method": "gptq", "bits": 4, "group_size": 128}, 4 + 20 / 128),
        ({"quant_method": "awq", "bits": 4, "group_size": 64}, 4 + 20 / 64),
        ({"quant_method": "fp8", "weight_block_size": [128, 128]}, 8 + 32 / 128**2),
    ],
)
def test_scales_are_counted_and_the_tables_keep_16_bits(settings, bits):
    found = size_report(json.dumps(LLAMA | {"quantization_config": settings}))
    wanted = MATRICES * bits / 8 + 2 * (TABLES + NORMS)
    assert found["weight_bytes"] == pytest.approx(wanted, rel=1e-3)


def test_settings_in_a_file_beside_the_config_are_read(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(LLAMA))
    settings = {"quantization": {"quant_algo": "FP8", "kv_cache_quant_algo": "FP8"}}
    (tmp_path / "hf_quant_config.json").write_text(json.dumps(settings))
    found = size_report(tmp_path / "config.json", gpus=1)
    assert (found["weights"], found["kv_bits"]) == ("fp8", 8)
    assert found["weight_bytes"] == pytest.approx(MATRICES + 2 * TABLES, rel=1e-3)


@pytest.mark.parametrize(
    ("name", "gpu", "fewest"), [("gpt-oss-120b", "H100 SXM", 1), ("DeepSeek-V3", "H200", 8)]
)
def test_a_model_needs_the_gpus_that_its_makers_name(name, gpu, fewest):
    assert size_report(name, gpu=gpu)["fewest_gpus"] == fewest
    assert size_report(name, gpu=gpu, weights="bf16")["fewest_gpus"] > fewest


def test_the_number_of_gpus_must_suit_the_kv_heads():
    """Three would hold these weights, and divide the 96 query heads but not the 8 KV heads."""
    wide = KNOWN["Llama-3.1-70B"] | {"num_attention_heads": 48, "hidden_size": 6144}
    wide |= {"num_hidden_layers": 130}
    assert size_report(json.dumps(wide), gpus=3)["fewest_gpus"] == 4


@pytest.mark.parametrize("kind", OTHER_LAYERS)
def test_only_layers_of_attention_have_a_kv_cache(kind):
    config = transformers.AutoConfig.for_model(kind, **SMALL | OTHER_LAYERS[kind])
    with torch.device("meta"):
        model = transformers.AutoModelForCausalLM.from_config(config)
    size = count(config.to_json_string(use_diff=False))
    assert size.parameters == sum(tensor.numel() for tensor in model.parameters())
    assert size.kv_bytes_per_token == 2 * 2 * 16 * 2  # one layer's keys and values, in 16 bits
    assert size.state_bytes > 0


def test_an_unknown_kind_of_layer_is_refused_by_name():
    config = KNOWN["Qwen3.5-0.8B"] | {"layer_types": ["hyena"] * 24}
    with pytest.raises(InputError, match="hyena"):
        count(json.dumps(config))
