"""Mistral's own layout gives the logits on which mistral-inference and transformers agree."""

import shutil

import pytest
from packed_models import PackedModel
from tiny_models import F32_TOLERANCE, PRECISE, assert_close


@pytest.mark.parametrize("name", ["consolidated", "consolidated_experts"])
def test_logits_match_mistral_inference(compiled, logits_of, name):
    model = PackedModel(name)
    assert_close(logits_of(compiled(model.folder, *PRECISE.flags), model.ids), model.logits, F32_TOLERANCE)


def test_its_files_name_the_model_and_its_params_imply_its_weights(gemcut, scratch):
    def weights(*arguments):
        graph = gemcut("compile", *arguments, "--compile-to", "frontend").stdout
        return [line.split() for line in graph.splitlines() if line.lstrip().startswith("gemcut.weight ")]

    folder = PackedModel("consolidated").folder
    stored = weights(folder)
    assert ["@layers.3.self_attn.q_proj.weight", "from", '"layers.3.attention.wq.weight"'] in [w[1:4] for w in stored]
    assert weights(folder / "params.json") == weights(folder / "consolidated.safetensors") == stored
    shutil.copy(folder / "params.json", scratch)
    implied = weights(scratch / "params.json", "--random-weights")
    assert [(w[1], w[5]) for w in implied] == [(w[1], w[5]) for w in stored]
