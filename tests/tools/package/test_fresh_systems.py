"""The README's commands, as a newcomer runs them on a system that has only `make`. `make test-systems` runs these."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from minimal_debian import APT, MinimalDebian

pytestmark = pytest.mark.packages

ROOT = Path(__file__).resolve().parents[3]


@pytest.fixture
def fresh(tmp_path, tmp_path_factory):
    """fresh(suite) gives a minimal Debian with `make` and the checkout's own files."""

    def make(suite):
        files = subprocess.check_output(["git", "ls-files", "-z"], cwd=ROOT, text=True).split("\0")[:-1]
        for file in files:
            (tmp_path / "source" / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(ROOT / file, tmp_path / "source" / file)
        debian = MinimalDebian(tmp_path_factory.getbasetemp(), tmp_path / "root", tmp_path / "source", suite)
        debian.run(f"{APT} make")
        return debian

    return make


def test_the_readmes_commands_work_on_debian_13(fresh):
    debian = fresh("trixie")
    answer = debian.run("make demo | tee /dev/stderr | sed '1,/^build.bin.gemcut run/d'; test ${PIPESTATUS[0]} = 0")
    assert re.search("light|scatter", answer)
    debian.run("make test >&2")
    debian.run("make install >&2; rm -r build")
    debian.run("/usr/local/bin/gemcut run HuggingFaceTB/SmolLM2-135M-Instruct Hi -n 4 --kv f32")


def test_another_distribution_is_told_what_to_install(fresh):
    debian = fresh("trixie")
    debian.run(f"{APT} ninja-build libxxhash-dev; rm /etc/debian_version /usr/bin/apt-get /usr/bin/dpkg*")
    for target in ("demo", "test"):
        named = set(re.findall(r"^  (\S.*?)  ", debian.run(f"! make {target} 2>&1; test ! -e build"), re.M))
        assert {"Clang 22", "MLIR 22", "Abseil", "CLI11"} <= named and not {"Ninja", "xxHash"} & named
        assert ("curl" in named) == (target == "test")
