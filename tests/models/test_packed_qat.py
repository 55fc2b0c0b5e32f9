"""Gemma 4's mobile QAT checkpoints run as transformers' own quantized modules do, under a profile of their own."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from packed_models import PackedModel
from tiny_models import F32_TOLERANCE, PRECISE, TinyModel, assert_close, decode_tensor

MODEL = PackedModel("mobile_qat")

# In standard deviations of the logits. The last bit of a sum can move a rounded value by a whole step.
MOST_ERROR, MOST_ROOT_MEAN_SQUARE = 0.35, 0.05

PROFILES = {"chosen": (), "default": ("--profile", "default", "--kv", "f32"), "precise": ("--profile", "precise")}
FUSED = {"fused", "rms_norm", "attention", "merged linear"}


@dataclass
class Build:
    artifact: Path
    messages: str

    def fused_module(self):
        """The dump from after the last fusion."""
        (dump,) = self.artifact.parent.glob("*-fuse-prologues.mlir")
        return dump.read_text()


@pytest.fixture(scope="module")
def builds(shared_gemcut, tmp_path_factory):
    def build(name, flags):
        artifact = tmp_path_factory.mktemp("qat") / "model.gemcut"
        dump = () if name == "precise" else ("--dump-ir", artifact.parent)
        return Build(artifact, shared_gemcut("compile", MODEL.folder, "-o", artifact, *flags, *dump).stderr)

    return {name: build(name, flags) for name, flags in PROFILES.items()}


def body_of(dump, entry):
    return re.search(rf"^  func\.func @{entry}\b[^\n]*\n(.*?)^  }}", dump, re.MULTILINE | re.DOTALL)[1]


def ops_of(dump, entry):
    body = body_of(dump, entry)
    merged = {"merged linear"} if re.search(r", %[\w.]+ = gemcut\.linear", body) else set()
    return set(re.findall(r"= gemcut\.(\w+)", body)) | merged


@pytest.mark.parametrize("route", ["prefill", "decode"])
@pytest.mark.parametrize("profile", PROFILES)
def test_logits_match_transformers(builds, logits_of, profile, route):
    logits = logits_of(builds[profile].artifact, MODEL.ids, "--entry", route)
    assert_close(logits, MODEL.logits, MOST_ERROR)
    assert np.sqrt(np.mean((logits - MODEL.logits) ** 2)) <= MOST_ROOT_MEAN_SQUARE * MODEL.logits.std()


def test_compile_says_which_profile_it_chose(builds, shared_gemcut):
    assert "qat-prefill" in builds["chosen"].messages
    assert "qat-prefill" in shared_gemcut("inspect", builds["chosen"].artifact).stdout
    assert "qat-prefill" not in shared_gemcut("inspect", builds["default"].artifact).stdout


def test_the_chosen_profile_fuses_only_decode(builds):
    module = builds["chosen"].fused_module()
    assert ops_of(module, "prefill") & (FUSED | {"linear", "softmax"}) == {"linear", "softmax"}
    assert ops_of(module, "decode") >= FUSED


def count_roundings():
    """One for each step that is not 0, but neighbours with the same input step round their input once."""
    steps = {name: decode_tensor(t).item() for name, t in MODEL.stored.items() if name.endswith("_activation_scale")}
    inputs = {(name.rsplit(".", 2)[0], step) for name, step in steps.items() if step and ".input_act" in name}
    return len(inputs) + sum(".output_act" in name for name, step in steps.items() if step)


@pytest.mark.parametrize("entry", ["prefill", "decode"])
def test_the_default_profile_fuses_and_keeps_every_rounding(builds, entry):
    module = builds["default"].fused_module()
    assert ops_of(module, entry) >= FUSED
    assert body_of(module, entry).count("gemcut.round_div") == count_roundings()


def test_the_artifacts_weights_are_as_small_as_the_checkpoints(builds, shared_gemcut):
    report = shared_gemcut("inspect", builds["chosen"].artifact).stdout
    sizes = {
        encoding: 1000 * float(size) for size, encoding in re.findall(r"([\d.]+) kB of (?!weights|KV)(\w+)", report)
    }
    codes = floats = 0
    for name, tensor in MODEL.stored.items():
        if "vision" in name:
            continue
        if tensor["dtype"] in ("U8", "I8"):
            rows, width = tensor["shape"]
            codes += width * (rows if "embedding" in name else 64 * math.ceil(rows / 64))  # A linear's work items.
        else:
            floats += math.prod(tensor["shape"])
    assert sizes.pop("i2") + sizes.pop("i4") + sizes.pop("i8") == pytest.approx(codes, rel=0.002)
    assert sum(sizes.values()) <= 4 * floats


def test_a_packed_table_may_be_the_head_too(compiled, logits_of, scratch):
    model = TinyModel("ministral3")
    table = model.weights["model.embed_tokens.weight"]
    scales = np.abs(table).max(axis=1, keepdims=True) / 127
    codes = np.round(table / scales).astype(np.int8)
    table[...] = codes * scales
    expected = logits_of(compiled(model.save(scratch / "float"), *PRECISE.flags), model.ids)

    del model.weights["model.embed_tokens.weight"]
    model.weights |= {"model.embed_tokens.embedding_quantized": codes, "model.embed_tokens.embedding_scale": scales}
    model.config["quantization_config"] = {"quant_method": "gemma", "num_bits": 8, "quantize_embeddings": True}
    logits = logits_of(compiled(model.save(scratch / "packed"), *PRECISE.flags), model.ids)
    assert_close(logits, expected, F32_TOLERANCE)
