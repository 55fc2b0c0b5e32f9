"""What `cmake --install` gives."""

import re
import subprocess
import tomllib
from pathlib import Path

import pytest


def output(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, check=True, **options).stdout


@pytest.mark.linux("ELF")
def test_the_libraries_export_the_header_and_nothing_else(installed):
    declared = set(re.findall(r"\b(gemcut_\w+)\(", (installed.prefix / "include/gemcut.h").read_text()))
    assert len(declared) > 20
    for name, table in (("libgemcut.so", "--dynamic"), ("libgemcut.a", "--extern-only")):
        lines = output("nm", table, "--defined-only", installed.prefix / "lib" / name).splitlines()
        assert {line.split()[2].split("@")[0] for line in lines if len(line.split()) == 3} == declared


@pytest.mark.linux("ELF")
def test_the_shared_library_is_small_and_needs_no_llvm_curl_or_vulkan(installed):
    library = installed.prefix / "lib/libgemcut.so"
    assert library.stat().st_size < 5_000_000
    dynamic = output("readelf", "--dynamic", library)
    assert "soname: [libgemcut.so.0]" in dynamic
    needed = set(re.findall(r"NEEDED.*\[lib([a-z0-9+]+)", dynamic))
    assert "c" in needed and needed <= {"c", "m", "stdc++", "gcc", "absl", "pcre2", "utf8proc", "xxhash", "zstd"}


@pytest.mark.parametrize("program", ["gemcut", "gemcut-compile", "gemcut-opt"])
def test_each_program_tells_the_version(installed, program):
    version = output("pkg-config", "--modversion", "gemcut", env=installed.env)
    assert output(installed.prefix / "bin" / program, "--version") == f"{program} {version}"
    project = tomllib.loads((Path(__file__).parents[3] / "pyproject.toml").read_text())["project"]
    assert version == project["version"] + "\n"


LINES = {"se": ["serve"], "run model --json": ["--json-schema"], "run --think o": ["off", "on"], "cache re": ["remove"]}
SHELLS = {
    "bash": '. "$0/bash-completion/completions/gemcut"; COMP_WORDS=(gemcut $1); COMP_CWORD=$((${#COMP_WORDS[@]} - 1));'
    '_gemcut; echo "${COMPREPLY[@]}"',
    "zsh": "compadd() { echo ${(P)2} }; words=(gemcut ${=1}); CURRENT=$#words; fpath=($0/zsh/site-functions);"
    "autoload _gemcut; _gemcut",
    "fish": 'source $argv[1]/fish/vendor_completions.d/gemcut.fish; complete -C "gemcut $argv[2]"',
}


@pytest.mark.parametrize("shell", ["bash", *(pytest.param(name, marks=pytest.mark.extra) for name in ("zsh", "fish"))])
def test_a_shell_completes_verbs_flags_and_values(installed, shell):
    for line, expected in LINES.items():
        words = output(shell, "-c", SHELLS[shell], installed.prefix / "share", line, env=installed.env).split()
        assert sorted(words) == expected
