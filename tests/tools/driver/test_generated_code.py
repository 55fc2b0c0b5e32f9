"""What the compiler dumps, and which processors its artifacts run on."""

import functools
import platform
import re
import shutil
import subprocess

import numpy as np
import pytest
from tiny_models import F16_KV_TOLERANCE, FOLDER, TinyModel, assert_close, assert_same_bits

on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="this processor is not x86-64")

# Processors for QEMU. The first has no AVX. The second has AVX2 and no AVX-512.
OLD_CPU = "Nehalem"
AVX2_CPU = "Nehalem,+xsave,+avx,+avx2,+fma,+f16c"


@pytest.fixture(scope="module")
def dumped(shared_gemcut, tmp_path_factory):
    """dumped(cpu) gives the folder of dumps of a q4_0 compile. The artifact is beside it, as model.gemcut."""

    @functools.cache
    def compile_once(cpu):
        folder = tmp_path_factory.mktemp(cpu) / "mes étapes"
        flags = ["--quantize", "q4_0", "--cpu", cpu, "--dump-ir", folder]
        shared_gemcut("compile", FOLDER / "mistral", "-o", folder.with_name("model.gemcut"), *flags)
        return folder

    return compile_once


@pytest.fixture
def emulate(gemcut, monkeypatch):
    """emulate(processor) makes `gemcut` run on that processor."""
    if not shutil.which("qemu-x86_64"):
        pytest.skip("qemu-x86_64 is not installed")
    command = gemcut.command
    return lambda cpu: monkeypatch.setattr(gemcut, "command", lambda *a: ["qemu-x86_64", "-cpu", cpu, *command(*a)])


def test_dumps_are_numbered_from_the_frontend_to_assembly(dumped):
    numbers, stages = zip(*(file.name.split("-", 1) for file in sorted(dumped("portable").glob("[0-9]*"))), strict=True)
    assert list(numbers) == [f"{number:02}" for number in range(len(numbers))]
    assert stages[0] == "frontend.mlir"
    assert stages[-4:] == ("plan-memory.mlir", "kernels.mlir", "kernels.ll", "kernels.s")


def test_each_graph_dump_parses_and_its_pass_makes_the_next(gemcut, dumped):
    def opt(file, *flags):
        return subprocess.check_output([gemcut.program.with_name("gemcut-opt"), file, *flags], text=True)

    graphs = [file for file in sorted(dumped("portable").glob("*.mlir")) if "kernels" not in file.name]
    assert len(graphs) > 10
    for before, after in zip(graphs, graphs[1:], strict=False):
        assert opt(before, "--gemcut-" + after.stem.split("-", 1)[1]) == opt(after), after.name


@on_x86
@pytest.mark.parametrize(
    ("cpu", "present", "absent"),
    [
        ("avx512", r"vpdpbusd\s.*%zmm", r"vpmaddubsw"),
        ("avx512bw", r"vpmaddubsw\s.*%zmm", r"vpdpbusd"),
        ("avxvnni", r"\{vex\}\s+vpdpbusd\s.*%ymm", r"%zmm|vpmaddubsw"),
        ("avx2", r"vpmaddubsw\s.*%ymm", r"%zmm|vpdpbusd"),
    ],
)
def test_quantized_kernels_use_integer_dot_products(dumped, cpu, present, absent):
    (file,) = dumped(cpu).glob("*.s")
    assembly = file.read_text()
    assert re.search(present, assembly)
    assert not re.search(absent, assembly)
    assert set(re.findall(r"\bcallq?\s+(\w+)", assembly)) == {"product"}


def test_arm_kernels_leave_alone_the_registers_that_apple_reserves(dumped):
    (file,) = dumped("apple-m2").glob("*.s")
    code = re.sub("//.*", "", file.read_text())
    assert "smmla" in code
    assert not re.search(r"\b[wx]18\b|^\s+(?!stp|ldp|str|ldr)\w+\s+[wx]29,(?! sp)", code, re.MULTILINE)


@on_x86
@pytest.mark.parametrize(
    ("cpu", "processor", "lacks"),
    [("avx2", OLD_CPU, "avx2"), ("avxvnni", AVX2_CPU, "avxvnni"), ("avx512", AVX2_CPU, "avx512f")],
)
@pytest.mark.extra
def test_an_artifact_for_another_processor_is_one_error(gemcut, dumped, emulate, scratch, cpu, processor, lacks):
    artifact = dumped(cpu).with_name("model.gemcut")
    emulate(processor)
    error = gemcut.error("logits", artifact, "--ids", "1,2", "-o", scratch / "logits.npy")
    assert f"{artifact} was compiled for --cpu {cpu}, and this processor lacks {lacks}" in error
    assert "recompile" in error
    assert not list(scratch.glob("logits*"))


@on_x86
@pytest.mark.parametrize(("cpu", "processor"), [("portable", OLD_CPU), ("avx2", AVX2_CPU)])
@pytest.mark.extra
def test_an_artifact_needs_no_more_than_its_target(gemcut, compiled, emulate, scratch, cpu, processor):
    model = TinyModel("gemma2")
    artifact = compiled(model.folder, "--profile", "default", "--cpu", cpu)
    emulate(processor)
    gemcut("logits", artifact, "--ids", ",".join(map(str, model.ids)), "--prefill", 140, "-o", scratch / "logits.npy")
    assert_close(np.load(scratch / "logits.npy"), model.logits, F16_KV_TOLERANCE)


@on_x86
@pytest.mark.parametrize(("best", "processor"), [("portable", OLD_CPU), ("avx2", AVX2_CPU)])
@pytest.mark.extra
def test_the_best_of_several_targets_runs_on_one_copy_of_the_weights(
    gemcut, compiled, emulate, scratch, best, processor
):
    """The two differ in their last bits, as only one rounds a multiply-add once."""
    checkpoint = FOLDER / "gemma2"
    several = compiled(checkpoint, "--cpu", "portable,avx2,avx512,avx2")
    alone = compiled(checkpoint, "--profile", "default", "--cpu", best)
    assert re.findall(r"^target: +cpu (\w+)", gemcut("inspect", several).stdout, re.MULTILINE) == [
        "avx512",
        "avx2",
        "portable",
    ]
    assert several.read_bytes().count(weights_sample(alone)) == 1
    emulate(processor)
    for name, artifact in [("several", several), ("alone", alone)]:
        gemcut("logits", artifact, "--ids", "2,17,5,40", "-o", scratch / f"{name}.npy")
    assert_same_bits(np.load(scratch / "several.npy"), np.load(scratch / "alone.npy"))


def weights_sample(artifact):
    """Some bytes from the end of the weights, which the manifest follows at a multiple of 16 KiB."""
    contents = artifact.read_bytes()
    manifest = int.from_bytes(contents[24:32], "little")
    return contents[:manifest].rstrip(b"\0")[-4096:]
