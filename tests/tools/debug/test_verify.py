"""gemcut verify on the CPU. Faults of passes are planted in tests/tools/debug/verify, and of shaders in tests/gpus."""

import json

import numpy as np
import pytest
from gguf_forms import convert
from packed_models import PackedModel
from planted import assert_right, fault_in, in_value, with_edit, with_swapped_nibbles
from quantized_models import MODELS
from test_packed_formats import ENCODINGS
from tiny_models import ENCODERS, F32_TOLERANCE, FOLDER, NAMES, VARIANTS, TinyAssistant, TinyModel, assert_close

GEMMA3 = FOLDER / "gemma3"


AS_FAULT = ("--source", GEMMA3, "--unedited")  # An edit then stands for a kernel's fault.


def joined(ids):
    return ",".join(map(str, ids))


@pytest.mark.parametrize("name", NAMES + VARIANTS)
def test_no_family_raises_an_alarm(shared_gemcut, name):
    flags = ("--ids", joined(TinyModel(name).ids[:70]), "--chunk", 33, "--decode", 3)
    report = assert_right(shared_gemcut, FOLDER / name, *flags)
    assert [entry["name"] for entry in report["entries"]] == ["prefill", "decode"]
    assert 0 < report["drift"] < 0.01


@pytest.mark.parametrize("name", ENCODERS)
def test_no_encoder_raises_an_alarm(shared_gemcut, name):
    assert len(assert_right(shared_gemcut, FOLDER / name)["ids"]) == 16


@pytest.mark.parametrize("name", MODELS)
def test_quantization_is_drift_and_no_fault(shared_gemcut, quantized_gguf, name):
    assert assert_right(shared_gemcut, quantized_gguf(name), "--from-position", 50, "--decode", 4)["drift"] > 1e-3


@pytest.mark.parametrize(
    ("checkpoint", "flags"),
    [
        (FOLDER / "gpt2", ("--profile", "precise")),
        (FOLDER / "gemma4_moe", ("--quantize", "q4_0", "--kv", "int8")),
        (FOLDER / "gemma4_e2b", ("--kv", "fp8", "--draft", TinyAssistant("gemma4_e2b").folder)),
        (PackedModel("mobile_qat").folder, ()),
        *(pytest.param(PackedModel(name).folder, (), marks=pytest.mark.long) for name in ENCODINGS),
    ],
)
def test_no_profile_or_format_raises_an_alarm(shared_gemcut, checkpoint, flags):
    assert_right(shared_gemcut, checkpoint, *flags, "--from-position", 60, "--decode", 8)


def test_an_artifact_of_the_first_release_is_checked_by_its_logits(gemcut, fixtures):
    verdict = gemcut("verify", fixtures / "artifacts" / "gemma2-v1.gemcut", "--source", FOLDER / "gemma2").stdout
    assert "RIGHT, as far as the logits show" in verdict


def test_a_window_that_is_off_by_one(gemcut, scratch):
    artifact = with_edit(gemcut, GEMMA3, scratch / "a.gemcut", lambda _, line: line.replace("window 8", "window 7"))
    fault = fault_in(gemcut, artifact, *AS_FAULT)
    assert (fault["kind"], fault["op"], fault["layer"], fault["position"]) == ("kernel", "attention", 0, 7)


def test_a_window_that_is_wrong_in_decode_alone(gemcut, scratch):
    edit = in_value("layer3.attn.mask", "window 8", "window 7", only_in="decode")
    artifact = with_edit(gemcut, GEMMA3, scratch / "a.gemcut", edit, "--profile", "precise")
    assert_right(gemcut, artifact, *AS_FAULT, "--ids", "2,5,9", "--decode", 4)
    fault = fault_in(gemcut, artifact, *AS_FAULT, "--from-position", 100)
    assert (fault["value"], fault["entry"], fault["position"]) == ("layer3.attn.mask", "decode", 116)


@pytest.mark.parametrize("name", ["gemma4_e2b", "gemma4_12b"])
def test_a_fault_in_the_assistant(gemcut, scratch, name):
    draft = ("--draft", TinyAssistant(name).folder)
    edit = lambda entry, line: line.replace("eps 9.99999997E-7", "eps 1.0e+01") if entry == "draft" else line  # noqa: E731
    artifact = with_edit(gemcut, FOLDER / name, scratch / "a.gemcut", edit, *draft)
    report = assert_right(gemcut, artifact, "--source", FOLDER / name, *draft)
    assert [entry["name"] for entry in report["entries"]] == ["prefill", "decode", "draft"]
    fault = fault_in(gemcut, artifact, "--source", FOLDER / name, *draft, "--unedited")
    assert (fault["kind"], fault["entry"], fault["position"]) == ("kernel", "draft", 16)


def test_a_swapped_nibble(gemcut, compiled, scratch):
    original = compiled(FOLDER / "mistral", "--quantize", "q4_0")
    artifact = with_swapped_nibbles(gemcut, original, scratch / "a.gemcut", "layers.0.self_attn.v_proj.weight")
    fault = fault_in(gemcut, artifact, "--source", FOLDER / "mistral")
    assert (fault["kind"], fault["value"], fault["op"]) == ("kernel", "layer0.v", "linear")


def test_a_fault_inside_a_fused_kernel_names_its_suspects(gemcut, scratch):
    artifact = with_edit(gemcut, GEMMA3, scratch / "a.gemcut", in_value("layer2.q_norm.rope", " {", " adjacent {"))
    fault = fault_in(gemcut, artifact, *AS_FAULT)
    assert (fault["value"], fault["position"]) == ("layer2.q_norm.rope", 1)
    assert [suspect["value"] for suspect in fault["suspects"]] == ["layer2.q_norm", "layer2.q_norm.rope"]


def test_a_kernels_first_nan(gemcut, scratch):
    edit = in_value("layer1.input_norm", "eps 9.99999997E-7", "eps -1.0e+30")
    verdict = gemcut("verify", with_edit(gemcut, GEMMA3, scratch / "a.gemcut", edit), *AS_FAULT, status=1)
    assert "WRONG: the kernel" in verdict.stdout
    assert "%layer1.input_norm, from rms_norm, in layer 1" in verdict.stdout
    assert "is NaN, and should be" in verdict.stdout


def test_an_overflow_of_f16(gemcut, scratch):
    model = TinyModel("llama")
    model.weights["model.layers.1.self_attn.v_proj.weight"] *= 1e6
    checkpoint = model.save(scratch / "model")
    fault = fault_in(gemcut, checkpoint)
    assert (fault["kind"], fault["op"], fault["overflow"]) == ("not finite", "cache_write", "layer1.v.reshape")
    assert abs(fault["element"]["expected"]) > 65504
    assert_right(gemcut, checkpoint, "--kv", "f32")


def test_a_nan_among_the_weights(gemcut, scratch):
    model = TinyModel("llama")
    model.weights["model.layers.1.mlp.up_proj.weight"][5, 3] = np.nan
    fault = fault_in(gemcut, model.save(scratch / "model"))
    assert (fault["kind"], fault["value"], fault["element"]["index"]) == ("not finite", "layer1.up", 5)


def test_saved_tensors_are_the_models(shared_gemcut, scratch):
    model = TinyModel("gemma3")
    patterns = "lm_head,layer0.attn.softmax"
    flags = ("--ids", joined(model.ids[:40]), "--decode", 0, "--kv", "f32", "--save", scratch, "--tensors", patterns)
    assert assert_right(shared_gemcut, GEMMA3, *flags)["saved"] == 2
    assert_close(np.load(scratch / "lm_head.npy"), model.logits[:40], F32_TOLERANCE)
    weights = np.load(scratch / "layer0.attn.softmax.npy")
    np.testing.assert_allclose(weights.sum(axis=2), 1, atol=1e-5)
    distance = np.arange(40)[:, None] - np.arange(40)
    np.testing.assert_array_equal(weights[:, 0] > 0, (distance >= 0) & (distance < 8))


def test_a_wrong_config_is_found_against_the_tensors_of_transformers(gemcut, fixtures, scratch):
    saved = fixtures / "saved_tensors" / "llama"
    model = TinyModel("llama")
    assert len(assert_right(gemcut, model.folder, "--against", saved)["against"]) == len(list(saved.glob("*.npy")))
    assert_right(gemcut, convert(model, scratch), "--against", saved)  # Its queries and keys are in another order.
    model.config["hidden_act"] = "gelu"
    fault = fault_in(gemcut, model.save(scratch / "model"), "--against", saved)
    assert (fault["kind"], fault["value"]) == ("against", "layer0.down")


@pytest.mark.slow
@pytest.mark.parametrize("name", [*NAMES, *VARIANTS, "bert"])
def test_the_script_saves_what_verify_compares(shared_gemcut, scratch, name):
    import save_tensors

    count = save_tensors.save_tensors(save_tensors.load(str(FOLDER / name)), list(range(2, 14)), scratch)
    report = assert_right(shared_gemcut, FOLDER / name, "--kv", "f32", "--against", scratch, "--tolerance", 1e-3)
    assert len(report["against"]) >= count * 0.6
    assert any(tensor["value"].endswith("softmax") for tensor in report["against"])


@pytest.mark.parametrize(
    ("flags", "status", "words"),
    [
        (("--ids", "2,99999"), 1, "99999"),
        (("--ids", "2,3", "--from-position", 3), 1, "leaves none of the 3 tokens"),
        (("--decode", 10**8), 1, "the context holds"),
        (("--source", GEMMA3), 2, "its own source"),
        (("--against", FOLDER), 1, "ids.txt"),
        (("--against", FOLDER, "--ids", "2"), 1, "has no .npy file"),
    ],
)
def test_bad_flags_are_refused(shared_gemcut, flags, status, words):
    assert words in shared_gemcut.error("verify", GEMMA3, *flags, status=status)


def test_other_weights_of_the_same_sizes_are_found(gemcut, compiled, scratch):
    model = TinyModel("llama")
    model.weights["model.layers.1.mlp.down_proj.weight"] *= 1.01
    verdict = gemcut("verify", compiled(model.folder), "--source", model.save(scratch / "tuned"), status=1).stdout
    assert "%layer1.down" in verdict and "its fingerprint differs" in verdict


def test_an_artifact_needs_its_own_checkpoint(gemcut, compiled):
    assert "name that with --source" in gemcut.error("verify", compiled(GEMMA3), status=2)
    assert "family or sizes differ" in gemcut.error("verify", compiled(GEMMA3), "--source", FOLDER / "gemma2")


@pytest.mark.parametrize(
    ("array", "words"),
    [
        (np.zeros((3, 5), np.float32), "has the shape [3, 5]"),
        (np.zeros((3, 5), np.int64), "and not floats"),
        (np.zeros((3, 5), np.float32, order="F"), "Fortran"),
    ],
)
def test_tensors_that_cannot_be_compared_are_refused(shared_gemcut, scratch, array, words):
    np.save(scratch / "layer0.q.npy", array)
    assert words in shared_gemcut.error("verify", GEMMA3, "--ids", "2,3,4", "--against", scratch)


@pytest.mark.parametrize("kind", [np.float16, np.float64])
def test_other_floats_and_a_batch_of_one_are_read(shared_gemcut, scratch, kind):
    model = TinyModel("gemma3")
    np.save(scratch / "lm_head.npy", model.logits[None, :20].astype(kind))
    flags = ("--ids", joined(model.ids[:30]), "--from-position", 10, "--against", scratch, "--json")
    (compared,) = json.loads(shared_gemcut("verify", GEMMA3, *flags).stdout)["against"]
    assert 0 < compared["error"] < 0.01
