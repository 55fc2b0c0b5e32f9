"""The K-quant mixes of `--quantize`, which need no calibration."""

import json

import numpy as np
import pytest
import safetensors.numpy
from inspected import encodings_in
from quantized_models import IDS, MODELS, random_weights
from tiny_models import FOLDER

LONG = pytest.mark.long


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    """A model whose rows are multiples of 256."""
    folder = tmp_path_factory.mktemp("wide")
    config = MODELS["blocks_of_256"][0]
    (folder / "config.json").write_text(json.dumps(config))
    safetensors.numpy.save_file(random_weights(config), folder / "model.safetensors")
    return folder


@pytest.mark.parametrize(
    ("mix", "body", "most_error"),
    [
        ("q4_k_m", "q4_k", 0.25),
        pytest.param("q5_k_m", "q5_k", 0.13, marks=LONG),
        pytest.param("q6_k", "q6_k", 0.08, marks=LONG),
    ],
)
def test_a_mix_is_llama_cpps_and_verifies(gemcut, wide, compiled, logits_of, mix, body, most_error):
    artifact = compiled(wide, "--quantize", mix)
    encodings = encodings_in(gemcut, artifact)
    more_bits = {"embed_tokens", "lm_head", "layers.1.self_attn.v_proj", "layers.1.mlp.down_proj"}
    assert encodings == {name: "q6_k" if name.removesuffix(".weight") in more_bits else body for name in encodings}
    exact = logits_of(compiled(wide), IDS)
    assert np.sqrt(((logits_of(artifact, IDS) - exact) ** 2).mean()) < most_error * exact.std()
    gemcut("verify", artifact, "--source", wide, "--ids", "1,5,9")


def test_narrow_rows_get_blocks_of_32(gemcut, compiled):
    artifact = compiled(FOLDER / "mistral", "--quantize", "q5_k_m")
    assert set(encodings_in(gemcut, artifact).values()) == {"q5_1", "q8_0"}
    gemcut("verify", artifact, "--source", FOLDER / "mistral", "--ids", "1,5,9")


def test_berts_value_and_down_projections_get_more_bits(gemcut, compiled):
    encodings = encodings_in(gemcut, compiled(FOLDER / "bert", "--quantize", "q4_k_m"))
    more_bits = {name for name, encoding in encodings.items() if encoding == "q8_0" and ".layer." in name}
    assert more_bits == {f"encoder.layer.1.{module}.weight" for module in ("attention.self.value", "output.dense")}


def test_a_large_float_checkpoint_gets_a_hint(gemcut, scratch):
    config = MODELS["blocks_of_256"][0] | {"num_hidden_layers": 1, "torch_dtype": "bfloat16"}
    flags = ("--random-weights", "--compile-to", "frontend")
    (scratch / "config.json").write_text(json.dumps(config))
    assert "--quantize" not in gemcut("compile", scratch / "config.json", *flags).stderr
    huge = {"hidden_size": 32768, "intermediate_size": 131072, "num_hidden_layers": 64}
    (scratch / "config.json").write_text(json.dumps(config | huge))
    assert "TB of float weights" in (said := gemcut("compile", scratch / "config.json", *flags).stderr)
    assert "Try --quantize q4_k_m" in said
