"""GGUF's IQ1, IQ2 and IQ3 types mean what the gguf package says they mean."""

import gguf
import pytest
from gguf_forms import write_gguf
from quantized_models import CODEBOOK_TYPES, IDS, INT8_TOLERANCE, MODELS, mixed_encoder, random_weights
from tiny_models import DEFAULT, F32_TOLERANCE, PRECISE, assert_close


def write(path, dequantized=False):
    config = MODELS["few_bits_and_tables"][0]
    return write_gguf(path, config, random_weights(config), mixed_encoder(CODEBOOK_TYPES, dequantized))


@pytest.mark.parametrize(("mode", "tolerance"), [(PRECISE, F32_TOLERANCE), (DEFAULT, INT8_TOLERANCE)], ids=str)
def test_a_mix_of_every_codebook_matches_its_dequantized_twin(compiled, logits_of, scratch, mode, tolerance):
    blocks = write(scratch / "blocks.gguf")
    assert {tensor.tensor_type for tensor in gguf.GGUFReader(blocks).tensors} >= set(CODEBOOK_TYPES)
    expected = logits_of(compiled(write(scratch / "twin.gguf", dequantized=True), *PRECISE.flags), IDS)
    artifact = compiled(blocks, *mode.flags)
    for route in ("prefill", "decode"):
        assert_close(logits_of(artifact, IDS, "--entry", route), expected, tolerance)
