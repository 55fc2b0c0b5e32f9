"""Writes a Hugging Face config and its weights as GGUF, by the conventions of llama.cpp's converter."""

import math

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Type

ARCHITECTURES = {
    "gemma": gguf.MODEL_ARCH.GEMMA,
    "gemma2": gguf.MODEL_ARCH.GEMMA2,
    "gemma3_text": gguf.MODEL_ARCH.GEMMA3,
    "mistral": gguf.MODEL_ARCH.LLAMA,
    "llama": gguf.MODEL_ARCH.LLAMA,
    "gpt2": gguf.MODEL_ARCH.GPT2,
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


def encode_as(matrix_type, vocabulary_type=None):
    """An encoder: it takes a matrix's GGUF name and values, and gives the stored data and its type."""

    def encode(name, values):
        is_vocabulary = name in ("token_embd.weight", "output.weight")
        chosen = vocabulary_type if is_vocabulary and vocabulary_type is not None else matrix_type
        return gguf.quantize(values, chosen), chosen

    return encode


def complete(config):
    """The config with its defaults filled in and its RoPE bases under their older keys."""
    if config["model_type"] == "gpt2":
        return config | {"num_hidden_layers": config["n_layer"]}
    if config["model_type"] == "gemma3_text":
        config = GEMMA3_DEFAULTS | config
    if rope := config.get("rope_parameters"):
        config["rope_theta"] = rope["full_attention"]["rope_theta"]
        config["rope_local_base_freq"] = rope["sliding_attention"]["rope_theta"]
    return {"head_dim": config["hidden_size"] // config["num_attention_heads"], "rope_scaling": {}} | config


def add_gpt2_metadata(writer, config):
    writer.add_context_length(config["n_ctx"])
    writer.add_embedding_length(config["n_embd"])
    writer.add_feed_forward_length(4 * config["n_embd"])
    writer.add_head_count(config["n_head"])
    writer.add_layer_norm_eps(config["layer_norm_epsilon"])


def add_decoder_metadata(writer, config):
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_key_length(config["head_dim"])
    writer.add_value_length(config["head_dim"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    if config.get("sliding_window"):
        writer.add_sliding_window(config["sliding_window"])
    if writer.arch == "llama":
        writer.add_vocab_size(config["vocab_size"])
        writer.add_rope_dimension_count(config["head_dim"])
        writer.add_rope_freq_base(config["rope_theta"])
    elif writer.arch == "gemma2":
        writer.add_attn_logit_softcapping(config["attn_logit_softcapping"])
        writer.add_final_logit_softcapping(config["final_logit_softcapping"])
    elif writer.arch == "gemma3":
        add_gemma3_metadata(writer, config)


def add_gemma3_metadata(writer, config):
    writer.add_rope_freq_base(config["rope_theta"])
    if config["rope_local_base_freq"] != GEMMA3_DEFAULTS["rope_local_base_freq"]:  # So that the default is tested too.
        writer.add_rope_freq_base_swa(config["rope_local_base_freq"])
    if config["rope_scaling"]:
        writer.add_rope_scaling_type(gguf.RopeScalingType(config["rope_scaling"]["rope_type"]))
        writer.add_rope_scaling_factor(config["rope_scaling"]["factor"])
    if "layer_types" in config:
        writer.add_sliding_window_pattern([kind == "sliding_attention" for kind in config["layer_types"]])


def llama3_divisors(config):
    scaling, head_dim = config["rope_scaling"], config["head_dim"]
    wavelengths = 2 * np.pi * config["rope_theta"] ** (np.arange(0, head_dim, 2) / head_dim)
    turns = scaling["original_max_position_embeddings"] / wavelengths
    kept = np.interp(turns, [scaling["low_freq_factor"], scaling["high_freq_factor"]], [0, 1])
    return (1 / (kept + (1 - kept) / scaling["factor"])).astype(np.float32)


def interleave_halves(rows, head_dim):
    """Within each head, puts row i + head_dim / 2 right after row i."""
    order = np.arange(len(rows)).reshape(-1, 2, head_dim // 2).transpose(0, 2, 1)
    return rows[order.ravel()]


def convert_values(architecture, config, name, values):
    """`name` is the tensor's in GGUF."""
    if architecture == "gpt2":
        return values.T if name.startswith("blk.") else values
    if architecture == "llama":
        rotated = name.endswith(("attn_q.weight", "attn_k.weight"))
        return interleave_halves(values, config["head_dim"]) if rotated else values
    if name.endswith("norm.weight"):
        values = values + 1
    # GGUF has no key for the query scale, and implies head_dim at these depths, so the queries carry the rest.
    if name.endswith("attn_q_norm.weight" if architecture == "gemma3" else "attn_q.weight"):
        values = values * math.sqrt(config["head_dim"] / config.get("query_pre_attn_scalar", config["head_dim"]))
    return values


def convert_tensors(config, weights):
    architecture = ARCHITECTURES[config["model_type"]]
    names = gguf.get_tensor_name_map(architecture, config["num_hidden_layers"])
    tensors = {}
    if config.get("rope_scaling", {}).get("rope_type") == "llama3":
        tensors["rope_freqs.weight"] = llama3_divisors(config)
    for source, values in weights.items():
        if not source.startswith(("vision_tower.", "multi_modal_projector.")):
            name = names.get_name(source.removeprefix("language_model."), try_suffixes=(".weight", ".bias"))
            assert name is not None, source
            tensors[name] = convert_values(gguf.MODEL_ARCH_NAMES[architecture], config, name, values)
    return tensors


def write_gguf(path, config, weights, encode, parts=1):
    """Writes a file without a tokenizer, and gives its path, or that of its first part."""
    config = complete(config)
    tensors = convert_tensors(config, weights)
    writer = gguf.GGUFWriter(
        path,
        gguf.MODEL_ARCH_NAMES[ARCHITECTURES[config["model_type"]]],
        split_max_tensors=math.ceil(len(tensors) / parts) if parts > 1 else 0,
    )
    writer.add_block_count(config["num_hidden_layers"])
    (add_gpt2_metadata if writer.arch == "gpt2" else add_decoder_metadata)(writer, config)
    for name, values in tensors.items():
        stays_f32 = values.ndim == 1 or name == "position_embd.weight"
        data, stored_type = (values, Type.F32) if stays_f32 else encode(name, np.ascontiguousarray(values))
        writer.add_tensor(name, data, raw_dtype=stored_type)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    paths = writer.format_shard_names(path)
    assert len(paths) == parts
    return paths[0]
