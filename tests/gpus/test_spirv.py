"""Every shader that an artifact carries is valid, the forms that no driver here can run among them."""

import subprocess
from pathlib import Path

import pytest
from tiny_models import FOLDER

# Debian's is older than cooperative matrices.
VALIDATOR = Path(__file__).parents[2] / "build-vulkan/bin/spirv-val"


@pytest.mark.parametrize(
    ("name", "flags"),
    [("gemma4_moe", ("--quantize", "q4_0", "--kv", "int8")), ("gemma2", ("--profile", "precise"))],
)
def test_every_shader_is_valid_for_vulkan_1_2(gemcut, scratch, name, flags):
    if not VALIDATOR.exists():
        pytest.skip("conda-forge's spirv-val is not installed; see docs/test-platforms.md")
    gemcut("compile", FOLDER / name, "-o", scratch / "out.gemcut", "--device", "vulkan", "--dump-ir", scratch, *flags)
    shaders = sorted(scratch.glob("spirv/*.spv"))
    tiers = {shader.stem.rsplit("-", 1)[1] for shader in shaders}
    assert {"basic", "subgroups", "f16_8x8x8_by8", "f16_8x16x16_by16", "f16_16x16x16_by64"} <= tiers
    assert ("int8_16x16x32_by32" in tiers) == ("--quantize" in flags)
    for shader in shaders:
        result = subprocess.run([VALIDATOR, "--target-env", "vulkan1.2", shader], capture_output=True, check=False)
        assert result.returncode == 0, (shader.name, result.stderr)
