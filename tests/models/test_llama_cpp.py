"""gemcut and llama.cpp read a GGUF file alike, and the files of gguf_forms.py are those of llama.cpp's converter."""

import os
import subprocess
import sys

import gguf
import numpy as np
import pytest
from gguf import GGMLQuantizationType as Type
from gguf_forms import convert
from tiny_models import (
    DEFAULT_F32_KV,
    ENCODERS,
    F16_KV_TOLERANCE,
    FOLDER,
    GEMMA4,
    TinyCheckpoint,
    TinyEncoder,
    TinyModel,
    assert_close,
)

# Not Ministral, whose windows the converter drops.
DECODERS = [*GEMMA4, "mixtral", "ministral3", "mistral_small", "qwen2", "qwen3"]
CONVERTED = [*DECODERS, *ENCODERS, "gemma3n"]  # llama.cpp cannot run a tiny Gemma 3n.


@pytest.mark.parametrize("name", GEMMA4)
def test_gemma4_gives_the_stored_logits_of_transformers_and_llama_cpp(compiled, logits_of, scratch, name):
    model = TinyModel(name)
    logits = logits_of(compiled(convert(model, scratch), *DEFAULT_F32_KV.flags), model.ids, "--prefill", 100)
    assert_close(logits, model.logits, DEFAULT_F32_KV.tolerance)
    assert_close(logits, np.load(FOLDER / "llama_cpp_logits" / f"{name}.npy"), F16_KV_TOLERANCE)  # Its cache is f16.


@pytest.fixture(scope="module")
def converted(tmp_path_factory):
    """A folder with the converter's file of each model, and llama.cpp's logits."""
    source = os.environ.get("LLAMA_CPP")
    if not source:
        pytest.skip("LLAMA_CPP does not name a built source tree of llama.cpp")
    folder = tmp_path_factory.mktemp("converted")
    subprocess.run([sys.executable, "-B", FOLDER / "llama_cpp.py", source, folder, *CONVERTED], check=True)
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("name", DECODERS)
def test_the_converters_file_matches_transformers_and_llama_cpp(compiled, logits_of, converted, name):
    model = TinyModel(name)
    logits = logits_of(compiled(converted / f"{name}.gguf", *DEFAULT_F32_KV.flags), model.ids)
    assert_close(logits, model.logits, DEFAULT_F32_KV.tolerance)
    assert_close(logits, np.load(converted / f"{name}.npy"), F16_KV_TOLERANCE)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["embedding_gemma", "bert"])
def test_the_converters_encoder_matches_sentence_transformers(compiled, vectors_of, converted, name):
    model = TinyEncoder(name)
    vectors = vectors_of(compiled(converted / f"{name}.gguf", *DEFAULT_F32_KV.flags), model.texts)
    assert_close(vectors, model.vectors, DEFAULT_F32_KV.tolerance)


def contents(path):
    file = gguf.GGUFReader(path)
    prefix = file.fields["general.architecture"].contents() + "."
    keys = {key: field.contents() for key, field in file.fields.items() if key.startswith(prefix)}
    keys.pop(prefix + "vocab_size", None)  # Stated in place of a tokenizer.
    return keys, {tensor.name: tensor.data for tensor in file.tensors}


@pytest.mark.slow
@pytest.mark.parametrize("name", CONVERTED)
def test_our_file_holds_what_the_converter_writes(converted, scratch, name):
    keys, tensors = contents(convert(TinyCheckpoint(name), scratch, Type.F32))
    their_keys, their_tensors = contents(converted / f"{name}.gguf")
    cutoffs = "gemma3n.activation_sparsity_scale"  # The converter computes these in f32.
    assert keys.pop(cutoffs, []) == pytest.approx(their_keys.pop(cutoffs, []))
    assert keys == their_keys
    assert tensors.keys() == their_tensors.keys()
    for tensor, values in tensors.items():
        assert np.array_equal(values, their_tensors[tensor]), tensor
