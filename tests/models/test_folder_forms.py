"""One model may be saved in several ways, and a folder that contradicts its config is refused."""

import numpy as np
import pytest
from gguf_metadata import GEMMA3_DEFAULTS
from tiny_models import DEFAULT, FOLDER, PRECISE, TinyModel, assert_same_bits

FULL_GEMMA3 = GEMMA3_DEFAULTS | {"hidden_activation": "gelu_pytorch_tanh", "sliding_window_pattern": 6}


@pytest.fixture
def sparse_logits(compiled, logits_of):
    return logits_of(compiled(FOLDER / "gemma3", *PRECISE.flags), TinyModel("gemma3").ids)


def test_a_sparse_nested_config_means_the_same_as_a_full_one(compiled, logits_of, scratch, sparse_logits):
    model = TinyModel("gemma3")
    assert not FULL_GEMMA3.keys() & model.text_config.keys()
    model.text_config.update(FULL_GEMMA3)
    artifact = compiled(model.save(scratch / "full"), *PRECISE.flags)
    assert_same_bits(logits_of(artifact, model.ids), sparse_logits)


def test_a_flat_config_in_the_newer_form_means_the_same(compiled, logits_of, scratch, sparse_logits):
    model = TinyModel("gemma3")
    config = FULL_GEMMA3 | model.text_config
    del config["sliding_window_pattern"]
    config["layer_types"] = ["sliding_attention"] * 5 + ["full_attention", "sliding_attention"]
    config["rope_parameters"] = {
        "sliding_attention": {"rope_type": "default", "rope_theta": config.pop("rope_local_base_freq")},
        "full_attention": config.pop("rope_scaling") | {"rope_theta": config.pop("rope_theta")},
    }
    model.config = config
    prefix = "language_model."
    model.weights = {name.removeprefix(prefix): w for name, w in model.weights.items() if name.startswith(prefix)}
    artifact = compiled(model.save(scratch / "flat"), *PRECISE.flags)
    assert_same_bits(logits_of(artifact, model.ids), sparse_logits)


def test_gpt2_loads_as_released_without_a_prefix_and_with_its_masks(compiled, logits_of, scratch):
    model = TinyModel("gpt2")
    model.weights = {name.removeprefix("transformer."): values for name, values in model.weights.items()}
    for layer in range(model.config["n_layer"]):
        model.weights[f"h.{layer}.attn.bias"] = np.tri(model.config["n_ctx"], dtype=np.float32)[None, None]
    bare = logits_of(compiled(model.save(scratch / "bare"), *DEFAULT.flags), model.ids)
    assert_same_bits(bare, logits_of(compiled(model.folder, *DEFAULT.flags), model.ids))


def test_gemma_means_the_tanh_form_by_gelu(compiled, logits_of, scratch):
    model = TinyModel("gemma")
    assert model.config["hidden_act"] == "gelu"
    released = logits_of(compiled(model.folder, *PRECISE.flags), model.ids)
    model.config["hidden_act"] = "gelu_pytorch_tanh"
    assert_same_bits(logits_of(compiled(model.save(scratch / "tanh"), *PRECISE.flags), model.ids), released)


def test_mistral_with_layer_types_is_ministral(assert_matches):
    model = TinyModel("ministral")
    model.config |= {"model_type": "mistral", "architectures": ["MistralForCausalLM"]}
    assert_matches(model)


def test_mistral_small_uses_its_own_head_although_its_wrapper_is_tied_by_default(assert_matches):
    model = TinyModel("mistral_small")
    del model.config["tie_word_embeddings"]  # As in the released configs.
    assert_matches(model)


def test_an_unknown_rotary_type_is_refused(refusal):
    model = TinyModel("ministral3")
    model.config["rope_parameters"] |= {"rope_type": "spiral", "type": "spiral"}
    assert "spiral" in refusal(model)


def test_a_head_size_is_not_guessed_from_the_tensors(refusal):
    model = TinyModel("nemo")
    del model.config["head_dim"]  # That leaves 80 / 4, where the tensors have 16.
    error = refusal(model)
    assert "self_attn" in error and "80" in error


@pytest.mark.parametrize(
    ("name", "tensor"),
    [
        ("gemma3", "layers.5.self_attn.k_norm.weight"),
        ("gemma2", "layers.2.post_feedforward_layernorm.weight"),
        ("mistral", "layers.1.mlp.up_proj.weight"),
        ("gpt2", "h.1.mlp.c_fc.bias"),
        ("qwen2", "layers.1.self_attn.v_proj.bias"),
        ("gemma4_e2b", "layers.3.self_attn.k_proj.weight"),  # Of the last layer that borrows nothing.
        ("gemma4_12b", "layers.2.self_attn.v_proj.weight"),  # Only global layers do without.
        ("gemma4_moe", "layers.1.router.scale"),
    ],
)
def test_a_missing_tensor_is_named(refusal, name, tensor):
    model = TinyModel(name)
    (stored,) = (key for key in model.weights if key.endswith(tensor))
    del model.weights[stored]
    assert tensor in refusal(model)


def test_a_missing_expert_is_named(refusal):
    model = TinyModel("mixtral")
    del model.weights["model.layers.1.block_sparse_moe.experts.5.w3.weight"]
    error = refusal(model)
    assert all(part in error for part in ("layers.1.", "expert 5 ", ".w3.weight")), error


def test_an_untied_model_needs_its_head(refusal):
    model = TinyModel("mistral")
    del model.weights["lm_head.weight"]
    assert "lm_head" in refusal(model)


@pytest.mark.parametrize(
    ("name", "tensor", "shape"),
    [
        ("mistral", "layers.1.self_attn.k_proj.weight", (48, 64)),
        ("mistral", "layers.0.mlp.down_proj.weight", (96, 64)),  # Transposed, so the size is right.
        ("gemma3", "layers.3.self_attn.q_norm.weight", (128,)),
        ("gpt2", "h.0.attn.c_attn.weight", (48, 96)),
        ("mixtral", "layers.0.block_sparse_moe.experts.3.w2.weight", (32, 48)),
        ("gemma4_e2b", "layers.4.mlp.up_proj.weight", (32, 64)),  # Not doubled.
    ],
)
def test_a_tensor_of_the_wrong_shape_is_named_with_both_shapes(refusal, name, tensor, shape):
    model = TinyModel(name)
    (stored,) = (key for key in model.weights if key.endswith(tensor))
    right_shape = model.weights[stored].shape
    model.weights[stored] = np.ones(shape, np.float32)
    error = refusal(model)
    assert tensor in error
    assert all(str(size) in error for size in shape + right_shape), error
