"""Towers and soft tokens on GPUs, within the CPU's tolerance."""

import json
import re
import shutil

import pytest
from test_models import cases, for_gpu  # noqa: F401
from tiny_models import assert_close
from tiny_towers import CASES, TOLERANCE, Case

QUICK = {"gemma3-two_images": "dots"}


def run(case, device, artifact, scratch, *flags):
    """Gives the logits, and what was printed."""
    results = []
    logits = case.run(lambda *words: results.append(device.gemcut(*words, *flags)), artifact, scratch)
    return logits, results[0].stderr


@pytest.mark.parametrize(("name", "gpu"), list(cases(QUICK, CASES)))
def test_logits_match_transformers(on, for_gpu, scratch, name, gpu):  # noqa: F811
    case, device = Case(name), on(gpu)
    logits, messages = run(case, device, for_gpu(case.checkpoint(scratch)), scratch)
    assert_close(logits, case.logits, TOLERANCE)
    assert "running on the CPU" not in messages


@pytest.mark.long
def test_a_tower_that_does_not_fit_runs_on_the_cpu_and_says_so(on, for_vulkan, scratch):
    case = Case("gemma4_12b-audio")
    flags = ("--device", "vulkan:0,cpu", "--gpu-memory", "8MB")
    logits, messages = run(case, on("dots"), for_vulkan(case.folder), scratch, *flags)
    assert_close(logits, case.logits, TOLERANCE)
    assert "for audio, running on the CPU: the model needs" in messages


@pytest.mark.long
def test_the_default_context_leaves_room_for_the_tower(on, for_vulkan, scratch):
    folder = shutil.copytree(Case("mistral3-image").folder, scratch / "long")
    config = json.loads((folder / "config.json").read_text())
    config["text_config"]["max_position_embeddings"] = 1 << 22
    (folder / "config.json").write_text(json.dumps(config))

    def context(*flags):
        device = on("dots")
        device.logits(for_vulkan(folder, *flags), [5], "--gpu-memory", "300MB")
        return int(re.search(r"the context is (\d+)", device.messages)[1])

    assert context() < context("--text-only")
