"""Fixtures for the tests of whole models."""

import numpy as np
import pytest
from tiny_models import DEFAULT_F32_KV, assert_close


@pytest.fixture
def refusal(gemcut, scratch):
    """refusal(model) gives the error from compiling it, which must leave no file behind."""

    def refuse(model):
        output = scratch / "out"
        output.mkdir()
        error = gemcut.error("compile", model.save(scratch / "model"), "-o", output / "model.gemcut")
        assert not list(output.iterdir())
        return error.replace(str(scratch), "")

    return refuse


@pytest.fixture
def assert_matches(compiled, logits_of, scratch):
    """assert_matches(model, checkpoint=None) holds that checkpoint, or else the altered model, to its logits."""

    def check(model, checkpoint=None):
        artifact = compiled(checkpoint or model.save(scratch / "altered"), *DEFAULT_F32_KV.flags)
        assert_close(logits_of(artifact, model.ids, "--prefill", 100), model.logits, DEFAULT_F32_KV.tolerance)

    return check


@pytest.fixture
def vectors_of(shared_gemcut, scratch):
    """vectors_of(artifact, texts, *flags) gives f32 [texts, size], where a text is a list of ids."""

    def run(artifact, texts, *flags):
        output = scratch / "vectors.npy"
        ids = [word for text in texts for word in ("--ids", ",".join(map(str, text)))]
        shared_gemcut("embed", artifact, *ids, "-o", output, *flags)
        vectors = np.load(output)
        output.unlink()
        assert vectors.dtype == np.float32
        return vectors

    return run
