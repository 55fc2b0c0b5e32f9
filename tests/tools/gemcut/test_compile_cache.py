"""Compiling, by the verb and on first use, and the cache."""

import os
import resource
import shutil
import signal
import subprocess
import time

import gguf
import numpy as np
import pytest
from gguf_forms import convert
from talker import read_logits, write_encoder
from tiny_models import TinyModel


def compiles(gemcut, model, *flags):
    """Whether using `model` runs the compiler."""
    return "gemcut: compiling" in gemcut("bench", model, "-p", 1, "-n", 0, "-r", 1, *flags).stderr


def cached(gemcut):
    return sorted(gemcut.cache.glob("*.gemcut"))


def limit_files_to(size):
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))}


@pytest.fixture
def install_compiler(gemcut, scratch):
    """Moves `gemcut` to a folder of its own, and gives a function that puts a shell script there as the compiler."""
    real = gemcut.program.with_name("gemcut-compile")
    (scratch / "bin").mkdir()
    gemcut.program = shutil.copy(gemcut.program, scratch / "bin")
    gemcut.env |= {"REAL": str(real), "SCRATCH": str(scratch)}

    def install(script):
        (scratch / "bin" / "gemcut-compile").write_text(f"#!/bin/sh\n{script}\n")
        (scratch / "bin" / "gemcut-compile").chmod(0o755)

    return install


def test_a_number_is_one_flag_however_it_is_spelled(gemcut, checkpoint, install_compiler, scratch):
    """Calibration is slow, so the compiler is asked for a plain artifact in its place."""
    install_compiler('echo "$@" >> "$SCRATCH/calls"; exec "$REAL" "$1" "$2" "$3" "$4" "$5"')
    for flag, spellings in {"--quantize": ["4.50", "4.5", "04.5"], "--size": ["3GB", "3 gb", "3000MB"]}.items():
        assert len({gemcut("compile", checkpoint, flag, spelling).stdout for spelling in spellings}) == 1
    bits, size = (scratch / "calls").read_text().splitlines()
    assert "--quantize 4.5 " in bits and "--size 3000000000 " in size


def test_a_checkpoint_compiles_once_for_each_set_of_flags(gemcut, checkpoint):
    assert compiles(gemcut, checkpoint)
    assert not compiles(gemcut, f"{checkpoint}/")
    assert compiles(gemcut, checkpoint, "--kv", "f32")
    assert not compiles(gemcut, checkpoint)
    assert gemcut("compile", checkpoint).stdout.strip() in map(str, cached(gemcut))
    (checkpoint / "generation_config.json").write_text('{"top_k": 3}')
    assert compiles(gemcut, checkpoint)
    assert len(cached(gemcut)) == 2


def damage_weights(path):
    """In place, keeping the size and the time of modification."""
    info, data = path.stat(), np.memmap(path, np.uint8)
    data[len(data) * 3 // 4 :][:4000] = 0
    data.flush()
    del data
    os.utime(path, ns=(info.st_atime_ns, info.st_mtime_ns))


@pytest.mark.parametrize("form", ["config.json", "a folder with a GGUF file"])
def test_changed_weights_are_compiled_again_however_the_model_is_named(gemcut, scratch, form):
    model, folder = TinyModel("llama"), scratch / "model"
    folder.mkdir()
    is_gguf = form != "config.json"
    weights = convert(model, folder) if is_gguf else model.save(folder) / "model.safetensors"
    name = folder if is_gguf else folder / "config.json"
    before = read_logits(gemcut, name, [1, 5, 7], scratch)
    for unrelated in ("notes.json", "results.safetensors", "draft.jinja", "mmproj-F16.gguf"):
        (folder / unrelated).write_text("{}")
    assert not compiles(gemcut, name) and not compiles(gemcut, weights)
    damage_weights(weights)
    assert not np.array_equal(read_logits(gemcut, name, [1, 5, 7], scratch), before)


def test_a_file_whose_arrival_matters_is_noticed(gemcut, checkpoint):
    assert compiles(gemcut, checkpoint)
    (checkpoint / "additional_chat_templates").mkdir()
    for name in ("chat_template.jinja", "additional_chat_templates/tool_use.jinja"):
        (checkpoint / name).write_text("{{ messages[0].content }}")
        assert compiles(gemcut, checkpoint)
    (checkpoint / "adapter_config.json").write_text("{}")
    assert "LoRA adapter" in gemcut.error("run", checkpoint, "Hi")


def test_an_encoders_modules_count(gemcut, scratch):
    folder = write_encoder(scratch / "encoder")
    before = gemcut("embed", folder, "Hi").stdout
    damage_weights(folder / "3_Dense" / "model.safetensors")
    assert gemcut("embed", folder, "Hi").stdout != before


def test_damaged_weights_never_run(gemcut, checkpoint, artifact, scratch):
    right = read_logits(gemcut, checkpoint, [1, 5, 7], scratch)
    damage_weights(*cached(gemcut))
    np.testing.assert_array_equal(read_logits(gemcut, checkpoint, [1, 5, 7], scratch), right)
    copy = shutil.copy(artifact, scratch / "copy.gemcut")
    gemcut("run", copy, "Hi", "-n", 1)
    damage_weights(copy)
    assert "the checksum of its weights is wrong" in gemcut.error("run", copy, "Hi")
    assert "the checksum of its weights is wrong" in gemcut.error("profile", copy)


def test_a_base_beside_an_adapter_runs_only_by_its_file(gemcut, checkpoint, scratch):
    right = read_logits(gemcut, checkpoint, [1, 5, 7], scratch)
    writer = gguf.GGUFWriter(checkpoint / "pirate.gguf", "gemma3")
    writer.add_type("adapter")
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    assert "LoRA adapter pirate.gguf" in gemcut.error("run", checkpoint, "Hi")
    base = min(checkpoint.glob("*.safetensors"))
    np.testing.assert_array_equal(read_logits(gemcut, base, [1, 5, 7], scratch), right)
    assert gemcut("tokenize", base, "Hi").stdout == gemcut("tokenize", checkpoint, "Hi").stdout


def test_a_new_compiler_recompiles(gemcut, checkpoint, install_compiler):
    install_compiler('exec "$REAL" "$@"')
    assert compiles(gemcut, checkpoint)
    assert not compiles(gemcut, checkpoint)
    install_compiler('exec "$REAL" "$@" # newer')
    assert compiles(gemcut, checkpoint)


def test_a_profile_files_contents_decide(gemcut, checkpoint, scratch):
    profile = scratch / "mon profil.json"
    for kv in ("f16", "f32"):
        profile.write_text(f'{{"kv": "{kv}"}}')
        os.utime(profile, (1, 1))
        assert compiles(gemcut, checkpoint, "--profile", profile)
    assert not compiles(gemcut, checkpoint, "--profile", profile)


def test_dump_ir_compiles_though_the_model_is_cached(gemcut, checkpoint, scratch):
    assert compiles(gemcut, checkpoint)
    assert compiles(gemcut, checkpoint, "--dump-ir", scratch / "ir")
    assert list((scratch / "ir").iterdir())
    assert len(cached(gemcut)) == 1 and not compiles(gemcut, checkpoint)


@pytest.mark.parametrize("damage", [lambda data: data[:-1], lambda data: data[:24] + b"\xff" * 8 + data[32:]])
def test_a_damaged_copy_in_the_cache_is_compiled_again(gemcut, checkpoint, damage):
    assert compiles(gemcut, checkpoint)
    (path,) = cached(gemcut)
    whole = path.read_bytes()
    path.write_bytes(damage(whole))
    assert compiles(gemcut, checkpoint)
    restored = path.read_bytes() == whole
    assert restored


def test_the_cache_lists_removes_and_limits(gemcut, checkpoint):
    assert gemcut("cache").stdout.startswith("0 B of ")
    for flags in ((), ("--kv", "f32"), ("--profile", "precise")):
        gemcut("compile", checkpoint, *flags)
    _, newest, _, oldest, _ = gemcut("cache", "list").stdout.splitlines()
    assert newest.endswith(f"{checkpoint} --profile precise")

    gemcut("cache", "remove", oldest.split()[0])
    assert len(cached(gemcut)) == 2
    gemcut("cache", "limit", max(path.stat().st_size for path in cached(gemcut)))
    assert [path.stem for path in cached(gemcut)] == [newest.split()[0]]
    gemcut("cache", "remove", "--all")
    assert not cached(gemcut)
    assert "no entry" in gemcut.error("cache", "remove", "absent")


def test_a_limit_is_a_size_as_people_write_it(gemcut):
    for written, shown in [("20G", "20.0 GB"), ("1.5 gb", "1.5 GB"), ("512MiB", "536.9 MB"), ("0", "0 B")]:
        gemcut("cache", "limit", written)
        assert gemcut("cache", "limit").stdout == shown + "\n"
    for written in ("lots", "5X", "inf", "1e30G", "GB"):
        gemcut.error("cache", "limit", written, status=2)


def test_an_artifact_takes_no_compile_flags(gemcut, artifact, scratch):
    assert "--quantize" in gemcut.error("run", artifact, "Hi", "--quantize", "q4_0", status=2)
    assert "already compiled" in gemcut.error("compile", artifact, "-o", scratch / "again.gemcut", status=2)


def test_the_compilers_error_is_the_only_one(gemcut, checkpoint):
    assert "q3_z" in gemcut.error("run", checkpoint, "Hi", "--quantize", "q3_z", status=2)
    (checkpoint / "config.json").write_text("{")
    assert "config.json" in gemcut.error("run", checkpoint, "Hi")


@pytest.mark.parametrize("name", ["absent", "models/absent.gguf", "/no/such/folder"])
def test_a_missing_model_is_named(gemcut, name):
    assert f"no model at {name};" in gemcut.error("run", name, "Hi")


def test_names_reach_the_compiler_as_they_are(gemcut, checkpoint, scratch):
    checkpoint.rename(scratch / "-$HOME; *")
    gemcut("compile", "--output=-a 'b'.gemcut", "--", "-$HOME; *", cwd=scratch)
    assert "all correct" in gemcut("inspect", "--check", scratch / "-a 'b'.gemcut").stdout


def test_a_missing_or_dying_compiler_is_one_error(gemcut, checkpoint, artifact, install_compiler):
    assert "gemcut-compile is missing" in gemcut.error("run", checkpoint, "Hi")
    assert not compiles(gemcut, artifact)
    install_compiler("kill -KILL $$")
    assert "killed" in gemcut.error("run", checkpoint, "Hi")


def test_a_full_disk_leaves_no_file_and_spares_the_old_one(gemcut, checkpoint, artifact, scratch):
    output = scratch / "out" / "precious"
    output.parent.mkdir()
    output.write_text("old")
    for command in (("compile", checkpoint), ("logits", artifact, "--ids", "5," * 500)):
        assert "disk space" in gemcut.error(*command, "-o", output, **limit_files_to(100_000))
        assert list(output.parent.iterdir()) == [output] and output.read_text() == "old"
    assert "disk space" in gemcut.error("run", checkpoint, "Hi", **limit_files_to(100_000))
    assert not list(gemcut.cache.glob("*.*"))


def interrupt(gemcut, arguments, has_begun, sent):
    """Signals `gemcut` alone, not its children, once the work has begun. Gives its exit status."""
    with subprocess.Popen(gemcut.command(*arguments), env=gemcut.env, stdin=subprocess.DEVNULL) as process:
        while not has_begun():
            assert process.poll() is None
            time.sleep(0.002)
        process.send_signal(sent)
        return process.wait(300)


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_reaches_the_compiler_and_waits_for_it(gemcut, checkpoint, install_compiler, scratch, sent):
    install_compiler(
        """trap 'sleep 0.1; touch "$SCRATCH/stopped"; exit 130' INT
        touch "$3" "$SCRATCH/begun"
        while true; do sleep 0.01; done"""
    )
    assert interrupt(gemcut, ("run", checkpoint, "Hi"), (scratch / "begun").exists, sent) == 130
    assert (scratch / "stopped").exists()
    assert not list(gemcut.cache.glob("*.*"))


def test_ctrl_c_while_weights_are_written_leaves_no_file(gemcut, smollm2, scratch):
    (scratch / "out").mkdir()
    arguments = ("compile", smollm2, "-o", scratch / "out" / "model.gemcut", "--quantize", "q4_0")
    assert interrupt(gemcut, arguments, lambda: os.listdir(scratch / "out"), signal.SIGINT) == 130
    assert not os.listdir(scratch / "out")


def test_the_compiler_ends_with_its_parent_and_the_next_run_clears_up(gemcut, checkpoint, install_compiler, scratch):
    out, temporary = scratch / "out", scratch / "tmp"
    out.mkdir(), temporary.mkdir()
    gemcut.env["TMPDIR"] = str(temporary)
    install_compiler('echo $$ > "$SCRATCH/pid"; exec "$REAL" "$@"')
    arguments = ("compile", checkpoint, "-o", out / "model.gemcut", "--cpu", "avx2,avx512,neon,portable")
    for kills_compiler in (False, True):
        with subprocess.Popen(gemcut.command(*arguments), env=gemcut.env, stderr=subprocess.PIPE) as process:
            while not os.listdir(out):
                assert process.poll() is None
                time.sleep(0.002)
            process.kill()
            if kills_compiler:
                os.kill(int((scratch / "pid").read_text()), signal.SIGKILL)
            process.stderr.read()  # Until the compiler has ended too.
        assert not (out / "model.gemcut").exists()
        assert os.listdir(temporary) and (os.listdir(out) or not kills_compiler)
        gemcut("compile", checkpoint, "--compile-to", "frontend", "-o", out / "graph.mlir")
        assert os.listdir(out) == ["graph.mlir"] and not os.listdir(temporary)
        (out / "graph.mlir").unlink()
