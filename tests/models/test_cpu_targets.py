"""The other instruction sets meet the same tolerances as the native one."""

from pathlib import Path

import pytest
from quantized_models import IDS, INT8_TOLERANCE, MODELS
from tiny_models import DEFAULT, DEFAULT_F32_KV, PRECISE, TinyModel, assert_close, assert_same_bits

pytestmark = pytest.mark.extra


@pytest.fixture(params=["portable", "avx2"])
def cpu(request):
    cpuinfo = Path("/proc/cpuinfo")
    if request.param == "avx2" and not (cpuinfo.exists() and "avx2" in cpuinfo.read_text().split()):
        pytest.skip("this CPU is not known to have AVX2")
    return request.param


@pytest.mark.parametrize(("name", "mode"), [("gemma2", DEFAULT), ("llama", DEFAULT_F32_KV)], ids=str)
def test_float_weights_match_transformers(compiled, logits_of, cpu, name, mode):
    model = TinyModel(name)
    artifact = compiled(model.folder, *mode.flags, "--cpu", cpu)
    logits = logits_of(artifact, model.ids, "--threads", 1)
    assert_close(logits, model.logits, mode.tolerance)
    assert_same_bits(logits_of(artifact, model.ids, "--threads", 5, "--chunk", 7, "--prefill", 100), logits)


@pytest.mark.parametrize("name", MODELS)
def test_blocks_match_their_dequantized_twin(compiled, logits_of, quantized_gguf, cpu, name):
    twin = logits_of(compiled(quantized_gguf(name, dequantized=True), *PRECISE.flags), IDS)
    artifact = compiled(quantized_gguf(name), *DEFAULT.flags, "--cpu", cpu)
    logits = logits_of(artifact, IDS, "--threads", 1)
    assert_close(logits, twin, INT8_TOLERANCE)
    assert_same_bits(logits_of(artifact, IDS, "--threads", 5, "--chunk", 7, "--prefill", 100), logits)
