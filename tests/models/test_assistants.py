"""Gemma 4's assistant gives the same logits as in transformers, for every token of a draft."""

import re

import gguf
import numpy as np
import pytest
from gguf import GGMLQuantizationType as Type
from gguf_forms import convert
from tiny_models import (
    DEFAULT,
    DEFAULT_F32_KV,
    FOLDER,
    PRECISE,
    TinyAssistant,
    TinyModel,
    assert_close,
    assert_same_bits,
)

# The first shares keys and values among its own layers, and its assistant scores only some clusters of tokens.
TARGETS = ["gemma4_e2b", "gemma4_12b"]
DRAFT_LENGTH = TinyAssistant.DRAFT_LENGTH


@pytest.fixture
def draft_logits(logits_of):
    """draft_logits(artifact, assistant, *flags) gives the logits of each token of the fixture's drafts."""

    def run(artifact, assistant, *flags):
        rounds = [
            logits_of(artifact, ids, "--guesses", DRAFT_LENGTH, *flags)[-DRAFT_LENGTH:] for ids in assistant.texts
        ]
        return np.concatenate(rounds)

    return run


def scored(logits, expected):
    """Returns both sets of logits, at the tokens that `expected` scores."""
    mask = np.isfinite(expected)
    return logits[mask].reshape(len(mask), -1), expected[mask].reshape(len(mask), -1)


@pytest.mark.parametrize("route", ["prefill", "decode"])
@pytest.mark.parametrize("mode", [PRECISE, DEFAULT], ids=str)
@pytest.mark.parametrize("target", TARGETS)
def test_draft_logits_match_transformers(compiled, draft_logits, target, mode, route):
    assistant = TinyAssistant(target)
    artifact = compiled(assistant.target, "--draft", assistant.folder, *mode.flags)
    logits = draft_logits(artifact, assistant, "--entry", route)
    np.testing.assert_array_equal(np.isneginf(logits), np.isneginf(assistant.logits))
    assert_close(*scored(logits, assistant.logits), mode.tolerance)


@pytest.mark.parametrize("target", TARGETS)
def test_a_gguf_assistant_matches_and_scores_every_token(compiled, draft_logits, scratch, target):
    assistant = TinyAssistant(target)
    logits = draft_logits(
        compiled(assistant.target, "--draft", convert(assistant, scratch), *DEFAULT_F32_KV.flags), assistant
    )
    assert np.isfinite(logits).all()
    assert_close(*scored(logits, assistant.logits), DEFAULT_F32_KV.tolerance)


def test_a_quantized_assistant_equals_its_dequantized_weights(compiled, draft_logits, scratch):
    """Its first linear is cut in two between blocks."""
    assistant = TinyAssistant("gemma4_12b")
    rounded = convert(assistant, scratch, Type.Q8_0)
    for name, values in assistant.weights.items():
        if values.ndim == 2:
            assistant.weights[name] = gguf.dequantize(gguf.quantize(values, Type.Q8_0), Type.Q8_0)
    logits, expected = (
        draft_logits(compiled(assistant.target, "--draft", draft, *PRECISE.flags), assistant)
        for draft in (rounded, assistant.save(scratch / "floats"))
    )
    assert_close(logits, expected, PRECISE.tolerance)


@pytest.mark.parametrize("target", TARGETS)
def test_an_assistant_leaves_its_targets_logits_as_they_were(compiled, logits_of, target):
    model = TinyModel(target)
    alone = compiled(model.folder, *DEFAULT.flags)
    paired = compiled(model.folder, "--draft", TinyAssistant(target).folder, *DEFAULT.flags)
    assert_same_bits(logits_of(paired, model.ids, "--prefill", 50), logits_of(alone, model.ids, "--prefill", 50))


def test_quantizing_a_pair_keeps_its_draft_logits_and_one_copy_of_the_targets_table(compiled, draft_logits, gemcut):
    assistant = TinyAssistant("gemma4_e2b")
    paired = compiled(assistant.target, "--draft", assistant.folder, "--quantize", "q8_0")
    assert (draft_logits(paired, assistant).argmax(1) == assistant.logits.argmax(1)).mean() >= 0.9

    def parameters(artifact):
        return int(re.search(r"parameters: +(\d+)", gemcut("inspect", artifact).stdout)[1])

    # Both rotate their heads by the same frequencies.
    added = parameters(paired) - parameters(compiled(assistant.target, "--quantize", "q8_0"))
    assert added == sum(values.size for values in assistant.weights.values())


@pytest.mark.parametrize(
    ("target", "change", "cause"),
    [
        ("gemma3", {}, "it drafts for gemma4, and that model is gemma3"),
        ("gemma4_e2b", {}, "it needs a hidden size of 32, and that model has 64"),
        ("gemma4_moe", {}, "it reads 2 key-value heads of size 32 with a window of 40, and that model has 4"),
        ("gemma4_12b", {"sliding_window": 8}, "with a window of 8, and that model has 2"),
    ],
)
def test_the_wrong_target_is_refused(gemcut, scratch, target, change, cause):
    assistant = TinyAssistant("gemma4_12b")
    assistant.text_config.update(change)
    error = gemcut.error("compile", FOLDER / target, "--draft", assistant.save(scratch / "aide"), "-o", scratch / "out")
    assert f"aide is not the assistant of {target}: " in error and cause in error
    assert not (scratch / "out").exists()


ORDERING = "masked_embedding.token_ordering"
DAMAGE = {
    "no masked_embedding.token_ordering": lambda a: a.weights.pop(ORDERING),
    "outside the vocabulary": lambda a: a.weights[ORDERING].put(5, -1),
    "96 tokens do not divide among 7": lambda a: a.config.update(num_centroids=7),
    "13 centroids of only 12": lambda a: a.config.update(centroid_intermediate_top_k=13),
    "two runs of 32": lambda a: a.config.update(backbone_hidden_size=32),
    "no tensor for pre_projection": lambda a: a.weights.pop("pre_projection.weight"),
    "post_projection.weight": lambda a: a.weights.pop("post_projection.weight"),
    "pre_projection.bias": lambda a: a.weights.update({"pre_projection.bias": np.zeros(32, np.float32)}),
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_a_damaged_assistant_is_named(gemcut, scratch, cause):
    assistant = TinyAssistant("gemma4_e2b")
    DAMAGE[cause](assistant)
    error = gemcut.error(
        "compile", assistant.target, "--draft", assistant.save(scratch / "aide"), "-o", scratch / "out"
    )
    assert str(scratch / "aide") in error and cause in error
