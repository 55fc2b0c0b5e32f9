"""Rewrites a build's compile_commands.json to parse for arm64 macOS, and precompiles its headers likewise.

Usage: macos_commands.py BUILD FOLDER, where macos_headers.sh has filled FOLDER. The result is written there.
"""

import json
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

# These match the object that a command writes. A Mac builds none of the test GPUs but Vulkan's layer.
LINUX_ONLY = re.compile(r"tests/gpus/CMakeFiles/(?!test_layer\.)")
# It has code for each system, so it is parsed for both.
BOTH = re.compile(r"CMakeFiles/runtime_platform\.dir/Unity/")

# What libc++'s build would write in its __config_site.
LIBCXX = {
    "ABI_VERSION": "1",
    "ABI_NAMESPACE": "__1",
    "PSTL_BACKEND_SERIAL": "1",
    "HARDENING_MODE_DEFAULT": "_LIBCPP_HARDENING_MODE_NONE",
    "ASSERTION_SEMANTIC_DEFAULT": "_LIBCPP_ASSERTION_SEMANTIC_HARDENING_DEPENDENT",
    **{f"HAS_{name}": "1" for name in ("THREADS", "MONOTONIC_CLOCK", "TERMINAL", "FILESYSTEM", "RANDOM_DEVICE")},
    **{f"HAS_{name}": "1" for name in ("LOCALIZATION", "UNICODE", "WIDE_CHARACTERS")},
    "HAS_VENDOR_AVAILABILITY_ANNOTATIONS": "1",
    "HAS_MUSL_LIBC": "0",
    "HAS_TIME_ZONE_DATABASE": "0",
}


def target_flags(folder: Path) -> list[str]:
    zig, libraries = folder / "ziglang/lib", folder / "libraries/include"
    searched = [
        zig / "libcxx/include",
        zig / "libcxxabi/include",
        folder / "generated",
        libraries,
        libraries / "eigen3",
        libraries / "opus",
    ]
    return [
        "--target=arm64-apple-macos15",
        "-nostdlibinc",
        *(f"-isystem{path}" for path in searched),
        f"-idirafter{zig}/libc/include/any-darwin-any",
        *(f"-D_LIBCPP_{name}={value}" for name, value in LIBCXX.items()),
    ]


def precompiled(path: str, folder: Path) -> str:
    return str(folder / f"{Path(path).parent.stem}.pch")


def portable_flags(words: list[str], folder: Path) -> Iterator[str]:
    """Leaves out this system's headers, x86's instructions, and the options of Debian's build of cpp-httplib."""
    rest = iter(words)
    for word in rest:
        if word == "-isystem":
            if not (path := next(rest)).startswith("/usr/include"):
                yield word + path
        elif word.endswith(".pch"):
            yield precompiled(word, folder)
        elif not re.fullmatch(r"-m(avx.*|fma)|-DCPPHTTPLIB_.*", word):
            yield word


def main() -> int:
    if len(sys.argv) != 3:
        print(__doc__, file=sys.stderr)
        return 2
    build, folder = (Path(argument).resolve() for argument in sys.argv[1:])
    # Generated code refuses any version of FlatBuffers but its own.
    flatc = [str(folder / "libraries/bin/flatc"), "--cpp", "--scoped-enums", "--gen-object-api"]
    schemas = map(str, (ROOT / "runtime/artifact").glob("*.fbs"))
    subprocess.run([*flatc, "-o", str(folder / "generated/runtime/artifact"), *schemas], check=True)

    commands = []
    for entry in json.loads((build / "compile_commands.json").read_text()):
        compiler, *words = shlex.split(entry["command"])
        output = words[words.index("-o") + 1]
        if LINUX_ONLY.match(output) or BOTH.match(output):
            commands.append(entry)
        if LINUX_ONLY.match(output):
            continue
        arguments = [compiler, *target_flags(folder), *portable_flags(words, folder)]
        if not output.endswith(".pch"):
            commands.append({"directory": entry["directory"], "arguments": arguments, "file": entry["file"]})
        elif subprocess.run(arguments, cwd=entry["directory"], check=False).returncode != 0:
            return 1
    (folder / "compile_commands.json").write_text(json.dumps(commands, indent=1))
    return 0


if __name__ == "__main__":
    sys.exit(main())
