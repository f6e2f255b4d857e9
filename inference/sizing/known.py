"""Well-known architectures, by the fields of their published configs that decide their size."""

from typing import Any


def _config(
    kind: str, layers: int, hidden: int, heads: tuple[int, int, int], vocab: int, **more: Any
) -> dict[str, Any]:
    return {
        "model_type": kind,
        "num_hidden_layers": layers,
        "hidden_size": hidden,
        "num_attention_heads": heads[0],
        "num_key_value_heads": heads[1],
        "head_dim": heads[2],
        "vocab_size": vocab,
        "tie_word_embeddings": False,
        **more,
    }


def _qwen3_5_moe(
    layers: int, hidden: int, heads: int, value_heads: int, experts: tuple[int, int, int]
) -> dict[str, Any]:
    """`experts` are how many there are, how many a token uses, and the width of each."""
    return _config(
        "qwen3_5_moe_text", layers, hidden, (heads, 2, 256), 248320,
        num_experts=experts[0], num_experts_per_tok=experts[1], moe_intermediate_size=experts[2],
        shared_expert_intermediate_size=experts[2], linear_num_value_heads=value_heads, **_QWEN3_5,
    )  # fmt: skip


# fmt: off
_QWEN3_5: dict[str, Any] = {
    "max_position_embeddings": 262144, "full_attention_interval": 4, "mtp_num_hidden_layers": 1,
    "linear_num_key_heads": 16, "linear_key_head_dim": 128, "linear_value_head_dim": 128,
    "linear_conv_kernel_dim": 4,
}
KNOWN = {
    "SmolLM2-135M": _config(
        "llama", 30, 576, (9, 3, 64), 49152,
        intermediate_size=1536, max_position_embeddings=8192, tie_word_embeddings=True,
    ),
    "Qwen3-0.6B": _config(
        "qwen3", 28, 1024, (16, 8, 128), 151936,
        intermediate_size=3072, max_position_embeddings=40960, tie_word_embeddings=True,
    ),
    "Llama-3.1-8B": _config(
        "llama", 32, 4096, (32, 8, 128), 128256,
        intermediate_size=14336, max_position_embeddings=131072, eos_token_id=128001,
    ),
    "Llama-3.1-8B-Instruct": _config(
        "llama", 32, 4096, (32, 8, 128), 128256,
        intermediate_size=14336, max_position_embeddings=131072,
        eos_token_id=[128001, 128008, 128009],
    ),
    "Llama-3.1-70B": _config(
        "llama", 80, 8192, (64, 8, 128), 128256,
        intermediate_size=28672, max_position_embeddings=131072, eos_token_id=128001,
    ),
    "Qwen3-32B": _config(
        "qwen3", 64, 5120, (64, 8, 128), 151936,
        intermediate_size=25600, max_position_embeddings=40960,
    ),
    "Qwen3-235B-A22B": _config(
        "qwen3_moe", 94, 4096, (64, 4, 128), 151936,
        moe_intermediate_size=1536, num_experts=128, num_experts_per_tok=8,
        max_position_embeddings=40960,
    ),
    "Qwen3.5-0.8B": _config(
        "qwen3_5_text", 24, 1024, (8, 2, 256), 248320,
        intermediate_size=3584, linear_num_value_heads=16, tie_word_embeddings=True, **_QWEN3_5,
    ),
    "Qwen3.5-27B": _config(
        "qwen3_5_text", 64, 5120, (24, 4, 256), 248320,
        intermediate_size=17408, linear_num_value_heads=48, **_QWEN3_5,
    ),
    "Qwen3.5-35B-A3B": _qwen3_5_moe(40, 2048, 16, 32, (256, 8, 512)),
    "Qwen3.5-122B-A10B": _qwen3_5_moe(48, 3072, 32, 64, (256, 8, 1024)),
    "Qwen3.5-397B-A17B": _qwen3_5_moe(60, 4096, 32, 64, (512, 10, 1024)),
    "gpt-oss-120b": _config(
        "gpt_oss", 36, 2880, (64, 8, 64), 201088,
        intermediate_size=2880, num_local_experts=128, num_experts_per_tok=4, sliding_window=128,
        max_position_embeddings=131072, quantization_config={"quant_method": "mxfp4"},
    ),
    "DeepSeek-V3": _config(
        "deepseek_v3", 61, 7168, (128, 128, 64), 129280,
        intermediate_size=18432, moe_intermediate_size=2048, first_k_dense_replace=3,
        n_routed_experts=256, num_experts_per_tok=8, n_shared_experts=1,
        q_lora_rank=1536, kv_lora_rank=512, qk_nope_head_dim=128, qk_rope_head_dim=64,
        v_head_dim=128, max_position_embeddings=163840, num_nextn_predict_layers=1,
        quantization_config={"quant_method": "fp8", "weight_block_size": [128, 128]},
    ),
}
# fmt: on
