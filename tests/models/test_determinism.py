"""Determinism: logits are batch-invariant and independent of threads, and compiling is reproducible."""

import itertools

import pytest
from quantized_models import IDS, MODELS
from tiny_models import DEFAULT, FOLDER, PRECISE, TinyModel, assert_same_bits


@pytest.fixture(
    params=["gemma2", "gemma3", "gemma3n", "openchat", "llama", "gpt2", "gemma4_e2b", "gemma4_moe", "mixtral", *MODELS]
)
def checkpoint_and_ids(request, quantized_gguf):
    if request.param in MODELS:
        return quantized_gguf(request.param), IDS
    model = TinyModel(request.param)
    return model.folder, model.ids


@pytest.mark.parametrize("mode", [PRECISE, DEFAULT], ids=str)
def test_threads_and_chunks_change_no_bit(compiled, logits_of, checkpoint_and_ids, mode):
    checkpoint, ids = checkpoint_and_ids
    artifact = compiled(checkpoint, *mode.flags)
    first, *others = itertools.product([1, 2, 5], [512, 7, 1])
    expected = logits_of(artifact, ids, "--threads", first[0], "--chunk", first[1])
    for threads, chunk in others:
        print(f"{threads} threads, chunks of {chunk}")
        assert_same_bits(logits_of(artifact, ids, "--threads", threads, "--chunk", chunk), expected)


@pytest.mark.parametrize("mode", [PRECISE, DEFAULT], ids=str)
def test_decoding_and_later_tokens_change_no_bit(compiled, logits_of, checkpoint_and_ids, mode):
    checkpoint, ids = checkpoint_and_ids
    artifact = compiled(checkpoint, *mode.flags)
    expected = logits_of(artifact, ids)
    assert_same_bits(logits_of(artifact, ids, "--entry", "decode"), expected)
    assert_same_bits(logits_of(artifact, ids[:67]), expected[:67])


def test_compiling_twice_gives_the_same_bytes(compiled, gemcut, quantized_gguf, scratch):
    again = scratch / "again.gemcut"
    for checkpoint in (FOLDER / "gemma3", quantized_gguf("blocks_of_256")):
        gemcut("compile", checkpoint, "-o", again, *DEFAULT.flags)
        same = again.read_bytes() == compiled(checkpoint, *DEFAULT.flags).read_bytes()
        assert same, checkpoint  # Comparing in the assertion would have pytest diff the files.
