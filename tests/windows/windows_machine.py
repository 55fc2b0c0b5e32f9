"""A Windows machine with the zip unpacked on it, which may be Wine."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[2]
BUILD = ROOT / os.environ.get("GEMCUT_WINDOWS_BUILD", "build-windows/quick")
IS_WINE = sys.platform != "win32"
PATIENCE = 300  # Seconds.

needs_linux = pytest.mark.skipif(not IS_WINE, reason="needs Linux's programs beside it")


def spell(argument: object) -> str:
    """A path is given as a user of Windows would type it."""
    return "Z:" + str(argument).replace("/", "\\") if IS_WINE and isinstance(argument, Path) else str(argument)


@dataclass
class Windows:
    folder: Path
    env: dict[str, str]

    def command(self, *arguments: object, program: Path | None = None) -> list[str]:
        start = [*(["wine"] if IS_WINE else []), str(program or self.folder / "bin/gemcut.exe")]
        return [*start, *map(spell, arguments)]

    def run(self, command: list[str], status: int = 0, stdin: bytes = b"", cwd: Path = ROOT) -> tuple[str, str]:
        """Gives what it wrote to stdout and to stderr."""
        result = subprocess.run(
            command, input=stdin, env=self.env, cwd=cwd, capture_output=True, timeout=PATIENCE, check=False
        )
        assert result.returncode == status, (result.stdout + result.stderr).decode(errors="replace")
        return result.stdout.decode(), result.stderr.decode()

    def __call__(self, *arguments: object, stdin: bytes = b"") -> str:
        return self.run(self.command(*arguments), stdin=stdin)[0]

    def error(self, *arguments: object, status: int = 1) -> str:
        """Runs a command that must fail with one line, which has a cause and a remedy."""
        (line,) = self.run(self.command(*arguments), status)[1].splitlines()
        assert line.startswith("gemcut: error: ") and "; " in line
        return line

    def logits(self, artifact: Path, ids: list[int], output: Path, *flags: object) -> np.ndarray:
        self("logits", artifact, "--ids", ",".join(map(str, ids)), "-o", output, *flags)
        return np.load(output)
