#!/usr/bin/env python3
"""Measures gemcut beside llama.cpp and ik_llama.cpp on the same GGUF files, and prints Markdown tables.

The programs take turns, so that a machine's changing load falls on all. Run nothing else meanwhile.
"""

import argparse
import itertools
import json
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import median

FIRST_TOKEN_PROMPT = "Why is the sky blue?"


@dataclass(frozen=True)
class Rates:
    """Tokens a second."""

    prefill: float
    decode: float


def parse_rates(report: str) -> Rates:
    """Reads the JSON that both `llama-bench` and `gemcut bench` write."""
    tests = json.loads(report)
    return Rates(
        prefill=next(test["avg_ts"] for test in tests if test["n_prompt"]),
        decode=next(test["avg_ts"] for test in tests if test["n_gen"]),
    )


def best_median(settings: list[list[Rates]]) -> Rates:
    """Takes each setting's median over the rounds, then the best setting for each figure."""
    return Rates(
        prefill=max(median(rates.prefill for rates in rounds) for rounds in settings),
        decode=max(median(rates.decode for rates in rounds) for rounds in settings),
    )


def private_bytes(pid: int) -> int:
    """A process's resident memory that no file backs, or 0 once it has ended."""
    for line in Path(f"/proc/{pid}/status").read_text().splitlines():
        if line.startswith("RssAnon:"):
            return int(line.split()[1]) * 1024
    return 0


def measure_compile(gemcut: Path, model: Path, artifact: Path) -> tuple[float, int]:
    """Gives the seconds, and the most private memory seen in samples 10 ms apart."""
    start, peak = time.perf_counter(), 0
    with subprocess.Popen([gemcut.with_name("gemcut-compile"), model, "-o", artifact]) as compiler:
        while compiler.poll() is None:
            peak = max(peak, private_bytes(compiler.pid))
            time.sleep(0.01)
    if compiler.returncode != 0:
        sys.exit(f"compare.py: {model} did not compile")
    return time.perf_counter() - start, peak


def measure_first_token(gemcut: Path, artifact: Path, threads: int) -> float:
    """Gives the seconds from starting the process to its first byte of output."""
    command = [str(gemcut), "run", str(artifact), FIRST_TOKEN_PROMPT, "--raw", "--max-tokens", "1"]
    start = time.perf_counter()
    with subprocess.Popen(
        [*command, "--threads", str(threads)],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as process:
        assert process.stdout is not None
        first_byte = process.stdout.read(1)
        seconds = time.perf_counter() - start
        process.stdout.read()
    if process.returncode != 0 or not first_byte:
        sys.exit(f"compare.py: {artifact} gave no token; use a model that has a tokenizer")
    return seconds


def measure_rates(commands: dict[str, list[str]], rounds: int) -> dict[str, list[Rates]]:
    results: dict[str, list[Rates]] = defaultdict(list)
    for _ in range(rounds):
        for name, command in commands.items():
            run = subprocess.run(command, capture_output=True, text=True, check=False)
            if run.returncode != 0:
                sys.exit(f"compare.py: {name} failed: {run.stderr.strip()}")
            results[name].append(parse_rates(run.stdout))
            print(name, results[name][-1], file=sys.stderr)
    return results


def peer_commands(options: argparse.Namespace) -> dict[str, list[str]]:
    """Every setting of each peer that may win a figure."""
    commands = {f"llama.cpp -fa {flash}": [str(options.llama_bench), "-fa", flash] for flash in "01"}
    if options.ik_llama_bench:
        for flash, repack in itertools.product("01", repeat=2):
            setting = ["-fa", flash, "-rtr", repack]
            commands[" ".join(["ik_llama.cpp", *setting])] = [str(options.ik_llama_bench), *setting]
    return commands


def compare(model: Path, options: argparse.Namespace) -> tuple[str, str]:
    """Gives the model's row of the speed table and of the start-up table."""
    with tempfile.TemporaryDirectory(dir=options.scratch) as folder:
        artifact = Path(folder) / "model.gemcut"
        seconds, memory = measure_compile(options.gemcut, model, artifact)
        flags = ["-p", str(options.p), "-n", str(options.n), "-t", str(options.threads), "-r", "1", "-o", "json"]
        commands = {"gemcut": [str(options.gemcut), "bench", str(artifact), *flags]}
        commands |= {name: [*start, "-m", str(model), *flags] for name, start in peer_commands(options).items()}
        results = measure_rates(commands, options.rounds)
        first_token = median(measure_first_token(options.gemcut, artifact, options.threads) for _ in range(9))

    ours = best_median([results.pop("gemcut")])
    peer = best_median(list(results.values()))
    pairs = [(ours.prefill, peer.prefill), (ours.decode, peer.decode)]
    speed = " | ".join(f"{a:.1f} | {b:.1f} | {a / b:.2f}" for a, b in pairs)
    start_up = f"{seconds:.1f} s | {memory / 1e6:.0f} MB | {first_token * 1000:.0f} ms"
    return f"| {model.stem} | {speed} |", f"| {model.stem} | {start_up} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path, help="GGUF files")
    parser.add_argument("--llama-bench", type=Path, required=True, help="a build for this machine's own CPU")
    parser.add_argument("--ik-llama-bench", type=Path, help="ik_llama.cpp's llama-bench, likewise")
    parser.add_argument("--gemcut", type=Path, default=Path("build/bin/gemcut"))
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--scratch", type=Path, help="a folder with room for the largest model")
    parser.add_argument("-p", type=int, default=512, help="tokens to prefill")
    parser.add_argument("-n", type=int, default=128, help="tokens to decode")
    options = parser.parse_args()

    speed, start_up = zip(*(compare(model, options) for model in options.models), strict=True)
    print("| Model | Prefill | Best peer | Ratio | Decode | Best peer | Ratio |", "| --- " * 7 + "|", *speed, sep="\n")
    print("\n| Model | Compile | Its private memory | First token |", "| --- " * 4 + "|", *start_up, sep="\n")


if __name__ == "__main__":
    main()
