"""A tiny random model of each family."""

import copy
import json

import tokenizers
import torch
import transformers

PADDED_VOCABULARY = 49160
TINY = {
    "vocab_size": PADDED_VOCABULARY,
    "hidden_size": 36,
    "num_hidden_layers": 3,
    "num_attention_heads": 6,
    "max_position_embeddings": 300,
    "eos_token_id": [2, 7],
    "bos_token_id": 1,
}
TINY_LLAMA = {"num_key_value_heads": 2, "head_dim": 8, "intermediate_size": 50}


def tiny_model(folder, tokenizer, kind, stored=torch.float32, **options):
    """Noise on every parameter: default initialisation hides mistakes in norms and biases."""
    torch.manual_seed(0)
    fields = TINY | ({} if kind in ("gpt2", "gpt_neox") else TINY_LLAMA) | options
    model = transformers.AutoModelForCausalLM.from_config(
        transformers.AutoConfig.for_model(kind, **copy.deepcopy(fields))
    )
    for parameter in model.parameters():
        parameter.data += 0.25 * torch.randn_like(parameter)
    model.to(stored).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def own_tokenizer():
    """Byte pairs from a few sentences, with a chat template, for a machine without any model."""
    sentences = ["The cat sat on the mat.", "The dog that we met today was barking"]
    specials = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
    bpe = tokenizers.ByteLevelBPETokenizer()
    bpe.train_from_iterator(sentences, 1000, 1, show_progress=False, special_tokens=specials)
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizers.Tokenizer.from_str(bpe.to_str()),
        eos_token="<|im_end|>",
        chat_template=(
            "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n"
            "{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
        ),
    )


SCALED_ROPE = {"rope_theta": 500.0, "factor": 4.0, "original_max_position_embeddings": 75}
YARN = {"rope_parameters": SCALED_ROPE | {"rope_type": "yarn"}}
MIXED = ["sliding_attention", "full_attention", "sliding_attention"]
SLIDING = {"use_sliding_window": True, "sliding_window": 4}
ROUTED = {"num_experts": 7, "num_experts_per_tok": 3, "moe_intermediate_size": 10}
HYBRID = {
    "layer_types": ["linear_attention", "full_attention", "linear_attention"],
    "head_dim": 16,
    "linear_num_key_heads": 4,
    "linear_num_value_heads": 8,
    "linear_key_head_dim": 6,
    "linear_value_head_dim": 10,
    "linear_conv_kernel_dim": 3,
    "rope_parameters": {
        "rope_type": "default",
        "rope_theta": 900.0,
        "partial_rotary_factor": 0.5,
        "mrope_section": [2, 1, 1],
    },
}
FAMILIES = {  # each with its options switched on
    "llama": {"attention_bias": True, "mlp_bias": True},
    "gpt2": {},
    "mistral": {"sliding_window": 4},
    "mixtral": {"sliding_window": 4, "num_local_experts": 5, "num_experts_per_tok": 2},
    "qwen2": SLIDING | YARN | {"layer_types": MIXED},
    "qwen3": SLIDING | {"layer_types": MIXED, "attention_bias": True},
    "qwen3_moe": SLIDING | ROUTED | {"mlp_only_layers": [1], "norm_topk_prob": False},
    "gemma3_text": {
        "layer_types": MIXED,
        "sliding_window": 4,
        "query_pre_attn_scalar": 11,
        "final_logit_softcapping": 3.0,
        "rope_parameters": {
            "sliding_attention": {"rope_type": "default", "rope_theta": 50.0},
            "full_attention": {"rope_type": "linear", "factor": 8.0, "rope_theta": 7000.0},
        },
    },
    "granitemoe": {
        "num_local_experts": 7,
        "num_experts_per_tok": 3,
        "attention_multiplier": 0.2,
        "embedding_multiplier": 12.0,
        "residual_multiplier": 0.22,
        "logits_scaling": 6.0,
    },
    "qwen3_5_text": HYBRID | {"attention_bias": True},
    "qwen3_5_moe_text": HYBRID | ROUTED | {"shared_expert_intermediate_size": 14},
    "gpt_neox": {"intermediate_size": 50, "rotary_pct": 0.7},  # 4 of a head's 6 numbers turn
    "phi3": {"sliding_window": 4, "partial_rotary_factor": 0.75, "pad_token_id": 0},
    "olmo2": {"attention_bias": True},
    "smollm3": SLIDING | {"no_rope_layers": [1, 0, 1], "pad_token_id": 0},
}


def change_config(folder, **fields):
    file = folder / "config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | fields))
