"""Checkpoints as trainers and quantizers leave them: no tensor and no field goes unnoticed."""

import json
import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file

from inference import Edits, InputError, Workbench
from inference.loading.checkpoint import read_config
from inference.loading.device import is_out_of_memory
from inference.loading.hub import ModelFiles
from tests.tiny_models import change_config

pytestmark = pytest.mark.slow
QUERY = "model.layers.0.self_attn.q_proj"


@pytest.fixture
def folder(tiny, tmp_path):
    return shutil.copytree(tiny, tmp_path / "model")


def logits(folder):
    model = Workbench("cpu", backend="plain").loaded(str(folder)).model
    return model.logits(model.fresh_pass([5, 900, 31], Edits()))


def rewrite(folder, change):
    file = folder / "model.safetensors"
    save_file(change({key: x.clone() for key, x in load_file(file).items()}), file)


def adding(*names):
    return lambda tensors: tensors | {name: torch.ones(48) for name in names}


def renaming(old, new):
    return lambda tensors: {key.replace(old, new, 1): x for key, x in tensors.items()}


@pytest.mark.parametrize(
    "change",
    [
        renaming("", "_orig_mod."),
        renaming("", "module._orig_mod."),
        renaming("layers.1.", "layers.1._checkpoint_wrapped_module._orig_mod."),
        adding(
            "model.layers.0.self_attn.rotary_emb.inv_freq",
            "model.layers.0.self_attn.rotary_emb.cos_cached",
            "vision_tower.encoder.0.weight",
            "mtp.fc.weight",
            "v_head.summary.weight",
        ),
    ],
)
def test_wrappers_and_harmless_tensors_change_no_logit(folder, tiny, expected, change):
    rewrite(folder, change)
    wanted = expected(tiny, [5, 900, 31]).logits[0]
    torch.testing.assert_close(logits(folder), wanted, atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    ("change", "fields", "cause"),
    [
        (adding(f"{QUERY}.bias"), {}, f"no place for the tensor {QUERY}.bias"),
        (adding(f"{QUERY}.weight_scale"), {}, "weight_scale.*FP8"),
        (dict, {"num_hidden_layers": 2}, "no place for 9 tensors, such as model.layers.2."),
        (dict, {"num_hidden_layers": 4}, "lack 9 tensors, such as model.layers.3."),
        (dict, {"intermediate_size": 77}, r"down_proj.*\[36, 50\].*intermediate_size = 77"),
        (dict, {"num_key_value_heads": 3}, "k_proj.*num_key_value_heads = 3"),
    ],
)
def test_weights_that_do_not_fit_the_config_are_named(folder, change, fields, cause):
    rewrite(folder, change)
    change_config(folder, **fields)
    with pytest.raises(InputError, match=cause):
        logits(folder)


def test_a_quantization_that_only_a_side_file_states_is_named(folder):
    stated = {"quantization": {"quant_algo": "NVFP4"}}
    (folder / "hf_quant_config.json").write_text(json.dumps(stated))
    with pytest.raises(InputError, match='quantized as "NVFP4"'):
        logits(folder)


def test_a_bad_config_names_its_field(tiny, folder):
    for fields, cause in [
        ({"intermediate_size": "50"}, 'intermediate_size = "50" is not valid. It must be a whole'),
        ({"num_key_value_heads": 0}, "num_key_value_heads = 0 must be a number above 0"),
        ({"num_key_value_heads": 4}, "must be a multiple of num_key_value_heads = 4"),
        ({"rms_norm_eps": -1.0}, "rms_norm_eps = -1.0 must be"),
        ({"pad_token_id": 10**6}, "pad_token_id = 1000000 must be below"),
        ({"rope_parameters": {"rope_type": "yarn"}}, "rope_parameters = .* It lacks 'factor'"),
        ({"rope_parameters": {"rope_type": "default", "rope_theta": 0}}, "rope_theta = 0"),
    ]:
        shutil.copy(f"{tiny}/config.json", folder)
        change_config(folder, **fields)
        with pytest.raises(InputError, match=cause):
            read_config(ModelFiles(str(folder)))


def test_gguf_is_named_with_what_to_use_instead(tmp_path):
    (file := tmp_path / "model-Q4_K_M.gguf").write_bytes(b"GGUF")
    for name in (str(file), str(tmp_path), "model.gguf"):
        with pytest.raises(InputError, match=r"is in GGUF.*Use the model that it was made from"):
            Workbench("cpu").loaded(name)


@pytest.mark.parametrize(
    "words",
    [
        "DefaultCPUAllocator: not enough memory: you tried to allocate 113246208 bytes.",
        "The paging file is too small for this operation to complete. (os error 1455)",
    ],
)
def test_windows_out_of_memory_is_not_called_damage(folder, monkeypatch, words):
    def fail(*_, **__):
        raise RuntimeError(words)

    monkeypatch.setattr("transformers.AutoModelForCausalLM.from_pretrained", fail)
    with pytest.raises(RuntimeError) as raised:
        logits(folder)
    assert is_out_of_memory(raised.value)
