"""A calibrated model on each kind of GPU."""

import pytest
from talker import write_talker
from tiny_models import FOLDER

LONG = pytest.mark.long


@pytest.mark.parametrize(
    ("gpu", "name", "flags"),
    [
        pytest.param("dots", "gemma", (), marks=LONG),
        pytest.param("least", "gemma4_moe", ("--gpu-layers", 1), marks=LONG),
        pytest.param("matrices", "mistral", (), marks=LONG),
        pytest.param("metal", "gemma", (), marks=LONG),
    ],
)
def test_rotated_shaders_agree_with_the_reference(on, scratch, gpu, name, flags):
    gemcut, checkpoint = on(gpu).gemcut, write_talker(scratch / "talker", source=FOLDER / name)
    device = ("--device", "metal" if gpu == "metal" else "vulkan")
    gemcut("compile", checkpoint, "--quantize", 5.5, *device, *flags, "-o", scratch / "a")
    ids = ",".join(str(i * 7 % 90) for i in range(20))
    assert device[1] in gemcut("verify", scratch / "a", "--source", checkpoint, *device, "--ids", ids).stdout
