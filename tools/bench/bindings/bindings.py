#!/usr/bin/env python3
"""Measures Python's and Go's time as ratios to C's, for a streamed chat and for steps to logits, and prints a table.

Each language's timer takes an artifact, a number of tokens and a chat's fields. For each line "chat" or "steps" it does
that work, and prints the seconds. They take short turns in a shuffled order, and a ratio is the median of the rounds.
A second timer in C shows the noise.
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("artifact", help="of a chat model")
    parser.add_argument("-n", type=int, default=16, help="tokens in a turn")
    parser.add_argument("--rounds", type=int, default=61)
    options = parser.parse_args()
    arguments = [options.artifact, str(options.n), json.dumps({"max_tokens": options.n, "ignore_eos": True, "seed": 1})]
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        timers = {
            name: stack.enter_context(
                subprocess.Popen(
                    [*command, *arguments], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=ENVIRONMENT
                )
            )
            for name, command in build_timers(folder).items()
        }
        others = list(timers)[1:]
        print(f"| Work | C, ms a token | {' | '.join(others)} |", f"|{' --- |' * (2 + len(others))}", sep="\n")
        for work in ("chat", "steps"):
            orders = (random.sample(list(timers), len(timers)) for _ in range(1 + options.rounds))
            rounds = [{name: seconds(timers[name], work) for name in order} for order in orders][1:]
            ratios = [f"{statistics.median(one[name] / one['C'] for one in rounds):.3f}" for name in others]
            own = 1e3 * statistics.median(one["C"] for one in rounds) / options.n
            print(f"| {work} | {own:.1f} | {' | '.join(ratios)} |", flush=True)


if __name__ == "__main__":
    main()
