"""Every encoder gives the vectors of sentence-transformers, for texts of many lengths."""

import json

import numpy as np
import pytest
from gguf import GGMLQuantizationType as Type
from gguf_forms import convert
from tiny_models import DEFAULT, DEFAULT_F32_KV, ENCODERS, PRECISE, TinyEncoder, assert_close, assert_same_bits


@pytest.mark.parametrize("mode", [PRECISE, DEFAULT], ids=str)
@pytest.mark.parametrize("name", ENCODERS)
def test_vectors_match_sentence_transformers(compiled, vectors_of, name, mode):
    model = TinyEncoder(name)
    assert_close(vectors_of(compiled(model.folder, *mode.flags), model.texts), model.vectors, mode.tolerance)


@pytest.mark.parametrize("name", ENCODERS)
def test_other_texts_and_threads_change_no_bit(compiled, vectors_of, name):
    model = TinyEncoder(name)
    artifact = compiled(model.folder, *DEFAULT.flags)
    alone = np.concatenate([vectors_of(artifact, [text], "--threads", 1) for text in model.texts])
    assert_same_bits(vectors_of(artifact, model.texts, "--threads", 2), alone)
    assert_same_bits(vectors_of(artifact, model.texts[::-1] * 3, "--threads", 5), np.tile(alone[::-1], (3, 1)))


@pytest.mark.parametrize("name", ENCODERS)
def test_a_gguf_file_matches_sentence_transformers(compiled, vectors_of, scratch, name):
    model = TinyEncoder(name)
    vectors = vectors_of(compiled(convert(model, scratch, Type.F32), *DEFAULT_F32_KV.flags), model.texts)
    units = model.vectors / np.linalg.norm(model.vectors, axis=1, keepdims=True)  # GGUF has no key to say otherwise.
    assert_close(vectors, units, DEFAULT_F32_KV.tolerance)


def test_bert_loads_as_first_released_with_a_prefix_and_older_names(compiled, vectors_of, scratch):
    model = TinyEncoder("bert")
    model.weights = {
        "bert." + name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): values
        for name, values in model.weights.items()
    }
    model.weights["cls.predictions.bias"] = np.ones(96, np.float32)
    model.config["architectures"] = ["BertForMaskedLM"]
    vectors = vectors_of(compiled(model.save(scratch / "older"), *DEFAULT_F32_KV.flags), model.texts)
    assert_close(vectors, model.vectors, DEFAULT_F32_KV.tolerance)


def test_bert_may_have_more_positions_than_its_limit(compiled, vectors_of, scratch):
    model = TinyEncoder("bert")
    folder = model.save(scratch / "limited")
    (folder / "sentence_bert_config.json").write_text('{"max_seq_length": 32}')
    short = [i for i, text in enumerate(model.texts) if len(text) <= 32]
    assert short and model.config["max_position_embeddings"] > 32
    vectors = vectors_of(compiled(folder, *DEFAULT_F32_KV.flags), [model.texts[i] for i in short])
    assert_close(vectors, model.vectors[short], DEFAULT_F32_KV.tolerance)


@pytest.mark.parametrize("form", ["folder", "gguf"])
def test_embedding_gemma_without_its_dense_modules_runs_only_on_request(gemcut, scratch, form):
    def without_dense(tensors):
        del tensors["dense_2.weight"], tensors["dense_3.weight"]

    model = TinyEncoder("embedding_gemma")
    path = convert(model, scratch, arrange=without_dense) if form == "gguf" else model.save(scratch / "model")
    (scratch / "model" / "modules.json").unlink(missing_ok=True)
    assert "lacks EmbeddingGemma's Dense modules" in gemcut.error("embed", path, "--ids", "2,5,1")
    vector = json.loads(gemcut("embed", path, "--ids", "2,5,1", "--without-dense").stdout)
    assert len(vector) == model.config["hidden_size"]
