"""Towers come from llama.cpp's mmproj files and from Ollama's files as they do from safetensors."""

import os
import subprocess
import sys

import gguf
import numpy as np
import pytest
from gguf import GGMLQuantizationType as Type
from tiny_models import assert_close
from tiny_towers import FOLDER, MEDIA, NAMES, TOLERANCE, Case
from tower_ggufs import TinyTowers

LONG = pytest.mark.long


def long_except(names, *quick):
    return [pytest.param(name, marks=() if name in quick else LONG) for name in names]


def cases_of(name):
    """Those that need no setting that GGUF lacks."""
    cases = ["default_budget"] if name.startswith("gemma4") else ["two_images"]
    return [Case(f"{name}-{case}") for case in cases + ["audio"] * (name in ("gemma4_e2b", "gemma4_12b"))]


@pytest.fixture
def assert_matches_transformers(gemcut, scratch):
    def check(name, model, *flags):
        gemcut("compile", model, "-o", scratch / "model.gemcut", *flags)
        for case in cases_of(name):
            assert_close(case.run(gemcut, scratch / "model.gemcut", scratch), case.logits, TOLERANCE)

    return check


@pytest.mark.parametrize("name", long_except(NAMES, "gemma4_e2b", "mistral3"))
def test_an_mmproj_beside_the_model_is_found(assert_matches_transformers, scratch, name):
    model = TinyTowers(name)
    model.write_mmproj(scratch / "mmproj-BF16.gguf")
    assert_matches_transformers(name, model.write_text(scratch / "model.gguf"))


@pytest.mark.parametrize("name", long_except(["gemma3", "gemma4_e2b", "gemma4_31b", "mistral3"], "gemma3"))
def test_ollamas_file_has_its_towers_inside(assert_matches_transformers, scratch, name):
    assert_matches_transformers(name, TinyTowers(name).write_ollama(scratch / "sha256-0123abcd"))


@LONG
def test_ollamas_gemma3_chats_as_with_googles_template(gemcut, scratch, shared_data):
    model = TinyTowers("gemma3").write_ollama(scratch / "sha256-0123abcd")
    chat = (
        "run",
        model,
        " What is this? ",
        "--system",
        "Be brief.",
        "--image",
        MEDIA / "wide.png",
        "--seed",
        1,
        "-n",
        40,
    )
    official = gemcut(*chat, "--chat-template", shared_data / "templates" / "gemma-3-it.jinja").stdout
    assert official.strip() and gemcut(*chat).stdout == official


@LONG
def test_in_the_hubs_cache_an_mmproj_may_be_above_the_model(assert_matches_transformers, scratch):
    model, folder = TinyTowers("idefics3"), scratch / "snapshots" / "0123abcd" / "BF16"
    folder.mkdir(parents=True)
    model.write_mmproj(folder.parent / "mmproj.gguf")
    assert_matches_transformers("idefics3", model.write_text(folder / "model.gguf"))


@LONG
def test_an_early_mmproj_has_the_feed_forwards_names_swapped(assert_matches_transformers, scratch):
    model = TinyTowers("idefics3")
    swap = {"ffn_up": "ffn_down", "ffn_down": "ffn_up"}
    tensors = {".".join(swap.get(p, p) for p in name.split(".")): v for name, v in model.mmproj_tensors().items()}
    mmproj = model.write_mmproj(scratch / "eyes.gguf", tensors=tensors)
    assert_matches_transformers("idefics3", model.write_text(scratch / "model.gguf"), "--mmproj", mmproj)


@LONG
@pytest.mark.parametrize("name", NAMES)
def test_a_quantized_mmproj_stays_near(gemcut, scratch, name):
    """Eight bits for weights and activations cost a few hundredths in the mean, and a wrong image about one."""
    model = TinyTowers(name)
    model.write_mmproj(scratch / "mmproj-Q8_0.gguf", Type.Q8_0)
    text = model.write_text(scratch / "model.gguf")
    for case in cases_of(name):
        errors = case.run(gemcut, text, scratch) - case.logits
        assert np.sqrt(np.mean(errors**2)) < 0.1 * case.logits.std()


@LONG
def test_among_several_the_models_own_and_most_exact_is_chosen(assert_matches_transformers, scratch):
    model = TinyTowers("idefics3")
    wrong = {name: -values for name, values in model.mmproj_tensors().items()}
    model.write_mmproj(scratch / "mmproj-a.gguf", keys={"general.name": "A fine-tune"}, tensors=wrong)
    model.write_mmproj(scratch / "mmproj-b.gguf", Type.Q8_0, tensors=wrong)
    TinyTowers("gemma3").write_mmproj(scratch / "mmproj-c.gguf")
    (scratch / "mmproj-d.gguf").write_text("not yet downloaded")
    model.write_mmproj(scratch / "z.MMPROJ-f16.gguf", Type.F16)
    assert_matches_transformers("idefics3", model.write_text(scratch / "model.gguf"))


@LONG
def test_without_a_sure_mmproj_an_image_is_refused_until_there_is_one(gemcut, scratch):
    model, case = TinyTowers("idefics3"), Case("idefics3-image")
    text = model.write_text(scratch / "model.gguf")
    command = ("logits", text, "--text", case.text, "--image", MEDIA / "wide.png", "-o", scratch / "out.npy")
    error = gemcut.error(*command)
    assert "no mmproj file beside model.gguf" in error and "--mmproj" in error
    for name in ("one", "other"):
        model.write_mmproj(scratch / f"mmproj-{name}.gguf", keys={"general.name": name})
    assert "either of mmproj-one.gguf, mmproj-other.gguf" in gemcut.error(*command)
    (scratch / "mmproj-other.gguf").unlink()
    assert_close(case.run(gemcut, text, scratch), case.logits, TOLERANCE)


def test_a_named_mmproj_that_does_not_suit_is_refused(gemcut, scratch):
    model, path = TinyTowers("idefics3"), scratch / "eyes.gguf"
    text, tensors = model.write_text(scratch / "model.gguf"), model.mmproj_tensors()

    def refusal(mmproj):
        return gemcut.error("compile", text, "--mmproj", mmproj, "-o", scratch / "out.gemcut")

    def changed(name, values):
        return refusal(model.write_mmproj(path, tensors=tensors | {name: values}))

    assert "holds no vision or audio tower" in refusal(text)
    assert "absent.gguf" in refusal(scratch / "absent.gguf")
    assert "its gemma3 tower serves no Llama model" in refusal(TinyTowers("gemma3").write_mmproj(path))
    assert "needs the token [IMG]" in refusal(TinyTowers("mistral3").write_mmproj(path))
    assert "qwen2vl_merger" in refusal(model.write_mmproj(path, keys={"clip.projector_type": "qwen2vl_merger"}))
    assert "clip.vision.patch_size is 0" in refusal(model.write_mmproj(path, keys={"clip.vision.patch_size": 0}))
    assert "rows of 32, and the model takes 64" in changed("mm.model.fc.weight", tensors["mm.model.fc.weight"][:32])
    assert "v.class_embd" in changed("v.class_embd", tensors["v.post_ln.bias"])
    assert "post_layernorm.bias" in changed("v.post_ln.bias", tensors["v.post_ln.bias"][:8])
    path.write_bytes(model.write_mmproj(path).read_bytes()[:-1000])
    assert "cut short" in refusal(path)
    assert not (scratch / "out.gemcut").exists()


@pytest.mark.slow
def test_our_mmproj_holds_what_the_converter_writes(scratch):
    if not (source := os.environ.get("LLAMA_CPP")):
        pytest.skip("LLAMA_CPP does not name a source tree of llama.cpp")
    subprocess.run([sys.executable, "-B", FOLDER / "convert_mmproj.py", source, scratch, *NAMES], check=True)

    def contents(path):
        file = gguf.GGUFReader(path)
        keys = {key: field.contents() for key, field in file.fields.items() if key.startswith("clip.")}
        return keys, {t.name: gguf.dequantize(t.data, t.tensor_type) for t in file.tensors}

    for name in NAMES:
        keys, tensors = contents(TinyTowers(name).write_mmproj(scratch / "ours.gguf", Type.F32))
        their_keys, their_tensors = contents(scratch / f"{name}.gguf")
        assert keys == their_keys
        tensors.pop("v.token_embd.img_break", None)  # Earlier converters wrote it.
        assert tensors.keys() == their_tensors.keys()
        for tensor, values in tensors.items():  # The converter keeps one of Gemma 3's matrices in f16.
            np.testing.assert_allclose(values, their_tensors[tensor], rtol=1e-6, atol=1e-7, strict=True, err_msg=tensor)
