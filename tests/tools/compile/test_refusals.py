"""Requests that the compiler refuses, leaving every file as it was."""

import pytest
from gguf import GGMLQuantizationType as Type
from gguf_forms import encode_as, write_gguf
from tiny_models import TinyModel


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
