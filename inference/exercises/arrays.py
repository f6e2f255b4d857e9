"""The default model as plain NumPy arrays, read from its files without torch."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from inference.base.arrays import Array
from inference.base.errors import ModelError, first_line
from inference.loading.hub import CONFIG, WEIGHTS, ModelFiles
from inference.run import DEFAULT_MODEL

IN_A_LAYER = {  # our name: the checkpoint's
    "attention_norm": "input_layernorm",
    "query": "self_attn.q_proj",
    "key": "self_attn.k_proj",
    "value": "self_attn.v_proj",
    "output": "self_attn.o_proj",
    "ffn_norm": "post_attention_layernorm",
    "gate": "mlp.gate_proj",
    "up": "mlp.up_proj",
    "down": "mlp.down_proj",
}


@dataclass(frozen=True)
class ModelArrays:
    weights: dict[str, Any] = field(repr=False)
    config: dict[str, Any]
    _tokenizer: Any = field(repr=False)

    def encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text).ids)

    def decode(self, ids: Iterable[int]) -> str:
        """Without stop tokens, as a user would be shown it."""
        shown = [int(token) for token in ids if token not in self.config["stop_ids"]]
        return str(self._tokenizer.decode(shown, skip_special_tokens=False))


def load_arrays() -> ModelArrays:
    """SmolLM2's weights as read-only float32 arrays, its sizes and its tokenizer."""
    return read_arrays(model_folder())


def model_folder() -> Path:
    """What is missing is downloaded."""
    files = ModelFiles(DEFAULT_MODEL)
    files.tokenizer()
    return files.weights()


def read_arrays(folder: Path) -> ModelArrays:
    from tokenizers import Tokenizer

    try:
        fields = json.loads((folder / CONFIG).read_bytes())
        tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        tensors = _read_bfloat16(folder / WEIGHTS)
    except Exception as error:  # tokenizers raises plain Exception
        raise ModelError(f"The model in {folder} is damaged: {first_line(error)}") from None
    table = tensors["model.embed_tokens.weight"]
    layers = [
        {ours: tensors[f"model.layers.{i}.{name}.weight"] for ours, name in IN_A_LAYER.items()}
        for i in range(fields["num_hidden_layers"])
    ]
    weights = {
        "embedding": table,
        "layers": layers,
        "final_norm": tensors["model.norm.weight"],
        "unembedding": table,
    }
    config = {
        "n_heads": fields["num_attention_heads"],
        "n_kv_heads": fields["num_key_value_heads"],
        "d_head": fields["hidden_size"] // fields["num_attention_heads"],
        "eps": fields["rms_norm_eps"],
        "theta": float(fields["rope_theta"]),
        "stop_ids": [fields["eos_token_id"]],
    }
    return ModelArrays(weights, config, tokenizer)


def _read_bfloat16(file: Path) -> dict[str, Array]:
    """NumPy has no bfloat16, so safetensors cannot give it one. It is the top half of a float32."""
    with file.open("rb") as stream:
        header = json.loads(stream.read(int.from_bytes(stream.read(8), "little")))
        halves = np.memmap(file, "<u2", "r", stream.tell())
    header.pop("__metadata__", None)
    if any(entry["dtype"] != "BF16" for entry in header.values()):
        raise ValueError("its weights are not in bfloat16")
    numbers = np.left_shift(np.asarray(halves), 16, dtype=np.uint32).view(np.float32)
    numbers.flags.writeable = False
    return {
        name: numbers[slice(*(at // 2 for at in entry["data_offsets"]))].reshape(entry["shape"])
        for name, entry in header.items()
    }
