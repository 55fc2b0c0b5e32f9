"""`verify`, `profile`, `inspect` and dumps take --tower."""

import json

import pytest


@pytest.fixture(scope="module")
def source(fixtures):
    return fixtures / "towers" / "gemma4_e2b"


@pytest.fixture(scope="module")
def artifact(compiled, source):
    return compiled(source)


@pytest.mark.parametrize(("tower", "entries"), [("vision", ["vision"]), ("audio", ["subsample", "conformer"])])
def test_verify_and_profile_cover_every_dispatch(shared_gemcut, artifact, source, tower, entries):
    def report(verb, *flags):
        return json.loads(shared_gemcut(verb, artifact, "--tower", tower, "--json", *flags).stdout)

    def counts(entries):
        return {entry["name"]: len(entry["dispatches"]) for entry in entries}

    compiled = counts(report("inspect")["targets"][0]["entries"])
    verdict = report("verify", "--source", source)
    assert list(compiled) == entries and verdict["fault"] is None and verdict["drift"] < 1e-3
    assert counts(verdict["entries"]) == counts(report("profile", "--no-ceilings")["entries"]) == compiled


def test_damage_to_a_tower_is_found_and_spares_text(shared_gemcut, artifact, source, scratch, fixtures):
    def section(name, *flags):
        sections = json.loads(shared_gemcut("inspect", artifact, "--json", *flags).stdout)["sections"]
        return next(section for section in sections if section["name"] == name)

    weights = section("weights", "--tower", "vision")
    end = section("vision tower")["offset"] + weights["offset"] + weights["bytes"]
    content = bytearray(artifact.read_bytes())
    content[end - 512 : end] = bytes(512)
    damaged = scratch / "damaged.gemcut"
    damaged.write_bytes(content)

    verdict = shared_gemcut("verify", damaged, "--source", source, "--tower", "vision", "--json", status=1)
    assert json.loads(verdict.stdout)["fault"]["value"] == "embedding_projection"
    assert "damaged" in shared_gemcut.error("inspect", damaged, "--check")
    logits = ("logits", damaged, "-o", scratch / "logits.npy", "--text")
    assert "damaged" in shared_gemcut.error(*logits, "<|image|>", "--image", fixtures / "towers/media/wide.png")
    shared_gemcut(*logits, "Hello")


def test_dumps_are_of_the_named_tower_and_change_no_byte(shared_gemcut, artifact, source, scratch):
    output = scratch / "model.gemcut"
    shared_gemcut("compile", source, "-o", output, "--tower", "audio", "--dump-ir", scratch / "ir")
    (first,) = (scratch / "ir").glob("*frontend.mlir")
    assert "func.func @conformer" in first.read_text() and "@prefill" not in first.read_text()
    assert output.read_bytes() == artifact.read_bytes()
    assert "--dump-ir" in shared_gemcut.error("compile", source, "--tower", "audio", status=2)


def test_attention_takes_memory_in_proportion_to_the_patches(shared_gemcut, compiled, fixtures):
    artifact = compiled(fixtures / "towers" / "mistral3", "--profile", "precise")
    (target,) = json.loads(shared_gemcut("inspect", artifact, "--tower", "vision", "--json").stdout)["targets"]
    assert {buffer["bytes_per_key"] for entry in target["entries"] for buffer in entry["buffers"]} == {0}
    assert len(target["caches"]) == 1


def test_a_tower_that_the_model_lacks_is_named(shared_gemcut, compiled, fixtures):
    error = shared_gemcut.error("inspect", compiled(fixtures / "towers" / "mistral3"), "--tower", "audio")
    assert "has no audio tower" in error
