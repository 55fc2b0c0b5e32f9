"""Seeded random models that mix block formats as published files do, each with a twin of the same values in f32."""

import itertools
import zlib

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Type
from gguf_forms import write_gguf

VOCABULARY = 99
IDS = [int(token) for token in np.random.default_rng(1).integers(VOCABULARY, size=150)]

# In standard deviations, with int8 activations. llama.cpp is off by up to 0.1 on these files, for the same reason.
INT8_TOLERANCE = 0.2

SHARED = {
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "vocab_size": VOCABULARY,
    "max_position_embeddings": 256,
    "rms_norm_eps": 1e-6,
    "rope_theta": 1e4,
}

# Each model's config, and the formats that its matrices take in turn.
MODELS = {
    "blocks_of_32": (
        SHARED
        | {"model_type": "gemma3_text", "hidden_size": 96, "intermediate_size": 160, "num_key_value_heads": 1}
        | {"head_dim": 32, "query_pre_attn_scalar": 32, "sliding_window": 40}
        | {"layer_types": ["sliding_attention", "full_attention"]},
        [Type.Q8_0, Type.Q4_0, Type.Q4_1, Type.Q5_0, Type.Q5_1],
    ),
    "blocks_of_256": (
        SHARED
        | {"model_type": "llama", "hidden_size": 256, "intermediate_size": 512, "num_key_value_heads": 2}
        | {"head_dim": 64},
        [Type.Q4_K, Type.Q5_K, Type.Q4_K, Type.Q6_K],
    ),
    "few_bits_and_tables": (
        SHARED
        | {"model_type": "llama", "hidden_size": 256, "intermediate_size": 256, "num_key_value_heads": 2}
        | {"head_dim": 64, "num_hidden_layers": 1},
        [Type.IQ4_XS, Type.Q3_K, Type.Q2_K, Type.MXFP4, Type.IQ4_NL, Type.NVFP4],
    ),
}

CODEBOOK_TYPES = [Type.IQ3_S, Type.IQ3_XXS, Type.IQ2_S, Type.IQ2_XS, Type.IQ2_XXS, Type.IQ1_M, Type.IQ1_S]

# The gguf package cannot quantize to these. For each f16 scale in a block: its offset, and a size that centres the
# values on zero. Any bytes are valid for the other fields.
F16_SCALES = {
    Type.Q2_K: {80: 1, 82: 1.5},
    Type.Q3_K: {108: 1},
    Type.Q4_K: {0: 1, 2: 7.5},
    Type.Q5_K: {0: 1, 2: 15.5},
    Type.Q6_K: {208: 1},
    Type.IQ4_NL: {0: 1},
    Type.IQ4_XS: {0: 1},
} | {block_type: {0: 1} for block_type in CODEBOOK_TYPES}


def random_weights(config):
    width, hidden, head_dim = config["hidden_size"], config["intermediate_size"], config["head_dim"]
    queries, keys = config["num_attention_heads"] * head_dim, config["num_key_value_heads"] * head_dim
    is_gemma = config["model_type"] == "gemma3_text"
    layer = {
        "input_layernorm": (width,),
        "self_attn.q_proj": (queries, width),
        "self_attn.k_proj": (keys, width),
        "self_attn.v_proj": (keys, width),
        "self_attn.o_proj": (width, queries),
        "post_attention_layernorm": (width,),
        "mlp.gate_proj": (hidden, width),
        "mlp.up_proj": (hidden, width),
        "mlp.down_proj": (width, hidden),
    }
    shapes = {"model.embed_tokens": (VOCABULARY, width), "model.norm": (width,)}
    if is_gemma:
        layer |= {"self_attn.q_norm": (head_dim,), "self_attn.k_norm": (head_dim,)}
        layer |= {"pre_feedforward_layernorm": (width,), "post_feedforward_layernorm": (width,)}
    else:
        shapes["lm_head"] = (VOCABULARY, width)
    for index in range(config["num_hidden_layers"]):
        shapes |= {f"model.layers.{index}.{name}": shape for name, shape in layer.items()}

    rng = np.random.default_rng(2)

    def draw(name, shape):
        if len(shape) == 1:
            return rng.uniform(-0.5, 0.5, shape) + (0 if is_gemma else 1)
        return rng.normal(0, 1 if name == "model.embed_tokens" and not is_gemma else shape[1] ** -0.5, shape)

    return {f"{name}.weight": draw(name, shape).astype(np.float32) for name, shape in shapes.items()}


def random_blocks(name, like, block_type):
    """Blocks whose values have the shape and about the spread of `like`."""
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    block_values, block_bytes = gguf.GGML_QUANT_SIZES[block_type]
    blocks = rng.integers(256, size=(like.size // block_values, block_bytes), dtype=np.uint8)

    def set_scales(scales):
        if block_type == Type.NVFP4:
            blocks[:, :4] = gguf.quants.NVFP4.fp32_to_ue4m3(scales * [0.7, 0.9, 1.1, 1.3])
            return
        if block_type == Type.IQ1_M:  # Its scale is in the top nibbles of its last four 16-bit words.
            nibbles = scales.astype("<f2").view("<u2") >> np.array([0, 4, 8, 12]) & 15
            blocks[:, 49::2] = blocks[:, 49::2] & 15 | nibbles << 4
            return
        for offset, size in F16_SCALES[block_type].items():
            blocks[:, offset : offset + 2] = (scales * size).astype("<f2").view(np.uint8)

    scales = rng.uniform(0.5, 1.5, (len(blocks), 1))
    set_scales(scales)
    set_scales(scales * like.std() / gguf.dequantize(blocks, block_type).std())
    return blocks.reshape(len(like), -1)


def mixed_encoder(block_types, dequantized):
    in_order = itertools.cycle(block_types)

    def encode(name, values):
        block_type = next(in_order)
        is_drawn = block_type in F16_SCALES or block_type == Type.NVFP4
        data = random_blocks(name, values, block_type) if is_drawn else gguf.quantize(values, block_type)
        return (gguf.dequantize(data, block_type), Type.F32) if dequantized else (data, block_type)

    return encode


def to_bf16(values):
    return gguf.dequantize(gguf.quantize(values, Type.BF16), Type.BF16)


def trained_blocks(values):
    """Q4_0 blocks as training for 4 bits might leave them: the scale is a BF16, and the extreme is any of 5 to 8."""
    blocks = values.reshape(-1, 32)
    extreme_levels = 5 + np.abs(blocks).argmax(axis=1, keepdims=True) % 4
    scales = to_bf16((np.abs(blocks).max(axis=1, keepdims=True) / extreme_levels).astype(np.float32))
    codes = (np.clip(np.round(blocks / scales), -8, 7) + 8).astype(np.uint8)
    return np.hstack([scales.astype("<f2").view(np.uint8), codes[:, :16] | codes[:, 16:] << 4]).reshape(len(values), -1)


def write_quantized(folder, name, dequantized=False):
    config, block_types = MODELS[name]
    path = folder / f"{name}{'-f32' if dequantized else ''}.gguf"
    return write_gguf(path, config, random_weights(config), mixed_encoder(block_types, dequantized))
