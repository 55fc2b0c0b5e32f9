"""The GPU kit, which `make test-packages` makes first."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest
from minimal_debian import APT, MinimalDebian

pytestmark = pytest.mark.packages

ROOT = Path(__file__).resolve().parents[3]
A_TEST = "AnF16CacheRoundsTiesToEvenAndKeepsSubnormals"


@pytest.fixture(scope="module")
def kit(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mes modèles")
    subprocess.run(["tar", "-xf", ROOT / "dist/gemcut-gpu-kit.tar.xz", "-C", folder], check=True)
    return folder / "gemcut-gpu-kit"


def summary(report):
    """Each step's verdict, by its title."""
    return {
        title: verdict
        for verdict, title in re.findall(r"^(ok|FAILED|OUT OF TIME) +(.*)", report.split("== Summary")[1], re.M)
    }


@pytest.fixture
def run_on(kit, scratch):
    """run_on(settings, *flags) runs the kit on a test GPU, and gives its exit status and report."""

    def run(settings, *flags):
        command = [ROOT / "tests/gpus/run.sh", "debian", kit / "run", *flags]
        result = subprocess.run(command, cwd=scratch, env=os.environ | {"TEST_GPU": settings}, check=False)
        return result.returncode, (scratch / "gemcut-gpu-report.txt").read_text()

    return run


def test_a_quick_run_passes_with_only_a_driver(kit, tmp_path, tmp_path_factory):
    """$KIT_STEPS may name some of the steps, as --only does."""
    debian = MinimalDebian(tmp_path_factory.getbasetemp(), tmp_path / "root", kit)
    debian.run(f"{APT} mesa-vulkan-drivers; rm -f /usr/lib/*/libvulkan.so* /usr/bin/python* /usr/bin/perl")
    only = os.environ.get("KIT_STEPS", "")
    report = debian.run(
        f"./run --quick --only {shlex.quote(only)} >&2 || {{ cat *.txt >&2; false; }}; cat *.txt", offline=True
    )
    assert re.search("^Libraries that this machine lacks, and the kit supplies: libvulkan.so.1$", report, re.M)
    assert set(summary(report).values()) == {"ok"}
    if not only:
        checks = [path.stem for pattern in ("cases/*.cases", "tiny/*.f32") for path in kit.glob(pattern)]
        assert len(checks) > 30 and sorted(re.findall(r"^ok +(\w+): ", report, re.M)) == sorted(checks)


def test_wrong_results_are_named_with_their_schedules(run_on):
    status, report = run_on("discrete idle", "--quick", "--only", f"{A_TEST}|Tiny models: mistral")
    assert status == 1 and list(summary(report).values()) == ["FAILED"] * 3
    assert re.search(rf"^FAILED +{A_TEST}: .*\n +values, a few at a time: \d+ wrong; .*; it ran \S+ as ", report, re.M)
    assert re.search(r"^FAILED +mistral: ", report, re.M) and not re.search(r"^ok +\w+: ", report, re.M)


def test_it_goes_on_past_a_lost_device(run_on):
    status, report = run_on("lost_after=3", "--only", f"{A_TEST}|scaling")
    assert status == 1 and "was lost" in report
    assert list(summary(report).values()) == ["FAILED", "ok"]
    assert re.search(r"\| +1 \| +tg16 \|", report)


def write_peer(folder, script):
    peer = folder / "llama-bench"
    peer.write_text(f"#!/bin/sh\n{script}\n")
    peer.chmod(0o755)
    return peer


def test_a_peer_gets_the_model_as_gguf(run_on, scratch):
    peer = write_peer(scratch, 'echo "$(head -c 4 "$2") $(wc -c <"$2")"')
    status, report = run_on("", "--peer", peer, "--only", "1b: llama")
    assert status == 0 and len(re.findall(r"^GGUF 7\d{8}$", report, re.M)) == 2


def test_a_step_that_hangs_is_stopped_and_the_next_starts(run_on, scratch):
    peer = write_peer(scratch, 'trap "" TERM; sleep 100')
    status, report = run_on("", "--minutes", "1", "--peer", peer, "--only", "1b: llama|scaling")
    assert status == 1 and summary(report)["gemma3-1b: llama.cpp"] == "OUT OF TIME"
    assert "$ gemcut bench" in report


def test_a_mistaken_flag_keeps_the_earlier_report(run_on, scratch):
    (scratch / "gemcut-gpu-report.txt").write_text("nine minutes")
    assert run_on("", "--device", "vulkan", "--only", "self-test")[0] == 2
    assert [path.read_text() for path in scratch.glob("gemcut-gpu-report.txt.~*")] == ["nine minutes"]
