"""Every family gives transformers' logits at every position."""

from itertools import product

import pytest
from tiny_models import (
    DEFAULT,
    DEFAULT_F32_KV,
    F16_KV_TOLERANCE,
    F32_TOLERANCE,
    NAMES,
    PRECISE,
    PRECISE_F16_KV,
    VARIANTS,
    TinyModel,
    assert_close,
    deviations,
)

# The switch to decode comes within the first KV page, after every window has filled.
ROUTES = {"prefill": ("--entry", "prefill"), "decode": ("--entry", "decode"), "both": ("--prefill", 50)}
EVERY_MODE = [PRECISE, PRECISE_F16_KV, DEFAULT, DEFAULT_F32_KV]


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    ("name", "mode"), [*product(NAMES, [PRECISE, DEFAULT]), *product(VARIANTS, [DEFAULT_F32_KV, DEFAULT])], ids=str
)
def test_logits_match_transformers(compiled, logits_of, name, mode, route):
    model = TinyModel(name)
    logits = logits_of(compiled(model.folder, *mode.flags), model.ids, *ROUTES[route])
    assert_close(logits, model.logits, mode.tolerance)


@pytest.mark.parametrize("route", ["prefill", "decode"])
@pytest.mark.parametrize("name", NAMES)
def test_fusion_changes_nothing_but_rounding(compiled, logits_of, name, route):
    model = TinyModel(name)
    fused = logits_of(compiled(model.folder, *DEFAULT_F32_KV.flags), model.ids, *ROUTES[route])
    unfused = logits_of(compiled(model.folder, *PRECISE.flags), model.ids, *ROUTES[route])
    assert_close(fused, unfused, F32_TOLERANCE)
    assert_close(fused, model.logits, F32_TOLERANCE)


@pytest.mark.parametrize("name", NAMES)
def test_a_single_token_is_enough(compiled, logits_of, name):
    model = TinyModel(name)
    logits = logits_of(compiled(model.folder, *DEFAULT.flags), model.ids[:1])
    assert_close(logits, model.logits[:1], DEFAULT.tolerance)


@pytest.mark.parametrize("chunk", [-3, 0, 3], ids=["chunk below", "chunk at", "chunk above"])
@pytest.mark.parametrize(
    ("name", "mode"),
    [*product(["gemma3"], EVERY_MODE), *product(["openchat", "gemma4_e2b"], [DEFAULT, DEFAULT_F32_KV])],
    ids=str,
)
def test_a_prompt_may_end_anywhere_near_the_window(compiled, logits_of, name, mode, chunk):
    model = TinyModel(name)
    artifact = compiled(model.folder, *mode.flags)
    window = model.text_config["sliding_window"]
    length = 3 * window + 1
    for prompt in range(window - 1, window + 4):
        logits = logits_of(artifact, model.ids[:length], "--prefill", prompt, "--chunk", window + chunk)
        assert_close(logits, model.logits[:length], mode.tolerance)


@pytest.mark.parametrize("chunk", [1, 63, 64, 65])
@pytest.mark.parametrize("mode", [PRECISE, DEFAULT], ids=str)
def test_activations_beyond_f16_survive_every_batch_size(compiled, logits_of, mode, chunk):
    model = TinyModel("gemma3_overflow")
    logits = logits_of(compiled(model.folder, *mode.flags), model.ids, "--chunk", chunk)
    assert_close(logits, model.logits, mode.tolerance)


def test_non_finite_logits_are_an_error(compiled, gemcut, scratch):
    model = TinyModel("gemma3_overflow")
    model.weights["model.norm.weight"][:] = 1e37  # Finite, but its product with the head is not.
    artifact = compiled(model.save(scratch / "overflowing"))
    output = scratch / "logits.npy"
    for route in ("prefill", "decode"):
        assert "finite" in gemcut.error("logits", artifact, "--ids", "2,17,5", "-o", output, *ROUTES[route])
        assert not output.exists()


@pytest.mark.parametrize("cap", ["attn_logit_softcapping", "final_logit_softcapping"])
def test_gemma2_fails_the_comparison_without_either_cap(compiled, logits_of, scratch, cap):
    model = TinyModel("gemma2")
    model.config[cap] = None  # Leaving the key out would bring its default.
    logits = logits_of(compiled(model.save(scratch / "uncapped")), model.ids)
    assert deviations(logits, model.logits).max() > 3 * F16_KV_TOLERANCE
