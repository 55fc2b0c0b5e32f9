"""gemcut inspect as JSON, and its long listings."""

import json
import re

import numpy as np
from tiny_models import FOLDER, TinyModel

GEMMA3 = FOLDER / "gemma3"


def described(gemcut, *arguments):
    return json.loads(gemcut("inspect", *arguments, "--json").stdout)


def test_a_checkpoints_tensors_and_layers_are_those_of_its_files(gemcut):
    model, found = TinyModel("gemma3"), described(gemcut, GEMMA3)
    shapes = {tensor["source_name"]: tuple(tensor["shape"]) for tensor in found["tensors"]}
    assert shapes == {name: values.shape for name, values in model.weights.items() if name.startswith("language_model")}
    assert [layer["window"] > 0 for layer in found["layer_shapes"]].count(False) == 1
    assert re.search(r"layers\.3\.mlp\.up_proj\.weight +\w+ +\d+x\d+ ", gemcut("inspect", GEMMA3, "--tensors").stdout)
    assert not gemcut.cache.exists()


def test_an_artifacts_sections_and_dispatches(gemcut, compiled):
    artifact = compiled(GEMMA3)
    found = described(gemcut, artifact, "--check")
    assert found["weights_checked"] and found["profile"]["name"] == "default"
    kernels, weights = found["sections"]
    assert artifact.read_bytes()[kernels["offset"] :].startswith(b"\x7fELF")
    text = gemcut("inspect", artifact, "--dispatches").stdout
    assert f"XXH3 {weights['checksum']}" in text
    for entry in found["targets"][0]["entries"]:
        assert len(
            re.findall(r"^  \d+ ", text.split(f"Dispatches of {entry['name']}")[1].split("\n\n")[0], re.M)
        ) == len(entry["dispatches"])
    stored = TinyModel("gemma3").weights.items()
    matrices = sum(values.size for name, values in stored if values.ndim == 2 and name.startswith("language_model"))
    assert sum(dispatch["multiply_adds_per_row"] for dispatch in entry["dispatches"]) == matrices


def test_an_artifacts_tensors_have_their_shapes(gemcut, compiled):
    model = TinyModel("mixtral")
    artifact, stored = compiled(model.folder), described(gemcut, model.folder)["tensors"]
    shapes = {tensor["name"]: tensor["shape"] for tensor in described(gemcut, artifact)["targets"][0]["tensors"]}
    assert {tensor["name"]: shapes[tensor["name"]] for tensor in stored} == {t["name"]: t["shape"] for t in stored}
    stack = "x".join(map(str, [8, model.config["hidden_size"], model.config["intermediate_size"]]))
    assert re.search(rf"experts\.down_proj\.weight +\w+ +{stack} ", gemcut("inspect", artifact, "--tensors").stdout)


def test_the_memory_of_a_context_covers_what_a_run_takes(gemcut, compiled):
    artifact = compiled(FOLDER / "llama")
    needed = described(gemcut, artifact, "--ctx-size", 128)["targets"][0]["memory"]
    (run,) = json.loads(gemcut("bench", artifact, "-p", 128, "-n", 0, "-r", 1, "-o", "json").stdout)
    assert needed["kv_cache"] == run["kv_global_bytes"]
    assert "for a context of 128: " in gemcut("inspect", artifact, "--ctx-size", 128).stdout
    assert "past what this model supports" in gemcut.error("inspect", artifact, "--ctx-size", 10**9)


def test_fusions_are_folded_over_layers_and_say_why(gemcut):
    text = gemcut("inspect", GEMMA3, "--fusions").stdout
    assert re.search(r"fused +layer\*\.q, layer\*\.k, layer\*\.v \(prefill, decode; layers 0-\d\): 3 linears", text)
    assert re.search(r"declined +layer\*\.post_attention_norm .*: it needs more of the linear's row", text)
    assert not gemcut.cache.exists()


def test_a_profile_is_a_reason_to_decline(gemcut):
    fusions = described(gemcut, GEMMA3, "--fusions", "--profile", "precise")["fusions"]
    assert not np.any([fusion["fused"] for fusion in fusions])
    assert "the profile turns off fuse_attention" in [fusion["text"] for fusion in fusions]


def test_an_artifact_shows_what_fused(gemcut, compiled, fixtures):
    for artifact in (compiled(GEMMA3), fixtures / "artifacts" / "gemma2-v1.gemcut"):
        result = gemcut("inspect", artifact, "--fusions", "--tensors", "--dispatches")
        assert "linear, gelu_tanh, mul" in result.stdout and "name its checkpoint" in result.stderr
