"""Stacks of experts in block formats, mixed as in published files."""

import numpy as np
import pytest
from gguf import GGMLQuantizationType as Type
from gguf_forms import write_gguf
from quantized_models import INT8_TOLERANCE, mixed_encoder
from tiny_models import DEFAULT, F32_TOLERANCE, PRECISE, TinyModel, assert_close, assert_same_bits, deviations


def wide_mixtral():
    """One layer, whose rows are whole blocks of 256."""
    model, rng = TinyModel("mixtral"), np.random.default_rng(3)
    model.config |= {"hidden_size": 256, "intermediate_size": 256, "num_hidden_layers": 1}

    def widen(values):
        shape = [{16: 128, 32: 256, 64: 256}.get(size, size) for size in values.shape]
        return (rng.normal(0, 1 / 16, shape) if values.ndim == 2 else rng.uniform(0.5, 1.5, shape)).astype(np.float32)

    model.weights = {name: widen(values) for name, values in model.weights.items() if "layers.1." not in name}
    return model


# The 26B's experts are too narrow for blocks of 256, so its Q4_K_M files hold blocks of 32 too.
CASES = {
    "gemma4": (lambda: TinyModel("gemma4_moe"), [Type.Q5_0, Type.Q8_0, Type.Q4_0]),
    "mixtral": (wide_mixtral, [Type.Q4_K, Type.Q6_K, Type.Q5_K]),
}


def write(path, model, block_types, dequantized):
    encode_matrix = mixed_encoder(block_types, dequantized)

    def encode(name, values):
        data, block_type = encode_matrix(name, values.reshape(-1, values.shape[-1]))
        return data.reshape(*values.shape[:-1], -1), block_type

    return write_gguf(path, model.config, model.weights, encode)


@pytest.mark.parametrize("case", CASES)
def test_stacks_of_blocks_match_their_dequantized_twin(compiled, logits_of, scratch, case):
    make, block_types = CASES[case]
    model = make()
    blocks = write(scratch / "blocks.gguf", model, block_types, dequantized=False)
    twin = write(scratch / "twin.gguf", model, block_types, dequantized=True)
    expected = logits_of(compiled(twin, *PRECISE.flags), model.ids)
    assert_close(logits_of(compiled(blocks, *PRECISE.flags), model.ids), expected, F32_TOLERANCE)

    # Rounding activations to int8 gives other experts to the few tokens that are near a tie.
    artifact = compiled(blocks, *DEFAULT.flags)
    logits = logits_of(artifact, model.ids, "--threads", 1)
    assert np.quantile(deviations(logits, expected), 0.95) < INT8_TOLERANCE
    for flags in (("--threads", 5, "--chunk", 7), ("--threads", 2, "--entry", "decode")):
        assert_same_bits(logits_of(artifact, model.ids, *flags), logits)
