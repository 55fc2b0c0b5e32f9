"""Towers and soft tokens on GPUs, within the CPU's tolerance."""

import pytest
from test_models import cases, for_gpu  # noqa: F401
from tiny_models import assert_close
from tiny_towers import CASES, TOLERANCE, Case

QUICK = {"gemma3-two_images": "dots"}


@pytest.mark.parametrize(("name", "gpu"), list(cases(QUICK, CASES)))
def test_logits_match_transformers(on, for_gpu, scratch, name, gpu):  # noqa: F811
    case, device = Case(name), on(gpu)
    assert_close(case.run(device.gemcut, for_gpu(case.checkpoint(scratch)), scratch), case.logits, TOLERANCE)
