"""One artifact for several devices, with the CPU's weights alone. Each device must give its own artifact's bits."""

import json
import re

import numpy as np
import pytest
from quantized_models import IDS, MODELS
from tiny_models import DEFAULT, FOLDER, TinyModel, assert_close, with_vocabulary

LONG = pytest.mark.long
MISTRAL = TinyModel("mistral")
ROUTE = ("--ctx-size", 64, "--prefill", 20)


def api_of(gpu):
    return "metal" if gpu == "metal" else "vulkan"


def described(gemcut, artifact):
    return json.loads(gemcut("inspect", artifact, "--json").stdout)


@pytest.fixture
def assert_same_bits(on, compiled, shared_gemcut):
    """Compares a GPU's logits from its own artifact and from one that it shares with the CPU."""

    def check(gpu, settings, checkpoint, ids, *flags):
        api = api_of(gpu)
        own = compiled(checkpoint, "--device", api, *flags)
        shared = compiled(
            checkpoint, "--device", f"{api},cpu", *flags, *(() if "--cpu" in flags else ("--cpu", "native"))
        )
        assert any(tensor["repacked"] for tensor in described(shared_gemcut, shared)["targets"][0]["tensors"])
        logits = [on(gpu, settings).logits(artifact, ids[:24], "--device", api, *ROUTE) for artifact in (own, shared)]
        np.testing.assert_array_equal(*logits)

    return check


@pytest.mark.parametrize(
    ("gpu", "name", "flags"),
    [
        ("debian", "mistral", DEFAULT.flags),
        pytest.param("dots", "gemma4_moe", (), marks=LONG),
        pytest.param("metal", "gemma4_moe", (), marks=LONG),
        pytest.param("matrices", "gemma4_e2b", ("--quantize", "q4_0"), marks=LONG),
        pytest.param("dots", "gemma4_e2b", ("--draft", FOLDER / "gemma4_e2b_assistant"), marks=LONG),
        pytest.param("least", "gemma4_moe", ("--gpu-layers", 1, "--cpu", "native"), marks=LONG),
        pytest.param("metal", "gemma3", ("--gpu-layers", 3, "--cpu", "native"), marks=LONG),
        pytest.param("debian", "gpt2", (), marks=LONG),
    ],
)
def test_experts_tables_and_offloading(assert_same_bits, gpu, name, flags):
    assert_same_bits(gpu, "", FOLDER / name, TinyModel(name).ids, *flags)


@LONG
@pytest.mark.parametrize("name", MODELS)
def test_blocks_on_cooperative_matrices(assert_same_bits, quantized_gguf, name):
    assert_same_bits("matrices", "", quantized_gguf(name), IDS)


@LONG
def test_tables_past_a_binding(assert_same_bits, scratch):
    checkpoint = with_vocabulary(TinyModel("mistral"), 3000).save(scratch / "wordy")
    assert_same_bits("dots", "binding=65536 allocation=262144", checkpoint, list(range(5, 3000, 125)))


def test_a_list_is_for_any_machine_and_holds_the_weights_once(on, gemcut, compiled, logits_of, scratch):
    artifact, alone = scratch / "any.gemcut", compiled(MISTRAL.folder, *DEFAULT.flags)
    said = gemcut("compile", MISTRAL.folder, "--device", "metal,cpu", "-o", artifact, *DEFAULT.flags).stderr
    assert re.search(
        r"any.gemcut takes [\d.]+ MB, with one copy of the weights, and runs on Apple GPUs, "
        r"x86-64 CPUs \(avx512, avx512bw, avxvnni, avx2(, portable)?\) and Arm CPUs \(neon-i8mm, neon(, portable)?\)\n",
        said,
    )
    sizes = [
        next(section["bytes"] for section in described(gemcut, file)["sections"] if section["name"] == "weights")
        for file in (artifact, alone)
    ]
    assert sizes[0] < 1.05 * sizes[1]
    np.testing.assert_array_equal(logits_of(artifact, MISTRAL.ids, "--device", "cpu"), logits_of(alone, MISTRAL.ids))
    own = compiled(MISTRAL.folder, "--device", "metal", *DEFAULT.flags)
    assert not any(tensor["repacked"] for tensor in described(gemcut, own)["targets"][0]["tensors"])
    logits = [on("metal").logits(file, MISTRAL.ids[:24], "--device", "metal", *ROUTE) for file in (artifact, own)]
    np.testing.assert_array_equal(*logits)


@pytest.mark.parametrize("gpu", ["interpreted-nvidia", pytest.param("metal", marks=LONG)])
def test_the_first_shared_artifact_still_runs(on, fixtures, gpu):
    artifact = fixtures / "artifacts" / "shared-v4.gemcut"
    logits = on(gpu).logits(artifact, MISTRAL.ids[:24], "--device", api_of(gpu), *ROUTE)
    assert_close(logits, MISTRAL.logits[:24], DEFAULT.tolerance)
