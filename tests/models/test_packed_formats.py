"""Quantized safetensors give what transformers gives for the weights that their own libraries dequantize."""

import json
import re
import shutil

import numpy as np
import pytest
from gguf import GGMLQuantizationType as Type
from gguf_forms import write_gguf
from packed_models import PackedModel
from quantized_models import INT8_TOLERANCE
from tiny_models import DEFAULT, F16_KV_TOLERANCE, F32_TOLERANCE, PRECISE, TinyModel, assert_close, decode_tensor

F8_E4M3 = 43  # Newer than the gguf package.

# Each model's quantized encodings. The default profile rounds activations for integer codes, but not for FP8.
ENCODINGS = {
    "compressed_w4a16": {"i4", "i4_bf16"},
    "compressed_nvfp4": {"nvfp4"},
    "modelopt_nvfp4": {"nvfp4"},
    "compressed_fp8": {"f8", "f8_128"},
    "modelopt_fp8": {"f8"},
    "fp8_tensor": {"f8"},
    "fp8_block": {"f8_128"},
    "compressed_asymmetric": {"u4_128", "q5_0", "q8_0", "u8"},
    "awq": {"u4_128"},
    "gptq_mixed": {"q5_0", "q8_0", "i4_f16", "u8", "u4_128"},
    "gptq_v2_experts": {"q5_0"},
    "mlx_affine": {"u3", "q4_1", "q5_1", "u6", "u8"},
    "mlx_fp4": {"mxfp4", "nvfp4", "u8"},
}
# Two of them need no kernels but compressed_fp8's.
CASES = [(name, PRECISE) for name in ENCODINGS] + [(name, DEFAULT) for name in ENCODINGS if ENCODINGS[name] != {"f8"}]


@pytest.mark.parametrize("route", ["prefill", "decode"])
@pytest.mark.parametrize(("name", "mode"), CASES, ids=str)
def test_logits_match_transformers(compiled, logits_of, name, mode, route):
    model = PackedModel(name)
    tolerance = F32_TOLERANCE if mode is PRECISE else F16_KV_TOLERANCE if "fp8" in name else INT8_TOLERANCE
    assert_close(logits_of(compiled(model.folder, *mode.flags), model.ids, "--entry", route), model.logits, tolerance)


@pytest.mark.parametrize("name", ENCODINGS)
def test_weights_stay_packed(compiled, shared_gemcut, name):
    report = shared_gemcut("inspect", compiled(PackedModel(name).folder, *PRECISE.flags)).stdout
    assert set(re.findall(r"B of (?!weights|KV)(\w+)", report)) - {"f32", "f16", "bf16"} == ENCODINGS[name]


@pytest.mark.parametrize("name", ["mlx_affine", "mlx_fp4"])
def test_mlxs_modules_need_no_entries_in_the_config(gemcut, scratch, name):
    def tensors(folder):
        return json.loads(gemcut("inspect", folder, "--json").stdout)["tensors"]

    model = PackedModel(name)
    bare = {key: value for key, value in model.config["quantization"].items() if not isinstance(value, dict)}
    shutil.copy(model.folder / "model.safetensors", scratch)
    (scratch / "config.json").write_text(json.dumps(model.config | {"quantization": bare}))
    assert bare != model.config["quantization"] and tensors(scratch) == tensors(model.folder)


def test_linears_with_one_activation_order_share_a_permutation(gemcut):
    """The other linears have one group in a row, or no desc_act."""
    graph = gemcut("compile", PackedModel("gptq_mixed").folder, "--compile-to", "remove-duplicates").stdout
    entry = graph.split("func.func")[1]
    assert entry.count("gemcut.permute") == len(["q and k", "up", "down", "lm_head"])


def test_packed_weights_are_not_quantized_again(gemcut, scratch):
    error = gemcut.error("compile", PackedModel("fp8_tensor").folder, "-o", scratch / "out", "--quantize", "q8_0")
    assert "already quantized" in error


def as_ggml_blocks(codes, scales):
    """Each 64 weights are four scales, then four groups of 16 whose byte j holds codes j and j + 8."""
    rows = codes["shape"][0]
    pairs = np.frombuffer(codes["data"], np.uint8)
    halves = np.stack([pairs & 15, pairs >> 4], axis=-1).reshape(-1, 2, 8)
    groups = (halves[:, 0] | halves[:, 1] << 4).reshape(rows, -1, 32)
    return np.concatenate([np.frombuffer(scales["data"], np.uint8).reshape(rows, -1, 4), groups], 2).reshape(rows, -1)


def write_nvfp4_gguf(path, model):
    """As llama.cpp's converter does: each expert's tensor scale is in a side tensor, the last times the router's."""
    sizes = {key: model.config[key] for key in ("hidden_size", "moe_intermediate_size", "num_experts", "top_k_experts")}

    def add_experts(tensors):
        for layer in range(model.config["num_hidden_layers"]):
            for part in ("gate", "up", "down"):
                experts = [f"model.layers.{layer}.experts.{i}.{part}_proj.weight" for i in range(sizes["num_experts"])]
                blocks = [as_ggml_blocks(model.stored[name], model.stored[f"{name}_scale"]) for name in experts]
                scales = np.array([decode_tensor(model.stored[f"{name}_scale_2"]) for name in experts])
                assert len(set(scales)) > 1
                stem = f"blk.{layer}.ffn_{part}_exps"
                tensors[f"{stem}.weight"] = np.stack(blocks)
                tensors[f"{stem}.scale"] = scales * tensors.get(f"{stem}.scale", 1)
                tensors[f"{stem}.input_scale"] = np.full_like(scales, 3)

    def encode(_, values):
        return values, Type.NVFP4 if values.dtype == np.uint8 else Type.F32

    floats = {name: decode_tensor(tensor) for name, tensor in model.stored.items() if ".experts." not in name}
    return write_gguf(path, TinyModel("gemma4_moe").config | sizes, floats, encode, arrange=add_experts)


def test_nvfp4_experts_in_gguf_agree_with_their_safetensors(compiled, logits_of, scratch):
    model = PackedModel("modelopt_nvfp4")
    logits = logits_of(compiled(write_nvfp4_gguf(scratch / "model.gguf", model), *PRECISE.flags), model.ids)
    assert_close(logits, logits_of(compiled(model.folder, *PRECISE.flags), model.ids), F32_TOLERANCE)
    assert_close(logits, model.logits, F32_TOLERANCE)


def test_fp8_in_gguf_matches_transformers(compiled, logits_of, scratch):
    """llama.cpp's converter keeps FP8 weights that have one scale, as Ministral 3's do."""
    model = PackedModel("fp8_tensor")
    weights = {}
    for name, tensor in model.stored.items():
        if tensor["dtype"] == "F8_E4M3":
            weights[name] = np.frombuffer(tensor["data"], np.int8).reshape(tensor["shape"])
        elif name.endswith("_scale_inv"):
            weights[name.replace("weight_scale_inv", "scale")] = decode_tensor(tensor).reshape(1)
        elif name.endswith(".weight"):
            weights[name] = decode_tensor(tensor)

    def encode(_, values):
        return values, F8_E4M3 if values.dtype == np.int8 else Type.F32

    file = write_gguf(scratch / "model.gguf", model.config, weights, encode)
    assert_close(logits_of(compiled(file, *PRECISE.flags), model.ids), model.logits, F32_TOLERANCE)
