"""gemcut diff."""

import json

import pytest
from planted import in_value, with_edit
from tiny_models import FOLDER, TinyModel

LLAMA = FOLDER / "llama"
SECTIONS = ("model", "profile", "encodings", "dispatches", "memory")


def compared(gemcut, *arguments):
    return json.loads(gemcut("diff", *arguments, "--json").stdout)


@pytest.mark.parametrize("name", ["gemma4_moe", "bert"])
def test_a_model_does_not_differ_from_itself(shared_gemcut, name):
    report = compared(shared_gemcut, FOLDER / name, FOLDER / name)
    assert not any(report[section] for section in SECTIONS) and report["values"]["first"] is None
    assert report["values"]["compared"] > 10 and not any(report["values"]["outputs"].values())


def test_an_edit_in_decode_alone_is_found_in_the_artifact_and_in_its_dump(shared_gemcut, scratch):
    edit = in_value("layer1.q.rope", " {", " adjacent {", only_in="decode")
    artifact = with_edit(shared_gemcut, LLAMA, scratch / "a.gemcut", edit)
    report = compared(shared_gemcut, LLAMA, artifact, "--ids", "2,5,9")
    first = report["values"]["first"]
    assert (first["value"], first["entry"], first["position"]) == ("layer1.q.rope", "decode", 3)
    assert report["model"] == [{"name": "edited", "a": False, "b": True}]
    assert report["values"]["outputs"]["prefill"] == 0 < report["values"]["outputs"]["decode"]
    said = shared_gemcut("diff", LLAMA, scratch / "a.mlir", "--source", LLAMA).stdout
    assert "the first that differs is %layer1.q.rope, at position 16 in decode" in said
    assert "name its checkpoint with --source" in shared_gemcut.error("diff", LLAMA, scratch / "a.mlir", status=2)


def test_a_changed_weight_is_found_where_it_is_first_read(shared_gemcut, scratch):
    model = TinyModel("llama")
    before = model.save(scratch / "before")
    model.weights["model.layers.1.self_attn.k_proj.weight"] *= 1.01
    first = compared(shared_gemcut, before, model.save(scratch / "after"))["values"]["first"]
    assert (first["value"], first["position"], first["error"]) == ("layer1.k", 0, pytest.approx(0.01, rel=1e-3))


def test_profiles_encodings_dispatches_and_memory_are_compared(shared_gemcut, compiled):
    pair = (compiled(FOLDER / "gemma2", "--profile", "precise"), compiled(FOLDER / "gemma2", "--quantize", "q8_0"))
    report = compared(shared_gemcut, *pair)
    rows = {row["name"]: (row["a"], row["b"]) for section in SECTIONS for row in report[section]}
    assert rows["kv"] == ("f32", "f16") and rows["kv_cache"][0] == 2 * rows["kv_cache"][1]
    assert rows["layers.0.mlp.up_proj.weight"] == ("bf16", "q8_0")
    assert rows["decode: softmax"] == (TinyModel("gemma2").config["num_hidden_layers"], None)
    said = shared_gemcut("diff", *pair, "--no-values").stdout
    assert "kv: f32 -> f16" in said and "-> q8_0: " in said and "not compared" in said
