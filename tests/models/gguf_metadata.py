"""States a Hugging Face config in GGUF's keys, as llama.cpp's converter does."""

import math
from statistics import NormalDist

import gguf

SLIDING, FULL = "sliding_attention", "full_attention"

ARCHITECTURES = {
    "gemma3_text": "gemma3",
    "gemma3n_text": "gemma3n",
    "gemma4_text": "gemma4",
    "gemma4_unified_text": "gemma4",
    "mistral": "llama",
    "ministral": "llama",
    "mixtral": "llama",
    "ministral3": "mistral3",
}

# What transformers takes for the keys that Gemma 3's releases leave out.
GEMMA3_DEFAULTS = {
    "num_attention_heads": 8,
    "num_key_value_heads": 4,
    "max_position_embeddings": 131072,
    "query_pre_attn_scalar": 256,
    "rms_norm_eps": 1e-6,
    "rope_theta": 1e6,
    "rope_local_base_freq": 1e4,
}

# And for those that the other fixtures leave out.
DEFAULTS = {
    "gemma3_text": GEMMA3_DEFAULTS,
    "gemma3n_text": {"rope_theta": 1e6, "rope_local_base_freq": 1e4},
    "gemma4_unified_text": {"rope_theta": 1e6, "rope_local_base_freq": 1e4},
    "mixtral": {"num_local_experts": 8, "num_experts_per_tok": 2, "rope_theta": 1e6, "rms_norm_eps": 1e-5},
    "ministral3": {"rms_norm_eps": 1e-5},
}


def architecture_of(config):
    if config["model_type"] == "mistral3":
        return "mistral3"
    if config["model_type"].endswith("_assistant"):
        return "gemma4-assistant"
    text = config.get("text_config", config)
    if text.get("use_bidirectional_attention") is True:
        return "gemma-embedding"
    return ARCHITECTURES.get(text["model_type"], text["model_type"])


def complete(config):
    """The text model's config with its "architecture", its defaults filled in, and RoPE under its older keys."""
    outer = {"architecture": architecture_of(config), "backbone_hidden_size": config.get("backbone_hidden_size")}
    config = config.get("text_config", config) | outer
    if config["model_type"] == "gpt2":
        return config | {"num_hidden_layers": config["n_layer"]}
    config = {"rms_norm_eps": 1e-6, "rope_scaling": {}} | DEFAULTS.get(config["model_type"], {}) | config
    if rope := config.get("rope_parameters"):
        config["rope_scaling"] = rope.get(FULL, rope)
        config["rope_theta"] = config["rope_scaling"]["rope_theta"]
        config["rope_local_base_freq"] = rope.get(SLIDING, {}).get("rope_theta")
    if config["architecture"].startswith("gemma4"):
        last = config["num_hidden_layers"] - 1
        config.setdefault("layer_types", [FULL if i % 6 == 5 or i == last else SLIDING for i in range(last + 1)])
    return {"head_dim": config["hidden_size"] // config["num_attention_heads"]} | config


def add_gpt2(writer, config):
    writer.add_context_length(config["n_ctx"])
    writer.add_embedding_length(config["n_embd"])
    writer.add_feed_forward_length(4 * config["n_embd"])
    writer.add_head_count(config["n_head"])
    writer.add_layer_norm_eps(config["layer_norm_epsilon"])


def add_sizes(writer, config):
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])


def add_decoder(writer, config):
    add_sizes(writer, config)
    writer.add_head_count_kv(config["num_key_value_heads"])
    if config["model_type"] not in ("qwen2", "mixtral"):  # Whose configs have no head size.
        writer.add_key_length(config["head_dim"])
        writer.add_value_length(config["head_dim"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    # The converter drops the windows of the llama architecture. They stay here, so that such fixtures can be compared.
    if config.get("sliding_window") and config.get("use_sliding_window", True):
        writer.add_sliding_window(config["sliding_window"])
    if "layer_types" in config:
        writer.add_sliding_window_pattern([kind == SLIDING for kind in config["layer_types"]])


def add_rope(writer, config):
    writer.add_rope_freq_base(config["rope_theta"])
    scaling = config["rope_scaling"]
    if scaling.get("rope_type") in ("linear", "yarn"):
        writer.add_rope_scaling_type(gguf.RopeScalingType(scaling["rope_type"]))
        writer.add_rope_scaling_factor(scaling["factor"])
    if scaling.get("rope_type") == "yarn":
        optional = {
            "original_max_position_embeddings": writer.add_rope_scaling_orig_ctx_len,
            "beta_fast": writer.add_rope_scaling_yarn_beta_fast,
            "beta_slow": writer.add_rope_scaling_yarn_beta_slow,
            "mscale_all_dim": writer.add_rope_scaling_yarn_log_mul,
            "llama_4_scaling_beta": writer.add_attn_temperature_scale,
        }
        for key, add in optional.items():
            if key in scaling:
                add(scaling[key])


def add_llama(writer, config):
    writer.add_vocab_size(config["vocab_size"])
    writer.add_rope_dimension_count(config["head_dim"])
    if "num_local_experts" in config:
        writer.add_expert_count(config["num_local_experts"])
        writer.add_expert_used_count(config["num_experts_per_tok"])


def add_gemma2(writer, config):
    writer.add_attn_logit_softcapping(config["attn_logit_softcapping"])
    writer.add_final_logit_softcapping(config["final_logit_softcapping"])


def add_gemma3(writer, config):
    is_default = config["rope_local_base_freq"] == GEMMA3_DEFAULTS["rope_local_base_freq"]
    if not (is_default and writer.arch == "gemma3"):  # So that the default is tested too.
        writer.add_rope_freq_base_swa(config["rope_local_base_freq"])


def add_gemma3n(writer, config):
    if cap := config.get("final_logit_softcapping"):
        writer.add_final_logit_softcapping(cap)
    writer.add_altup_active_idx(config["altup_active_idx"])
    writer.add_altup_num_inputs(config["altup_num_inputs"])
    writer.add_embedding_length_per_layer_input(config["hidden_size_per_layer_input"])
    writer.add_shared_kv_layers(config["num_kv_shared_layers"])
    shares = config["activation_sparsity_pattern"]
    writer.add_activation_sparsity_scale([NormalDist().inv_cdf(share) if share else -math.inf for share in shares])


def add_gemma4(writer, config):
    """The plain keys for a head's size describe the global layers."""
    layers, shared = config["num_hidden_layers"], config.get("num_kv_shared_layers", 0)
    width = config["intermediate_size"]
    if config.get("use_double_wide_mlp"):
        config = config | {"intermediate_size": [width] * (layers - shared) + [2 * width] * shared}
    if global_heads := config.get("num_global_key_value_heads"):
        heads = {SLIDING: config["num_key_value_heads"], FULL: global_heads}
        config = config | {"num_key_value_heads": [heads[kind] for kind in config["layer_types"]]}
    add_decoder(writer, config | {"head_dim": config["global_head_dim"]})
    writer.add_rope_dimension_count(config["global_head_dim"])
    writer.add_key_length_swa(config["head_dim"])
    writer.add_value_length_swa(config["head_dim"])
    writer.add_rope_dimension_count_swa(config["head_dim"])
    writer.add_rope_freq_base_swa(config["rope_local_base_freq"])
    if cap := config.get("final_logit_softcapping"):
        writer.add_final_logit_softcapping(cap)
    writer.add_shared_kv_layers(shared)
    writer.add_embedding_length_per_layer_input(config.get("hidden_size_per_layer_input", 0))
    if config.get("enable_moe_block"):
        writer.add_expert_count(config["num_experts"])
        writer.add_expert_used_count(config["top_k_experts"])
        writer.add_expert_feed_forward_length(config["moe_intermediate_size"])


def add_assistant(writer, config):
    add_gemma4(writer, config | {"num_kv_shared_layers": config["num_hidden_layers"]})
    writer.add_embedding_length_out(config["backbone_hidden_size"])
    writer.add_nextn_predict_layers(config["num_hidden_layers"])


def add_bert(writer, config):
    writer.add_layer_norm_eps(config["layer_norm_eps"])
    writer.add_token_type_count(config["type_vocab_size"])


def add_encoder(writer, config):
    """Takes "pooling" and "dense_shapes", which a folder states outside config.json."""
    writer.add_causal_attention(False)
    writer.add_pooling_type(gguf.PoolingType[config["pooling"].upper()])
    for name, (outputs, inputs) in config["dense_shapes"].items():
        writer.add_dense_features_dims(name, inputs, outputs)


PARTS = {
    "gpt2": [add_gpt2],
    "gemma": [add_decoder],
    "gemma2": [add_decoder, add_gemma2],
    "gemma3": [add_decoder, add_rope, add_gemma3],
    "gemma3n": [add_decoder, add_rope, add_gemma3, add_gemma3n],
    "gemma4": [add_gemma4, add_rope],
    "gemma4-assistant": [add_assistant, add_rope],
    "llama": [add_decoder, add_rope, add_llama],
    "mistral3": [add_decoder, add_rope, add_llama],
    "qwen2": [add_decoder, add_rope],
    "qwen3": [add_decoder, add_rope],
    "gemma-embedding": [add_decoder, add_rope, add_gemma3, add_encoder],
    "bert": [add_sizes, add_bert, add_encoder],
}


def add_metadata(writer, config):
    """Takes what `complete` gives."""
    writer.add_block_count(config["num_hidden_layers"])
    for add in PARTS[writer.arch]:
        add(writer, config)
