"""Makes the GPU kit: programs, saved cases and compiled models.

`make gpu-kit` packs it in an archive, with its libraries. `make gpu-report` leaves it in a folder, for this machine.
"""

import argparse
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from quantized_models import IDS, INT8_TOLERANCE, MODELS, write_quantized
from tiny_models import DEFAULT, PRECISE, Mode, TinyEncoder, TinyModel

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]
BUILD = ROOT / "build"
MOST_BYTES = 40_000_000

PROGRAMS = ["gemcut", "run-jobs", "gemcut-random-gguf"]
LOADER = "libvulkan.so.1"
C_LIBRARY = re.compile(r"ld-linux.*|lib(c|m|dl|rt|pthread|resolv)\.so\.\d")
# Mesa's drivers load these too, most of them through LLVM.
SHARED_WITH_DRIVERS = re.compile(r"lib(stdc\+\+|gcc_s|z|zstd|lzma|edit|tinfo|bsd|md|ffi|vulkan)\.so\.\d")

TINY_MODELS = {"gemma2": PRECISE} | dict.fromkeys(
    ["gemma3", "gemma3_overflow", "gemma4_e2b", "gemma4_moe", "mistral", "mixtral"], DEFAULT
)
ROUTE = ["--chunk", "47", "--prefill", "100"]  # Rows in tiles, a few rows, and then one at a time.
BENCHMARK_MODELS = ["gemma3-1b", "gemma3-4b", "gemma4-e2b", "mistral-7b"]
EVERY_X86 = "avx512,avx512bw,avxvnni,avx2,portable"


def call(*command: object, **environment: str) -> str:
    result = subprocess.run(list(map(str, command)), env=os.environ | environment, capture_output=True, text=True)
    if result.returncode != 0:
        raise SystemExit(f"{result.stdout}{result.stderr}build.py: {' '.join(map(str, command))} failed")
    return result.stdout


gemcut = partial(call, BUILD / "bin/gemcut")


def add_scripts(kit: Path, api: str) -> None:
    for script in ("run", "step.sh", "libraries.sh"):
        shutil.copy(HERE / script, kit)
    shutil.copy(ROOT / "LICENSE", kit)
    commit = subprocess.run(["git", "-C", ROOT, "describe", "--always", "--dirty"], capture_output=True, text=True)
    (kit / "version").write_text(f"{gemcut('--version').split()[-1]} {commit.stdout}".strip())
    (kit / "api").write_text(api)


def add_programs(kit: Path) -> None:
    for folder in ("bin", "lib/own", "lib/spare", "lib/libc", "licenses"):
        (kit / folder).mkdir(parents=True)
    for program in PROGRAMS:
        call("strip", "-o", kit / "bin" / program, BUILD / "bin" / program)
        listed = call(BUILD / "bin" / program, LD_TRACE_LOADED_OBJECTS="1", LD_PRELOAD=LOADER)
        for library in map(Path, re.findall(r"(/\S+) \(0x", listed)):
            add_library(kit, library)
    if not (kit / "lib/spare" / LOADER).exists():
        raise SystemExit("build.py: there is no Vulkan loader to pack; install libvulkan1")
    # A driver that was built before glibc 2.34 asks for these, which must then match the C library.
    (libc,) = re.findall(r"(/\S+)/libc\.so\.6 \(0x", listed)
    for name in ("libdl.so.2", "libpthread.so.0", "librt.so.1"):
        add_library(kit, Path(libc, name))


def add_library(kit: Path, library: Path) -> None:
    """With its licence, where Debian's packages say what that is."""
    name = library.name
    folder = "libc" if C_LIBRARY.fullmatch(name) else "spare" if SHARED_WITH_DRIVERS.fullmatch(name) else "own"
    if (kit / "lib" / folder / name).exists():
        return
    shutil.copy(library, kit / "lib" / folder)
    if shutil.which("dpkg-query"):
        package = call("dpkg-query", "--search", f"*-linux-gnu/{library.resolve().name}").split(":")[0]
        shutil.copy(Path("/usr/share/doc", package, "copyright"), kit / "licenses" / package)


def api_of(kit: Path) -> str:
    return (kit / "api").read_text()


def add_cases(kit: Path, shard: int, shards: int) -> None:
    gpus = "metal" if api_of(kit) == "metal" else "installed"  # Saving runs nothing, so this need not be there.
    sharding = {"GTEST_TOTAL_SHARDS": str(shards), "GTEST_SHARD_INDEX": str(shard), "TEST_GPUS": gpus}
    call(
        BUILD / "tests/backends_conformance_test",
        f"--gtest_filter=*/{api_of(kit)}",
        TEST_SAVE_CASES=str(kit / "cases"),
        **sharding,
    )


def ids_flags(*texts: Iterable[int]) -> list[str]:
    return [word for text in texts for word in ("--ids", ",".join(map(str, text)))]


def add_tiny(kit: Path, name: str, checkpoint: Path, mode: Mode, expected: np.ndarray, command: list[str]) -> None:
    """As step.sh reads them."""
    stem = kit / "tiny" / name
    gemcut("compile", checkpoint, "--device", api_of(kit), *mode.flags, "-o", stem.with_suffix(".gemcut"))
    expected.astype("<f4").tofile(stem.with_suffix(".f32"))
    stem.with_suffix(".txt").write_text(f"{mode.tolerance * expected.std():.9g} {' '.join(command)}\n")


def add_tiny_model(kit: Path, name: str) -> None:
    model = TinyModel(name)
    add_tiny(kit, name, model.folder, TINY_MODELS[name], model.logits, ["logits", *ids_flags(model.ids), *ROUTE])


def add_tiny_encoder(kit: Path, name: str) -> None:
    model = TinyEncoder(name)
    add_tiny(kit, name, model.folder, DEFAULT, model.vectors, ["embed", *ids_flags(*model.texts)])


def add_quantized_model(kit: Path, name: str, scratch: Path) -> None:
    """Its reference is a twin in f32, on the CPU."""
    twin, logits = write_quantized(scratch, name, dequantized=True), scratch / f"{name}.npy"
    gemcut("logits", twin, "--device", "cpu", *PRECISE.flags, *ids_flags(IDS), "-o", logits)
    mode = Mode("int8", DEFAULT.flags, INT8_TOLERANCE)
    add_tiny(kit, name, write_quantized(scratch, name), mode, np.load(logits), ["logits", *ids_flags(IDS), *ROUTE])


def add_benchmark_model(kit: Path, name: str, suffix: str, *flags: str) -> None:
    models = kit / "models"
    gemcut("compile", models / f"{name}.gguf", "--random-weights", *flags, "-o", models / f"{name}{suffix}.gemcut")


def fill(kit: Path, api: str, cpus: str, scratch: Path, jobs: int) -> None:
    for folder in ("cases", "tiny", "models"):
        (kit / folder).mkdir(parents=True)
    add_scripts(kit, api)
    call(sys.executable, ROOT / "tools/bench/model_headers.py", kit / "models", *BENCHMARK_MODELS)
    tasks = [
        partial(add_benchmark_model, kit, "gemma3-1b", "-cpu", "--device", "cpu", "--cpu", cpus),
        *(partial(add_benchmark_model, kit, name, "", "--device", api) for name in BENCHMARK_MODELS),
        *(partial(add_cases, kit, shard, jobs) for shard in range(jobs)),
        *(partial(add_tiny_model, kit, name) for name in TINY_MODELS),
        *(partial(add_quantized_model, kit, name, scratch) for name in MODELS),
        partial(add_tiny_encoder, kit, "bert"),
    ]
    with ThreadPoolExecutor(jobs) as pool:
        list(pool.map(lambda task: task(), tasks))


def pack(archive: Path, scratch: Path, jobs: int) -> None:
    kit, packed = scratch / "gemcut-gpu-kit", scratch / "kit.tar.xz"
    add_programs(kit)
    fill(kit, "vulkan", EVERY_X86, scratch, jobs)
    flags = ["--sort=name", "--owner=0", "--group=0", "--mode=a+rX"]
    # One thread and a long window, since the artifacts have many shaders in common. Most of the bytes are 32-bit words.
    xz_options = "-T1 --lzma2=preset=5,dict=192MiB,lc=0,lp=2,nice=96"
    call("tar", "-cJf", packed, *flags, "-C", scratch, kit.name, XZ_OPT=xz_options)
    size = packed.stat().st_size
    if size > MOST_BYTES:
        raise SystemExit(f"build.py: the kit has {size} bytes, past the limit of {MOST_BYTES}; shrink its cases")
    archive.parent.mkdir(exist_ok=True)
    shutil.move(packed, archive)
    print(f"{archive}: {size / 1e6:.1f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="the .tar.xz file to write, or with --here a new folder")
    parser.add_argument("--here", choices=["vulkan", "metal"], help="make it for this API, on the programs in build/")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    if not options.here and (sys.platform, platform.machine()) != ("linux", "x86_64"):
        parser.error("the packed kit is for Linux on x86-64; build it there, or run `make gpu-report`")
    if options.here and options.output.exists():
        parser.error(f"{options.output} exists; name a new folder")
    with tempfile.TemporaryDirectory() as scratch:
        # This machine's GPU must not decide how the models are compiled.
        os.environ.update(VK_ICD_FILENAMES=os.devnull, VK_DRIVER_FILES=os.devnull, GEMCUT_NO_METAL="1")
        os.environ.update(XDG_CACHE_HOME=scratch)
        if options.here:
            fill(options.output.resolve(), options.here, "native", Path(scratch), options.jobs)
            (options.output / "bin").symlink_to(BUILD / "bin")
        else:
            pack(options.output, Path(scratch), options.jobs)


if __name__ == "__main__":
    main()
