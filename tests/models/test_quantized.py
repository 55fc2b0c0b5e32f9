"""Quantized weights mean what the gguf package says they mean."""

import gguf
import pytest
from gguf import GGMLQuantizationType as Type
from gguf_forms import encode_as, write_gguf
from quantized_models import IDS, INT8_TOLERANCE, MODELS, to_bf16, trained_blocks
from tiny_models import DEFAULT, F32_TOLERANCE, PRECISE, TinyModel, assert_close, deviations


@pytest.mark.parametrize("route", ["prefill", "decode"])
@pytest.mark.parametrize(("mode", "tolerance"), [(PRECISE, F32_TOLERANCE), (DEFAULT, INT8_TOLERANCE)], ids=str)
@pytest.mark.parametrize("name", MODELS)
def test_blocks_match_their_dequantized_twin(compiled, logits_of, quantized_gguf, name, mode, tolerance, route):
    twin = logits_of(compiled(quantized_gguf(name, dequantized=True), *PRECISE.flags), IDS)
    logits = logits_of(compiled(quantized_gguf(name), *mode.flags), IDS, "--entry", route)
    assert_close(logits, twin, tolerance)


def test_the_models_hold_every_block_format(quantized_gguf):
    stored = {tensor.tensor_type.name for name in MODELS for tensor in gguf.GGUFReader(quantized_gguf(name)).tensors}
    linear = {"Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q8_0", "Q2_K", "Q3_K", "Q4_K", "Q5_K", "Q6_K"}
    assert stored == {"F32", *linear, "IQ4_NL", "IQ4_XS", "MXFP4", "NVFP4"}


@pytest.mark.parametrize(
    ("name", "flag", "matrix_type", "vocabulary_type"),
    [(name, "q8_0", Type.Q8_0, Type.Q8_0) for name in ("gemma", "gemma4_e2b", "gemma4_moe")]
    + [("mistral", "q4_0", Type.Q4_0, Type.Q8_0)],
    ids=["q8_0", "q8_0 with per-layer embeddings", "q8_0 with experts", "q4_0"],
)
def test_quantizing_matches_the_gguf_package(compiled, logits_of, scratch, name, flag, matrix_type, vocabulary_type):
    model = TinyModel(name)
    file = write_gguf(scratch / "model.gguf", model.config, model.weights, encode_as(matrix_type, vocabulary_type))
    expected = logits_of(compiled(file, *PRECISE.flags), model.ids)
    assert deviations(expected, model.logits).max() > 3 * F32_TOLERANCE  # Otherwise ignoring the flag would pass.
    logits = logits_of(compiled(model.folder, *PRECISE.flags, "--quantize", flag), model.ids)
    assert_close(logits, expected, F32_TOLERANCE)


def test_quantizing_recovers_the_grid_that_training_left(compiled, logits_of, scratch):
    model = TinyModel("mistral")

    def logits_from(checkpoint, *flags):
        return logits_of(compiled(checkpoint, *PRECISE.flags, *flags), model.ids)

    true = write_gguf(scratch / "true.gguf", model.config, model.weights, lambda _, w: (trained_blocks(w), Type.Q4_0))
    expected = logits_from(true)
    for name, values in model.weights.items():
        if values.ndim == 2:
            model.weights[name] = to_bf16(gguf.dequantize(trained_blocks(values), Type.Q4_0))
    assert_close(logits_from(model.save(scratch / "unquantized"), "--quantize", "q4_0"), expected, F32_TOLERANCE / 20)

    plain = write_gguf(scratch / "plain.gguf", model.config, model.weights, encode_as(Type.Q4_0, Type.Q8_0))
    assert deviations(logits_from(plain), expected).max() > 50 * F32_TOLERANCE
