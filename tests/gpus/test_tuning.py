"""Tuning, on first use and by `gemcut tune`. No test depends on which schedule is the quicker."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from dumps import stored_spirv
from tiny_models import DEFAULT, FOLDER, TinyModel, assert_close

MODEL = TinyModel("mistral")
IDS = MODEL.ids[:12]
SMALL = ("--ctx-size", 16, "--prefill", 8)
KERNEL = "rms_norm.linear"
ANNOUNCEMENT = "tuning this model's kernels for vulkan:0"


@pytest.fixture
def tuning(on: Any) -> Any:
    """As `on`, but with tuning left on."""

    def choose(settings: str, name: str = "dots") -> Any:
        gpu = on(name, settings)
        gpu.gemcut.env.pop("GEMCUT_NO_TUNING", None)
        return gpu

    return choose


@pytest.fixture(scope="module")
def dump(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return tmp_path_factory.mktemp("dump")


@pytest.fixture
def artifact(for_vulkan: Any, dump: Path) -> Any:
    return for_vulkan("mistral", *DEFAULT.flags, "--dump-ir", dump)


@pytest.fixture
def default_shader(artifact: Path, dump: Path) -> int:
    """Returns the layer's id for the shader of the first matmul in a step of one row."""
    (file,) = dump.glob(f"spirv/{KERNEL}-vector8by*-subgroups.spv")
    return int(stored_spirv(file.read_bytes()).sum(dtype=np.uint64))


def stores(gpu: Any) -> list[Path]:
    return list((gpu.gemcut.cache / "schedules").glob("*"))


def test_the_first_use_tunes_and_later_ones_are_bit_identical(tuning: Any, artifact: Path) -> None:
    gpu = tuning("discrete")
    first = gpu.logits(artifact, IDS, *SMALL)
    assert ANNOUNCEMENT in gpu.messages and "warning" not in gpu.messages
    assert_close(first, MODEL.logits[: len(IDS)], DEFAULT.tolerance)
    assert np.array_equal(gpu.logits(artifact, IDS, *SMALL), first) and ANNOUNCEMENT not in gpu.messages


def test_tune_prints_what_it_stores_and_drops_a_wrong_default(tuning: Any, artifact: Path, default_shader: int) -> None:
    gpu = tuning(f"skips_shader={default_shader}")
    report = gpu.gemcut("tune", artifact, "--ctx-size", 16).stdout
    assert f'Warning: dropped the schedule "vector" of the kernel {KERNEL}: its results are not finite' in report
    assert "no result is finite" not in report, "the kernels that follow it are tried again"
    assert re.search(r"Made (\d+) of \1 choices", report) and report.count("Warning") == 1
    assert re.search(r"^decode +1 +0 +[\d.]+ +[\d.]+ +[\d.]+x$", report, re.M)
    (store,) = stores(gpu)
    chosen = {(kernel, schedule) for (kernel, _), schedule in json.loads(store.read_text())["chosen"]}
    assert chosen == set(re.findall(r"^(\S+) +\d+ +\d+  (\S.*?) +(?:[\d.]+x|-)  .*; ", report, re.M))
    assert_close(gpu.logits(artifact, IDS, *SMALL), MODEL.logits[: len(IDS)], DEFAULT.tolerance)
    untuned = ("logits", artifact, "--ids", 1, "--entry", "decode", "-o", gpu.scratch / "out.npy", "--no-tuning")
    assert "not finite" in gpu.gemcut.error(*untuned)


def test_a_default_that_does_not_compile_is_dropped(tuning: Any, artifact: Path, default_shader: int) -> None:
    gpu = tuning(f"idle discrete refuses_shader={default_shader}", "debian")
    bench = ("bench", artifact, "-p", 0, "-n", 1, "-r", 1)
    warning = rf'warning: dropped the schedule "vector" of the kernel {KERNEL}: .* failed to compile'
    assert re.search(warning, gpu.gemcut(*bench).stderr)
    assert not gpu.gemcut(*bench).stderr
    assert "failed to compile" in gpu.gemcut.error(*bench, "--no-tuning")


def test_when_a_gpu_is_tuned(tuning: Any, on: Any, artifact: Path) -> None:
    def tunes(gpu: Any, *flags: object) -> bool:
        return ANNOUNCEMENT in gpu.gemcut("bench", artifact, "-p", 0, "-n", 1, "-r", 1, *flags).stderr

    assert not tunes(on("debian", "idle discrete"))
    assert not tunes(tuning("idle", "debian"))
    gpu = tuning("idle discrete", "debian")
    assert not tunes(gpu, "--no-tuning") and not stores(gpu)
    assert tunes(gpu) and not tunes(gpu)
    assert tunes(gpu, "-d", 4) and not tunes(gpu, "-d", 4), "there is now room for more rows"
    (store,) = stores(gpu)
    whole = store.read_text()
    for damaged in (whole[: len(whole) // 2], whole.replace("linear", "lunar")):
        store.write_text(damaged)
        assert tunes(gpu) and not tunes(gpu)
    store.unlink()
    store.parent.rmdir()
    store.parent.write_text("")
    assert tunes(gpu) and tunes(gpu)


@pytest.mark.long
def test_tune_takes_random_weights_and_says_so(tuning: Any) -> None:
    report = tuning("idle", "debian").gemcut("tune", MODEL.folder, "--random-weights", "--ctx-size", 2).stdout
    assert "(random weights) on vulkan:0" in report


@pytest.mark.long
def test_metal_is_tuned_among_both_types_of_factors(tuning: Any, compiled: Any) -> None:
    gpu, artifact = tuning("", "metal"), compiled(MODEL.folder, "--device", "metal", *DEFAULT.flags)
    report = gpu.gemcut("tune", artifact, "--ctx-size", 20).stdout
    assert re.search(r"Made (\d\d+) of \1 choices, and stored them", report) and "Warning" not in report
    assert re.search(rf"^{KERNEL} .*f16_8x8x8_by32 .*f32_8x8x8_by32 .*threads", report, re.M)
    assert "tuning" not in gpu.gemcut("bench", artifact, "-p", 0, "-n", 1, "-r", 1).stderr


def test_tune_refuses_the_cpu(gemcut: Any, compiled: Any) -> None:
    assert "only a GPU's kernels" in gemcut.error("tune", MODEL.folder, "--device", "cpu", status=2)
    api = "metal" if sys.platform == "darwin" else "vulkan"
    assert f"compile it with --device {api}" in gemcut.error("tune", compiled(MODEL.folder))


def test_ctrl_c_stops_tuning_and_stores_nothing(tuning: Any, artifact: Path) -> None:
    gpu = tuning("discrete")
    gpu.gemcut.prefix += ["bash", "-c", 'echo $$ >&2; exec "$@"', "-"]
    command = gpu.gemcut.command("bench", artifact, "-p", 200, "-n", 0)
    with subprocess.Popen(command, env=gpu.gemcut.env, stderr=subprocess.PIPE, text=True) as running:
        assert running.stderr is not None
        program = int(running.stderr.readline())
        assert ANNOUNCEMENT in running.stderr.readline()
        os.kill(program, signal.SIGINT)
        assert running.wait() == 130
    assert not stores(gpu)


@pytest.mark.long
@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("gemma3", ("--quantize", "q4_0", "--kv", "int8")),
        ("gemma4_moe", ("--gpu-layers", 1, "--kv", "fp8")),
        ("gemma4_e2b", ("--draft", FOLDER / "gemma4_e2b_assistant")),
        ("llama", ("--profile", "precise")),
        ("embedding_gemma", ()),
    ],
)
def test_every_sound_candidate_is_compared_and_none_is_dropped(
    tuning: Any, for_vulkan: Any, name: str, flags: tuple[object, ...]
) -> None:
    report = tuning("", "matrices").gemcut("tune", for_vulkan(name, *flags), "--ctx-size", 40).stdout
    assert re.search(r"Made (\d\d+) of \1 choices", report) and "Warning" not in report and "finite" not in report
