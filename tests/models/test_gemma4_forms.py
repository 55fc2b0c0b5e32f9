"""Gemma 4's config is written in several ways, and its folders may hold tensors that nothing reads."""

import json
import re

import numpy as np
import pytest
from gguf_forms import convert
from tiny_models import DEFAULT_F32_KV, TinyModel, assert_close, assert_same_bits

SHARING_LAYERS = {4: 16, 5: 16, 6: 32}  # With their head sizes.


def flatten(model):
    model.config = model.text_config | {"architectures": ["Gemma4UnifiedForCausalLM"]}
    model.weights = {name.replace("language_model.", ""): values for name, values in model.weights.items()}


def state_per_layer(model):
    config = model.text_config
    sizes = {"head_dim": config.pop("global_head_dim"), "num_key_value_heads": config.pop("num_global_key_value_heads")}
    config["per_layer_config"] = {"01": dict(sizes), "03": dict(sizes)}


def add_unused_tensors(model):
    rng = np.random.default_rng(0)
    for layer, size in SHARING_LAYERS.items():
        for name, shape in {"k_proj": (size, 64), "v_proj": (size, 64), "k_norm": (size,)}.items():
            stored = f"model.language_model.layers.{layer}.self_attn.{name}.weight"
            assert stored not in model.weights
            model.weights[stored] = rng.normal(size=shape).astype(np.float32)


@pytest.mark.parametrize("rewrite", [flatten, state_per_layer])
def test_global_head_sizes_mean_the_same_however_they_are_stated(compiled, logits_of, scratch, rewrite):
    model = TinyModel("gemma4_12b")
    nested = logits_of(compiled(model.folder, *DEFAULT_F32_KV.flags), model.ids)
    rewrite(model)
    assert_same_bits(logits_of(compiled(model.save(scratch / "rewritten"), *DEFAULT_F32_KV.flags), model.ids), nested)


@pytest.mark.parametrize(
    ("key", "value", "shape"), [("head_dim", 48, "[48, 32]"), ("num_key_value_heads", 2, "[128, 32]")]
)
def test_a_global_size_that_the_tensors_contradict_is_named(refusal, key, value, shape):
    model = TinyModel("gemma4_12b")
    state_per_layer(model)
    for layer in model.text_config["per_layer_config"].values():
        layer[key] = value
    error = refusal(model)
    assert all(part in error for part in ("layers.1.self_attn.k_proj.weight", "[64, 32]", shape)), error


def perplexity_of(gemcut, folder, ids):
    """Gives the folder a tokenizer with one letter for each id, and scores the ids as one window."""
    letters = [chr(0x4E00 + token) for token in range(max(ids) + 1)]
    tokenizer = {
        "normalizer": {"type": "Replace", "pattern": {"String": " "}, "content": "▁"},
        "model": {"type": "BPE", "merges": [], "vocab": {letter: token for token, letter in enumerate(letters)}},
    }
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    text = folder.with_suffix(".txt")
    text.write_text("".join(letters[token] for token in ids), encoding="utf-8")
    report = gemcut("perplexity", folder, "--file", text, "--ctx-size", len(ids), *DEFAULT_F32_KV.flags).stdout
    return float(re.match(r"perplexity: (\S+)", report)[1])


@pytest.mark.parametrize("unused", [False, True], ids=["as saved again", "with unused tensors"])
def test_layers_borrow_keys_and_values_when_generating_and_when_scoring(gemcut, logits_of, scratch, unused):
    model = TinyModel("gemma4_e2b")
    if unused:
        add_unused_tensors(model)
    folder = model.save(scratch / "model")
    perplexity = perplexity_of(gemcut, folder, model.ids)
    half = len(model.ids) // 2
    rows = model.logits[half:-1].astype(np.float64)
    losses = np.logaddexp.reduce(rows, axis=1) - rows[np.arange(len(rows)), model.ids[half + 1 :]]
    assert np.log(perplexity) == pytest.approx(losses.mean(), abs=1e-3)
    artifact = gemcut("compile", folder, *DEFAULT_F32_KV.flags).stdout.strip()  # It is in the cache by now.
    assert_close(logits_of(artifact, model.ids, "--prefill", 20), model.logits, DEFAULT_F32_KV.tolerance)


def test_a_gguf_file_may_hold_the_unused_tensors_too(assert_matches, scratch):
    model = TinyModel("gemma4_e2b")
    add_unused_tensors(model)
    assert_matches(model, convert(model, scratch))
