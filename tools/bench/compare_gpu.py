#!/usr/bin/env python3
"""Measures gemcut beside llama.cpp on one GPU, from the same GGUF files, and prints a table.

The programs take turns, each with its own warm-up, which also compiles its shaders. A figure is the median of the
rounds, and llama.cpp's is the better with and without flash attention.
"""

import argparse
import json
import statistics
from pathlib import Path
from typing import Any

from process import run
from programs import parse_rates


def bench(command: list[object], options: argparse.Namespace) -> list[dict[str, Any]]:
    tests: list[dict[str, Any]] = json.loads(
        run([*command, "-p", options.p, "-n", options.n, "-r", 1, "-o", "json"]).stdout
    )
    if not tests[0]["gpu_info"]:
        raise SystemExit(f"compare_gpu.py: {command[0]} found no GPU; give a build that has a backend for this one")
    return tests


def table_row(model: Path, options: argparse.Namespace) -> str:
    commands: list[list[object]] = [[options.gemcut, "bench", model, "--device", options.device]]
    commands += [[options.llama_bench, "-m", model, "-ngl", 999, "-fa", flash] for flash in (1, 0)]
    rounds = [[bench(command, options) for command in commands] for _ in range(options.rounds)]
    cells = [model.stem, rounds[0][0][0]["gpu_info"]]
    for figure in range(2):
        ours, *peers = (
            statistics.median(parse_rates(tests)[figure] or 0 for tests in runs) for runs in zip(*rounds, strict=True)
        )
        cells += [f"{ours:.3g}", f"{max(peers):.3g}", f"{ours / max(peers):.2f}"]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", metavar="MODEL", type=Path, nargs="+")
    parser.add_argument("--llama-bench", type=Path, required=True, help="a build with the GPU's backend")
    parser.add_argument("--gemcut", type=Path, default=Path(__file__).resolve().parents[2] / "build/bin/gemcut")
    parser.add_argument("--device", default="vulkan")
    parser.add_argument("-p", type=int, default=512, help="tokens to prefill")
    parser.add_argument("-n", type=int, default=128, help="tokens to decode")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    if min(options.p, options.n, options.rounds) < 1:
        parser.error("-p, -n and --rounds must be 1 or more")
    print("| Model | GPU | Prefill | llama.cpp | Ratio | Decode | llama.cpp | Ratio |", f"|{' --- |' * 8}", sep="\n")
    for model in options.models:
        print(table_row(model, options), flush=True)


if __name__ == "__main__":
    main()
