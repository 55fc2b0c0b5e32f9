"""Fixtures that compile checkpoints and read their logits."""

import functools
import itertools

import numpy as np
import pytest
from quantized_models import write_quantized


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: downloads a trained model and runs it in transformers")


@pytest.fixture(scope="session")
def compiled(shared_gemcut, tmp_path_factory):
    """compiled(checkpoint, *flags) gives the artifact, which is made once in a run."""
    folder = tmp_path_factory.mktemp("artifacts")
    numbers = itertools.count()

    @functools.cache
    def compile_once(checkpoint, *flags):
        artifact = folder / f"{next(numbers)}-{checkpoint.stem}.gemcut"
        shared_gemcut("compile", checkpoint, "-o", artifact, *flags)
        return artifact

    return compile_once


@pytest.fixture
def logits_of(shared_gemcut, scratch):
    """logits_of(artifact, ids, *flags) gives f32 [tokens, vocabulary]."""

    def run(artifact, ids, *flags):
        output = scratch / "logits.npy"
        shared_gemcut("logits", artifact, "--ids", ",".join(map(str, ids)), "-o", output, *flags)
        logits = np.load(output)
        output.unlink()
        assert logits.dtype == np.float32
        return logits

    return run


@pytest.fixture(scope="session")
def quantized_gguf(tmp_path_factory):
    """quantized_gguf(name, dequantized=False) gives the file of one of quantized_models.MODELS, written once."""
    return functools.cache(functools.partial(write_quantized, tmp_path_factory.mktemp("quantized")))
