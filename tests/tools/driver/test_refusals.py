"""Requests that the compiler refuses, leaving every file as it was."""

import numpy as np
import pytest
from gguf import GGMLQuantizationType as Type
from gguf_forms import convert, encode_as, write_gguf
from tiny_models import TinyEncoder, TinyModel


@pytest.fixture
def models(scratch):
    """A folder that holds a checkpoint of each kind."""
    model = TinyModel("mistral")
    folder = scratch / "models"
    folder.mkdir()
    model.save(folder / "hf")
    write_gguf(folder / "q8.gguf", model.config, model.weights, encode_as(Type.Q8_0, Type.Q8_0))
    return folder


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.mark.parametrize(("program", "verb", "status"), [("gemcut", ["compile"], 2), ("gemcut-compile", [], 1)])
@pytest.mark.parametrize(
    ("checkpoint", "output"),
    [
        ("q8.gguf", "hf/../q8.gguf"),
        ("hf", "hf"),
        ("hf", "hf/model.safetensors"),
        ("hf", "hf/config.json"),
        ("hf", "q8.gguf"),
    ],
)
def test_the_output_may_not_be_the_checkpoint(gemcut, models, program, verb, status, checkpoint, output):
    before = contents(models)
    gemcut.program = gemcut.program.with_name(program)
    assert "would replace" in gemcut.error(*verb, models / checkpoint, "-o", models / output, status=status)
    assert contents(models) == before


def test_a_quantized_file_is_not_quantized_again(gemcut, models):
    before = contents(models)
    error = gemcut.error("compile", models / "q8.gguf", "-o", models / "out.gemcut", "--quantize", "q4_0")
    assert "q8.gguf is already quantized" in error and "leave out --quantize" in error
    assert contents(models) == before


@pytest.mark.parametrize(
    ("kind", "name", "scale"), [(TinyModel, "gpt2", "blk.0.attn_qkv.scale"), (TinyEncoder, "bert", "token_types.scale")]
)
def test_a_scale_is_never_left_out_unnoticed(gemcut, scratch, kind, name, scale):
    file = convert(kind(name), scratch, arrange=lambda tensors: tensors.update({scale: np.float32([3])}))
    assert f"has the scale {scale}" in gemcut.error("compile", file, "-o", scratch / "out.gemcut")
