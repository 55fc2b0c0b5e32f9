"""The 8-bit KV caches, and the memory that a cache takes."""

import json

import numpy as np
import pytest
from tiny_models import DEFAULT, Mode, TinyModel, assert_close, assert_same_bits

# In standard deviations of the expected logits: the largest error, and the root mean square. int8 rounds an element by
# up to 1/254 of the largest in its block, and fp8 by up to 1/16 of itself.
TOLERANCES = {"int8": 0.12, "fp8": 0.8}
RMS_TOLERANCES = {"int8": 0.012, "fp8": 0.05}
FUSED, UNFUSED = (
    [Mode(f"{profile}-{kv}", ("--profile", profile, "--kv", kv), tolerance) for kv, tolerance in TOLERANCES.items()]
    for profile in ("default", "precise")
)
CASES = [("gemma3", mode) for mode in FUSED + UNFUSED] + [
    (name, mode) for name in ("gemma4_e2b", "qwen2") for mode in FUSED
]


@pytest.mark.parametrize(("name", "mode"), CASES, ids=str)
def test_logits_are_near_transformers_and_the_same_by_any_route(compiled, logits_of, name, mode):
    model = TinyModel(name)
    artifact = compiled(model.folder, *mode.flags)
    logits = logits_of(artifact, model.ids, "--threads", 1)
    assert_close(logits, model.logits, mode.tolerance)
    assert np.sqrt(np.mean((logits - model.logits) ** 2)) < RMS_TOLERANCES[mode.flags[-1]] * model.logits.std()
    assert_same_bits(logits_of(artifact, model.ids, "--entry", "decode", "--threads", 2), logits)
    assert_same_bits(logits_of(artifact, model.ids, "--chunk", 7, "--threads", 5), logits)


@pytest.mark.parametrize("mode", FUSED + UNFUSED, ids=str)
def test_a_prompt_may_end_anywhere_near_the_window(compiled, logits_of, mode):
    model = TinyModel("gemma3")
    artifact = compiled(model.folder, *mode.flags)
    window = model.text_config["sliding_window"]
    ids = model.ids[: 3 * window + 1]
    expected = logits_of(artifact, model.ids)[: len(ids)]
    for prompt in range(window - 1, window + 4):
        for chunk in (window - 3, window, window + 3):
            assert_same_bits(logits_of(artifact, ids, "--prefill", prompt, "--chunk", chunk), expected)


def bench(gemcut, artifact, depths):
    return json.loads(gemcut("bench", artifact, "-p", 0, "-n", 1, "-d", depths, "-t", 1, "-r", 1, "-o", "json").stdout)


def test_sliding_layers_take_the_same_memory_at_16k_tokens_as_at_2k(compiled, gemcut, scratch):
    model = TinyModel("gemma3")
    # Only the wanted row attends in the last layer, which keeps this quick.
    model.text_config["layer_types"] = ["sliding_attention"] * 6 + ["full_attention"]
    short, long = bench(gemcut, compiled(model.save(scratch / "long")), "2047,16383")
    assert long["kv_sliding_bytes"] == short["kv_sliding_bytes"] > 0
    assert long["kv_global_bytes"] == 8 * short["kv_global_bytes"] > 0


@pytest.mark.parametrize("mode", [DEFAULT, *FUSED], ids=str)
def test_a_token_takes_the_bytes_of_its_type(compiled, gemcut, mode):
    model = TinyModel("gemma3")
    heads, size = 4, 16  # Of its one global layer.
    head_bytes = 2 * size if mode is DEFAULT else size + 4 * -(-size // 32)
    (result,) = bench(gemcut, compiled(model.folder, *mode.flags), 127)
    assert result["kv_global_bytes"] == 128 * 2 * heads * head_bytes
