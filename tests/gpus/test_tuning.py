"""Tuning, on first use and by `gemcut tune`. No test depends on which schedule is the quicker."""

import json
import os
import re
import signal
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from tiny_models import DEFAULT, FOLDER, TinyModel, assert_close

MODEL = TinyModel("mistral")
IDS = MODEL.ids[:12]
SMALL = ("--ctx-size", 16, "--prefill", 8)
ANNOUNCEMENT = "tuning this model's kernels for vulkan:0"


@pytest.fixture
def tuning(on: Any) -> Any:
    """As `on`, but with tuning left on."""

    def choose(settings: str, name: str = "dots") -> Any:
        gpu = on(name, settings)
        gpu.gemcut.env.pop("GEMCUT_NO_TUNING", None)
        return gpu

    return choose


@pytest.fixture
def artifact(for_vulkan: Any) -> Any:
    return for_vulkan("mistral", *DEFAULT.flags)


def stores(gpu: Any) -> list[Path]:
    return list((gpu.gemcut.cache / "schedules").glob("*"))


def test_the_first_use_tunes_and_later_ones_give_the_same_bits(tuning: Any, artifact: Path) -> None:
    gpu = tuning("discrete")
    first = gpu.logits(artifact, IDS, *SMALL)
    assert ANNOUNCEMENT in gpu.messages and "warning" not in gpu.messages
    assert_close(first, MODEL.logits[: len(IDS)], DEFAULT.tolerance)
    assert np.array_equal(gpu.logits(artifact, IDS, *SMALL), first) and ANNOUNCEMENT not in gpu.messages


@pytest.mark.parametrize(
    ("fault", "cause"), [("skips_subgroups", "its results are not finite"), ("refuses_subgroups", "failed to compile")]
)
def test_a_default_that_the_driver_gets_wrong_is_dropped(tuning: Any, artifact: Path, fault: str, cause: str) -> None:
    gpu = tuning(fault)
    report = gpu.gemcut("tune", artifact, "--ctx-size", 16).stdout
    assert re.search(rf"Warning: dropped the schedule \S+ of the kernel \S+: .*{cause}", report)
    logits = gpu.logits(artifact, IDS, *SMALL)
    assert_close(logits, MODEL.logits[: len(IDS)], DEFAULT.tolerance)
    with pytest.raises(AssertionError, match=cause.split()[-1]):
        gpu.logits(artifact, IDS, *SMALL, "--no-tuning")


def test_the_first_use_reports_what_it_drops(tuning: Any, artifact: Path) -> None:
    result = tuning("idle discrete refuses_subgroups").gemcut("bench", artifact, "-p", 0, "-n", 1, "-r", 1)
    assert "warning: dropped the schedule" in result.stderr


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


def test_tune_prints_what_it_stores(tuning: Any, artifact: Path) -> None:
    gpu = tuning("")
    report = gpu.gemcut("tune", artifact, "--ctx-size", 16).stdout
    (store,) = stores(gpu)
    chosen = {(kernel, schedule) for (kernel, _), schedule in json.loads(store.read_text())["chosen"]}
    assert chosen and chosen == set(re.findall(r"^(\S+) +\d+ +\d+  (\S+) +[\d.]+x  \S+ [\d.]+, ", report, re.M))
    assert re.search(r"Made (\d+) of \1 choices", report) and "Warning" not in report and "finite" not in report
    assert re.search(r"^decode +1 +0 +[\d.]+ +[\d.]+ +[\d.]+x$", report, re.M)
    assert re.search(r"^prefill +16 +0 ", report, re.M)


def test_tune_takes_random_weights_and_says_so(tuning: Any) -> None:
    report = tuning("idle", "debian").gemcut("tune", MODEL.folder, "--random-weights", "--ctx-size", 2).stdout
    assert "(random weights) on vulkan:0" in report


def test_tune_refuses_the_cpu(gemcut: Any, compiled: Any) -> None:
    assert "only a GPU's kernels" in gemcut.error("tune", MODEL.folder, "--device", "cpu", status=2)
    assert "and not for vulkan" in gemcut.error("tune", compiled(MODEL.folder))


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
    report = tuning("", "matrices").gemcut("tune", for_vulkan(name, *flags), "--ctx-size", 200).stdout
    assert re.search(r"Made (\d\d+) of \1 choices", report) and "Warning" not in report and "finite" not in report
