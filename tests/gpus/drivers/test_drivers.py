"""A slice of `make test-drivers`: one model on two makers' compilers."""

from pathlib import Path

import pytest
from chips import is_installed
from driver_targets import compile_model, measure


@pytest.fixture(scope="module")
def artifact(tmp_path_factory: pytest.TempPathFactory) -> Path:
    if not is_installed():
        pytest.skip("Mesa's drivers are not unpacked; run tools/scripts/mesa_drivers.sh build-drivers")
    return compile_model("gemma3-1b", "vulkan", tmp_path_factory.mktemp("drivers"))


@pytest.mark.parametrize("chip", ["rdna3", "iris-xe"])
def test_a_real_compilers_counts_meet_their_targets(artifact: Path, chip: str, tmp_path: Path) -> None:
    result = measure(artifact, chip, tmp_path)
    assert result.misses() == []
    if result.peer is None:
        pytest.skip(f"only spills, workgroups and dispatches were checked: nothing is on record for Mesa {result.mesa}")


def test_metals_shaders_become_spirv_from_their_dump(tmp_path: Path) -> None:
    shaders = list(Path(f"{compile_model('gemma3-1b', 'metal', tmp_path)}.spirv").iterdir())
    assert shaders and all(shader.read_bytes().startswith(b"\x03\x02\x23\x07") for shader in shaders)
