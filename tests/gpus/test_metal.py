"""The code that drives Metal, against a stand-in that enforces its rules and runs its shaders."""

import json
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from talker import write_talker
from tiny_models import DEFAULT, FOLDER, TinyModel, assert_close, deviations, with_vocabulary

MODEL = TinyModel("mistral")
BROKE_A_RULE = 98
BRIEFLY = ("-p", 0, "-n", 2, "-r", 1)


@pytest.fixture
def artifact(compiled):
    return compiled(MODEL.folder, "--device", "metal", *DEFAULT.flags)


def logged(gpu, kind):
    return [line[kind] for line in gpu.submissions() if kind in line]


def test_weights_are_mapped_in_segments_within_the_largest_buffer(on, compiled, scratch):
    limit, size, count = 131072, 3000, MODEL.config["vocab_size"]
    artifact = compiled(with_vocabulary(TinyModel("mistral"), size).save(scratch / "wordy"), "--device", "metal")
    ids = [token + count * (7 * i % (size // count)) for i, token in enumerate(MODEL.ids[:8])]
    gpu = on("metal", f"allocation={limit}")
    logits = gpu.logits(artifact, ids, "--prefill", 5, "--ctx-size", 64)
    assert_close(logits, MODEL.logits[:8, [i % count for i in range(size)]], DEFAULT.tolerance)
    assert sum(logged(gpu, "mapped")) > 2 * size * MODEL.config["hidden_size"] * 2  # The table and the head, in f16.


def test_pipelines_are_kept_and_a_damaged_file_of_them_is_replaced(on, artifact):
    gpu = on("metal", "idle")

    def compiles():
        gpu.bench(artifact, "-p", 0, "-n", 1)
        return len(logged(gpu, "compiled"))

    first = compiles()
    assert first > 0 and compiles() == 0
    (kept,) = (gpu.gemcut.cache / "pipelines").iterdir()
    kept.write_text("damaged")
    assert (compiles(), compiles()) == (first, 0)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("heap=100000", "and metal:0 (Stand-in) has 100.0 kB free"),
        ("intel", "it is not Apple silicon"),
        ("macos=14", "gemcut needs macOS 15 or later"),
        ("no_subgroups", "its SIMD-groups cannot shuffle"),
        ("refuses_residency", "cannot keep buffers resident: there are too many sets"),
        ("shared=512", "bytes of shared memory, where the limit is 512"),
    ],
)
def test_a_gpu_that_cannot_run_it_is_refused_before_loading(on, artifact, settings, cause):
    gpu = on("metal", settings)
    assert cause in gpu.gemcut.error("bench", artifact, *BRIEFLY)
    assert not gpu.submissions()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("full_after=0", "had too little memory to map"),
        ("full_after=2", "had too little memory to allocate"),
        ("lost_after=1", 'a step failed on metal:0 (Stand-in): Code=2 "Caused GPU Timeout Error"'),
        ("simd_width=64", "in groups of 32, and got 256 in groups of 64"),
    ],
)
def test_a_failure_of_metal_is_an_error_that_leaks_nothing(on, artifact, settings, cause):
    assert cause in on("metal", f"idle {settings}").gemcut.error("bench", artifact, *BRIEFLY)


@pytest.mark.parametrize(("planted", "message"), [("double", "'double' requires"), ("address_space", "__local float")])
def test_source_that_is_not_metal_is_reported_in_full(on, artifact, planted, message):
    report = on("metal", f"plant_{planted}").gemcut("bench", artifact, *BRIEFLY, status=1).stderr
    assert re.search(
        rf"cannot run the shader .*error: [^\n]*{message}.*error.? generated.*; please report it", report, re.DOTALL
    )


@pytest.mark.parametrize(
    ("planted", "rule"),
    [
        ("wrong_binding", "a kernel's buffer is not bound"),
        ("misaligned_offset", "a buffer's offset is misaligned"),
        ("misaligned_buffer", "must be whole pages"),
    ],
)
def test_the_stand_in_catches_a_broken_rule(on, artifact, planted, rule):
    assert rule in on("metal", f"plant_{planted}").gemcut("bench", artifact, *BRIEFLY, status=BROKE_A_RULE).stderr


@pytest.mark.parametrize("planted", ["no_barrier", "no_shader_barrier"])
def test_a_missing_barrier_spoils_the_logits(on, artifact, scratch, planted):
    ids = MODEL.ids[:2]
    assert (
        deviations(on("metal").logits(artifact, ids, "--entry", "decode"), MODEL.logits[:2]).max() < DEFAULT.tolerance
    )
    flags = ("--ids", ",".join(map(str, ids)), "--entry", "decode", "-o", scratch / "logits.npy")
    assert "not finite" in on("metal", f"plant_{planted}").gemcut.error("logits", artifact, *flags)


def test_one_artifact_serves_any_apple_silicon_and_its_source_is_dumped(gemcut, scratch):
    flags = ("--device", "metal,cpu", "--cpu", "apple-m2,apple-m1", "--profile", "precise", "--dump-ir", scratch / "ir")
    gemcut("compile", MODEL.folder, "-o", scratch / "mac.gemcut", *flags)
    targets = re.findall(r"target: +(.*)", gemcut("inspect", scratch / "mac.gemcut").stdout)
    assert [target.split(" (")[0] for target in targets] == ["metal", "cpu apple-m2", "cpu apple-m1"]
    sources = [file.read_text() for file in (scratch / "ir").rglob("*.metal")]
    assert any("simdgroup_half8x8" in source for source in sources)
    assert all("fp math_mode(safe)" in source and "fp contract(off)" in source for source in sources)
    assert re.search("there is no Metal|hides Metal", gemcut.error("bench", scratch / "mac.gemcut", *BRIEFLY))


def test_a_virtual_mac_runs_the_plain_tiles_with_no_residency_set(on, artifact):
    gpu = on("metal", "no_matrices")
    assert_close(gpu.logits(artifact, MODEL.ids[:20]), MODEL.logits[:20], DEFAULT.tolerance)
    assert not logged(gpu, "resident")


def test_a_variable_hides_metal(on):
    gemcut = on("metal").gemcut
    gemcut.prefix += ["env", "GEMCUT_NO_METAL=1"]
    assert re.search(r"^metal +none: \$GEMCUT_NO_METAL hides", gemcut("devices").stdout, re.M)


ONE_TURN = """import gemcut, sys
with gemcut.load(sys.argv[1]) as model, model.session() as session:
    session.step([5])
    sys.stdin.read()
"""


def test_every_buffer_stays_resident_between_turns_and_not_after_the_last(on, artifact):
    gpu = on("metal", "idle")
    python = gpu.gemcut
    python.env["PYTHONPATH"] = str(Path(python.program).parents[1] / "python")
    python.program = sys.executable
    with subprocess.Popen(python.command("-c", ONE_TURN, artifact), env=python.env, stdin=subprocess.PIPE) as waiting:
        while waiting.poll() is None and (gpu.log.read_text() if gpu.log.exists() else "").count("resident") < 2:
            time.sleep(0.1)
    assert waiting.returncode == 0
    log = gpu.submissions()
    *requests, last = [line["resident"] for line in log if "resident" in line]
    assert requests[:2] == [sum(line.get("mapped", 0) + line.get("allocated", 0) for line in log)] * 2
    assert last == 0


def test_the_default_context_takes_at_most_a_quarter_of_what_the_weights_leave(on, compiled, scratch):
    folder = shutil.copytree(MODEL.folder, scratch / "long")
    config = MODEL.config | {"max_position_embeddings": 131072, "sliding_window": None}
    (folder / "config.json").write_text(json.dumps(config))
    artifact = compiled(write_talker(scratch / "talker", source=folder), "--device", "metal")
    head = config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"]
    whole = 131072 * config["num_hidden_layers"] * config["num_key_value_heads"] * head * 2 * 2  # Keys and values.

    def notices(heap, *flags):
        return on("metal", f"idle heap={heap}").gemcut("run", artifact, "Hi", "-n", 1, *flags).stderr

    crowded = "tokens, since the model's 131072 would leave other programs too little of the memory of metal:0"
    assert f"the context is 32768 {crowded}" in notices(3 * whole // 2)
    assert "the context is" not in notices(3 * whole // 2, "--ctx-size", 131072)
    assert "the context is" not in notices(5 * whole)


@pytest.mark.long
def test_an_offloaded_model_matches_transformers(on):
    model, flags = TinyModel("gemma3"), ("--device", "metal", "--cpu", "native", "--gpu-layers", 3, "--prefill", 100)
    assert_close(on("metal").logits(FOLDER / "gemma3", model.ids, *flags), model.logits, DEFAULT.tolerance)
