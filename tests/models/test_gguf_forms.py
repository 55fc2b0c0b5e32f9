"""A model converted to GGUF gives the logits of the folder that it came from."""

import numpy as np
import pytest
from gguf_forms import convert, split_experts
from tiny_models import (
    DEFAULT_F32_KV,
    F16_KV_TOLERANCE,
    GEMMA4,
    NAMES,
    PRECISE,
    VARIANTS,
    TinyModel,
    assert_close,
    deviations,
)

# test_llama_cpp.py has Gemma 4.
CASES = [(name, DEFAULT_F32_KV) for name in NAMES + VARIANTS if name not in GEMMA4] + [("llama", PRECISE)]


@pytest.mark.parametrize(("name", "mode"), CASES, ids=str)
def test_a_gguf_file_matches_transformers(compiled, logits_of, scratch, name, mode):
    model = TinyModel(name)
    artifact = compiled(convert(model, scratch, parts=3 if name == "gemma3" else 1), *mode.flags)
    assert_close(logits_of(artifact, model.ids, "--prefill", 100), model.logits, mode.tolerance)


def test_older_mixtral_files_have_a_tensor_for_each_expert(assert_matches, scratch):
    model = TinyModel("mixtral")
    assert_matches(model, convert(model, scratch, arrange=lambda _: None))


def test_gemma4_experts_may_have_gate_and_up_apart(assert_matches, scratch):
    model = TinyModel("gemma4_moe")
    assert_matches(model, convert(model, scratch, arrange=split_experts))


def test_an_unknown_mistral_has_no_window_when_its_file_states_none(compiled, logits_of, scratch):
    """llama.cpp's converter drops the window of the llama architecture."""
    model = TinyModel("openchat")
    window = model.config.pop("sliding_window")
    logits = logits_of(compiled(convert(model, scratch), *PRECISE.flags), model.ids)
    assert_close(logits[:window], model.logits[:window], PRECISE.tolerance)
    assert deviations(logits, model.logits)[window:].max() > 3 * F16_KV_TOLERANCE


def test_a_missing_gguf_tensor_is_named(gemcut, scratch):
    model = TinyModel("llama")
    del model.weights["model.layers.1.self_attn.v_proj.weight"]
    error = gemcut.error("compile", convert(model, scratch), "-o", scratch / "model.gemcut")
    assert "blk.1.attn_v.weight" in error or "layers.1.self_attn.v_proj.weight" in error


def test_a_gguf_tensor_of_the_wrong_shape_is_named_as_in_the_file(gemcut, scratch):
    model = TinyModel("llama")
    model.weights["model.layers.1.mlp.up_proj.weight"] = np.ones((171, 72), np.float32)
    error = gemcut.error("compile", convert(model, scratch), "-o", scratch / "model.gemcut")
    assert "blk.1.ffn_up.weight" in error and "171" in error and "172" in error
