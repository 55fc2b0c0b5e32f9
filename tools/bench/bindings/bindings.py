#!/usr/bin/env python3
"""Measures Python's and Go's time as ratios to C's, for a streamed chat and for steps to logits, and prints a table.

Each language's timer takes an artifact, a number of tokens and a chat's fields. For each line "chat" or "steps" it does
that work, and prints the seconds. They take short turns in a shuffled order, and a ratio is the median of the rounds.
One process can be 2% slower than its twin, so the timers are started many times. A second timer in C shows the noise.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

HERE = Path(__file__).resolve().parent
BUILD = HERE.parents[2] / "build"
WORKS = ("chat", "steps")
PATHS = {"PKG_CONFIG_PATH": "lib/pkgconfig", "LD_LIBRARY_PATH": "lib", "PYTHONPATH": "python"}
ENVIRONMENT = os.environ | {name: str(BUILD / path) for name, path in PATHS.items()}


def build_timers(folder: str) -> dict[str, list[str]]:
    c, go = f"{folder}/c", f"{folder}/go"
    subprocess.run(
        ["cc", "-O2", HERE / "timer.c", f"-I{BUILD}/include", f"-L{BUILD}/lib", "-lgemcut", "-o", c], check=True
    )
    subprocess.run(["go", "build", "-buildvcs=false", "-o", go], cwd=HERE / "go", env=ENVIRONMENT, check=True)
    return {"C": [c], "C again": [c], "Python": [sys.executable, str(HERE / "timer.py")], "Go": [go]}


def seconds(timer: "subprocess.Popen[str]", work: str) -> float:
    assert timer.stdout is not None
    print(work, file=timer.stdin, flush=True)
    return float(timer.stdout.readline() or sys.exit("bindings.py: a timer has failed; see its error above"))


def measure(commands: dict[str, list[str]], arguments: list[str], count: int) -> dict[str, list[dict[str, float]]]:
    """Starts the timers, and gives each work's rounds after one that warms up."""
    with ExitStack() as stack:
        timers = {
            name: stack.enter_context(
                subprocess.Popen(
                    [*command, *arguments], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=ENVIRONMENT
                )
            )
            for name, command in random.sample(list(commands.items()), len(commands))
        }

        def take_turns(work: str) -> dict[str, float]:
            return {name: seconds(timers[name], work) for name in random.sample(list(timers), len(timers))}

        return {work: [take_turns(work) for _ in range(1 + count)][1:] for work in WORKS}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("artifact", help="of a chat model")
    parser.add_argument("-n", type=int, default=8, help="tokens in a turn")
    parser.add_argument("--starts", type=int, default=20, help="how often the timers are started")
    parser.add_argument("--rounds", type=int, default=10, help="for each start")
    options = parser.parse_args()
    arguments = [options.artifact, str(options.n), json.dumps({"max_tokens": options.n, "ignore_eos": True, "seed": 1})]
    with tempfile.TemporaryDirectory() as folder:
        commands = build_timers(folder)
        starts = [measure(commands, arguments, options.rounds) for _ in range(options.starts)]
    others = list(commands)[1:]
    print(f"| Work | C, ms a token | {' | '.join(others)} |", f"|{' --- |' * (2 + len(others))}", sep="\n")
    for work in WORKS:
        rounds = [one for start in starts for one in start[work]]
        ratios = [f"{statistics.median(one[name] / one['C'] for one in rounds):.3f}" for name in others]
        own = 1e3 * statistics.median(one["C"] for one in rounds) / options.n
        print(f"| {work} | {own:.1f} | {' | '.join(ratios)} |")


if __name__ == "__main__":
    main()
