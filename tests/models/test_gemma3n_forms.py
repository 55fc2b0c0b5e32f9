"""Gemma 3n comes with and without its towers, and llama.cpp's converter has written it in two ways."""

import json
import re
from statistics import NormalDist

import numpy as np
import pytest
from dumps import spelled_out
from gguf import GGMLQuantizationType as Type
from gguf_forms import convert
from tiny_models import TinyModel

PER_LAYER_TABLE = "per_layer_token_embd.weight"


def graph_of(gemcut, checkpoint):
    """The weights and the entry points, without the module's line, which names the checkpoint."""
    graph = spelled_out(gemcut("compile", checkpoint, "--compile-to", "frontend").stdout)
    return graph[graph.index("gemcut.weight") :]


def test_a_whole_checkpoint_is_its_text_model(gemcut, scratch):
    model = TinyModel("gemma3n")
    alone = graph_of(gemcut, model.save(scratch / "alone"))
    towers = {"vision_config": {"model_type": "gemma3n_vision"}, "audio_config": {"model_type": "gemma3n_audio"}}
    model.config = {"model_type": "gemma3n", "text_config": model.config, **towers}
    model.weights = {name.replace("model.", "model.language_model.", 1): x for name, x in model.weights.items()}
    for unused in (
        "vision_tower.timm_model.conv_stem.conv.weight",
        "audio_tower.conformer.0.attention.post.weight",
        "embed_vision.embedding.weight",
        "language_model.layers.5.self_attn.k_proj.weight",  # Of a layer that borrows its keys.
    ):
        model.weights[f"model.{unused}"] = np.ones((16, 32), np.float32)
    assert graph_of(gemcut, model.save(scratch / "whole")).replace("language_model.", "") == alone


def test_the_first_gguf_files_have_no_logit_cap_and_no_padding(gemcut, scratch):
    model = TinyModel("gemma3n")
    newest = graph_of(gemcut, convert(model, scratch))
    del model.config["final_logit_softcapping"]

    def unpad(tensors):
        tensors[PER_LAYER_TABLE] = tensors[PER_LAYER_TABLE][: model.config["vocab_size_per_layer_input"]]

    assert graph_of(gemcut, convert(model, scratch, arrange=unpad)) == newest


@pytest.mark.long
def test_a_token_whose_embedding_is_zero_gives_finite_logits(compiled, logits_of, scratch):
    """The streams are scaled to its root mean square. llama.cpp's converter pads the vocabulary with such tokens."""
    model = TinyModel("gemma3n")
    model.weights["model.embed_tokens.weight"][7] = 0
    assert np.isfinite(logits_of(compiled(model.save(scratch / "model")), [7, 3, 7])).all()


def test_a_config_without_keys_is_the_e4b(gemcut, scratch):
    (scratch / "config.json").write_text(json.dumps({"model_type": "gemma3n", "text_config": {}}))
    graph = gemcut("compile", scratch / "config.json", "--random-weights", "--compile-to", "frontend").stdout
    prefill = graph.split("func.func")[1]
    cutoffs = re.findall(r"%layer(\d+)\.gate\.scale = gemcut.scale \S+ by (\S+)", prefill)
    assert [int(layer) for layer, _ in cutoffs] == list(range(10))
    assert [float(cutoff) for _, cutoff in cutoffs] == pytest.approx([NormalDist().inv_cdf(0.95)] * 10)
    assert prefill.count("gemcut.cache_write") == 20
    assert re.findall(r"gemcut.mask .* window (\d+)", prefill) == ["512", "512", "512", "512", "0"] * 7


def test_quantizing_leaves_the_routers_of_altup_in_floats(gemcut):
    flags = ("--quantize", "q4_0", "--compile-to", "quantize-weights")
    encoded = re.findall(r"%(\S+) = gemcut.encode", gemcut("compile", TinyModel("gemma3n").folder, *flags).stdout)
    assert any("laurel.linear_left" in name for name in encoded)
    assert not any("modality_router" in name for name in encoded)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("altup_num_inputs", 2),
        ("altup_active_idx", 1),
        ("altup_correct_scale", False),
        ("intermediate_size", [32] * 5),
        ("activation_sparsity_pattern", [0.5] * 7),
        ("activation_sparsity_pattern", [1.0] * 6),
        ("num_kv_shared_layers", None),  # The default is more than this model's layers.
    ],
)
def test_a_setting_that_cannot_run_is_named(refusal, key, value):
    model = TinyModel("gemma3n")
    model.config[key] = value
    assert key in refusal(model)


def test_a_short_stack_of_projections_is_named(gemcut, scratch):
    def shorten(tensors):
        tensors["altup_proj.weight"] = tensors["altup_proj.weight"][:2]

    file = convert(TinyModel("gemma3n"), scratch, Type.F32, arrange=shorten)
    assert 'altup_proj.weight" is not a stack of 3' in gemcut.error("compile", file, "-o", scratch / "model.gemcut")
