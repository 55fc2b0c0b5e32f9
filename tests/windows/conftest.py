"""Runs the zip for Windows, from $GEMCUT_WINDOWS_BUILD or build-windows/quick: on Windows, and elsewhere under Wine."""

import os
import shutil
import subprocess
import sys
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest
from windows_machine import BUILD, ROOT, Windows


@contextmanager
def wine(env: dict[str, str]) -> Iterator[dict[str, str]]:
    """Wine stays up between programs, with a display, without which it has no Vulkan."""
    if not (shutil.which("wine") and shutil.which("Xvfb")):
        pytest.skip("there is no Wine or no Xvfb; run `make test-all`")
    prefix = ROOT / "build-windows/wine"
    prefix.mkdir(parents=True, exist_ok=True)
    quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as display:
        env = env | {
            "DISPLAY": f":{display.stdout.readline().strip()}",
            "WINEPREFIX": str(prefix),
            "WINEDEBUG": "-all",
            "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe,winedbg.exe=",  # These download, or ask.
            "VK_ICD_FILENAMES": "/usr/share/vulkan/icd.d/lvp_icd.x86_64.json",
            "MESA_SHADER_CACHE_DIR": str(ROOT / "build-windows/shaders"),
            "LC_ALL": "C.UTF-8",
        }
        try:
            subprocess.run(["wineserver", "--persistent"], env=env, check=True, **quiet)
            subprocess.run(["wine", "wineboot"], env=env, check=True, **quiet)
            yield env
        finally:
            subprocess.run(["wineserver", "--kill"], env=env, check=False)
            display.terminate()


@pytest.fixture(scope="session")
def windows(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Windows]:
    archive = next(BUILD.glob("packages/*.zip"), None)
    if archive is None:
        pytest.skip("there is no zip for Windows; run `make test-all`")
    home: Path = tmp_path_factory.mktemp("Programme für Windows")
    with zipfile.ZipFile(archive) as files:
        files.extractall(home)
    env = {name: value for name, value in os.environ.items() if not name.startswith(("XDG_CACHE", "VK_"))}
    env["GEMCUT_NO_TUNING"] = "1"
    if sys.platform == "win32":
        yield Windows(home / archive.stem, env)
    else:
        with wine(env) as env:
            yield Windows(home / archive.stem, env)
