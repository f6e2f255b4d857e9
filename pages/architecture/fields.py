"""What the fields of a config.json mean, and which part of the model each belongs to."""

import re

_MEANINGS = {
    "Embedding": {
        "vocab_size": "how many tokens there are: the rows of the embedding table",
        "hidden_size n_embd": "numbers in a token's vector, all along the stream",
        "max_position_embeddings n_positions n_ctx": "the context window, in tokens",
        "embedding_multiplier": "embeddings are multiplied by this",
        "bos_token_id": "the token that begins a text",
        "pad_token_id": "the filler that makes texts in a batch equally long",
    },
    "Attention": {
        "num_attention_heads n_head": "query heads in a layer",
        "num_key_value_heads": "sets of keys and values; fewer make a smaller cache",
        "head_dim": "numbers in one head's query, key or value",
        "attention_bias": "whether attention's matrices add a bias",
        "rope_parameters rope_theta rope_scaling rope_local_base_freq": (
            "how fast RoPE turns each pair"
        ),
        "rope_interleaved": "whether RoPE pairs neighbouring dimensions",
        "partial_rotary_factor": "the share of each head that RoPE turns",
        "sliding_window": "how many keys a sliding layer sees",
        "use_sliding_window max_window_layers sliding_window_pattern _sliding_window_pattern": (
            "which layers have a sliding window"
        ),
        "layer_types full_attention_interval": "which kind of attention each layer has",
        "attention_multiplier": "scores are multiplied by this, not by 1/√d",
        "query_pre_attn_scalar": "scores are divided by the root of this",
        "scale_attn_weights": "whether scores are divided by √d",
        "scale_attn_by_inverse_layer_idx": "whether deeper layers' scores are scaled down further",
        "reorder_and_upcast_attn": (
            "a way of computing scores in half precision; the result is the same"
        ),
        "attn_logit_softcapping": "a smooth limit on scores",
        "attn_output_gate": "whether a gate scales the heads' output",
        "add_cross_attention use_bidirectional_attention": (
            "whether it reads more than earlier tokens"
        ),
        "linear_num_key_heads": "sets of queries and keys in a linear layer",
        "linear_num_value_heads": "states in a linear layer",
        "linear_key_head_dim": "rows of a linear layer's state",
        "linear_value_head_dim": "columns of a linear layer's state",
        "linear_conv_kernel_dim": "tokens that a linear layer's convolution blends",
    },
    "FFN": {
        "intermediate_size n_inner": "neurons in an FFN",
        "hidden_act activation_function hidden_activation": "the curve that bends each neuron",
        "mlp_bias": "whether the FFN's matrices add a bias",
        "num_local_experts num_experts": "experts in a layer",
        "num_experts_per_tok": "experts that one token goes to",
        "moe_intermediate_size": "neurons in one expert",
        "shared_expert_intermediate_size": "neurons in the expert that every token goes to",
        "norm_topk_prob": "whether the chosen experts' weights are made to add up to 1",
        "decoder_sparse_step mlp_only_layers": "which layers have experts",
    },
    "Norms": {"rms_norm_eps layer_norm_epsilon": "keeps a norm from dividing by zero"},
    "Head": {
        "tie_word_embeddings": "whether the head reuses the embedding table",
        "logits_scaling": "logits are divided by this",
        "final_logit_softcapping": "a smooth limit on logits",
        "eos_token_id": "the stop token, or several",
    },
    "Layers": {
        "num_hidden_layers n_layer": (
            "how often the block is repeated, each time with its own weights"
        ),
        "residual_multiplier": "what a layer adds is multiplied by this first",
        "architectures": "the class that runs these weights",
        "model_type": "the family",
    },
    "": {
        "dtype torch_dtype mamba_ssm_dtype": "the precision in which numbers are stored",
        "use_cache cache_implementation": "whether and how to keep a KV cache by default",
        "transformers_version": "the library that wrote this file",
        "task_specific_params": "suggested settings for generating",
    },
}
FIELDS = {
    name: (part, meaning)
    for part, meanings in _MEANINGS.items()
    for names, meaning in meanings.items()
    for name in names.split()
}
_TRAINING = re.compile("drop|initializer|summary_|aux_loss|jitter|output_router|pretraining")
_PIECES = {
    "Moe": "with a mixture of experts",
    "MoE": "with a mixture of experts",
    "ForCausalLM": "with a head that predicts the next token",
    "LMHeadModel": "with a head that predicts the next token",
    "ForConditionalGeneration": "with an encoder too, such as one for images",
}


def explain(field: str) -> tuple[str, str]:
    """The part of the model that a field belongs to, if any, and what it means."""
    if field in FIELDS:
        return FIELDS[field]
    return "", (
        "used in training only" if _TRAINING.search(field) else "not read by this forward pass"
    )


def name_pieces(name: str) -> list[tuple[str, str]]:
    """A class name such as Qwen3MoeForCausalLM, taken apart."""
    head, *tail = filter(None, re.split(f"({'|'.join(_PIECES)})", name))
    family = re.fullmatch(r"(.*?\D)(\d[\d_]*)", head)
    start = (
        [(family[1], "the family"), (family[2], "its generation")]
        if family
        else [(head, "the family")]
    )
    return start + [(piece, _PIECES.get(piece, "a variant")) for piece in tail]
