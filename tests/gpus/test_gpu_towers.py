"""Towers and soft tokens on GPUs, within the CPU's tolerance."""

import pytest
from test_models import cases, for_gpu  # noqa: F401
from tiny_models import assert_close
from tiny_towers import CASES, TOLERANCE, Case

QUICK = {"gemma3-two_images": "dots metal"}


@pytest.mark.parametrize(("name", "gpu"), list(cases(QUICK, CASES)))
def test_logits_match_transformers(on, for_gpu, scratch, name, gpu):  # noqa: F811
    case = Case(name)
    artifact = for_gpu(case.checkpoint(scratch))
    assert_close(case.run(on(gpu).gemcut, artifact, scratch), case.logits, TOLERANCE)
