#!/usr/bin/env python3
"""Times how long a GPU takes to load each of some artifacts, in turns, and compares their medians with the first's.

It times the start of a session, which opens the GPU and fills its memory. Opening the file is left out, and so is
compiling shaders. The files should be in the system's cache, as they are after the first round, which is not counted.
"""

import argparse
import os
import statistics
import time
from pathlib import Path

from process import private_bytes

import gemcut

CLOCKS = {"Seconds": time.perf_counter, "CPU seconds": time.process_time}


def load_once(artifact: Path, device: str, threads: int) -> tuple[float, ...]:
    """The seconds on each clock, and then the megabytes of private memory that it adds."""
    with gemcut.load(artifact, device=device, threads=threads, context_size=64, sessions_only=True) as model:
        memory, starts = private_bytes(os.getpid()), [clock() for clock in CLOCKS.values()]
        with model.session():
            seconds = [clock() - start for clock, start in zip(CLOCKS.values(), starts, strict=True)]
            return *seconds, (private_bytes(os.getpid()) - memory) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("artifacts", nargs="+", type=Path)
    parser.add_argument("--device", default="vulkan:0")
    parser.add_argument("--threads", type=int, default=0)
    parser.add_argument("--rounds", type=int, default=15)
    arguments = parser.parse_args()
    os.environ["GEMCUT_NO_TUNING"] = "1"
    rounds = [
        [load_once(artifact, arguments.device, arguments.threads) for artifact in arguments.artifacts]
        for _ in range(1 + arguments.rounds)
    ][1:]
    medians = [[statistics.median(each) for each in zip(*runs, strict=True)] for runs in zip(*rounds, strict=True)]
    print(f"| Artifact | MB | {' | '.join(CLOCKS)} | Private MB |\n{'| --- ' * (len(CLOCKS) + 3)}|")
    for artifact, (*seconds, memory) in zip(arguments.artifacts, medians, strict=True):
        times = " | ".join(f"{own:.3f} ({own / first:.2f}x)" for own, first in zip(seconds, medians[0], strict=False))
        print(f"| {artifact.name} | {artifact.stat().st_size / 1e6:.0f} | {times} | {memory:.0f} |")


if __name__ == "__main__":
    main()
