#!/usr/bin/env python3
"""Times `gemcut verify` on a checkpoint with sliding layers, and what `gemcut profile` costs beside `gemcut bench`."""

import argparse
import json
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

from process import run
from programs import parse_rates


def verify(gemcut: Path, *arguments: object) -> tuple[float, dict[str, Any]]:
    start = time.monotonic()
    result = subprocess.run([gemcut, "verify", *map(str, arguments), "--json"], stdout=subprocess.PIPE, check=False)
    return time.monotonic() - start, json.loads(result.stdout)


def plant_fault(gemcut: Path, model: Path, folder: Path) -> tuple[Path, int]:
    """An artifact whose decode sees one key too few in its last sliding layer, and that layer's window."""
    (folder / "profile.json").write_text('{"decode": {"fuse_attention": false}}')
    flags = ["--device", "cpu", "--profile", folder / "profile.json"]
    graph = run([gemcut, "compile", model, *flags, "--compile-to", "prune-rows"]).stdout
    masks = list(re.finditer(r"gemcut\.mask .*? window ([1-9]\d*)", graph))
    if not masks:
        raise SystemExit(f"debugging.py: {model} has no sliding layer; name a Gemma 3")
    window = int(masks[-1][1])
    (folder / "wrong.mlir").write_text(graph[: masks[-1].start(1)] + str(window - 1) + graph[masks[-1].end(1) :])
    run([gemcut, "compile", model, "--compile-from", folder / "wrong.mlir", "-o", folder / "wrong.gemcut"])
    return folder / "wrong.gemcut", window


def profiling_cost(gemcut: Path, artifact: Path, pairs: int) -> list[float]:
    """For prefill and decode, the median of profiled time over plain time."""
    work = ["-p", 128, "-n", 32]
    ratios = []
    for _ in range(pairs):
        plain = parse_rates(json.loads(run([gemcut, "bench", artifact, *work, "-r", 1, "-o", "json"]).stdout))
        timed = json.loads(run([gemcut, "profile", artifact, *work, "--no-ceilings", "--json"]).stdout)["entries"]
        ratios.append(
            [(rate or 0) * entry["seconds"] / entry["tokens"] for rate, entry in zip(plain, timed, strict=False)]
        )
    return [statistics.median(column) for column in zip(*ratios, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", metavar="MODEL", type=Path)
    parser.add_argument("--gemcut", type=Path, default=Path(__file__).resolve().parents[2] / "build/bin/gemcut")
    parser.add_argument("--pairs", type=int, default=15, help="of runs with and without profiling")
    options = parser.parse_args()
    gemcut, model = options.gemcut, options.model
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        compiling = run([gemcut, "compile", model, "--device", "cpu", "-o", folder / "right.gemcut"]).seconds
        seconds, report = verify(gemcut, folder / "right.gemcut", "--source", model)
        print(f"verify: {seconds:.1f} s, after {compiling:.1f} s of compiling\n{report['verdict']}")
        wrong, window = plant_fault(gemcut, model, folder)
        seconds, report = verify(gemcut, wrong, "--source", model, "--unedited", "--from-position", window + 8)
        print(f"a fault in decode, past the window: {seconds:.1f} s\n{report['verdict']}")
        prefill, decode = profiling_cost(gemcut, folder / "right.gemcut", options.pairs)
        print(f"profiled time over plain time: {prefill:.3f} in prefill, {decode:.3f} in decode")


if __name__ == "__main__":
    main()
