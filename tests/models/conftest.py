"""Fixtures for the tests of whole models."""

import functools

import pytest
from quantized_models import write_quantized


@pytest.fixture(scope="session")
def quantized_gguf(tmp_path_factory):
    """quantized_gguf(name, dequantized=False) gives the file of one of quantized_models.MODELS, written once."""
    return functools.cache(functools.partial(write_quantized, tmp_path_factory.mktemp("quantized")))
