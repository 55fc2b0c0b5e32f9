"""Writes a Hugging Face config and its weights as GGUF, by the conventions of llama.cpp's converter."""

import json
import math
import re

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Type
from gguf_metadata import add_metadata, complete
from tiny_models import read_weights

LEFT_OUT = ("vision_tower.", "multi_modal_projector.", "model.vision_tower.", "model.embed_vision.", "pooler.")
LEFT_OUT += ("masked_embedding.",)
MIXTRAL_EXPERT = re.compile(r"model\.layers\.(\d+)\.block_sparse_moe\.experts\.(\d+)\.(w\d)\.weight")
MIXTRAL_ROLES = {"w1": "gate", "w2": "down", "w3": "up"}
ROUTER_SCALES = {"router.scale": "ffn_gate_inp.scale", "router.per_expert_scale": "ffn_down_exps.scale"}
STORAGE = {"float32": Type.F32, "float16": Type.F16, "bfloat16": Type.BF16}
ALWAYS_F32 = ("position_embd.weight", "token_types.weight", "ffn_gate_inp.weight")
ALWAYS_F32 += ("altup_predict_coef.weight", "altup_correct_coef.weight")


def encode_as(matrix_type, vocabulary_type=None):
    """An encoder: it takes a matrix's GGUF name and values, and gives the stored data and its type."""

    def encode(name, values):
        is_vocabulary = name in ("token_embd.weight", "output.weight")
        chosen = vocabulary_type if is_vocabulary and vocabulary_type is not None else matrix_type
        return gguf.quantize(values, chosen), chosen

    return encode


def llama3_divisors(config):
    scaling, head_dim = config["rope_scaling"], config["head_dim"]
    wavelengths = 2 * np.pi * config["rope_theta"] ** (np.arange(0, head_dim, 2) / head_dim)
    rotations = scaling["original_max_position_embeddings"] / wavelengths
    kept = np.interp(rotations, [scaling["low_freq_factor"], scaling["high_freq_factor"]], [0, 1])
    return (1 / (kept + (1 - kept) / scaling["factor"])).astype(np.float32)


def interleave_halves(rows, head_dim):
    """Within each head, puts row i + head_dim / 2 right after row i."""
    order = np.arange(len(rows)).reshape(-1, 2, head_dim // 2).transpose(0, 2, 1)
    return rows[order.ravel()]


def proportional_divisors(config):
    """Pairs that must not rotate get a frequency too low to matter."""
    pairs = config["global_head_dim"] // 2
    turning = pairs * config["rope_scaling"].get("partial_rotary_factor", 0.25)
    return np.where(np.arange(pairs) < turning, 1, 1e30).astype(np.float32)


def convert_values(config, name, values):
    """`name` is the tensor's in GGUF."""
    architecture = config["architecture"]
    if architecture == "gpt2":
        return values.T if name.startswith("blk.") else values
    if architecture in ("llama", "mistral3"):
        rotated = name.endswith(("attn_q.weight", "attn_k.weight"))
        return interleave_halves(values, config["head_dim"]) if rotated else values
    if architecture not in ("gemma", "gemma2", "gemma3", "gemma-embedding"):
        return values
    if name.endswith("norm.weight"):
        values = values + 1
    # GGUF has no key for the query scale, and implies head_dim at these depths, so the queries carry the rest.
    if name.endswith("attn_q.weight" if architecture in ("gemma", "gemma2") else "attn_q_norm.weight"):
        values = values * math.sqrt(config["head_dim"] / config.get("query_pre_attn_scalar", config["head_dim"]))
    return values


def convert_name(names, source):
    source = source.replace("language_model.", "")
    if source.startswith(("pre_projection.", "post_projection.")):
        return f"nextn.{source}"
    if expert := MIXTRAL_EXPERT.fullmatch(source):
        return f"blk.{expert[1]}.ffn_{MIXTRAL_ROLES[expert[3]]}.{expert[2]}.weight"
    if scale := re.fullmatch(r"model\.layers\.(\d+)\.(router\.\w*scale)", source):
        return f"blk.{scale[1]}.{ROUTER_SCALES[scale[2]]}"
    suffixes = (".weight", ".bias", ".scale")
    name = names.get_name(source if source.endswith(suffixes) else f"{source}.weight", try_suffixes=suffixes)
    assert name is not None, source
    return name


def stack_experts(tensors):
    """Turns a tensor for each expert into one for each layer."""
    for first in [name for name in tensors if name.endswith(".0.weight")]:
        stem = first.removesuffix(".0.weight")
        count = sum(name.startswith(f"{stem}.") for name in tensors)
        tensors[f"{stem}_exps.weight"] = np.stack([tensors.pop(f"{stem}.{i}.weight") for i in range(count)])


def split_experts(tensors):
    """Gives the experts' gate and up rows a tensor each."""
    for name in [name for name in tensors if "gate_up" in name]:
        halves = np.split(tensors.pop(name), 2, axis=1)
        tensors[name.replace("gate_up", "gate")], tensors[name.replace("gate_up", "up")] = halves


def gemma3n_weights(config, weights):
    """With AltUp's projections stacked, and the per-layer table padded with zeros to the whole vocabulary."""
    weights = dict(weights)
    for module in ("model.altup_projections", "model.altup_unembed_projections"):
        weights[f"{module}.weight"] = np.stack([weights.pop(f"{module}.{i}.weight") for i in range(3)])
    table = "model.embed_tokens_per_layer.weight"
    weights[table] = np.pad(weights[table], ((0, config["vocab_size"] - len(weights[table])), (0, 0)))
    return weights


def convert_tensors(config, weights):
    family = config["architecture"].removesuffix("-assistant")
    (architecture,) = (key for key, name in gguf.MODEL_ARCH_NAMES.items() if name == family)
    names = gguf.get_tensor_name_map(architecture, config["num_hidden_layers"])
    tensors = {}
    if config.get("rope_scaling", {}).get("rope_type") == "llama3":
        tensors["rope_freqs.weight"] = llama3_divisors(config)
    if family == "gemma4":
        tensors["rope_freqs.weight"] = proportional_divisors(config)
    if family == "gemma3n":
        weights = gemma3n_weights(config, weights)
    for source, values in weights.items():
        if not source.startswith(LEFT_OUT):
            name = convert_name(names, source)
            tensors[name] = convert_values(config, name, values)
    return tensors


def write_gguf(path, config, weights, encode, parts=1, arrange=stack_experts, amend=None):
    """Writes a file without a tokenizer, and gives its path, or that of its first part.

    `arrange` may alter the dictionary of converted tensors, and `amend` the writer, once it has the usual keys.
    """
    config = complete(config)
    tensors = convert_tensors(config, weights)
    arrange(tensors)
    per_part = math.ceil(len(tensors) / parts) if parts > 1 else 0
    writer = gguf.GGUFWriter(path, config["architecture"], split_max_tensors=per_part)
    add_metadata(writer, config)
    if amend:
        amend(writer)
    for name, values in tensors.items():
        stays_f32 = values.ndim == 1 or name.endswith(ALWAYS_F32)
        data, stored_type = (values, Type.F32) if stays_f32 else encode(name, np.ascontiguousarray(values))
        writer.add_tensor(name, data, raw_dtype=stored_type)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    paths = writer.format_shard_names(path)
    assert len(paths) == parts
    return paths[0]


def convert(model, folder, matrix_type=None, **options):
    """Writes a TinyModel or a TinyEncoder, by default in the type that its folder has."""
    config, weights = model.config, model.weights
    if (pooling := model.folder / "1_Pooling" / "config.json").exists():
        dense = {f"dense_{path.name[0]}": read_weights(path)["linear.weight"] for path in model.folder.glob("*_Dense")}
        weights = weights | {f"{name}.weight": values for name, values in dense.items()}
        config = config | {
            "pooling": json.loads(pooling.read_text()).get("pooling_mode", "mean"),
            "dense_shapes": {name: values.shape for name, values in dense.items()},
        }
    encode = encode_as(STORAGE[config["torch_dtype"]] if matrix_type is None else matrix_type)
    return write_gguf(folder / "model.gguf", config, weights, encode, **options)
