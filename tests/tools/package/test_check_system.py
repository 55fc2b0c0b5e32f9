"""Where set-up cannot install packages, it names what is missing."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Homebrew installs what a Mac needs")

TOOLS = Path(__file__).resolve().parents[3] / "tools"


def set_up(llvm):
    environment = os.environ | {"LLVM_PREFIX": str(llvm)}
    return subprocess.run([TOOLS / "setup.sh", "build"], env=environment, capture_output=True, text=True, check=False)


@pytest.fixture
def llvm():
    return Path(subprocess.check_output([TOOLS / "scripts/llvm_prefix.sh"], text=True).strip())


def test_nothing_is_missing_where_gemcut_was_built(llvm):
    result = set_up(llvm)
    assert (result.returncode, result.stderr) == (0, "")


def test_it_names_all_that_is_missing_and_nothing_else(scratch):
    for name in ("bin/clang++", "bin/FileCheck", "bin/lit", "lib64/cmake/llvm/LLVMConfig.cmake"):
        (scratch / name).parent.mkdir(parents=True, exist_ok=True)
        (scratch / name).touch()
    result = set_up(scratch)
    named = dict(re.findall(r"^  (\S.*?)  +(\S.*)", result.stderr, re.M))
    assert result.returncode == 1 and named["MLIR 22"] == f"{scratch}/lib/cmake/mlir/MLIRConfig.cmake"
    assert list(named) == ["MLIR 22", "LLD 22", "LLD 22's libraries"]
