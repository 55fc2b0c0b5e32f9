"""Whole models on GPUs, within the CPU's tolerances."""

import itertools
import os
import sys

import numpy as np
import pytest
from packed_models import PackedModel
from quantized_models import IDS, INT8_TOLERANCE, MODELS
from test_kv_cache import RMS_TOLERANCES, TOLERANCES
from test_packed_formats import ENCODINGS
from test_packed_qat import MOST_ERROR, MOST_ROOT_MEAN_SQUARE
from tiny_models import (
    DEFAULT,
    ENCODERS,
    F16_KV_TOLERANCE,
    F32_TOLERANCE,
    FOLDER,
    NAMES,
    PRECISE,
    VARIANTS,
    TinyAssistant,
    TinyEncoder,
    TinyModel,
    assert_close,
)

ON_A_MAC = sys.platform == "darwin"
# Rows in tiles, a few rows, and then one at a time.
ROUTE = ("--chunk", 47, "--prefill", 100)


def cases(quick, *axes):
    """Each of the product of `axes`, on Metal and on one Vulkan GPU. Those that `quick` does not name are long.

    A Mac has only its own GPU, which takes the place of the stand-in for Metal.
    """
    in_order = itertools.cycle(["wide", "least", "matrices", "debian"])
    for case in itertools.product(*axes):
        name = "-".join(map(str, case))
        named = quick.get(name, "").split()
        vulkan = next((gpu for gpu in named if gpu != "metal"), next(in_order))
        for gpu in os.environ.get("TEST_GPUS", "installed" if ON_A_MAC else f"{vulkan} metal").split():
            is_quick = ("metal" if ON_A_MAC else gpu) in named
            yield pytest.param(*case, gpu, id=f"{name}-{gpu}", marks=() if is_quick else pytest.mark.long)


@pytest.fixture
def for_gpu(compiled, gpu):
    """for_gpu(checkpoint, *flags) gives the artifact. A name means a tiny checkpoint."""
    device = "metal" if gpu == "metal" or ON_A_MAC else "vulkan"
    return lambda checkpoint, *flags: compiled(FOLDER / checkpoint, "--device", device, *flags)


def root_mean_square(logits, expected):
    return np.sqrt(np.mean((logits - expected) ** 2)) / expected.std()


QUICK = {
    "gemma2-precise": "least",
    "gemma4_e2b-default": "dots",
    "gemma4_moe-default": "dots metal",
    "mistral-default": "debian metal",
}


@pytest.mark.parametrize(("name", "mode", "gpu"), list(cases(QUICK, NAMES + VARIANTS, [DEFAULT, PRECISE])))
def test_logits_match_transformers(on, for_gpu, name, mode, gpu):
    model = TinyModel(name)
    assert_close(on(gpu).logits(for_gpu(name, *mode.flags), model.ids, *ROUTE), model.logits, mode.tolerance)


@pytest.mark.parametrize(("mode", "gpu"), list(cases({"default": "dots"}, [DEFAULT, PRECISE])))
def test_activations_beyond_f16_survive_every_batch_size(on, for_gpu, mode, gpu):
    model = TinyModel("gemma3_overflow")
    for chunk in (1, 63, 64, 65):
        logits = on(gpu).logits(for_gpu("gemma3_overflow", *mode.flags), model.ids, "--chunk", chunk)
        assert_close(logits, model.logits, mode.tolerance)


@pytest.mark.parametrize(
    ("name", "mode", "gpu"), list(cases({"blocks_of_32-default": "wide metal"}, MODELS, [DEFAULT, PRECISE]))
)
def test_blocks_match_their_dequantized_twin(on, compiled, for_gpu, logits_of, quantized_gguf, name, mode, gpu):
    twin = logits_of(compiled(quantized_gguf(name, dequantized=True), *PRECISE.flags), IDS)
    logits = on(gpu).logits(for_gpu(quantized_gguf(name), *mode.flags), IDS, *ROUTE)
    assert_close(logits, twin, F32_TOLERANCE if mode is PRECISE else INT8_TOLERANCE)


@pytest.mark.parametrize(("name", "gpu"), list(cases({}, ENCODINGS)))
def test_packed_safetensors_match_transformers(on, for_gpu, name, gpu):
    model = PackedModel(name)
    logits = on(gpu).logits(for_gpu(model.folder), model.ids, *ROUTE)
    assert_close(logits, model.logits, F16_KV_TOLERANCE if "fp8" in name else INT8_TOLERANCE)


@pytest.mark.parametrize(("profile", "gpu"), list(cases({}, ["qat-prefill", "default", "precise"])))
def test_packed_qat_matches_transformers(on, for_gpu, profile, gpu):
    model = PackedModel("mobile_qat")
    logits = on(gpu).logits(for_gpu(model.folder, "--profile", profile, "--kv", "f32"), model.ids, *ROUTE)
    assert_close(logits, model.logits, MOST_ERROR)
    assert root_mean_square(logits, model.logits) <= MOST_ROOT_MEAN_SQUARE


@pytest.mark.parametrize(("kv", "mode", "gpu"), list(cases({}, TOLERANCES, [DEFAULT, PRECISE])))
def test_eight_bit_caches_are_near_transformers(on, for_gpu, kv, mode, gpu):
    model = TinyModel("gemma3")
    logits = on(gpu).logits(for_gpu("gemma3", *mode.flags, "--kv", kv), model.ids, *ROUTE)
    assert_close(logits, model.logits, TOLERANCES[kv])
    assert root_mean_square(logits, model.logits) < RMS_TOLERANCES[kv]


@pytest.mark.parametrize(("name", "mode", "gpu"), list(cases({"bert-default": "dots"}, ENCODERS, [DEFAULT, PRECISE])))
def test_vectors_match_sentence_transformers(on, for_gpu, name, mode, gpu):
    model = TinyEncoder(name)
    assert_close(on(gpu).array("embed", for_gpu(name, *mode.flags), model.texts), model.vectors, mode.tolerance)


@pytest.mark.parametrize(("target", "mode", "gpu"), list(cases({}, ["gemma4_e2b", "gemma4_12b"], [DEFAULT, PRECISE])))
def test_an_assistants_draft_logits_match_transformers(on, for_gpu, target, mode, gpu):
    assistant = TinyAssistant(target)
    artifact = for_gpu(target, "--draft", assistant.folder, *mode.flags)
    count = assistant.DRAFT_LENGTH
    logits = np.concatenate([on(gpu).logits(artifact, ids, "--guesses", count)[-count:] for ids in assistant.texts])
    scored = np.isfinite(assistant.logits)
    np.testing.assert_array_equal(np.isneginf(logits), ~scored)
    assert_close(logits[scored][None], assistant.logits[scored][None], mode.tolerance)


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(("api", "gpu"), [("vulkan", "interpreted-nvidia"), ("metal", "metal")])
def test_shaders_of_every_format_still_run(on, fixtures, api, gpu, version):
    model = TinyModel("mistral")
    logits = on(gpu).logits(fixtures / "artifacts" / f"{api}-v{version}.gemcut", model.ids, *ROUTE, "--device", api)
    assert_close(logits, model.logits, DEFAULT.tolerance)
