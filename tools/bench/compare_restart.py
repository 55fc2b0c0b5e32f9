#!/usr/bin/env python3
"""Measures the time to a long prompt's first token in a server that has just started, and prints a table.

`gemcut serve` runs with no cache on disk, with an empty one, and with one that an earlier server filled. Those files
are first dropped from the system's memory, which needs Linux. A figure is the median of the rounds.
"""

import argparse
import os
import statistics
import tempfile
from pathlib import Path

from compare_server import first_token_seconds, parser_for_servers, request
from server_process import Server


def seconds_in_new_server(command: list[object], options: argparse.Namespace) -> float:
    with Server([*command, "--threads", options.threads, "-c", options.p + 64, "--parallel", 1]) as server:
        seconds = first_token_seconds(server, request(0, options.p, 1) | {"cache_prompt": True})
        server.stop()
    return seconds


def forget(folder: Path) -> int:
    """Returns the files' bytes."""
    files = [path for path in folder.rglob("*") if path.is_file()]
    for path in files:
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    return sum(path.stat().st_size for path in files)


def main() -> None:
    parser = parser_for_servers(__doc__)
    parser.add_argument("-p", type=int, default=8000, help="tokens in the prompt")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()

    ours, rounds = [options.gemcut, "serve", options.model, "--device", "cpu"], []
    for _ in range(options.rounds):
        with tempfile.TemporaryDirectory() as folder:
            saving = [*ours, "--cache-dir", folder]
            times = [seconds_in_new_server(command, options) for command in (ours, saving)]
            size = forget(Path(folder))
            times += [
                seconds_in_new_server(command, options)
                for command in (saving, [options.llama_server, "-m", options.model])
            ]
        rounds.append(times)
    medians = [statistics.median(times) for times in zip(*rounds, strict=True)]
    names = [
        "gemcut, recomputing",
        f"gemcut, recomputing and saving {size / 1e6:.0f} MB",
        "gemcut, restoring",
        "llama-server",
    ]
    print("| After a restart | First token (s) | Times sooner than recomputing |", f"|{' --- |' * 3}", sep="\n")
    for name, seconds in zip(names, medians, strict=True):
        print(f"| {name} | {seconds:.3g} | {medians[0] / seconds:.3g} |")


if __name__ == "__main__":
    main()
