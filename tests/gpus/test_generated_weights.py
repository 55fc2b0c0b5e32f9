"""Random weights on their way to a GPU. `bench` fails on a logit that is not finite, as a misplaced pattern gives."""

import json

import pytest
from tiny_models import TinyModel


@pytest.mark.parametrize(
    ("name", "settings"),
    [("dots", "binding=65536 allocation=262144"), pytest.param("metal", "", marks=pytest.mark.long)],
)
def test_they_are_generated_in_pieces(on, compiled, scratch, name, settings):
    (scratch / "config.json").write_text(json.dumps(TinyModel("mistral").config | {"vocab_size": 3000}))
    gpu, device = on(name, settings), "metal" if name == "metal" else "vulkan"
    artifact = compiled(scratch / "config.json", "--random-weights", "--quantize", "q4_0", "--device", device)
    result = gpu.bench(artifact, "-p", 0, "-n", 3)
    assert result["random_weights"] and result["device"] == f"{device}:0"
