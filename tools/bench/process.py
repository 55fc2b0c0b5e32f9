"""Runs a program, watching its output and its memory."""

import math
import os
import select
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

SAMPLE_SECONDS = 0.02


@dataclass
class Run:
    stdout: str = ""
    stderr: str = ""
    seconds: float = math.inf  # From the start until the awaited output, or else until the end.
    private_bytes: int = 0  # The highest sample.


def private_bytes(pid: int) -> int:
    """A process's resident memory that no file backs, or 0 once it has ended."""
    for line in Path(f"/proc/{pid}/status").read_text().splitlines():
        if line.startswith("RssAnon:"):
            return int(line.split()[1]) * 1024
    return 0


def run(command: Sequence[object], awaited: bytes | None = None, patience: float = math.inf) -> Run:
    """Waits until stdout contains `awaited`, where b"" matches any output. After `patience` seconds the program is
    stopped, and its time is infinite."""
    words = [str(word) for word in command]
    result, output = Run(), b""
    # Some peers write a log into their working folder.
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        with subprocess.Popen(
            words, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=errors, cwd=folder
        ) as process:
            assert process.stdout is not None
            while True:
                if select.select([process.stdout], [], [], SAMPLE_SECONDS)[0]:
                    if not (piece := os.read(process.stdout.fileno(), 1 << 16)):
                        break
                    output += piece
                    if awaited is not None and awaited in output:
                        result.seconds = min(result.seconds, time.perf_counter() - start)
                elif math.isinf(result.seconds) and time.perf_counter() - start > patience:
                    process.kill()
                    return result
                result.private_bytes = max(result.private_bytes, private_bytes(process.pid))
        if awaited is None:
            result.seconds = time.perf_counter() - start
        errors.seek(0)
        result.stdout, result.stderr = output.decode(errors="replace"), errors.read().decode(errors="replace")
    if process.returncode != 0 or math.isinf(result.seconds):
        reason = "\n".join(result.stderr.strip().splitlines()[-5:]) or "it printed no result"
        raise SystemExit(
            f"{Path(sys.argv[0]).name}: `{shlex.join(words)}` failed with status {process.returncode}: {reason}"
        )
    return result
