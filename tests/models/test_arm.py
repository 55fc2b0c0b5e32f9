"""Whole models, compiled here for Arm and run under QEMU by the runtime that `make arm` builds."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from quantized_models import IDS, INT8_TOLERANCE
from tiny_models import DEFAULT, FOLDER, PRECISE, TinyModel, assert_close, assert_same_bits

pytestmark = pytest.mark.extra

BUILD = Path(__file__).parents[2] / "build-arm"

# Processors for QEMU: with neither dot product, with one, and with both.
PLAIN, DOTPROD, I8MM = "cortex-a72", "neoverse-n1", "max,sve=off,pauth=off"


@pytest.fixture
def on(gemcut, monkeypatch):
    """on(processor) gives the Arm program, running on that processor."""
    if not (shutil.which("qemu-aarch64") and (BUILD / "bin/gemcut").exists()):
        pytest.skip("there is no qemu-aarch64 or no runtime for Arm; run `make test-all`")

    def choose(processor):
        start = ["qemu-aarch64", "-cpu", processor, "-L", BUILD / "sysroot", BUILD / "bin/gemcut"]
        monkeypatch.setattr(gemcut, "command", lambda *arguments: [*map(str, [*start, *arguments])])
        return gemcut

    return choose


@pytest.fixture
def logits_on(on, scratch):
    def run(processor, artifact, ids, *flags):
        on(processor)("logits", artifact, "--ids", ",".join(map(str, ids)), "-o", scratch / "arm.npy", *flags)
        return np.load(scratch / "arm.npy")

    return run


@pytest.mark.parametrize(("name", "cpu", "processor"), [("gemma3", "apple-m1", DOTPROD), ("gemma4_e2b", "neon", I8MM)])
def test_float_weights_match_transformers(compiled, logits_on, name, cpu, processor):
    model = TinyModel(name)
    artifact = compiled(model.folder, *DEFAULT.flags, "--cpu", cpu)
    assert_close(logits_on(processor, artifact, model.ids, "--prefill", 100), model.logits, DEFAULT.tolerance)


@pytest.mark.parametrize("name", ["blocks_of_32", "few_bits_and_tables"])
def test_blocks_are_bit_identical_with_either_dot_product(compiled, logits_of, logits_on, quantized_gguf, name):
    twin = logits_of(compiled(quantized_gguf(name, dequantized=True), *PRECISE.flags), IDS)
    artifact = compiled(quantized_gguf(name), *DEFAULT.flags, "--cpu", "apple-m1,apple-m2")
    logits = logits_on(I8MM, artifact, IDS, "--threads", 1)
    assert_close(logits, twin, INT8_TOLERANCE)
    assert_same_bits(logits_on(DOTPROD, artifact, IDS, "--threads", 3, "--chunk", 7, "--prefill", 100), logits)


@pytest.mark.parametrize(
    ("cpu", "processor", "cause"),
    [("neon", PLAIN, "lacks dotprod"), ("apple-m2", DOTPROD, "lacks i8mm"), ("avx2", I8MM, "x86_64")],
)
def test_an_artifact_for_another_processor_is_one_error(compiled, on, scratch, cpu, processor, cause):
    artifact = compiled(FOLDER / "gemma2", *DEFAULT.flags, "--cpu", cpu)
    error = on(processor).error("logits", artifact, "--ids", "1,2", "-o", scratch / "logits.npy")
    assert cause in error
    assert "recompile" in error


def test_one_artifact_answers_alike_on_both_architectures(shared_gemcut, compiled, on, shared_data):
    artifact = compiled(shared_data / "models/stories260K.gguf", "--cpu", "native,neon")
    command = ["run", artifact, "Once upon a time", "--raw", "--temp", 0, "--max-tokens", 24]
    story = shared_gemcut(*command).stdout
    assert "little girl named Lily" in story
    assert on(DOTPROD)(*command).stdout == story
