"""`gemcut devices --self-test`, and its part in the choice of a GPU."""

import re
import shutil
import sys
from pathlib import Path

import pytest
from talker import write_talker
from test_choice import MODEL, run

KINDS, STEPS = 6, 6


def verdicts(report, device):
    """One for each kind of kernel and size of step."""
    return re.findall(r"^ +(ok|WRONG|FAILED) ", re.search(rf"^{device} .*?(?=^\S|\Z)", report, re.M | re.S)[0], re.M)


@pytest.mark.parametrize(
    ("gpu", "device"), [("metal", "metal:0"), pytest.param("matrices", "vulkan:0", marks=pytest.mark.long)]
)
def test_every_device_passes_without_the_compiler(on, scratch, gpu, device):
    gemcut = on(gpu).gemcut
    gemcut.program = shutil.copy(gemcut.program, scratch)
    report = gemcut("devices", "--self-test").stdout
    assert re.match(r"gemcut +\d+\.\d+", report) and "driver:" in report
    assert verdicts(report, "cpu") == verdicts(report, device) == ["ok"] * STEPS * KINDS


def test_a_driver_with_fast_maths_fails_with_a_report(on):
    result = on("metal", "plant_fast_math").gemcut("devices", "--self-test", status=1)
    assert "WRONG" in verdicts(result.stdout, "metal:0") and set(verdicts(result.stdout, "cpu")) == {"ok"}
    assert "metal:0 failed the self-test; please report it" in result.stderr


def test_a_gpu_is_tested_once_for_each_driver_and_left_for_the_cpu_if_it_fails(on):
    device, (testing, warning) = run(on("metal", "idle").gemcut, MODEL.folder)
    assert device == "cpu" and testing == "testing metal:0 (Stand-in), once for its driver"
    assert warning.startswith("using the CPU: warning: metal:0 (Stand-in) failed `gemcut devices --self-test`")
    assert run(on("metal").gemcut, MODEL.folder) == ("cpu", [warning])
    assert run(on("metal").gemcut, MODEL.folder, "--device", "metal") == ("metal:0", [])

    assert run(on("metal", "idle macos=26").gemcut, MODEL.folder) == ("cpu", [testing, warning])

    on("metal").gemcut("devices", "--self-test")
    gemcut = on("metal", "idle dispatch_microseconds=1").gemcut  # The probes would take the stand-in minutes.
    device, (measuring, reason) = run(gemcut, MODEL.folder)
    assert (device, measuring) == ("metal:0", "measuring metal:0 (Stand-in) against the CPU, once")
    assert run(gemcut, MODEL.folder) == ("metal:0", [reason])
    assert len(gemcut("cache", "list").stdout.splitlines()) > 1


def test_the_library_tests_a_gpu_too(on, compiled, scratch):
    artifact = compiled(write_talker(scratch / "talker"), "--device", "metal,cpu", "--cpu", "native")
    python = on("metal", "idle").gemcut
    python.env["PYTHONPATH"] = str(Path(python.program).parents[1] / "python")
    python.program = sys.executable
    testing, warning = python("-c", "import gemcut, sys; gemcut.load(sys.argv[1])", artifact).stderr.splitlines()
    assert testing == "testing metal:0 (Stand-in), once for its driver"
    assert warning.startswith("running on the CPU: warning: metal:0 (Stand-in) failed `gemcut devices --self-test`")
