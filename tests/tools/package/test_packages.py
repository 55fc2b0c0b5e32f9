"""The packages, where neither the checkout nor its build folder can be seen. `make test-packages` makes them first."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from minimal_debian import APT, MinimalDebian, shell
from talker import write_talker

pytestmark = pytest.mark.packages

ROOT = Path(__file__).resolve().parents[3]
ASK = "'Hello there' --seed 3 --max-tokens 20"
SCRIPT = """import gemcut
print(gemcut.load(gemcut.compile("talker", "own.gemcut")).chat("Hello there", seed=3, max_tokens=20).text)"""


@pytest.fixture(scope="module")
def work(shared_gemcut, tmp_path_factory):
    """A folder with a checkpoint, its artifact and the packages, and the reply that the build gives."""
    folder = tmp_path_factory.mktemp("packages") / "work"
    shutil.copytree(ROOT / "dist", folder / "dist")
    shared_gemcut("compile", write_talker(folder / "talker"), "-o", folder / "shipped.gemcut")
    (folder / "ask.py").write_text(SCRIPT)
    reply = shared_gemcut("run", folder / "shipped.gemcut", "Hello there", "--seed", 3, "--max-tokens", 20).stdout
    return folder, reply


@pytest.fixture
def in_debian(work, tmp_path, tmp_path_factory):
    """Runs a command in a fresh copy of a minimal Debian."""
    return MinimalDebian(tmp_path_factory.getbasetemp(), tmp_path / "root", work[0]).run


def test_the_runtime_runs_an_artifact_without_llvm_and_with_the_compiler_a_checkpoint(in_debian, work):
    in_debian(f"{APT} ./dist/gemcut-runtime_*.deb")
    assert "llvm" not in in_debian("dpkg --list").lower()
    assert in_debian(f"gemcut run shipped.gemcut {ASK}") == work[1]
    assert "gemcut-compiler" in in_debian(f"! gemcut run talker {ASK} 2>&1")
    in_debian(f"{APT} ./dist/*.deb")
    assert in_debian(f"gemcut run talker {ASK}") == work[1]


def test_the_wheel_compiles_and_answers_in_a_new_environment_without_llvm(in_debian, work, tmp_path):
    wheels = tmp_path / "root/work/wheels"
    subprocess.run([sys.executable, "-m", "pip", "download", "-q", "numpy", "-d", wheels], check=True)
    in_debian(f"{APT} python3-venv; python3 -m venv new; new/bin/pip install --no-index -f wheels dist/*.whl")
    assert "llvm" not in in_debian("dpkg --list").lower()
    assert in_debian("new/bin/python ask.py") == in_debian(f"new/bin/gemcut run talker {ASK}") == work[1]


def test_pip_installs_from_git(work):
    """pip builds the last commit, in a folder that it then removes."""
    folder, reply = work
    shell(f"python3 -m venv new; new/bin/pip install 'git+file://{ROOT}'", cwd=folder)
    run = f"XDG_CACHE_HOME=$PWD/cache new/bin/gemcut run talker {ASK}"
    assert shell("new/bin/python ask.py", cwd=folder) == shell(run, cwd=folder) == reply
