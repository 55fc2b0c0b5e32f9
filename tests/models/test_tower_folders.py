"""A folder's towers are read as people have them, and one that cannot be read leaves a model for text."""

import json
import re
import shutil

import numpy as np
import pytest
from tiny_models import assert_close, assert_same_bits
from tiny_towers import TOLERANCE, Case

TEXT_IDS = list(range(20, 60))


def edit(path, change):
    settings = json.loads(path.read_text())
    change(settings)
    path.write_text(json.dumps(settings))


def rewrite_header(folder, change):
    path = folder / "model.safetensors"
    content = path.read_bytes()
    end = 8 + int.from_bytes(content[:8], "little")
    header = json.dumps(change(json.loads(content[8:end]))).encode()
    path.write_bytes(len(header).to_bytes(8, "little") + header + content[end:])


@pytest.fixture
def case():
    return Case("gemma3-image")


@pytest.fixture
def folder(case, scratch):
    return shutil.copytree(case.folder, scratch / "copy")


def test_text_has_the_same_bits_with_and_without_the_tower(shared_gemcut, compiled, logits_of, case):
    whole, text_only = compiled(case.folder), compiled(case.folder, "--text-only")
    assert_same_bits(logits_of(whole, TEXT_IDS), logits_of(text_only, TEXT_IDS))
    assert json.loads(shared_gemcut("inspect", text_only, "--json").stdout)["towers"] == []
    assert "--text-only" in shared_gemcut.error("tokenize", text_only, case.text, *case.media_flags())


def test_the_names_and_files_of_transformers_4(shared_gemcut, compiled, scratch, case, folder):
    old = ("vision_tower.", "vision_tower.vision_model.")
    rewrite_header(folder, lambda header: {name.replace(*old): entry for name, entry in header.items()})
    settings = json.loads((folder / "processor_config.json").read_text())
    (folder / "preprocessor_config.json").write_text(json.dumps(settings.pop("image_processor")))
    (folder / "processor_config.json").write_text(json.dumps(settings))
    assert_close(case.run(shared_gemcut, compiled(folder), scratch), case.logits, TOLERANCE)


def hide_the_tower(folder):
    rewrite_header(folder, lambda header: {re.sub("^(vision|multi)_", "old_", k): v for k, v in header.items()})


def in_config(**changes):
    return lambda folder: edit(folder / "config.json", lambda config: config["vision_config"].update(changes))


def in_processor(**changes):
    return lambda folder: edit(folder / "processor_config.json", lambda file: file["image_processor"].update(changes))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda folder: (folder / "processor_config.json").unlink(), "neither processor_config.json nor"),
        (hide_the_tower, "no weights"),
        (in_config(num_hidden_layers=1), "has only 1 layers"),
        (in_config(intermediate_size=64), "but the config implies [64, 144]"),
        (in_config(patch_size=15), "in patches of 15"),
        (in_processor(image_std=[0.5, 0]), "image_std has 2 numbers"),
        (in_processor(size={"height": 224, "width": 448}), "a width of 448"),
        (in_processor(resample=0), "resample"),
    ],
)
def test_a_tower_that_cannot_be_read_is_left_out_with_its_cause(gemcut, scratch, folder, damage, cause):
    damage(folder)
    error = gemcut.error("compile", folder, "--tower", "vision", "--compile-to", "frontend")
    assert cause in error and str(scratch) not in error.partition("tower: ")[2]
    assert "soft_tokens" not in gemcut("compile", folder, "--compile-to", "frontend").stdout


def test_a_quantized_model_has_its_towers_in_q8_0(shared_gemcut, compiled, scratch):
    case = Case("gemma4_e2b-image_and_audio")
    artifact = compiled(case.folder, "--quantize", "q8_0")
    for tower in ("vision", "audio"):
        (target,) = json.loads(shared_gemcut("inspect", artifact, "--tower", tower, "--json").stdout)["targets"]
        layers = [t for t in target["tensors"] if t["name"].startswith("layers.") and len(t["shape"]) == 2]
        assert layers and {tensor["encoding"] for tensor in layers} == {"q8_0"}
    # Rounding weights and activations to 8 bits moves the text models' own logits by about 0.04 of their deviation.
    error = case.run(shared_gemcut, artifact, scratch) - case.logits
    assert np.sqrt(np.mean(error**2)) < 0.1 * case.logits.std()
