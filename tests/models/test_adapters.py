"""LoRA adapters give PEFT's results, however they reach the model, and what is not implemented is refused."""

import json

import numpy as np
import pytest
from gguf import GGMLQuantizationType as Type
from gguf_forms import convert
from tiny_adapters import ADAPTERS, TinyAdapter
from tiny_models import DEFAULT_F32_KV, FOLDER, TinyEncoder, TinyModel, assert_close, assert_same_bits, deviations

FLAGS, TOLERANCE = DEFAULT_F32_KV.flags, DEFAULT_F32_KV.tolerance
Q = "base_model.model.model.layers.0.self_attn.q_proj"


@pytest.fixture(scope="module")
def with_slots(compiled):
    return lambda name, rank=16: compiled(FOLDER / name, "--lora-rank", rank, *FLAGS)


@pytest.fixture
def last_logits(logits_of):
    """Of a tiny model's ids, the last ten of which are decoded."""

    def run(name, model, *flags):
        ids = TinyModel(name).ids
        return logits_of(model, ids, "--prefill", len(ids) - 10, "--last", len(TinyAdapter(name).results), *flags)

    return run


@pytest.mark.parametrize(
    ("name", "rank"),
    [
        ("llama", 16),
        ("gemma3", 32),
        ("gpt2", 16),
        pytest.param("gemma4_e2b", 16, marks=pytest.mark.long),
        pytest.param("mixtral", 64, marks=pytest.mark.long),
    ],
)
def test_logits_are_those_of_peft_and_without_an_adapter_those_of_the_base(with_slots, last_logits, name, rank):
    adapter, artifact = TinyAdapter(name), with_slots(name, rank)
    plain = TinyModel(name).logits[-len(adapter.results) :]
    assert deviations(plain, adapter.results).min() > 20 * TOLERANCE
    assert_close(last_logits(name, artifact, "--lora", adapter.folder), adapter.results, TOLERANCE)
    assert_close(last_logits(name, artifact), plain, TOLERANCE)


def test_an_encoders_vectors_are_those_of_peft(with_slots, vectors_of):
    adapter = TinyAdapter("bert")
    vectors = vectors_of(with_slots("bert"), TinyEncoder("bert").texts, "--lora", adapter.folder)
    assert_close(vectors, adapter.results, TOLERANCE)


def test_either_format_of_adapter_fits_either_format_of_model(with_slots, compiled, last_logits, scratch):
    """GGUF orders the rows of Llama's queries and keys in another way."""
    in_gguf = compiled(convert(TinyModel("llama"), scratch, Type.F32), "--lora-rank", 16, *FLAGS)
    for model, adapter in [(with_slots("llama"), "llama.gguf"), (in_gguf, "llama.gguf"), (in_gguf, "llama")]:
        assert_close(last_logits("llama", model, "--lora", ADAPTERS / adapter), TinyAdapter("llama").results, TOLERANCE)


def test_a_stored_adapter_gives_the_same_bits_and_verifies(with_slots, compiled, last_logits, shared_gemcut):
    base, adapter = FOLDER / "llama", ADAPTERS / "llama"
    stored = compiled(base, "--lora", adapter, *FLAGS)
    assert_same_bits(last_logits("llama", stored), last_logits("llama", with_slots("llama"), "--lora", adapter))
    shared_gemcut("verify", stored, "--source", base, "--lora", adapter)
    assert "stores an adapter" in shared_gemcut.error("verify", stored, "--source", base)
    shared_gemcut("verify", with_slots("llama"), "--source", base)
    assert "no room for adapters" in shared_gemcut.error("bench", stored, "-p", 1, "--lora", adapter)


def test_an_adapters_folder_is_a_model_and_one_of_no_higher_rank_needs_no_compile(gemcut, scratch):
    first, second = TinyAdapter("gemma3"), TinyAdapter("gemma3")
    first.config["base_model_name_or_path"] = str(FOLDER / "gemma3")
    second.weights = {name: w[:3] if "lora_A" in name else w[:, :3] for name, w in second.weights.items()}
    flags = ["--ids", ",".join(map(str, TinyModel("gemma3").ids)), "--last", 24, "-o", scratch / "out.npy", *FLAGS]
    assert "compiling" in gemcut("logits", first.save(scratch / "first"), *flags).stderr
    assert_close(np.load(scratch / "out.npy"), first.results, TOLERANCE)
    assert (
        "compiling" not in gemcut("logits", FOLDER / "gemma3", "--lora", second.save(scratch / "second"), *flags).stderr
    )
    assert deviations(np.load(scratch / "out.npy"), first.results).min() > 20 * TOLERANCE
    assert "its base cannot be opened" in gemcut.error("logits", ADAPTERS / "gemma3", *flags)


def test_quantizing_leaves_an_adapter_in_floats(gemcut):
    flags = ["--quantize", "q8_0", "--lora", ADAPTERS / "gemma3", "--json"]
    (target,) = json.loads(gemcut("inspect", FOLDER / "gemma3", *flags).stdout)["targets"]
    assert {tensor["encoding"] for tensor in target["tensors"] if "lora" in tensor["name"]} == {"f16"}
    assert "q8_0" in {tensor["encoding"] for tensor in target["tensors"]}


@pytest.mark.parametrize(
    ("config", "weights", "cause"),
    [
        ({"use_dora": True}, {}, "use_dora"),
        ({"peft_type": "IA3"}, {}, "IA3"),
        ({"bias": "all"}, {}, "bias"),
        ({"lora_bias": True}, {}, "lora_bias"),
        ({"init_lora_weights": "pissa_niter_4"}, {}, "pissa"),
        ({"alora_invocation_tokens": [1, 2]}, {}, "alora_invocation_tokens"),
        ({"arrow_config": {"top_k": 2}}, {}, "arrow_config"),
        ({"target_parameters": ["experts.down_proj"]}, {}, "target_parameters"),
        ({"lora_parameters": {"rank": 8}}, {}, "MLX"),
        ({"alpha_pattern": {"(": 2}}, {}, "not a regular expression"),
        ({}, {"base_model.model.lm_head.weight": (96, 72)}, "modules_to_save"),
        ({}, {"base_model.model.model.embed_tokens.lora_embedding_A": (4, 96)}, "embeddings"),
        (
            {},
            {"base_model.model.lm_head.lora_A.weight": (4, 72), "base_model.model.lm_head.lora_B.weight": (96, 4)},
            "lm_head",
        ),
        ({}, {f"{Q}.lora_A.weight": (5, 72)}, "differ in rank"),
        ({}, {f"{Q}.lora_A.weight": (4, 80)}, "trained on"),
        ({}, {f"{Q}.lora_A.weight": (17, 72), f"{Q}.lora_B.weight": (72, 17)}, "--lora-rank 17"),
        ({"lora_alpha": 1e9}, {f"{Q}.lora_A.weight": (4, 72), f"{Q}.lora_B.weight": (72, 4)}, "diverged"),
    ],
)
def test_what_cannot_be_applied_is_refused_by_name(with_slots, gemcut, scratch, config, weights, cause):
    adapter = TinyAdapter("llama")
    adapter.config |= config
    adapter.weights |= {name: np.full(shape, 4, np.float32) for name, shape in weights.items()}
    assert cause in gemcut.error("bench", with_slots("llama"), "-p", 1, "--lora", adapter.save(scratch / "adapter"))
